"""A subclass of Adam fills its state in advance and counts its steps with an integer, which PyTorch 1.12 refuses.

The shared optimizers of A3C do so. A class with a `step` of its own is left alone.

## Example

`state["step"] = 0` becomes `state["step"] = torch.tensor(0.0)`.

## Fix

Safe. It is what the optimizer itself starts with.
"""

import ast
from collections.abc import Iterator

from autofix.ml.syntax import is_store
from autofix.rules import (
    Finding,
    Module,
    assigned_value,
    enclosing,
    finding,
    fix,
    inherits,
    is_version_guarded,
    method,
    origins,
    probes,
    reference,
    replace,
    rule,
    string,
    text,
    when,
)

_ERROR = r"`state_steps` argument must contain a list of singleton tensors"


@rule(
    group="torch-api",
    trigger=when.names("Adam", "AdamW") & when.names("state") & when.words("step") & when.reached("torch", "1.12"),
    errors=(_ERROR,),
)
def check(module: Module) -> Iterator[Finding]:
    for count in module.nodes(ast.Subscript):
        if not is_store(count) or string(count.slice) != "step" or not _is_librarys_state(count):
            continue
        value = assigned_value(count)
        if isinstance(value, ast.Constant) and type(value.value) is int and not is_version_guarded(count):
            torch, imports = reference(count, "torch")
            yield finding(
                count,
                "Since PyTorch 1.12, Adam counts its steps in a tensor.",
                fix=fix(
                    "Make it one.", imports, replace(value, f"{torch}.tensor({value.value}.0)"), needs={"torch": "1.12"}
                ),
                probe=probes.works(_ERROR, library="torch"),
            )


def _is_librarys_state(count: ast.Subscript) -> bool:
    own = enclosing(count, ast.ClassDef)
    if own is None or not inherits(own, "torch.optim.Adam", "torch.optim.AdamW") or method(own, "step"):
        return False
    return any(text(state).startswith("self.state[") for state in (count.value, *origins(count.value)))
