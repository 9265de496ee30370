"""Integer tensors are divided with `/`, which gives floats since PyTorch 1.7, and the result is used as an index.

## Example

```python
scores, flat = candidates.view(-1).topk(beams)
previous = hypotheses[flat / vocabulary]
```

becomes

```python
scores, flat = candidates.view(-1).topk(beams)
previous = hypotheses[flat // vocabulary]
```

## Fix

Safe where the index is visible. A cast of the quotient would round wrongly for large numbers. Unsafe where the only
sign is the remainder `flat - quotient * vocabulary`, since that code runs.
"""

import ast
from collections.abc import Iterator

from autofix.ml.tensors.data_uses import is_index, later_uses, with_fitting_quotes
from autofix.rules import (
    Edits,
    Finding,
    Module,
    add_keywords,
    crashed_at,
    finding,
    fix,
    keywords,
    parent,
    probes,
    rule,
    statement,
    text,
    when,
)
from autofix.rules.tensors import dtype_of, operation

from ..._division import floored
from ..._probes import against, assuming

_ERRORS = (
    r"tensors used as indices must be",
    r"Expected dtype int\w+( or |/)?\w* for index",
    r"only integer tensors of a single element can be converted to an index",
    r"Integer division of tensors using div or / is no longer supported",
)


@rule(group="dtype-shape", trigger=when.names("torch", "topk") & when.reached("torch", "1.6"), errors=_ERRORS)
def check(module: Module) -> Iterator[Finding]:
    for division, dividend, divisor in _divisions(module):
        uses = list(later_uses(division, through_sums=True))
        index = next(filter(is_index, uses), None)
        remainder = next((use for use in uses if _is_remainder(use, dividend, divisor)), None)
        if not (index or remainder) or dtype_of(divisor).is_float or (typed := dtype_of(dividend)).is_float:
            continue
        if not (typed.is_tensor and typed.is_integer) and not (index and crashed_at(index)):
            continue
        probe = probes.effect("not torch.as_tensor(result).is_floating_point()", "the quotient is an integer")
        probe = assuming(probe, (dividend, "torch.tensor([7, 8])"), (divisor, "4"))
        if index and statement(index) is statement(division):
            probe = probes.works("|".join(_ERRORS))
        yield finding(
            division,
            "Dividing integer tensors gives floats, and this quotient is meant as an index.",
            fix=fix(
                "Use floor division.",
                _floored(division),
                risk=None if index else "The quotient and the remainder change.",
                needs={"torch": "1.8" if isinstance(division, ast.Call) else "0"},
            ),
            related=[(index, "It is used as an index here.")] if index and index is not division else [],
            probe=against(probe, "old-release", "torch.casts:integer_division"),
        )


def _divisions(module: Module) -> Iterator[tuple[ast.expr, ast.expr, ast.expr]]:
    for node in module.nodes(ast.BinOp):
        if isinstance(node.op, ast.Div) and not isinstance(node.left, ast.Constant) and not _is_returned(node):
            yield node, node.left, node.right
    for it in filter(None, map(operation, module.calls("div"))):
        if it.subject and len(it.arguments) == 1 and keywords(it.call).lacks("rounding_mode", "out"):
            yield it.call, it.subject, it.arguments[0]


def _is_returned(division: ast.BinOp) -> bool:
    """Averages are returned all the time, and following each to its callers would be slow."""
    return isinstance(parent(division), ast.Return) and not dtype_of(division.left).is_integer


def _is_remainder(use: ast.expr, dividend: ast.expr, divisor: ast.expr) -> bool:
    match use:
        case ast.BinOp(whole, ast.Sub(), ast.BinOp(first, ast.Mult(), second)):
            return text(whole) == text(dividend) and text(divisor) in (text(first), text(second))
    return False


def _floored(division: ast.expr) -> Edits:
    if isinstance(division, ast.Call):
        return add_keywords(division, {"rounding_mode": with_fitting_quotes('"floor"', division)})
    assert isinstance(division, ast.BinOp)
    return floored(division)
