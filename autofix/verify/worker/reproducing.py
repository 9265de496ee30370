"""Runs the unpatched code to see its fault."""

from __future__ import annotations

import difflib
from typing import Any

from .case import Case, Failure, ObserverName, Record
from .evidence import Evidence, seen
from .reach.places import DEFINITIONS, Place
from .reach.program import Driver


def reproduce(
    case: Case, driver: Driver, observer: ObserverName, error: str, **settings: Any
) -> tuple[str, Record, Failure | None]:
    """Runs the unpatched code: the version that was run, its record, and the expected error if it came.

    Another fix may cure this fault too, so where `before` passes, the original is tried.
    """
    for version in ("before", "original"):
        record = case.run(driver, version, observer, **{**settings, "error": error})
        anywhere = not case.places(version)["at"].is_python
        found = [
            failure
            for failure in record.failures
            if failure.matches(error) and (anywhere or failure.visits.get("at") or _is_at_twin(failure))
        ]
        if found or not record.passes["at"] or "original" not in case.versions:
            break
    return version, record, next((failure for failure in found if "at" in failure.through), found[0] if found else None)


def unreproduced(case: Case, driver: Driver, record: Record) -> Evidence:
    """Only the user's own script, run as it is, can speak against a finding."""
    if not record.passes["at"]:
        failure = record.failure_in("at")
        reason = f"the line fails in another way here ({failure})" if failure else record.obstacle()
        return seen(reason, record)
    needs_gpu = "cuda" in case.project("before").text(case.places("before")["at"].path)
    is_unaltered = driver.how == "script" and not (record.substitutions or record.failures or record.problem)
    if is_unaltered and not needs_gpu and (record.entries["finished backward"] or not _only_defines(case)):
        return seen("the original script runs the line, and to its end, without this fault", reproduced=False)
    return seen(record.problem or "the fault did not show with the inputs that were tried", record)


def _only_defines(case: Case) -> bool:
    """That a method or a class attribute is defined says nothing about its use."""
    site = case.site("before")
    return (
        site is not None
        and site.function is None
        and any(isinstance(node, DEFINITIONS) for node in (*site.around, *site.statements))
    )


def statement_at(case: Case, version: str, frame: tuple[str, int], seen_in: str) -> Place | None:
    """A place in `version` for a line of the version `seen_in`."""
    path, line = frame
    old, new = (case.project(each).text(path).split("\n") for each in (seen_in, version))
    for _, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if start < line <= end and new_start < new_end:
            same_size = end - start == new_end - new_start
            index = new_start + line - 1 - start if same_size else new_end - 1
            return case.project(version).place_of(path, index + 1)
    return None


def _is_at_twin(failure: Failure) -> bool:
    return any(name.startswith("twin") for name in failure.through)
