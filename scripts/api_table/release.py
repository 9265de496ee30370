"""One wheel as a set of modules whose names are resolved through re-exports, star imports and lazy packages."""

from __future__ import annotations

import re
import zipfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from . import facts as file_facts
from .facts import ANY_MEMBER, FileFacts
from .recipe import Recipe

Memo = dict[tuple[object, ...], FileFacts]

# Served by an import hook where the file is absent.
SERVED_AS = (
    (re.compile(r"transformers\.tokenization_utils_tokenizers"), "transformers.tokenization_utils_fast"),
    (re.compile(r"transformers\.tokenization_utils_sentencepiece"), "transformers.tokenization_utils"),
    (re.compile(r"transformers\.image_processing_backends"), "transformers.image_processing_utils_fast"),
)
# A lazy package of transformers answers `XFast` with `X`.
FAST_FALLBACK = ("Tokenizer", "ImageProcessor")


class Release:
    def __init__(self, recipe: Recipe, wheel: Path | None, memo: Memo) -> None:
        self.recipe = recipe
        self.modules = _read_modules(recipe, wheel, memo) if wheel else {}
        self.served = {
            old: module
            for pattern, old in SERVED_AS
            for module in self.modules
            if pattern.fullmatch(module) and old not in self.modules
        }
        self._names: dict[str, dict[str, str]] = {}
        self._open: set[str] = set()
        self._resolved: dict[str, str] = {}
        self._descendants: dict[str, list[str]] = defaultdict(list)
        for module in self.modules:
            package = module
            while package := package.rpartition(".")[0]:
                self._descendants[package].append(module)

    def names(self, module: str) -> dict[str, str]:
        """Each name that the module offers -> the dotted name that it is taken from (its own, if defined here)."""
        if module not in self._names:
            self._names[module] = names = {}  # Filled in place, so that a cycle of star imports ends.
            self._collect(module, names)
        return self._names[module]

    def is_open(self, module: str) -> bool:
        self.names(module)
        return module in self._open

    def resolve(self, dotted: str) -> str:
        """Follows re-exports to where a name is defined, or as far as is known."""
        if dotted not in self._resolved:
            self._resolved[dotted] = dotted
            parent, _, name = dotted.rpartition(".")
            if parent and dotted.partition(".")[0] in self.recipe.packages:
                owner = parent if parent in self.modules else self.resolve(parent)
                found = f"{owner}.{name}"
                origin = self.names(owner).get(name, found) if owner in self.modules else found
                if origin != found and found not in self.modules:
                    found = self.resolve(origin)
                self._resolved[dotted] = found
        return self._resolved[dotted]

    def _collect(self, module: str, names: dict[str, str]) -> None:
        if module in self.served:
            names.update({name: f"{self.served[module]}.{name}" for name in self.names(self.served[module])})
            return
        facts = self.modules[module]
        if facts.open or "__getattr__" in (*facts.values, *facts.aliases):
            self._open.add(module)
        own = {name: f"{module}.{name}" for name in (*facts.functions, *facts.classes)}
        explicit = {**{name: f"{module}.{name}" for name in facts.values}, **facts.aliases, **own}
        names.update(explicit)
        starred: dict[str, str] = {}
        for origin in facts.stars:
            if origin in self.modules:
                starred.update(self._exports(origin))
                if self.is_open(origin) and not facts.exports_descendants and not facts.strings:
                    self._open.add(module)
            elif not facts.exports_descendants:
                self._open.add(module)
        if facts.exports_descendants:
            starred = {}
            for descendant in self._descendants[f"{module}.models" if module == self.recipe.library else module]:
                inner = self.modules[descendant]
                starred.update({name: f"{descendant}.{name}" for name in inner.exported or () if name != "*"})
        if self.recipe.is_closed(module):
            self._open.discard(module)
        for name in facts.strings | facts.spelt:
            names.setdefault(name, starred.get(name, f"{module}.{name}"))
        names.update({name: origin for name, origin in starred.items() if name not in explicit})
        if facts.exports_descendants and "transformers.tokenization_utils_tokenizers" in self.modules:
            for name in [name for name in names if name.endswith(FAST_FALLBACK)]:
                names.setdefault(name + "Fast", names[name])

    def listed(self, module: str) -> set[str] | None:
        """The names that a star import gives, if the module spells out all of them."""
        exported = self.modules[module].exported if module in self.modules else None
        return None if exported is None or "*" in exported else set(self._exports(module))

    def _exports(self, module: str) -> dict[str, str]:
        exported = self.modules[module].exported
        names = set(exported or ()) - {"*"}
        names.update(name for name, said in self.modules[module].functions.items() if said & self.recipe.exporting)
        if exported is None or "*" in exported:
            names.update(name for name in self.names(module) if not name.startswith("_"))
        return {name: f"{module}.{name}" for name in names}


def _read_modules(recipe: Recipe, wheel: Path, memo: Memo) -> dict[str, FileFacts]:
    modules: dict[str, FileFacts] = {}
    with zipfile.ZipFile(wheel) as archive:
        files: dict[str, list[zipfile.ZipInfo]] = defaultdict(list)
        for member in archive.infolist():
            path, _, suffix = member.filename.partition(".")
            if recipe.has_file(path):
                module = path.removesuffix("/__init__").replace("/", ".")
                if suffix in ("py", "pyi"):
                    files[module].append(member)
                elif suffix.endswith(("so", "pyd")):
                    modules[module] = FileFacts(open=True)
        for module, members in files.items():
            key = (module, *((member.CRC, member.file_size) for member in members))
            if recipe.is_unread(module):
                modules[module] = FileFacts(open=True)
                continue
            if key not in memo:
                texts = [(archive.read(member), member.filename.endswith(".pyi")) for member in members]
                memo[key] = file_facts.read(texts, module, "/__init__." in members[0].filename)
            is_compiled = module in modules and not module.startswith(recipe.stubs)
            modules[module] = _opened(memo[key]) if is_compiled else memo[key]
    for module in list(modules):
        while module := module.rpartition(".")[0]:
            modules.setdefault(module, FileFacts())  # A folder without `__init__.py` still imports.
    return modules


def _opened(stub: FileFacts) -> FileFacts:
    """The stub of a compiled module lists only a part of it."""
    classes = {name: replace(each, attributes={*each.attributes, ANY_MEMBER}) for name, each in stub.classes.items()}
    return replace(stub, classes=classes, open=True)
