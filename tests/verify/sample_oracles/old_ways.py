"""Hooks as a rule pack would write them."""

import torch


def retain_graphs(hooks):
    def retaining(function, arguments, keywords):
        return function(*arguments, **({**keywords, "retain_graph": True} if "retain_graph" in keywords else keywords))

    hooks.on_torch_function(retaining)


def float_betas(hooks):
    hooks.on_call(
        "at", lambda adam, arguments, given, _: adam(*arguments, **{**given, "betas": _floats(given["betas"])})
    )


def _floats(numbers):
    return tuple(map(float, numbers))


def cast_targets(hooks):
    hooks.on_value("target", lambda value, _: value.to(torch.int64))


def recorded_value(hooks, was):
    def compare(value, _):
        hooks.expect(f"it is {was}, as it was", repr(value) == was)
        return value

    hooks.on_value("at", compare)


def broken(hooks):
    hooks.before("at", lambda scope: scope.evaluate("no_such_name"))
