"""Drops what can never show a removal. Each step only turns "present" into "cannot tell", so no claim is added."""

from __future__ import annotations

from collections import defaultdict

from .history import LISTED, History

LAYER = "^torch.nn."


def prune(history: History) -> None:
    owners = history.owners
    newest = 1 << len(history.versions) - 1
    if "transformers.models" in owners:  # A second copy of the top level's names.
        owners["transformers.models"] = {"/": owners["transformers.models"]["/"]}
    bases = {history.library + entry[1:] for entries in owners.values() for entry in entries if entry.startswith("^.")}
    for owner, entries in list(owners.items()):
        _keep_changed_defaults(entries)
        _keep_narrowed_list(entries)
        alive = entries.get("/", 0) | entries.get("{}", 0)
        names: dict[str, int] = defaultdict(int)
        for entry, releases in entries.items():
            names[entry.partition("=")[0]] |= releases
        lost = {name for name, releases in names.items() if releases << 1 & alive & ~releases}
        if "/" in entries and LISTED not in entries and alive & newest and owner.startswith(history.recipe.bulk):
            # All of a name's entries or none: a part of its history would look like a removal.
            own = {entry.partition("=")[0].removesuffix("()") for entry in entries if "=" not in entry or "=." in entry}
            for entry in list(entries):
                name = entry.partition("=")[0]
                if "=" in entry and name not in own and name not in lost and names[name] & newest:
                    del entries[entry]
        if not owner.startswith(history.recipe.bulk):
            continue
        is_layer = all(entry.startswith(LAYER) for entry in entries if entry.startswith("^"))
        if "/" not in entries and owner.startswith("transformers.") and is_layer and not lost and owner not in bases:
            del owners[owner]
            continue
        changed = {entry.partition("(")[0] for entry in lost} | {"__init__"}
        for entry in list(entries):
            function, is_keyword, keyword = entry.partition("(")
            if is_keyword and keyword != ")" and function not in changed:
                del entries[entry]
        for entry in [entry for entry in entries if entry.endswith("()") and entry[:-2] not in changed]:
            entries[f"{entry[:-1]}**"] = entries[entry]


def _keep_narrowed_list(entries: dict[str, int]) -> None:
    """`__all__` matters where a module got it later, so that a star import gives less than it did."""
    module = entries.get("/", 0)
    if LISTED in entries and entries[LISTED] & module & -module:
        for entry in [entry for entry in entries if entry.startswith(LISTED)]:
            del entries[entry]


def _keep_changed_defaults(entries: dict[str, int]) -> None:
    defaults = defaultdict(list)
    for entry in entries:
        if ":" in entry:
            defaults[entry.partition(":")[0]].append(entry)
    for first, *others in defaults.values():
        if not others:
            del entries[first]
