"""`requires_grad` is misspelt, or set on a module, so the assignment freezes nothing.

## Example

`weight.require_grad = False` becomes `weight.requires_grad = False`, and `encoder.requires_grad = False` becomes
`encoder.requires_grad_(False)`.

## Fix

Unsafe: it changes which parameters are trained.
"""

import ast
from collections.abc import Iterator

from autofix.rules import (
    Finding,
    Module,
    class_of_self,
    constant,
    creators,
    finding,
    fix,
    imports_library,
    is_code,
    operand,
    parent,
    probes,
    rename,
    replace_statement,
    rule,
    text,
)

from ._modules import makes_module
from ._references import against

_MISSPELT = ("require_grad", "require_grads", "requires_grads", "required_grad", "requires_gradient", "requires_grad_")


@rule(group="silent", words=(*_MISSPELT, "requires_grad"))
def check(module: Module) -> Iterator[Finding]:
    for target in module.attributes(*_MISSPELT, "requires_grad"):
        assignment = parent(target)
        if not isinstance(assignment, ast.Assign) or assignment.targets != [target] or class_of_self(target.value):
            continue
        owner, wanted = operand(target.value), text(assignment.value)
        if target.attr == "requires_grad" and constant(assignment.value) is True:
            continue
        if (makers := creators(target.value)) and all(is_code(made) and makes_module(made) for made in makers):
            if _is_read(module, target, of_modules=True):
                continue
            message = f"A module has no `{target.attr}` flag, so this leaves its parameters as they are."
            summary, edits = (
                "Call `requires_grad_`.",
                replace_statement(assignment, f"{owner}.requires_grad_({wanted})"),
            )
            holds = f"all(each.requires_grad == bool({wanted}) for each in {owner}.parameters())"
        elif target.attr in _MISSPELT and _may_be_torch(module) and not _is_read(module, target, of_modules=False):
            message = f"A tensor's flag is not called `{target.attr}`, so this leaves its gradient as it is."
            summary, edits = "Spell it `requires_grad`.", rename(target, "requires_grad")
            holds = f"{owner}.requires_grad == bool({wanted})"
        else:
            continue
        yield finding(
            assignment,
            message,
            fix=fix(summary, edits, risk="It changes which parameters are trained."),
            probe=against(
                probes.effect(holds, "the assignment decides what gets a gradient"),
                "imposed-effect",
                "modules:obey_flag",
                "modules:show_flags",
                changing=["^result"],
                owner=owner,
            ),
        )


def _may_be_torch(module: Module) -> bool:
    return imports_library(module, "torch") or module.mentions("parameters", "named_parameters")


def _is_read(module: Module, target: ast.Attribute, *, of_modules: bool) -> bool:
    """Whether the project uses the attribute as a flag of its own."""
    for other in module.attributes(target.attr):
        is_read = isinstance(other.ctx, ast.Load) and getattr(parent(other), "func", None) is not other
        if is_read and (not of_modules or class_of_self(other.value) or text(other) == text(target)):
            return True
    return False
