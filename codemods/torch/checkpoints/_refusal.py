"""The finding for a load that refuses some classes, and the edit that allows them."""

import ast
import re

from autofix.ml.checkpoint_files import nearby_modules
from autofix.ml.syntax import stores
from autofix.rules import (
    Edits,
    Finding,
    Module,
    Probe,
    argument,
    crashed_at,
    finding,
    fix,
    has_reached,
    indent_under,
    insert_before,
    is_version_guarded,
    is_within,
    last_name,
    module_of,
    origins,
    reference,
    statement,
    text,
)

from ..._edits import joined
from ..._probes import against
from ._allowed_classes import spelling
from ._pickled import DEFAULTDICT, Pickled

ERROR = "Weights only load failed"
_CHOICES = (
    "Save state dicts and plain values instead, allow its classes with `torch.serialization.safe_globals`, or, only "
    "for a file that you trust to run code, pass `weights_only=False`."
)
_RISK = "Whoever wrote the file may then build objects of these classes."
_PLAIN = "A `defaultdict` comes back as a `dict`, which raises for a key that it lacks."
_NOTE = (
    "The list may be incomplete: `torch.serialization.get_unsafe_globals_in_checkpoint` names all that a file holds."
)


def not_yet_allowed(load: ast.Call, needs: list[Pickled]) -> list[Pickled]:
    is_crash = crashed_at(load)
    allowed = _already_allowed(module_of(load), load if is_crash else None) if needs else ""
    if not needs or (not is_crash and (allowed is None or is_version_guarded(load))):
        return []
    return [need for need in needs if not _is_among(need, allowed or "")]


def _already_allowed(module: Module, refused: ast.Call | None) -> str | None:
    """The text of the lists that the project allows. None if it switches the protection off, or they are computed.

    For a load that was refused, a `with` around other code does not count.
    """
    if any(other.mentions("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD") for other in nearby_modules(module, "WEIGHTS_ONLY")):
        return None
    if stores(module, "load"):
        return None
    near = nearby_modules(module, "safe_globals")
    calls = (call for other in near for call in other.calls("safe_globals", "add_safe_globals"))
    calls = (it for it in calls if not refused or last_name(it) != "safe_globals" or is_within(refused, statement(it)))
    lists = [source for call in calls for source in origins(argument(call, "safe_globals", 0) or call)]
    return " ".join(map(text, lists)) if all(isinstance(each, ast.List | ast.Tuple) for each in lists) else None


def _is_among(need: Pickled, allowed: str) -> bool:
    name = _name(need)
    pattern = {"Path": r"Path\b", "ndarray": "multiarray|ndarray", "generic": "multiarray|ndarray"}.get(name)
    return bool(allowed) and (need.kind is None or bool(re.search(pattern or rf"\b{name}\b", allowed)))


def _name(need: Pickled) -> str:
    kind = need.kind or need.node
    return kind.rpartition(".")[2] if isinstance(kind, str) else getattr(kind, "name", last_name(kind) or "object")


def refusal(load: ast.Call, missing: list[Pickled], saves: list[ast.Call], probe: Probe) -> Finding:
    names = list(dict.fromkeys(_name(need) for need in missing if need.node is not load or need.kind))
    held = ", ".join(f"`{name}`" for name in names[:3] if name != "generic") or "objects"
    loses_default = any(need.kind == DEFAULTDICT for need in missing)
    since, risk = ("2.6", f"{_RISK} {_PLAIN}") if loses_default else ("2.5", _RISK)
    edits = _allow(load, missing) if has_reached(load, "torch", since) else None
    return finding(
        load,
        f"This checkpoint holds {held}{' and more' * (len(names) > 3)}, which `torch.load` refuses while it loads only "
        f"weights.{'' if edits else ' ' + _CHOICES}",
        fix=fix("Allow the classes that it needs.", edits, risk=risk, note=_NOTE, needs={"torch": since}),
        related=[(save, "it is saved here") for save in saves],
        probe=against(probe, "old-release", "torch.checkpoints:unrestricted_load"),
    )


def _allow(load: ast.Call, missing: list[Pickled]) -> Edits:
    member, spelled = statement(load), [spelling(load, need) for need in missing]
    serialization, imports = reference(load, "torch.serialization")
    items = list(dict.fromkeys(item for written, _ in spelled for item in written))
    listed = ", ".join(items)
    if len(listed) + member.col_offset > 60:
        listed = "".join(f"\n    {item}," for item in items) + "\n"
    if hasattr(member, "body"):
        change = insert_before(member, f"{serialization}.add_safe_globals([{listed}])")
    else:
        change = indent_under(member, member, f"with {serialization}.safe_globals([{listed}]):")
    return joined(imports, *(needed for _, needed in spelled), change)
