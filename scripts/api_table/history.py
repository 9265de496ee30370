"""Folds a library's releases into one table: owner -> entry -> the releases that have it, as bits.

The entries are described in docs/api-table.md.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from types import ModuleType

from .facts import ANY_ATTRIBUTE, ANY_KEYWORD, ANY_MEMBER, ClassFacts, Keywords
from .recipe import Recipe
from .release import Release

LISTED = "!"
PLAIN_BASES = frozenset({"object", "ABC", "Generic", "Protocol"})
# Their `__getattr__` serves data (special tokens, parameters, renamed settings), never a method.
DATA_ONLY_GETATTR = frozenset({"PreTrainedTokenizerBase", "SpecialTokensMixin", "PretrainedConfig", "PreTrainedConfig"})
# Python sets these, or they only steer the import.
MACHINERY = frozenset(
    {*dir(ModuleType("")), "__all__", "__dir__", "__getattr__", "__path__", "__file__", "_import_structure"}
)
COMMON_FILE_NAMES = frozenset({"utils", "base", "core", "config", "model", "layer", "common", "functional"})


class History:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.library = recipe, recipe.library
        self.versions: list[str] = []
        self.owners: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        self._definitions: dict[str, dict[str, str]] = {}

    def add(self, version: str, release: Release) -> None:
        bit = 1 << len(self.versions)
        self.versions.append(version)
        shared = {
            name
            for module, facts in release.modules.items()
            if not module.startswith("transformers.models.")
            for name in facts.set_from_outside
        }
        for module in (*release.modules, *release.served):
            entries = self.owners[module]
            for entry in self._module_entries(release, module):
                entries[entry] |= bit
        for module, facts in release.modules.items():
            for name, definition in facts.classes.items():
                entries = self.owners[f"{module}.{name}"]
                for entry in self._class_entries(release, module, name, definition):
                    entries[entry] |= bit
                # An attribute that other code still sets may be alive, though the class no longer mentions it.
                for entry, releases in [*entries.items(), *self._of_lost_bases(entries, bit)]:
                    attribute = entry.removesuffix("?")
                    is_set = attribute in shared or attribute in facts.set_from_outside
                    if is_set and releases & bit >> 1 and not entries.get(attribute, 0) & bit:
                        entries[f"{attribute}?"] |= bit
        self._record_moves(release, bit)

    def _of_lost_bases(self, entries: dict[str, int], bit: int) -> Iterator[tuple[str, int]]:
        """The entries of the bases that a class had until this release."""
        for entry, releases in entries.items():
            if entry.startswith("^") and releases & bit >> 1 and not releases & bit:
                yield from self.owners.get(self.library * entry.startswith("^.") + entry[1:], {}).items()

    def keep_alive(self, dotted: str, member: str = "", keyword: str = "") -> None:
        """Counts a name, a class's member or a keyword as present in every release since the first that had it."""
        if keyword and "{}" not in self.owners.get(dotted, ()):
            dotted, _, member = dotted.rpartition(".")
        member += f"({keyword}" if keyword else ""
        owner, _, name = (dotted, "", member) if member else dotted.rpartition(".")
        entries = self.owners[owner]
        releases = self.owners.get(dotted, {}).get("/", 0) if not member else 0
        for entry, having in entries.items():
            if entry.partition("=")[0] in (name, f"{name}()"):
                releases |= having
        entries[name] |= (1 << len(self.versions)) - (releases & -releases) & ~releases if releases else 0
        if not entries[name]:
            del entries[name]

    def lost(self) -> Iterator[tuple[str, str]]:
        """(owner, entry) for each entry that a release dropped while its owner lived on."""
        for owner, entries in self.owners.items():
            alive = entries.get("/", 0) | entries.get("{}", 0)
            yield from ((owner, entry) for entry, releases in entries.items() if releases << 1 & alive & ~releases)

    def _short(self, dotted: str) -> str:
        return dotted.removeprefix(self.library) if dotted.startswith(self.library + ".") else dotted

    def _module_entries(self, release: Release, module: str) -> Iterator[str]:
        yield "/"
        if release.is_open(module):
            yield ANY_MEMBER
        if (listed := release.listed(module)) is not None:
            yield from (f"{LISTED}{name}" for name in ("", *listed))
        functions = release.modules[module].functions if module in release.modules else {}
        for name, origin in release.names(module).items():
            if name in MACHINERY:
                continue
            if name in functions:
                yield from self._function_entries(name, functions[name])
            elif (origin := release.resolve(origin)) == f"{module}.{name}":
                yield name
            elif origin.endswith(f".{name}"):
                yield f"{name}={self._short(origin).removesuffix(name)}"
            else:
                yield f"{name}={self._short(origin)}"

    def _class_entries(self, release: Release, module: str, name: str, facts: ClassFacts) -> Iterator[str]:
        yield "{}"
        for base in facts.bases:
            if base.rpartition(".")[2] not in PLAIN_BASES:
                # `class Trainer(Trainer)` names the class that was imported, not itself.
                origin = release.modules[module].aliases.get(base) if base == name else None
                yield "^" + self._short(release.resolve(origin or f"{module}.{base}"))
        attributes = set(facts.attributes)
        if f"{module}.{name}" == "torch.nn.modules.module.Module":  # What subclasses register is read from them.
            attributes -= {ANY_MEMBER, ANY_ATTRIBUTE}
        elif name in DATA_ONLY_GETATTR and ANY_MEMBER in attributes:
            attributes = attributes - {ANY_MEMBER} | {ANY_ATTRIBUTE}
        methods = dict(facts.methods)
        if not facts.decorators <= self.recipe.transparent:
            attributes.update([] if facts.decorators <= self.recipe.harmless else [ANY_ATTRIBUTE])
            methods["__init__"] = {*methods.get("__init__", ()), ANY_KEYWORD}
        yield from (entry for entry in attributes if entry.isidentifier() or entry in (ANY_MEMBER, ANY_ATTRIBUTE))
        for method, keywords in methods.items():
            if not method.startswith("__") or method in ("__init__", "__call__", "__getitem__"):
                yield from self._function_entries(method, keywords)
            elif method.endswith("__") and not hasattr(object, method):
                yield from self._function_entries(method, {ANY_KEYWORD})

    def _function_entries(self, name: str, keywords: Keywords) -> Iterator[str]:
        yield f"{name}()"
        for keyword in keywords:
            decorator, _, word = keyword[1:].partition(":")
            if not keyword.startswith("@"):
                yield f"{name}({keyword}"
            elif decorator not in self.recipe.harmless:
                yield f"{name}({ANY_KEYWORD}"
            elif word and decorator not in self.recipe.transparent:
                yield f"{name}({word}"

    def _record_moves(self, release: Release, bit: int) -> None:
        """Links each definition that this release lost to the one that took its place, where that is beyond doubt."""
        before, now = self._definitions, _definitions(release)
        self._definitions = now
        for name, old_homes in before.items():
            homes = now.get(name, {})
            for old, kind in old_homes.items():
                if old in homes or (old in release.modules and name in release.names(old)):
                    continue
                alike = [module for module in homes if homes[module] == kind]
                file_name = old.rpartition(".")[2]
                found = [module for module in alike if module.rpartition(".")[2] == file_name]
                if file_name in COMMON_FILE_NAMES or kind == "value" or self.library.startswith("torch"):
                    found = [module for module in found if module not in old_homes]
                if not found and len(old_homes) == len(homes) == 1 and _model(old) == _model(next(iter(homes))):
                    found = alike
                if len(found) == 1:
                    self.owners[old][f"{name}>{self._short(found[0])}."] |= bit


def _definitions(release: Release) -> dict[str, dict[str, str]]:
    """Name -> module that defines it -> the kind of thing that it is."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for module, facts in release.modules.items():
        values = facts.values - facts.aliases.keys()
        for kind, names in (("value", values), ("function", facts.functions), ("class", facts.classes)):
            for name in names:
                found[name][module] = kind
    return found


def _model(module: str) -> str:
    """The architecture that a module of transformers belongs to, or "" for shared code."""
    parts = module.replace(".deprecated.", ".").split(".")
    return parts[2] if parts[:2] == ["transformers", "models"] and len(parts) > 2 else ""
