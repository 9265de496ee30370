"""Records what each entry's subject was in the last release that had it. See docs/api-table.md.

This runs definitions out of the old wheels. With the wheels in the cache, it needs no network.
"""

from __future__ import annotations

import argparse
import ast
import json
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from api_table import installed
from api_table.definitions import Wheel, written

from autofix.patterns.api import Api, Milestone, library_of
from autofix.patterns.catalogue import entries_of
from autofix.patterns.oracles.portraits import outcome
from autofix.patterns.schema import Migration
from autofix.patterns.table import LIBRARIES, table_of
from autofix.rules import name_matches
from autofix.versions import libraries
from autofix.versions.wheels import wheel_to_read

TODAY = Api(lambda library: table_of(library).releases[-1])
Record = dict[str, Any]


class Recorder:
    def __init__(self, library: str, folder: Path) -> None:
        self.library = library
        self.wheel = cache(lambda library, version: Wheel(wheel_to_read(library, version, folder)))

    def today(self, library: str) -> Wheel:
        return self.wheel(library, _versions(library)[-1])

    def last_before(self, removal: Milestone) -> Wheel:
        releases = table_of(removal.library).releases
        return self.wheel(removal.library, _versions(removal.library)[releases.index(removal.release) - 1])

    def names(self) -> Iterator[tuple[str, Record]]:
        mended = [row for row in _all(self.library, "name") if row.replace or row.helper]
        for row in mended:
            if library_of(row.owner) in LIBRARIES:
                for name, homes in _homes(row).items():
                    removal, dotted = max(homes, key=lambda pair: (_is_own(pair[1]), pair))
                    successors = [to.replace("*", name.removesuffix(row.name[1:])) for to in _successors(row)]
                    record = self._definition(row, self.last_before(removal), dotted, successors)
                    origins = {TODAY.last_definition(home) for _, home in homes}
                    if not row.gives and any(_definition_today(to) & origins for to in successors):
                        record["same"] = successors
                    yield f"{row.owner}.{name}", record

    def attributes(self) -> Iterator[tuple[str, Record]]:
        for row in _all(self.library, "attribute"):
            if row.to or row.helper:
                owner = _concrete(row.owner)
                wheel = self.last_before(_stated(row) or TODAY.member_removal(owner, row.name))
                successors = [f"{owner}.{row.to}"] if row.to else []
                yield f"{row.owner}.{row.name}", self._definition(row, wheel, f"{owner}.{row.name}", successors)

    def keywords(self) -> Iterator[tuple[str, Record]]:
        for row in _all(self.library, "keyword"):
            if (row.to or row.drop or row.inert) and (taker := _last_taker(row)):
                removal, owner = taker
                yield f"{row.owner}.{row.name}", self._keyword(row, removal, owner)

    def _definition(self, row: Migration, wheel: Wheel, dotted: str, successors: list[str]) -> Record:
        record: Record = {"release": f"{wheel.library} {wheel.version}"}
        found, name = wheel.definition(dotted), dotted.rpartition(".")[2]
        source = ast.unparse(found.node).replace(name, "", 1) if found else ""
        if row.replace and not row.to and not row.name.isidentifier():
            # An unsafe fix does not claim to give the old value.
            record |= {} if row.risk else {"gives": outcome("it", it=wheel.value(dotted))}
        elif not row.gives and any(_mentions(source, to.rpartition(".")[2]) for to in successors):
            record["same"] = successors
        earlier = [each.signature(dotted) for each in self._with_other_keywords(wheel, dotted)]
        was = [written(signature) for signature in (wheel.signature(dotted), *earlier) if signature]
        return record | self._signatures(was, successors)

    def _with_other_keywords(self, last: Wheel, dotted: str) -> Iterator[Wheel]:
        """Newest first, each earlier release after which a function's keywords changed."""
        table = table_of(last.library)
        module, _, name = (last.api.definition(dotted) or dotted).rpartition(".")
        spans = [releases for _, releases in table.entries(module, f"{name}(")]
        for index in reversed(range(_versions(last.library).index(last.version))):
            if len({releases >> index & 3 for releases in spans} & {1, 2}) and any(r >> index & 1 for r in spans):
                yield self.wheel(last.library, _versions(last.library)[index])

    def _signatures(self, was: list[str], successors: list[str]) -> Record:
        """Only where they differ. A signature that hands everything on says nothing."""
        was = [signature for signature in dict.fromkeys(was) if signature != "*args, **kwargs"]
        now = next(filter(None, map(self._signature_today, successors)), None) if was else None
        return {"was": was, "now": now} if now is not None and was != [now] else {}

    def _signature_today(self, dotted: str) -> str | None:
        if library_of(dotted) not in LIBRARIES:
            return installed.signature(installed.load(dotted))
        signature = self.today(library_of(dotted)).signature(dotted)
        return signature and written(signature)

    def _keyword(self, row: Migration, removal: Milestone, owner: str) -> Record:
        wheel = self.last_before(removal)
        record: Record = {"release": f"{wheel.library} {wheel.version}"}
        record["default"] = _default(wheel.signature(owner), row.name)
        if row.to:
            record["default_now"] = _default(self.today(wheel.library).signature(owner), row.to)
            ties = "\n".join(tie for new in _spellings(row) for tie in _ties(wheel, row.name, new))
            arrival = TODAY.declared(owner, "__init__", row.to)[1]
            if ties or arrival == removal:
                record["successor"] = row.to
                choices = [str(word) for word in row.choices or ()]
                record["choices"] = [word for word in choices if word == row.name or _mentions(ties.lower(), word)]
        return {key: held for key, held in record.items() if held}


