"""Answers from the tables: is this name, member or keyword gone at the target release, since when, and to where?

Something counts as gone only if an earlier release had it and the target provably has not.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

from autofix.patterns.table import Table, table_of
from autofix.versions.libraries import LIBRARIES, PYTHON

Release = tuple[int, ...]
MAX_DEPTH = 24


class Milestone(NamedTuple):
    """The release that brought or removed something."""

    library: str
    release: Release

    @property
    def number(self) -> str:
        return ".".join(map(str, self.release))

    @property
    def tested_library(self) -> str | None:
        """The library, if its installed release decides whether a probe means anything."""
        return self.library if self.library in LIBRARIES and self.library != PYTHON else None

    def __str__(self) -> str:
        if not self.release:
            return f"a release of {self.library}"
        return f"{LIBRARIES[self.library].title if self.library in LIBRARIES else self.library} {self.number}"


class Lookup(NamedTuple):
    """Releases that have a thing, releases in which one cannot tell, and where it is defined in which."""

    present: int = 0
    unknown: int = 0
    homes: tuple[tuple[str, int], ...] = ()


def library_of(dotted: str) -> str:
    return dotted.partition(".")[0]


@cache
def _resolve(table: Table, dotted: str) -> Lookup:
    parent, _, name = dotted.rpartition(".")
    if not parent:
        held = table.having(dotted, "/")
        return Lookup(held, 0, ((dotted, held),))
    above = _resolve(table, parent)
    present, unknown = 0, above.unknown
    homes: dict[str, int] = {}
    for owner, releases in above.homes:
        as_module, as_class = table.having(owner, "/") & releases, table.having(owner, "{}") & releases
        unknown |= releases & ~as_module & ~as_class | as_module & table.having(owner, "*")
        own = f"{owner}.{name}"
        defined = table.having(own, "/") | table.having(owner, name) | table.having(owner, name + "()")
        # Where a function is re-exported under its module's name, paths through that name mean the module.
        links = [(home, span & ~table.having(own, "/")) for home, span in table.links(owner, name, "=")]
        for home, span in ((own, defined), *links):
            if span & as_module:
                homes[home] = homes.get(home, 0) | span & as_module
                present |= span & as_module
        # What a class may inherit from another library is asked through `Api.member_removal`.
        unknown |= as_class
    return Lookup(present, unknown & ~present, tuple(homes.items()))


class Api:
    """The tables as seen from one choice of versions. `target` gives a library's release, or None if it is unknown."""

    def __init__(self, target: Callable[[str], Release | None], passed: tuple[str, ...] = ()) -> None:
        self._target = target
        self._passed = passed  # The modules whose move is being worked out. One may hold itself.

    def _at(self, dotted: str) -> tuple[Table, int] | None:
        table = table_of(library_of(dotted))
        version = table and self._target(table.library)
        return (table, table.bit(version)) if table and version and table.bit(version) else None

    def newest_known(self, library: str) -> Release | None:
        """The table's last release, if the target is newer than that."""
        table = table_of(library)
        version = table and self._target(library)
        return table.releases[-1] if table and version and version[:2] > table.releases[-1] else None

    def exists(self, dotted: str) -> bool:
        return self.definition(dotted) is not None

    def lacks(self, dotted: str) -> bool:
        """Whether the target provably has no such name."""
        if not (at := self._at(dotted)):
            return False
        found = _resolve(at[0], dotted)
        return not (found.present | found.unknown) & at[1]

    def definition(self, dotted: str) -> str | None:
        """Where the target release defines a module-level name."""
        if at := self._at(dotted):
            return next((home for home, releases in _resolve(at[0], dotted).homes if releases & at[1]), None)
        return None

    def left_out_of_star(self, dotted: str) -> Milestone | None:
        """The release from which `from module import *` lacks a name that the module still has."""
        module, _, name = dotted.rpartition(".")
        if not (at := self._at(dotted)) or not self.exists(dotted):
            return None
        table, bit = at
        present = _resolve(table, dotted).present
        return _removal(table, present & (~table.having(module, "!") | table.having(module, f"!{name}")), 0, bit)

    def is_module(self, dotted: str) -> bool:
        """Whether the name is a module, or was one when it last existed."""
        return self._last_has(dotted, "/")

    def is_class(self, dotted: str) -> bool:
        return self._last_has(dotted, "{}")

    def _last_has(self, dotted: str, entry: str) -> bool:
        at, home = self._at(dotted), self.last_definition(dotted)
        return bool(at and home and at[0].having(home, entry))

    def last_definition(self, dotted: str) -> str | None:
        """Where the name was defined in the last release, up to the target, that had it."""
        if not (at := self._at(dotted)):
            return None
        homes = [(releases & (at[1] << 1) - 1, home) for home, releases in _resolve(at[0], dotted).homes]
        releases, home = max(homes, key=lambda pair: pair[0].bit_length(), default=(0, ""))
        return home if releases else None

    def old_definitions(self, dotted: str) -> list[tuple[Milestone, str]]:
        """The earlier releases whose source defines a name that is no module, newest first, each with its place there.

        A definition that moved before it was removed is followed.
        """
        if not (at := self._at(dotted)):
            return []
        table = at[0]
        places: dict[int, str] = {}
        for name in (dotted, *self._trail(*at, dotted)):
            for home, releases in _resolve(table, name).homes if library_of(name) in table.packages else ():
                module, _, last = home.rpartition(".")
                releases &= table.having(module, last) | table.having(module, f"{last}()")
                if not (table.stubs and home.startswith(f"{table.stubs}.")):
                    places |= {number: home for number in range(at[1].bit_length() - 1) if releases >> number & 1}
        return [(Milestone(table.library, table.releases[n]), places[n]) for n in sorted(places, reverse=True)]

    def removal(self, dotted: str) -> Milestone | None:
        """The release that removed a module or a module-level name."""
        if not (at := self._at(dotted)):
            return None
        found = _resolve(at[0], dotted)
        return _removal(at[0], found.present, found.unknown, at[1])

    def since(self, dotted: str) -> Release | None:
        """The first release from which every release up to the target has the name, if the table saw it arrive."""
        at = self._at(dotted)
        return at and _since(at[0], _resolve(at[0], dotted).present, at[1])

    def new_home(self, dotted: str) -> str | None:
        """The dotted name under which the target offers what `dotted` used to mean."""
        if not (at := self._at(dotted)):
            return None
        home = self._followed(*at, dotted)
        return home if home and library_of(home) in at[0].packages else self._still_exported(at[0], dotted) or home

    def _still_exported(self, table: Table, dotted: str) -> str | None:
        """A package above that offers the name, and that once had it from the same definition."""
        *packages, name = dotted.split(".")
        old = _resolve(table, dotted).homes
        for path in (".".join([*packages[:count], name]) for count in range(2 if table.stubs else 1, len(packages))):
            homes = _resolve(table, path).homes
            was_same = any(one == other and span & times for one, span in homes for other, times in old)
            if was_same and self.exists(path) and any(library_of(home) in table.packages for home, _ in old):
                return path
        return None

    def _followed(self, table: Table, bit: int, dotted: str) -> str | None:
        trail = list(self._trail(table, bit, dotted))
        home = trail[-1] if trail else None
        if home is None or library_of(home) not in table.packages:
            return home
        if table.stubs and home.startswith(f"{table.stubs}."):  # Too little is known of it to send anyone there.
            return None
        if not self.exists(home):
            return None
        through_package = trail[0] != dotted and trail[0].startswith(dotted.rpartition(".")[0] + ".")
        is_remote = "._" in home.rpartition(".")[0] or library_of(home) != library_of(dotted)
        return self._shortest(table, home) if "." in home and (through_package or is_remote) else home

    def _trail(self, table: Table, bit: int, dotted: str) -> Iterator[str]:
        """Each place that a name's definition went to, up to one that exists or lies in another library."""
        home = self.last_definition(dotted)
        for _ in range(MAX_DEPTH):
            if home is None:
                return
            yield home
            is_stub = table.stubs and home.startswith(f"{table.stubs}.")
            if library_of(home) not in table.packages or is_stub or self.exists(home):
                return
            if (earlier := self.last_definition(home)) != home:
                home = earlier
            elif self.is_module(home):
                home = None if home in self._passed else self._moved_module(table, home)
            else:
                module, _, name = home.rpartition(".")
                moves = [(releases, new) for new, releases in table.links(module, name, ">") if releases < bit << 1]
                home = max(moves)[1] if moves else None

    def _moved_module(self, table: Table, module: str) -> str | None:
        """The module that took everything of `module` that moved, if that is most of what it defined."""
        last = 1 << table.having(module, "/").bit_length() >> 1
        names = [
            entry.removesuffix("()")
            for entry, releases in table.entries(module, "")
            if releases & last and entry.removesuffix("()").isidentifier() and entry != "logger"
        ]
        names = names or [
            entry.partition("=")[0]
            for entry, releases in table.entries(module, "")
            if releases & last and "=." in entry
        ]
        inner = Api(self._target, (*self._passed, module))
        homes = [home.rpartition(".")[0] for name in names if (home := inner.new_home(f"{module}.{name}"))]
        best = max(sorted(set(homes)), key=homes.count, default=None)
        return best if best and homes.count(best) * 2 > len(names) else None

    def _shortest(self, table: Table, home: str) -> str:
        *packages, name = home.split(".")
        first = 2 if table.stubs else 1  # Its stubs import names that the real top level lacks.
        paths = [".".join([*packages[:count], name]) for count in range(first, len(packages))]
        paths[:0] = [f"{table.library}.{name}"] * (packages[0] != table.library)
        return next((path for path in paths if self.definition(path) == self.definition(home)), home)

    def ancestors(self, dotted: str) -> Iterator[str]:
        """The definitions of a class and of all its bases, at the target."""
        pending, seen = [dotted], set()
        while pending:
            name = pending.pop(0)
            if (at := self._at(name)) and (home := self.last_definition(name)) and home not in seen:
                seen.add(home)
                yield home
                alive = at[0].having(home, "{}") & (at[1] << 1) - 1
                last = 1 << alive.bit_length() >> 1
                pending.extend(base for base, releases in at[0].links(home, "", "^") if releases & last)

    def member_removal(self, class_name: str, member: str) -> Milestone | None:
        """The release from which instances of a class lack a method or attribute."""
        return self._inherited(class_name, member, None)[1]

    def keyword_removal(self, dotted: str, keyword: str, method: str = "__init__") -> Milestone | None:
        """The release from which a function, or a class's `method`, refuses a keyword."""
        return self._inherited(dotted, method, keyword)[1]

    def may_have(self, dotted: str, member: str, keyword: str | None = None) -> bool:
        """False only if the target provably lacks the member, or the member's keyword."""
        return self._inherited(dotted, member, keyword)[0]

    def declared(self, dotted: str, member: str, keyword: str | None = None) -> tuple[bool, Milestone | None]:
        """Whether the target spells out the member or keyword, and if it is new, the release that brought it."""
        for name in (dotted, *self.ancestors(dotted)):
            if at := self._at(name):
                present = _search(at[0], name, member, keyword).present
                if present & at[1]:
                    since = _since(at[0], present, at[1])
                    return True, Milestone(at[0].library, since) if since else None
        return False, None

    def defaults(self, dotted: str, keyword: str, method: str = "__init__") -> list[tuple[Milestone, str]]:
        """Each default that a keyword has had up to the target, as source, with the release that brought it.

        Oldest first, and empty if it never changed. A default that is no literal is `...`.
        """
        for home in self.ancestors(dotted):
            at = self._at(home)
            assert at is not None
            owner, _, name = (home, "", method) if self.is_class(home) else home.rpartition(".")
            held = list(at[0].entries(owner, f"{name}({keyword}:"))
            found: list[tuple[Milestone, str]] = []
            for number, release in enumerate(at[0].releases[: at[1].bit_length()]):
                value = next((unquote(value) for value, releases in held if releases >> number & 1), None)
                if value is not None and (not found or found[-1][1] != value):
                    found.append((Milestone(at[0].library, release), value))
            if found or at[0].having(owner, f"{name}({keyword}") & at[1]:
                return found if found[1:] else []
        return []

    def earlier_releases(self, library: str) -> list[Release]:
        """Those of the table before the target, oldest first."""
        at = self._at(library)
        return list(at[0].releases[: at[1].bit_length() - 1]) if at else []

    def keywords_of(self, dotted: str, method: str) -> frozenset[str]:
        """Those that a class's own method spells out."""
        at, home = self._at(dotted), self.definition(dotted)
        held = at[0].entries(home, f"{method}(") if at and home else ()
        return frozenset(name for name, releases in held if at and releases & at[1] and name.isidentifier())

    def once_had(self, class_name: str, member: str) -> bool:
        """Whether an earlier release spelt out the member, even if the class lets any attribute be set."""
        at = self._at(class_name)
        return bool(at and _search(at[0], class_name, member, None).present & at[1] - 1)

    def _inherited(self, dotted: str, member: str, keyword: str | None) -> tuple[bool, Milestone | None]:
        at = self._at(dotted)
        if not at or not self.exists(dotted):
            return True, None
        table, bit = at
        found = _search(table, dotted, member, keyword)
        # What every object has, and what Python renames, is in no table.
        is_unlisted = member.startswith("__") and not keyword and (hasattr(object, member) or not found.present)
        if is_unlisted or (found.present | found.unknown) & bit:
            return True, None
        removal = _removal(table, found.present, 0, bit)
        for base, releases in found.homes:
            if releases & bit:
                possible, inherited = self._inherited(base, member, keyword)
                if possible:
                    return True, None
                removal = removal or inherited
        return False, removal


