"""`torch.rfft`, `irfft`, `fft` and `ifft` were removed in PyTorch 1.8.

They held complex numbers as a last dimension of size 2, and their second argument counted dimensions. The functions of
the same names in `torch.fft` take a length there, so a plain renaming runs and computes something else.

## Example

`torch.rfft(x, 2, onesided=False)` becomes `torch.view_as_real(torch.fft.fft2(x))`.

## Fix

Safe when the number of dimensions and `onesided` are constants. The length of `irfft` is written out: without
`signal_sizes` the old function assumed an odd one, and the new one assumes an even one.
"""

import ast
from collections.abc import Iterator

from autofix.rules import (
    Finding,
    Module,
    access_path,
    constant,
    enclosing,
    finding,
    fix,
    has_reached,
    integer,
    module_of,
    operand,
    probes,
    reference,
    rule,
    text,
    unused_name,
)

from .._assumptions import assuming
from .._references import against
from ._removed_calls import OldCall, old_calls, rewritten

_COMPLEX = ("input", "signal_ndim", "normalized")
_SIGNATURES = {
    "fft": _COMPLEX,
    "ifft": _COMPLEX,
    "rfft": (*_COMPLEX, "onesided"),
    "irfft": (*_COMPLEX, "onesided", "signal_sizes"),
}
_ERROR = r"has no attribute '(i?rfft|i?fft)'|cannot import name '(i?rfft|ifft)' from 'torch'"
_NOT_CALLABLE = r"TypeError: 'module' object is not callable"


@rule(group="torch-api", words=tuple(_SIGNATURES), errors=(_ERROR,), vague_errors={_NOT_CALLABLE: r"fft\("})
def check(module: Module) -> Iterator[Finding]:
    for old in old_calls(module, _SIGNATURES) if has_reached(module, "torch", "1.8") else ():
        message = f"The function `torch.{old.name}` was removed in PyTorch 1.8"
        dimensions = integer(old.given.get("signal_ndim"))
        one_sided = old.name.endswith("rfft") and _is_one_sided(old)
        if dimensions not in (1, 2, 3) or "input" not in old.given or one_sided is None:
            advice = "use the `torch.fft` module over the last `signal_ndim` dimensions, with complex tensors"
            yield finding(old.call, f"{message}: {advice}.")
            continue
        assert dimensions is not None
        torch, imports = reference(old.call, "torch")
        make = _real_inverse if old.name == "irfft" else _transform
        code = make(old, torch, dimensions, one_sided)
        yield finding(
            old.call,
            f"{message}, and its namesake in `torch.fft` has other arguments and results.",
            fix=fix(
                "Use the `torch.fft` module, and keep the layout of the result.",
                rewritten(old.call, old.call, code) if code else None,
                imports,
                needs={"torch": "1.8"},
            ),
            probe=against(
                assuming(probes.works(f"{_ERROR}|{_NOT_CALLABLE}"), *_operands(old, dimensions)),
                "old-release",
                "old_torch:put_back",
                name=old.name,
            ),
        )


def _operands(old: OldCall, dimensions: int) -> list[tuple[ast.AST | None, str]]:
    shape, sizes = (4,) * dimensions + (2,) * (old.name != "rfft"), (4,) * (dimensions - 1) + (6,)
    return [(old.given["input"], f"torch.ones({shape})"), (old.given.get("signal_sizes"), str(sizes))]


def _is_one_sided(old: OldCall) -> bool | None:
    value = constant(old.given["onesided"]) if "onesided" in old.given else True
    return bool(value) if isinstance(value, int) else None


def _norm(old: OldCall) -> list[str]:
    normalized = old.given.get("normalized")
    if normalized is None or isinstance(normalized, ast.Constant):
        return ['norm="ortho"'] if normalized and normalized.value else []
    return [f'norm="ortho" if {operand(normalized, "|")} else None']


def _as_complex(old: OldCall, torch: str) -> str:
    return f"{torch}.view_as_complex({operand(old.given['input'])}.contiguous())"


def _transform(old: OldCall, torch: str, dimensions: int, one_sided: bool) -> str | None:
    function = "i" * (old.name == "ifft") + "r" * one_sided + ("fft", "fft2", "fftn")[dimensions - 1]
    given = [text(old.given["input"]) if old.name == "rfft" else _as_complex(old, torch)]
    given += ["dim=(-3, -2, -1)"] * (dimensions == 3)
    return f"{torch}.view_as_real({torch}.fft.{function}({', '.join(given + _norm(old))}))"


def _real_inverse(old: OldCall, torch: str, dimensions: int, one_sided: bool) -> str | None:
    """The old function read only half of a two-sided spectrum, and gave a one-sided one an odd length."""
    source, spectrum, sizes = old.given["input"], _as_complex(old, torch), old.given.get("signal_sizes")
    if sizes and constant(sizes) not in (None, ()) and getattr(sizes, "elts", True):
        return f"{torch}.fft.irfftn({', '.join([spectrum, f's={text(sizes)}', *_norm(old)])})"
    if access_path(source):
        holder, last = text(source), -2
    elif _can_name_values(old.call):
        holder, last = unused_name(old.call, "spectrum"), -1
        spectrum = f"({holder} := {spectrum})"
    else:
        return None
    length = f"2 * {holder}.size({last}) - 1" if one_sided else f"{holder}.size({last})"
    size = f"n={length}" if dimensions == 1 else f"s=({'-1, ' * (dimensions - 1)}{length})"
    function = ("irfft", "irfft2", "irfftn")[dimensions - 1]
    return f"{torch}.fft.{function}({', '.join([spectrum, size, *_norm(old)])})"


def _can_name_values(call: ast.Call) -> bool:
    """`:=` is refused in a comprehension's iterable and by TorchScript."""
    return not enclosing(call, ast.comprehension) and not module_of(call).mentions("jit")
