"""A file is saved into a folder that nothing has made. Git keeps no empty folders, so a clone often lacks one.

It needs the error, from a traceback or a rehearsal.

## Example

`torch.save(state, path)` gets the line `os.makedirs(os.path.dirname(path) or ".", exist_ok=True)` above it.

## Fix

Safe. It is offered where the path can be worked out a second time, with the same result.
"""

import ast
import posixpath
from collections.abc import Iterator

from autofix.rules import (
    Finding,
    Fix,
    Module,
    ancestors,
    argument,
    crashed_at,
    finding,
    fix,
    insert_before,
    is_call_to,
    last_name,
    probes,
    quoted,
    reference,
    rule,
    span,
    statement,
    string,
    text,
    when,
)

_ERROR = r"Parent directory .* does not exist|Cannot save file into a non-existent directory"
_NO_SUCH_FILE = r"(FileNotFoundError|SafetensorError).*No such file or directory"
_WRITES = r"""\b(save\w*|dump|to_(csv|json|pickle)|FileHandler)\(|open\(.*, *(mode *= *)?["'][wax][bt+]*["']"""
# The name and position of the path.
_FUNCTIONS = {
    "torch.save": ("f", 1),
    "numpy.save*": ("file", 0),
    "joblib.dump": ("filename", 1),
    "logging.FileHandler": ("filename", 0),
    "safetensors.torch.save_file": ("filename", 1),
    "torchvision.utils.save_image": ("fp", 1),
}
_METHODS = {"savefig": "fname", "to_csv": "path_or_buf", "to_json": "path_or_buf", "to_pickle": "path"}
_OPENS = ("builtins.open", "io.open", "codecs.open", "gzip.open")
_BUILD_PATHS = ("join", "format", "str", "Path", "joinpath", "replace", "zfill", "basename", "dirname", "int", "len")


@rule(group="python", trigger=when.crashed(), errors=(_ERROR,), vague_errors={_NO_SUCH_FILE: _WRITES})
def check(module: Module) -> Iterator[Finding]:
    crash = module.project.crash
    if crash is None or not crash.frames or crash.frames[-1][0] != module.path:
        return
    line = crash.frames[-1][1]
    calls = [call for call in module.nodes(ast.Call) if call.lineno <= line <= (call.end_lineno or 0)]
    for call in filter(crashed_at, calls):
        if (path := _written(call)) and not _may_read_too(call):
            yield finding(
                call,
                f"The folder of `{text(path)}` does not exist.",
                fix=_making(call, path),
                probe=probes.works(f"{_ERROR}|{_NO_SUCH_FILE}", at=span(statement(call))),
            )


def _written(call: ast.Call) -> ast.expr | None:
    if is_call_to(call, *_OPENS):
        return argument(call, "file", 0) if (string(argument(call, "mode", 1)) or "r")[0] in "wax" else None
    if (name := last_name(call)) in _METHODS:
        return argument(call, _METHODS[name], 0)
    return next((argument(call, *place) for function, place in _FUNCTIONS.items() if is_call_to(call, function)), None)


def _may_read_too(call: ast.Call) -> bool:
    """A missing input raises the same error."""
    member = statement(call)
    parts = [item.context_expr for item in member.items] if isinstance(member, ast.With) else [member]
    others = (node for part in parts for node in ast.walk(part) if isinstance(node, ast.Call) and node is not call)
    return any((last_name(other) or "").startswith(("open", "load", "read", "imread")) for other in others)


def _making(call: ast.Call, path: ast.expr) -> Fix | None:
    member = statement(call)
    if not _can_come_first(call, path):
        return None
    os, imports = reference(member, "os")
    if isinstance(path, ast.Constant) and isinstance(path.value, str) and "/" in path.value:
        folder = quoted(member, posixpath.dirname(path.value))
    else:
        folder = f"{os}.path.dirname({text(path)}) or {quoted(member, '.')}"
    return fix("Make it first.", imports, insert_before(member, f"{os}.makedirs({folder}, exist_ok=True)"), needs={})


def _can_come_first(call: ast.Call, path: ast.expr) -> bool:
    member = statement(call)
    if not isinstance(member, ast.Expr | ast.Assign | ast.With) or len(getattr(member, "items", ())) > 1:
        return False
    holders = (holder for holder in ancestors(call) if isinstance(holder, ast.expr))
    acts = (node for node in ast.walk(path) if isinstance(node, ast.Call | ast.NamedExpr))
    is_plain = all(isinstance(holder, ast.Call | ast.Attribute) for holder in holders)
    return is_plain and all(last_name(node) in _BUILD_PATHS for node in acts)
