"""Tells which of the changed lines of files belong to which fix."""

from __future__ import annotations

import keyword
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from autofix.model import Edit, Span
from autofix.sources.differences import changed_blocks
from autofix.sources.source import Source, split_lines

_IMPORT_LINES = r"(?:[ \t]*(?:(?:from|import) .*|\w+(?: as \w+)?,|\)|)\r?\n)*"
_COMMON_WORDS = frozenset((*keyword.kwlist, "self"))


class Claim(NamedTuple):
    """Where a fix edits the files as they were read, and the text that it removes and writes."""

    places: Sequence[Span]
    text: str


def edits_by_claim(claims: Sequence[Claim], files: Mapping[Path, tuple[Source, Source]]) -> list[list[Edit]]:
    """Edits of whole lines that turn each file from its first form into its second, by the fix that they serve.

    Each list is right alone: fixes that change one line get each other's edits. Equal edits count once.
    """
    words = [_words(claim.text) for claim in claims]
    by_file: dict[Path, list[int]] = defaultdict(list)
    for index, claim in enumerate(claims):
        for path in dict.fromkeys(place.path for place in claim.places):
            by_file[path].append(index)
    owners: dict[Edit, set[int]] = {}
    for path, (before, after) in files.items():
        near = by_file.get(path) or range(len(claims))
        for edit in _line_edits(before, after):
            old = before.text[edit.start : edit.end]
            own = {index for index in near if any(_meets(place, edit) for place in claims[index].places)}
            if not own or re.fullmatch(_IMPORT_LINES, old + edit.text):
                differing = _words(old) ^ _words(edit.text)
                own |= {index for index in near if differing & words[index]}
            owners[edit] = own or {min(near, key=lambda index: _distance(claims[index], edit))}
    groups = [{index} for index in range(len(claims))]
    for edit, own in owners.items():
        if edit.start < edit.end:
            joined = set().union(*(groups[index] for index in own))
            groups = [joined if index in joined else group for index, group in enumerate(groups)]
    return [[edit for edit, own in owners.items() if not own.isdisjoint(group)] for group in groups]


def _line_edits(before: Source, after: Source) -> list[Edit]:
    new, starts = split_lines(after.text), before.line_starts
    return [
        Edit(before.path, starts[start], starts[end], "".join(new[new_start:new_end]))
        for start, end, new_start, new_end in changed_blocks(split_lines(before.text), new)
    ]


def _meets(place: Span, edit: Edit) -> bool:
    if place.path != edit.path:
        return False
    if place.start == place.end or edit.start == edit.end:
        return edit.start - 1 <= place.end and place.start <= edit.end
    return edit.start < place.end and place.start < edit.end


def _distance(claim: Claim, edit: Edit) -> float:
    return min(
        (abs(place.start - edit.start) for place in claim.places if place.path == edit.path), default=float("inf")
    )


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*", text)) - _COMMON_WORDS
