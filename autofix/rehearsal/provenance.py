"""Repairs a crash, with what a second run saw of it where the error and its stack are not enough."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path

from autofix.engine.registry import all_rules
from autofix.engine.repair import Case, Repair
from autofix.model import Crash, Finding
from autofix.observations import Line, Seen
from autofix.rules._definition import LAST_RESORT


def repair_crash(repair: Repair, crash: Crash, witness: Callable[[], Seen | None]) -> list[Case]:
    """A fix that is only a guess waits for the second run, which may bear it out or show it to be wrong."""
    before = dict(repair.drafts.overlay)
    repair.scanner.rescan(before, list(repair.scanner.checked), crash)
    known = [found for found, _ in repair.scanner.findings()]
    if any(found.fix and not found.fix.risk and all_rules()[found.rule].explains(crash.error) for found in known):
        cases = repair.resume(crash)
        if repair.drafts.overlay != before:
            return cases
    elif cases := _mend_the_rest(repair, crash, known):
        return cases
    seen = witness()
    return _look_closer(repair, crash._replace(seen=seen), known) if seen else repair.resume(crash)


def _mend_the_rest(repair: Repair, crash: Crash, known: list[Finding]) -> list[Case]:
    """Another fault in a file on the stack may have made the bad value, so no guess is applied beside its fix."""
    guesses = [found for found in known if found.fix and all_rules()[found.rule].explains(crash.error)]
    files, before, usual = {path for path, _ in crash.frames}, dict(repair.drafts.overlay), repair.is_wanted
    if not guesses or not any(found.fix and found.span.path in files for found in known if found not in guesses):
        return []
    repair.is_wanted = lambda found, entry: usual(found, entry) and not all_rules()[found.rule].explains(crash.error)
    try:
        cases = repair.resume(None)
    finally:
        repair.is_wanted = usual
    return cases if repair.drafts.overlay != before else []


def _look_closer(repair: Repair, crash: Crash, known: list[Finding]) -> list[Case]:
    """What was seen holds for one run alone, so it gives new findings only at the places that had a part in the crash.

    The rules of last resort speak only where no other rule explains it.
    """
    assert crash.seen is not None
    has_overruns = bool(crash.seen.overruns)
    places = {(found.rule, found.span) for found in known}
    lines, usual = {*crash.frames, *crash.seen.lines()}, repair.is_wanted

    @cache
    def is_explained() -> bool:
        rules = ((all_rules()[found.rule], found) for found, _ in repair.scanner.findings())
        others = (found for rule, found in rules if rule.group != LAST_RESORT and rule.explains(crash.error))
        # A finding that leaves the size to the author does not tell the ids that were seen.
        return any(_touches(found, lines, repair) for found in others if found.fix or not has_overruns)

    def is_wanted(found: Finding, entry: Path) -> bool:
        if not usual(found, entry):
            return False
        if all_rules()[found.rule].group == LAST_RESORT:
            return not is_explained()
        is_by_sight = repair.scanner.setup.crash is crash and (found.rule, found.span) not in places
        return not is_by_sight or _touches(found, lines, repair)

    repair.is_wanted = is_wanted
    try:
        return repair.resume(crash)
    finally:
        repair.is_wanted = usual


def _touches(found: Finding, lines: Collection[Line], repair: Repair) -> bool:
    for path, start, end in (found.span, *(other.span for other in found.related)):
        source = repair.drafts.current(path)
        if any((path, line) in lines for line in range(source.line_at(start), source.line_at(end) + 1)):
            return True
    return False
