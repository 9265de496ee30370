"""Which networks an optimiser updates, and where a training step uses them."""

import ast
from bisect import bisect_left
from typing import NamedTuple

from autofix.flow.calls import callees, passed_for, returned_values
from autofix.flow.entries import argument
from autofix.flow.values import creators, origins
from autofix.index.document import memoised
from autofix.index.module import Module
from autofix.index.names import qualified_name
from autofix.index.order import follows_in_same_pass
from autofix.index.reaching import definitions
from autofix.index.tree import is_code, last_name, module_of, parent, start, statement
from autofix.ml.modules import layer_name
from autofix.ml.roles import role, role_of_class
from autofix.ml.syntax import receiver
from autofix.ml.tensors.aliases import body_of
from autofix.ml.tensors.gradients import needs_gradient
from autofix.ml.tensors.graphs import Backward, backward_calls, graph
from autofix.ml.tensors.hops import View
from autofix.ml.tensors.networks import all_layers

_LISTINGS = ("parameters", "named_parameters")


def steps_between(first: ast.AST, second: ast.AST) -> list[ast.Call]:
    """The optimiser steps that may run after one place and before another."""
    calls = _steps_of(body_of(first))
    written = calls[bisect_left(calls, start(first), key=start) : bisect_left(calls, start(second), key=start)]
    return [call for call in written if follows_in_same_pass(first, call) and follows_in_same_pass(call, second)]


@memoised()
def _steps_of(scope: ast.AST) -> list[ast.Call]:
    calls = (call for call in module_of(scope).calls("step", within=scope) if body_of(call) is scope)
    return [call for call in calls if (optimiser := _optimiser(call)) and role(optimiser).kind == "optimiser"]


def delegated_update(call: ast.Call) -> tuple[ast.expr, ast.expr] | None:
    """The loss and the optimiser given to a helper that always goes backward through one and steps the other."""
    functions = callees(call)
    if len(functions) != 1 or not isinstance(helper := functions[0], ast.FunctionDef):
        return None
    passes = [backward for backward in backward_calls(helper) if parent(statement(backward.call)) is helper]
    steps = [step for step in module_of(helper).calls("step", within=helper) if parent(statement(step)) is helper]
    if len(passes) != 1 or len(steps) != 1 or not follows_in_same_pass(passes[0].call, steps[0]):
        return None
    loss, optimiser = (_given(call, used) for used in (passes[0].loss, getattr(steps[0].func, "value", None)))
    return (loss, optimiser) if loss and optimiser else None


def _given(call: ast.Call, used: ast.AST | None) -> ast.expr | None:
    bindings = definitions(used) if isinstance(used, ast.Name) else []
    given = passed_for(call, bindings[0]) if len(bindings) == 1 and isinstance(bindings[0], ast.arg) else None
    return given[0] if given and len(given) == 1 and isinstance(given[0], ast.expr) else None


def _optimiser(step: ast.Call) -> ast.expr | None:
    if last_name(step) != "step" and (update := delegated_update(step)):
        return update[1]
    runner = receiver(step)
    return step.args[0] if step.args and runner and role(runner).kind == "scaler" else runner


@memoised(frozenset())
def updated_networks(step: ast.Call) -> frozenset[ast.AST]:
    """What makes each network whose `parameters()` the optimiser was given."""
    optimiser = _optimiser(step)
    given = filter(None, (argument(made, "params", 0) for made in (_constructions(optimiser) if optimiser else ())))
    nodes = (node for value in given for source in origins(value) for node in ast.walk(source))
    listings = (node for node in nodes if isinstance(node, ast.Attribute) and node.attr in _LISTINGS)
    return frozenset(made for listing in listings for made in creators(listing.value))


def stale_forward(backward: Backward, step: ast.Call) -> ast.Call | None:
    """A call in the backward pass's graph that ran before the step, and kept weights which the step changes."""
    networks = updated_networks(step)
    calls = (node for node in graph(backward.loss).nodes if isinstance(node, ast.Call)) if networks else ()
    for call in sorted(calls, key=lambda call: call.lineno):
        if body_of(call) is body_of(step) and follows_in_same_pass(call, step):
            for applied in (call, *_calls_behind(call, backward)):
                used = () if qualified_name(applied.func) else networks.intersection(creators(applied.func))
                if any(_keeps_weights(network, applied) for network in used):
                    return call
    return None


def _calls_behind(call: ast.Call, backward: Backward) -> list[ast.Call]:
    """The calls in a helper that compute the part of its result which the loss is made from."""
    functions, holder = callees(call), parent(call)
    if len(functions) != 1 or len(results := list(returned_values(functions[0]))) != 1:
        return []
    if isinstance(holder, ast.Assign) and isinstance(targets := holder.targets[0], ast.Tuple):
        parts = getattr(results[0], "elts", ())
        pairs = zip(targets.elts, parts, strict=True) if len(parts) == len(targets.elts) else ()
        results = [part for target, part in pairs if target in graph(backward.loss).nodes]
    elif isinstance(results[0], ast.Tuple | ast.List | ast.Dict) or not isinstance(holder, ast.Assign):
        return []
    return [node for result in results for node in graph(result).nodes if isinstance(node, ast.Call)]


def _keeps_weights(network: ast.AST, call: ast.Call) -> bool:
    """A layer keeps its weight only to pass a gradient on to its input."""
    names = [layer_name(layer.root) or "" for layer in all_layers(View(network))]
    weighted = [name for name in names if name.startswith(("Linear", "Conv", "Embedding"))]
    if not (weighted or call.args or call.keywords):  # It only hands out a parameter.
        return False
    is_shallow = layer_name(network) is not None and len(weighted) == 1 and not any("Norm" in name for name in names)
    return not is_shallow or (weighted != ["Embedding"] and any(map(needs_gradient, call.args)))


class Step(NamedTuple):
    """`optimizer.step()` or `scaler.step(optimizer)`, as a statement."""

    call: ast.Call
    optimiser: ast.expr
    statement: ast.Expr


def steps(module: Module) -> list[Step]:
    return list(filter(None, map(step_at, module.calls("step"))))


@memoised(None)
def step_at(call: ast.Call) -> Step | None:
    if not isinstance(holder := parent(call), ast.Expr) or call.keywords or not (optimiser := _optimiser(call)):
        return None
    is_step = call.args in ([], [optimiser]) and role(optimiser).kind == "optimiser"
    return Step(call, optimiser, holder) if is_step else None


def is_library_optimiser(value: ast.expr) -> bool:
    """Whether it is certainly a library's own optimiser, whose `step` does not clear gradients."""
    return role(value).proves("optimiser") and 0 < len(_constructions(value)) == len(creators(value))


def _constructions(optimiser: ast.expr) -> list[ast.Call]:
    made = (call for call in creators(optimiser) if isinstance(call, ast.Call) and is_code(call))
    return [call for call in made if role_of_class(qualified_name(call.func) or "") == "optimiser"]
