"""`requires_grad` is misspelt, or set on a module, so the assignment freezes nothing.

## Example

`weight.require_grad = False` becomes `weight.requires_grad = False`, and `encoder.requires_grad = False` becomes
`encoder.requires_grad_(False)`. An assignment is left alone where the flag is seen to have that value already.

## Fix

Unsafe: it changes which parameters are trained.
"""

import ast
from collections.abc import Iterator

from autofix.ml.roles import role
from autofix.ml.syntax import call_of, conditions, methods_called, stores
from autofix.ml.tensors.operations import CONVERSIONS, FACTORIES, SAME_ELEMENTS, before
from autofix.rules import (
    Finding,
    Module,
    argument,
    assigned_value,
    class_of_self,
    constant,
    creators,
    finding,
    fix,
    follows_in_same_pass,
    imports_library,
    keywords,
    last_name,
    may_be_same,
    module_of,
    operand,
    probes,
    rename,
    replace_statement,
    rule,
    statement,
    text,
    when,
)
from autofix.rules.tensors import body_of, is_same_variable, layer_name, needs_gradient, operation, views

from ..._probes import against

_MISSPELT = ("require_grad", "require_grads", "requires_grads", "required_grad", "requires_gradient", "requires_grad_")
_CONVERSIONS = CONVERSIONS | SAME_ELEMENTS
_WEIGHTLESS = ("ReLU", "GELU", "SiLU", "Tanh", "Sigmoid", "Softmax", "Dropout", "Identity", "Flatten")
_RISK = "It changes which parameters are trained."


@rule(group="silent", trigger=when.names(*_MISSPELT, "requires_grad"))
def check(module: Module) -> Iterator[Finding]:
    for target in stores(module, *_MISSPELT, "requires_grad"):
        assignment, held = statement(target), target.value
        if not isinstance(assignment, ast.Assign) or assignment.targets != [target] or class_of_self(held):
            continue
        owner, wanted, state = operand(held), text(assignment.value), constant(assignment.value)
        if state is True and (target.attr == "requires_grad" or _starts_with_gradient(module, held)):
            continue
        if _is_module(held):
            if _is_read(module, target, of_modules=True) or all(layer_name(it) in _WEIGHTLESS for it in creators(held)):
                continue
            message = f"A module has no `{target.attr}` flag, so this leaves its parameters as they are."
            call = replace_statement(assignment, f"{owner}.requires_grad_({wanted})")
            repair = fix("Call `requires_grad_`.", call, risk=_RISK)
            holds = f"all(each.requires_grad == bool({wanted}) for each in {owner}.parameters())"
        elif target.attr in _MISSPELT and _may_be_torch(module) and not _is_read(module, target, of_modules=False):
            if state is False and _starts_without_gradient(module, held):
                continue
            message = f"A tensor's flag is not called `{target.attr}`, so this leaves its gradient as it is."
            repair = fix("Spell it `requires_grad`.", rename(target, "requires_grad"), risk=_RISK)
            holds = f"{owner}.requires_grad == bool({wanted})"
        else:
            continue
        probe = probes.effect(holds, "the assignment decides what gets a gradient")
        hooks = "torch.modules:obey_flag", "torch.modules:show_flags"
        probe = against(probe, "imposed-effect", *hooks, changing=["^result"], owner=owner)
        yield finding(assignment, message, fix=repair, probe=probe)


def _is_module(held: ast.expr) -> bool:
    """By its type, or because the same variable is switched or listed as only a module can be."""
    calls = methods_called(module_of(held), "eval", "train", "parameters", "state_dict", within=body_of(held))
    met = (owner for _, owner in calls if follows_in_same_pass(owner, held) or follows_in_same_pass(held, owner))
    is_used_so = any(is_same_variable(owner, held) and may_be_same(owner, held) for owner in met)
    is_module = role(held).proves("model") or (is_used_so and _may_be_torch(module_of(held)))
    return is_module and not _is_tested_for_tensor(held)


def _is_tested_for_tensor(held: ast.expr) -> bool:
    tests = (call for test in conditions(held) for call in module_of(held).nodes_within(test, ast.Call))
    parts = (node for call in tests if call.args and is_same_variable(call.args[0], held) for node in ast.walk(call))
    return any(last_name(node) in ("Tensor", "Parameter", "is_tensor") for node in parts)


def _starts_without_gradient(module: Module, tensor: ast.expr) -> bool:
    """Whether the tensor is new from one of torch's factories, and nothing is seen to turn its flag on."""
    made = [operation(before(view.root, _CONVERSIONS)) for view in views(tensor) if isinstance(view.root, ast.Call)]
    plain = [it for it in made if it and it.is_function and it.name in FACTORIES]
    is_new = 0 < len(plain) == len(views(tensor)) and all(keywords(it.call).lacks("requires_grad") for it in plain)
    return is_new and not needs_gradient(tensor) and not _switches(module, True)


def _starts_with_gradient(module: Module, tensor: ast.expr) -> bool:
    """Whether it is a parameter that is made here in the usual way, and nothing is seen to freeze any."""
    made = creators(tensor)
    is_usual = all(
        isinstance(call, ast.Call) and layer_name(call) == "Parameter" and len(call.args) == 1 and not call.keywords
        for call in made
    )
    return bool(made) and is_usual and not _switches(module, False)


def _switches(module: Module, value: bool) -> bool:
    """Whether the file may set some tensor's flag to this value."""
    given = [constant(assigned_value(flag)) for flag in stores(module, "requires_grad")]
    for call in module.calls("requires_grad_"):
        flag = argument(call, "requires_grad", 0)
        given.append(constant(flag) if flag else True)
    return any(each is not (not value) for each in given)


def _may_be_torch(module: Module) -> bool:
    return imports_library(module, "torch") or module.mentions("parameters", "named_parameters")


def _is_read(module: Module, target: ast.Attribute, *, of_modules: bool) -> bool:
    """Whether the project uses the attribute as a flag of its own."""
    for other in module.attributes(target.attr):
        is_read = isinstance(other.ctx, ast.Load) and not call_of(other)
        if is_read and (not of_modules or class_of_self(other.value) or text(other) == text(target)):
            return True
    return False
