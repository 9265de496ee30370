"""The report that the analysing process leaves for the posting one.

In the two-stage workflow a pull request's author can write anything into it. So it holds data and no Markdown, and
reading it checks its size and shape. Paths are relative to the repository.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from types import UnionType
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from autofix.errors import AutofixError
from autofix.model import Verdict
from autofix.results import FileProblem, Location, RelatedPlace

MAX_BYTES = 16 << 20
MAX_FINDINGS = 1000


class Suggestion(NamedTuple):
    """Whole lines, without their ends, to replace from `line` on. Fixes that meet on a line share one suggestion."""

    path: str
    line: int
    old: tuple[str, ...]
    new: tuple[str, ...]

    @property
    def end_line(self) -> int:
        return self.line + len(self.old) - 1


class Remedy(NamedTuple):
    """A fix. `withheld` says why autofix would not apply it; `obstacle` why, though it would, it is no suggestion.

    `siblings` counts the other fixes in its file, which were in place when it was verified.
    """

    summary: str
    diff: str
    risk: str | None = None
    note: str | None = None
    withheld: str | None = None
    suggestion: Suggestion | None = None
    obstacle: str | None = None
    siblings: int = 0


class Item(NamedTuple):
    """A finding. `files` lists all the files that it concerns: its own, its other ends' and its fix's."""

    rule: str
    location: Location
    message: str
    lines: tuple[str, ...]
    files: tuple[str, ...]
    related: tuple[RelatedPlace, ...] = ()
    fix: Remedy | None = None
    verdict: Verdict | None = None


class Blob(NamedTuple):
    """Git's id for a file's content as it was analysed."""

    path: str
    id: str


class Handover(NamedTuple):
    """`omitted` counts the findings that did not fit."""

    version: Literal[1]
    head: str | None
    number: int | None
    items: tuple[Item, ...]
    blobs: tuple[Blob, ...] = ()
    problems: tuple[FileProblem, ...] = ()
    notices: tuple[str, ...] = ()
    omitted: int = 0

    def within(self, files: Collection[str]) -> Handover:
        return self._replace(
            items=tuple(item for item in self.items if any(file in files for file in item.files)),
            problems=tuple(problem for problem in self.problems if problem.path in files),
        )


def dump(handover: Handover) -> bytes:
    kept = min(len(handover.items), MAX_FINDINGS)
    while True:
        cut = handover._replace(items=handover.items[:kept], omitted=len(handover.items) - kept)
        data = json.dumps(_plain(cut)).encode()
        if len(data) <= MAX_BYTES or not kept:
            return data
        kept //= 2


def load(path: Path) -> Handover:
    try:
        if path.is_symlink() or not path.is_file():
            raise ValueError("it is missing, or not a regular file")
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        handover: Handover = _Reader().read(Handover, json.loads(path.read_bytes()), "report")
        _check_items(handover.items)
    except (OSError, ValueError, RecursionError) as error:
        raise AutofixError(f"the report {path} is not valid: {error}") from error
    return handover


def is_plain_line(line: str) -> bool:
    """Whether a line goes through a Markdown code block unchanged, and shows all that it holds."""
    return line.replace("\t", " ").isprintable()


def _check_items(items: Sequence[Item]) -> None:
    if len(items) > MAX_FINDINGS:
        raise ValueError(f"it has more than {MAX_FINDINGS} findings")
    for index, item in enumerate(items):
        if not re.fullmatch(r"[\w./-]{1,100}", item.rule):
            raise ValueError(f"report.items[{index}].rule is not a rule's name")
        suggestion = item.fix and item.fix.suggestion
        if suggestion and not (suggestion.old and all(map(is_plain_line, suggestion.new))):
            raise ValueError(f"report.items[{index}].fix.suggestion does not replace lines with plain lines")


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _plain(field) for name, field in value._asdict().items()}
    return [_plain(element) for element in value] if isinstance(value, tuple) else value


class _Reader:
    """Builds named tuples from JSON, accepting exactly what their annotations describe."""

    def __init__(self) -> None:
        self._fields: dict[type, dict[str, Any]] = {}

    def read(self, kind: Any, value: Any, where: str) -> Any:
        origin, arguments = get_origin(kind), get_args(kind)
        if origin is UnionType:
            return None if value is None else self.read(arguments[0], value, where)
        if origin is Literal and type(value) is type(arguments[0]) and value in arguments:
            return value
        if origin is tuple and isinstance(value, list):
            return tuple(self.read(arguments[0], element, f"{where}[{index}]") for index, element in enumerate(value))
        if type(value) is kind and (kind is str or 0 <= value < 1 << 31):
            return value
        if origin is None and issubclass(kind, tuple) and isinstance(value, dict):
            if kind not in self._fields:
                hints = get_type_hints(kind)
                self._fields[kind] = {name: hints[name] for name in kind._fields}
            fields = self._fields[kind]
            if value.keys() == fields.keys():
                return kind(*(self.read(field, value[name], f"{where}.{name}") for name, field in fields.items()))
        raise ValueError(f"{where} has the wrong shape")
