"""Ties the tables and entries to the releases that a module has to run on."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache

from autofix.index.imports import is_projects_own, module_name, packages_in_reach, top_level_imports
from autofix.patterns import catalogue
from autofix.patterns.api import Api, Milestone, Release, library_of
from autofix.patterns.schema import Migration
from autofix.patterns.table import LIBRARIES, Table, table_of
from autofix.patterns.team import own_entries
from autofix.rules import Module, imports_library, is_vendored, memoised, target_release
from autofix.versions import libraries


@memoised(None)
def api_for(module: Module) -> Api:
    @cache
    def target(library: str) -> Release | None:
        return None if is_vendored(module, library) else target_release(module, library).numbers

    return Api(target)


@memoised(None)
def lost_words(module: Module) -> Callable[[str], bool]:
    """A screen before look-ups: whether a library that the module uses ever dropped a word. See `Table.has_lost`."""
    used = {table.library for name in LIBRARIES if imports_library(module, name) and (table := table_of(name))}
    used |= {base for library in used for base in libraries.LIBRARIES[library].uses}
    tables = [table for library in sorted(used) if not is_vendored(module, library) and (table := table_of(library))]
    return _lost_in(tuple(tables))


@cache
def _lost_in(tables: tuple[Table, ...]) -> Callable[[str], bool]:
    return cache(lambda word: any(table.has_lost(word) for table in tables))


@memoised(frozenset())
def reviewed_words(module: Module, kind: str, rule: str | None = None) -> frozenset[str]:
    """The names that have entries. A `common` one counts only if the module imports its library."""
    imported = tuple(sorted(_imported_libraries(module)))
    own = {entry.name for entry in own_entries(module) if entry.kind == kind and rule in (None, entry.rule)}
    shipped = _words(kind, rule, imported, _copied_libraries(module))
    return shipped | own if own else shipped


@cache
def _words(kind: str, rule: str | None, imported: tuple[str, ...], copied: tuple[str, ...]) -> frozenset[str]:
    installed = (library for library in libraries.LIBRARIES if library not in copied)
    return frozenset().union(*(catalogue.words(kind, each, rule, common=each in imported) for each in installed))


@memoised()
def _copied_libraries(module: Module) -> tuple[str, ...]:
    """The library that the module is part of a copy of, and those that it imports and gets a copy of."""
    named = {module_name(module).partition(".")[0], *top_level_imports(module)}
    return tuple(library for library in sorted(named) if is_vendored(module, library))


def _imported_libraries(module: Module) -> set[str]:
    imported = filter(None, map(libraries.library_named, packages_in_reach(module)))
    return {name for library in imported for name in (library.name, *library.uses)}


def entries_for(
    module: Module, kind: str, word: str, of: Iterable[str] = libraries.LIBRARIES, *, wildcards: bool = False
) -> list[Migration]:
    """The project's own entries for a word, then those of the libraries of which it has no copy."""
    own = (each for each in own_entries(module) if each.kind == kind)
    shipped = catalogue.migrations(kind, word, of, wildcards=wildcards)
    return [
        *(each for each in own if each.name == word or (wildcards and fnmatchcase(word, each.name))),
        *(each for each in shipped if not is_vendored(module, str(each.library))),
    ]


def is_watched(module: Module, dotted: str) -> bool:
    """Whether a name belongs to a library, or to a package that the project's own entries speak of."""
    root = library_of(dotted)
    if library := libraries.library_named(root):
        has_entries = library.name != libraries.PYTHON or root in catalogue.packages_of(library.name)
        if has_entries or root in catalogue.words("name", library.name):
            return not is_projects_own(module, root)
    return _has_own_entries(module, root)


def library_imported_as(package: str) -> str | None:
    """The library of which this is a top-level package."""
    library = libraries.library_named(package) if package.isidentifier() else None
    return library.name if library and library.name != libraries.PYTHON else None


def is_covered(module: Module, dotted: str) -> bool:
    """Whether a class is a library's, or of a package that the project's own entries speak of."""
    return libraries.is_third_party(dotted) or _has_own_entries(module, library_of(dotted))


def _has_own_entries(module: Module, package: str) -> bool:
    return any(library_of(entry.subject) == package for entry in own_entries(module))


def is_package(module: Module, dotted: str) -> bool:
    """Whether the name is or was a module, by the table or by the entries."""
    library = libraries.library_named(dotted)
    if "." not in dotted or (library and dotted in catalogue.packages_of(library.name)):
        return True
    own = (package for entry in own_entries(module) for package in catalogue.packages_in(entry.subject))
    return api_for(module).is_module(dotted) or dotted in own


def is_patched(module: Module, entry: Migration | None) -> bool:
    """Whether the module imports a package that keeps the old spelling alive."""
    package = entry.unless_imported if entry else None
    return bool(package and imports_library(module, package) and not is_vendored(module, package))


def milestone(library: str, release: str) -> Milestone:
    return Milestone(library, tuple(map(int, re.findall(r"\d+", release))))


def stated_removal(module: Module, entry: Migration) -> Milestone | None:
    """The stated change, if the target has reached it. A project's own needs no release."""
    library, release = entry.library, entry.removed or entry.deprecated
    if release is None or library is None:
        return Milestone(library or library_of(entry.subject), ()) if entry in own_entries(module) else None
    if is_vendored(module, library):
        return None
    target = target_release(module, library)
    is_gone = target >= release and not (entry.restored and target >= entry.restored)
    return milestone(library, release) if is_gone else None


def sentences(*parts: str | None) -> str:
    return " ".join(filter(None, parts))


def beyond_table(module: Module, library: str) -> str | None:
    newest = api_for(module).newest_known(library)
    if newest is None:
        return None
    return f"The target is newer than {Milestone(library, newest)}, the last release in the API table."


def needs_of(entry: Migration | None, since: Milestone | None = None) -> dict[str, str]:
    """The release from which an edit is right: the stated one, else the one that brought the successor."""
    if entry and entry.since and entry.library:
        return {entry.library: entry.since}
    return {since.library: since.number} if since else {}
