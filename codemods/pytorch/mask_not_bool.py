"""`masked_fill`, `masked_select` or `masked_scatter` is given a mask of bytes or numbers, and takes only booleans.

## Example

```python
future = torch.ones(n, n).triu(1).byte()
scores = scores.masked_fill(future, -1e4)
```

becomes

```python
future = torch.ones(n, n).triu(1).byte()
scores = scores.masked_fill(future.bool(), -1e4)
```

## Fix

Safe. The cast stands at the use, since the mask may also take part in arithmetic. `~` turns bytes into 254 and 255,
which are both true, so an inverted mask is cast before it is inverted.
"""

import ast
from collections.abc import Iterator

from autofix.rules import (
    Edits,
    Finding,
    Module,
    append,
    argument,
    crashed_at,
    finding,
    fix,
    has_reached,
    last_name,
    probes,
    qualified_name,
    rename,
    rule,
    span,
    text,
)
from autofix.rules.tensors import dtype_of

from ._data_uses import can_evaluate_twice, is_mentioned_nearby, is_tested

_USERS = ("masked_fill", "masked_fill_", "masked_select", "masked_scatter", "masked_scatter_")
_ERRORS = (
    r"masked_\w+ only supports boolean masks",
    r"expected BoolTensor for mask",
    r"expected mask dtype to be Bool",
)


@rule(group="dtype-shape", words=_USERS, errors=_ERRORS)
def check(module: Module) -> Iterator[Finding]:
    may_have_other_masks = module.mentions("triu", "tril") or is_mentioned_nearby(
        module, ".byte()", "torch.uint8", "ByteTensor", is_screen=True
    )
    for call in module.calls(*_USERS):
        function = qualified_name(call.func)
        mask = argument(call, "mask", int(function == f"torch.{last_name(call)}"))
        is_torch = function == f"torch.{last_name(call)}" or isinstance(call.func, ast.Attribute)
        if mask is None or not is_torch or isinstance(mask, ast.Compare):
            continue
        if not (may_have_other_masks or crashed_at(call)) or (typed := dtype_of(mask)).dtype == "bool":
            continue
        is_refused = typed.is_tensor and typed.dtype and (typed.dtype != "uint8" or has_reached(module, "torch", "2.1"))
        if not crashed_at(call) and (not is_refused or is_tested(call, "dtype|version")):
            continue
        inversion = next((node for node in (mask, typed.made_at) if _is_inversion(node)), None)
        cast = inversion.operand if isinstance(inversion, ast.UnaryOp) else mask
        yield finding(
            mask,
            f"`{last_name(call)}` takes only a bool mask, and this one is {typed.dtype or 'of another dtype'}.",
            fix=fix("Cast the mask to bool.", _as_bool(cast)),
            related=[(typed.made_at, "The dtype is decided here.")] if typed.made_at else [],
            probe=probes.works(
                "|".join(_ERRORS),
                at=span(inversion or mask),
                equals=f"({text(cast)}) {'==' if inversion else '!='} 0" if can_evaluate_twice(cast) else None,
            ),
        )


def _is_inversion(node: ast.AST | None) -> bool:
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert)


def _as_bool(mask: ast.expr) -> Edits:
    if isinstance(mask, ast.Call) and last_name(mask) == "byte" and isinstance(mask.func, ast.Attribute):
        return append(mask, ".bool()") if dtype_of(mask.func.value).is_float else rename(mask.func, "bool")
    return append(mask, ".bool()")