@cache
def _search(table: Table, dotted: str, member: str, keyword: str | None) -> Lookup:
    """A member, or its keyword, along the bases within one library. `homes` are the bases in other libraries."""
    found = _resolve(table, dotted)
    present, unknown, attribute_open, as_method = 0, found.unknown & ~found.present, 0, 0
    foreign: list[tuple[str, int]] = []
    pending = [(home, releases, 0) for home, releases in found.homes]
    while pending:
        owner, releases, depth = pending.pop()
        if library_of(owner) not in table.packages:
            foreign.append((owner, releases))
            continue
        as_class = table.having(owner, "{}") & releases
        if keyword and member == "__init__" and not depth:
            module, _, name = owner.rpartition(".")
            as_function = table.having(module, name + "()") & releases
            present |= as_function & table.having(module, f"{name}({keyword}")
            unknown |= as_function & table.having(module, f"{name}(**")
            releases &= ~as_function
        unknown |= releases & ~as_class if depth < MAX_DEPTH else releases
        defined = table.having(owner, member + "()") & as_class
        if keyword:
            present |= as_class & table.having(owner, f"{member}({keyword}")
            unknown |= as_class & (table.having(owner, f"{member}(**") | table.having(owner, member))
            as_method |= defined
            upward = as_class & (~defined | table.having(owner, f"{member}(^"))
        else:
            present |= defined | as_class & table.having(owner, member)
            unknown |= as_class & (table.having(owner, "*") | table.having(owner, member + "?"))
            attribute_open |= as_class & table.having(owner, "*attribute")
            as_method |= defined
            upward = as_class
        if depth < MAX_DEPTH:
            bases = table.links(owner, "", "^")
            pending.extend((base, span & upward, depth + 1) for base, span in bases if span & upward)
    if keyword and member != "__init__" and not foreign:
        unknown |= found.present & ~as_method  # The method itself is missing, which is another fault.
    if not keyword and not as_method:
        unknown |= attribute_open
    return Lookup(present, unknown, tuple(foreign))


def _removal(table: Table, present: int, unknown: int, bit: int) -> Milestone | None:
    if (present | unknown) & bit or not present & bit - 1:
        return None
    if table.stubs and present > bit:  # Its stubs left out some compiled names for a few releases.
        return None
    return Milestone(table.library, table.releases[((present | unknown) & bit - 1).bit_length()])


def _since(table: Table, present: int, bit: int) -> Release | None:
    gaps = ~present & bit - 1
    return table.releases[gaps.bit_length()] if gaps and present & bit else None
