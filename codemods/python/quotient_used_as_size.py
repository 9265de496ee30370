"""The result of `/` is used as a size, a bound or a count. It was an integer in Python 2, and is now a float.

A quotient that gets there through a variable is reported only where a traceback or a rehearsal shows the error.

## Example

`nn.Conv2d(width, width / 2, 3)` becomes `nn.Conv2d(width, width // 2, 3)`.

## Fix

Safe where the quotient stands in that place. Unsafe through a variable, whose other uses then get the integer too.
"""

import ast
from collections.abc import Iterator

from autofix.rules import (
    Edits,
    Finding,
    Module,
    ancestors,
    crashed_at,
    finding,
    fix,
    is_call_to,
    is_code,
    is_version_guarded,
    last_name,
    module_of,
    origins,
    parent,
    probes,
    qualified_name,
    rule,
    span,
    statement,
    wrap,
)

from .._division import floored

_ERROR = (
    r"'float' object cannot be interpreted as an integer|indices must be integers|of ints, ?but .*float"
    r"|empty\(\) received an invalid combination"
)
_TAKE_SIZES = (
    "builtins.range",
    *(f"torch.{name}" for name in ("zeros", "ones", "empty", "rand", "randn", "randperm")),
    *(f"torch.nn.{name}" for name in ("Linear", "Conv*d", "Embedding", "LSTM", "GRU", "RNN")),
)
_TAKE_ONE_SIZE = ("numpy.zeros", "numpy.ones", "numpy.empty", "torch.nn.BatchNorm*d")
_SIZE_KEYWORDS = ("in_features", "out_features", "in_channels", "out_channels", "hidden_size", "kernel_size", "padding")
_SLICED_BY_VALUE = ("loc", "mgrid", "ogrid", "r_", "c_", "s_")


@rule(group="python", vague_errors={_ERROR: None})
def check(module: Module) -> Iterator[Finding]:
    divisions = [node for node in module.nodes(ast.BinOp) if isinstance(node.op, ast.Div)]
    for size in dict.fromkeys(map(_whole, divisions)):
        if _needs_integer(size) and not is_version_guarded(size):
            yield _finding(size, size, None)
    for read in (*module.nodes(ast.Name), *module.nodes(ast.Attribute)) if module.project.crash else ():
        if crashed_at(read) and _needs_integer(_whole(read)):
            for source in (each for each in origins(read) if is_code(each) and _divisions_in(each)):
                yield _finding(read, source, "Every other use of the value gets the integer too.")


def _finding(size: ast.expr, quotient: ast.AST, risk: str | None) -> Finding:
    return finding(
        size,
        "This must be an integer, and `/` gives a float.",
        fix=fix("Make it an integer.", *_as_integer(quotient), risk=risk, needs={}),
        probe=probes.works(_ERROR, at=span(statement(size))),
    )


def _whole(part: ast.expr) -> ast.expr:
    """The arithmetic that a float makes a float of."""
    for holder in ancestors(part):
        if not isinstance(holder, ast.UnaryOp | ast.BinOp) or isinstance(holder.op, ast.Not | ast.Mod):
            break
        part = holder
    return part


def _divisions_in(value: ast.AST) -> list[ast.BinOp]:
    if isinstance(value, ast.UnaryOp):
        return _divisions_in(value.operand)
    if not isinstance(value, ast.BinOp):
        return []
    return [*_divisions_in(value.left), *_divisions_in(value.right), *[value] * isinstance(value.op, ast.Div)]


def _needs_integer(value: ast.expr) -> bool:
    holder = parent(value)
    if isinstance(holder, ast.Slice):
        sliced = next(each for each in ancestors(holder) if isinstance(each, ast.Subscript))
        return last_name(sliced.value) not in _SLICED_BY_VALUE
    if isinstance(holder, ast.Tuple | ast.List):
        return isinstance(parent(holder), ast.Call | ast.keyword) and _needs_integer(holder)
    if isinstance(holder, ast.keyword):
        return holder.arg in _SIZE_KEYWORDS and is_call_to(parent(holder), *_TAKE_SIZES)
    if not isinstance(holder, ast.Call) or value not in holder.args:
        return False
    if isinstance(holder.func, ast.Attribute) and holder.func.attr in ("view", "reshape"):
        return qualified_name(holder.func) is None
    is_first = value is holder.args[0]
    return is_call_to(holder, *_TAKE_SIZES) or (is_first and is_call_to(holder, *_TAKE_ONE_SIZE))


def _as_integer(quotient: ast.AST) -> list[Edits]:
    """Code that asked for true division relied on NumPy or PyTorch to cut the fraction off."""
    module = module_of(quotient)
    is_asked_for = any(alias.name == "division" for alias in module.nodes(ast.alias))
    has_float = any(
        last_name(node) in ("float", "ceil", "floor", "sqrt") or type(getattr(node, "value", None)) is float
        for node in ast.walk(quotient)
    )
    if isinstance(quotient, ast.expr) and (is_asked_for or has_float):
        return [wrap(quotient, "int(", ")")]
    return list(map(floored, _divisions_in(quotient)))