def _all(library: str, kind: str) -> list[Migration]:
    """An entry with a recorded example needs only its signatures, and one with a pattern nothing."""
    every = (entry for entry in entries_of(library) if entry.kind == kind)
    return [each for each in every if not (each.match or each.deprecated or each.dedicated)]


def _successors(row: Migration) -> list[str]:
    return [each.to for each in row.alternatives if each.to]


@cache
def _versions(library: str) -> list[str]:
    return json.loads((libraries.LIBRARIES[library].folder / "api.json").read_bytes())["releases"]


@cache
def _everything(library: str) -> dict[str, list[str]]:
    """Each name that a module of the library ever offered, with the dotted names."""
    table, found = table_of(library), {}
    for owner in table.owners():
        if table.having(owner, "/"):
            for name in {re.match(r"\w*", entry)[0] for entry, _ in table.entries(owner, "")} - {""}:
                found.setdefault(name, []).append(f"{owner}.{name}")
    return found


def _matching(pattern: str) -> list[str]:
    everything = _everything(library_of(pattern))
    names = (name for name in sorted(everything) if fnmatchcase(name, pattern.rpartition(".")[2]))
    return [dotted for name in names for dotted in everything[name] if name_matches(dotted, pattern)]


def _concrete(pattern: str) -> str:
    return next(filter(TODAY.exists, _matching(pattern)))


def _homes(row: Migration) -> dict[str, list[tuple[Milestone, str]]]:
    """For each name that the row fits, the dotted names that are gone."""
    found: dict[str, list[tuple[Milestone, str]]] = {}
    for dotted in _matching(f"{row.owner}.{row.name}"):
        if removal := TODAY.removal(dotted):
            found.setdefault(dotted.rpartition(".")[2], []).append((removal, dotted))
    return found


def _is_own(dotted: str) -> bool:
    return TODAY.last_definition(dotted) == dotted


def _definition_today(dotted: str) -> set[str]:
    return {dotted, TODAY.definition(dotted) or dotted}


def _stated(row: Migration) -> Milestone | None:
    return Milestone(library_of(row.owner), tuple(map(int, row.removed.split(".")))) if row.removed else None


def _last_taker(row: Migration) -> tuple[Milestone, str] | None:
    """None where the table lists no such keyword, as for an entry with a `*`."""
    owners = _matching(row.owner)
    if removal := _stated(row):
        return removal, owners[0] if owners else row.owner
    takers = ((removal, owner) for owner in owners if (removal := TODAY.keyword_removal(owner, row.name)))
    return max(takers, default=None)


def _mentions(source: str, word: str) -> bool:
    return bool(word and re.search(rf"\b{word}\b", source))


def _default(signature: ast.arguments | None, name: str) -> str | None:
    if signature is None:
        return None
    plain = ast.parse(f"lambda {written(signature)}: 0", mode="eval").body.args
    pairs = (*zip(plain.args[::-1], plain.defaults[::-1], strict=False), *zip(plain.kwonlyargs, plain.kw_defaults))  # noqa: B905
    return next((ast.unparse(default) for parameter, default in pairs if parameter.arg == name and default), None)


def _spellings(row: Migration) -> list[str]:
    """The successor, and its own earlier names."""
    alike = (other for other in _all(str(row.library), "keyword") if (other.owner, other.to) == (row.owner, row.to))
    return [str(row.to), *(other.name for other in alike if other is not row and not other.choices)]


def _ties(wheel: Wheel, old: str, new: str) -> Iterator[str]:
    """The code with which a release hands a deprecated keyword on, or says what to use."""
    for module in wheel.modules_with(old, new):
        for node in ast.walk(wheel.tree(module)):
            if isinstance(node, ast.If):
                head = node.test
            elif isinstance(node, ast.AnnAssign):
                head = node.target
            elif isinstance(node, ast.Call) and "deprecate" in getattr(node.func, "id", ""):
                head = node
            else:
                continue
            if _mentions(ast.unparse(head), old) and _mentions(source := ast.unparse(node), new):
                yield source


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="a folder of your own for wheels")
    parser.add_argument("library", choices=LIBRARIES)
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    recorder = Recorder(arguments.library, arguments.cache)
    kinds = {"name": recorder.names(), "attribute": recorder.attributes(), "keyword": recorder.keywords()}
    lines = [
        f'"{kind} {key}": {json.dumps(held)}' for kind, each in kinds.items() for key, held in each if len(held) > 1
    ]
    output = libraries.LIBRARIES[arguments.library].folder / "recorded.json"
    output.write_text("{\n" + ",\n".join(sorted(lines)) + "\n}\n")


if __name__ == "__main__":
    main()
