"""Holds a fix that cures its fault against the oracle that its rule named.

The reference is the unpatched code, run with the rule's hooks so that it does what it meant to do. The patched code
must show the same values. A rule may also state expectations, from recorded facts, about the patched run alone.
"""

from __future__ import annotations

from typing import Any, Iterator

from .blaming import broken_by_patch
from .case import Case, Failure, Record
from .differences import Comparison, Difference
from .evidence import Evidence
from .reach.program import Driver

_TRACING = "running.tracing:Tracing"
_REFERENCES = {
    "lenient-run": "the original, run leniently",
    "old-release": "the original, with the old release's behaviour",
    "same-definition": "the original, given the same definition",
    "effective-settings": "the original, with the settings that it asks for",
    "imposed-effect": "the original, with only that effect imposed",
    "worst-case-input": "the original, made to fit that input",
}


def consult(case: Case, cured: Evidence) -> Evidence:
    """The first way to the line that settles the matter counts, else the first that was tried."""
    unsettled = []
    for driver in _drivers(case, cured):
        found = _Consultation(case, cured, driver).evidence()
        if found.agrees is not None or found.cured is False or found.oracle:
            return found
        unsettled.append(found)
    return unsettled[0]


def _drivers(case: Case, cured: Evidence) -> Iterator[Driver]:
    """Where a slice ran without stand-ins the whole script may too, and it shows all that follows from the fix."""
    assert cured.driver is not None
    if cured.driver.how == "slice" and not cured.driver.forced and not case.has_stood_in(cured.driver):
        yield from case.drivers("script")
    yield cured.driver


class _Consultation:
    def __init__(self, case: Case, cured: Evidence, driver: Driver) -> None:
        self._case, self._cured, self._driver = case, cured, driver
        self._oracle: dict[str, Any] = case.options["oracle"]
        self._records: list[Record] = []

    def evidence(self) -> Evidence:
        after = self._trace("after")
        if "hook_error" in after.notes:
            return self._found(f"The oracle could not be applied ({after.notes['hook_error']})")
        expected: dict[str, bool] = after.notes.get("expected", {})
        if unmet := [claim for claim, is_met in expected.items() if not is_met]:
            return self._found(f"It is not true that {unmet[0]}", False)
        own = next((each for each in after.unhandled if broken_by_patch(self._case, self._driver, each)), None)
        if own and not self._case.is_known_fault(own):
            return self._found(f"Later, the patched code fails with {own}")._replace(cured=False)
        if self._oracle.get("reference"):
            return self._against(self._trace(self._cured.version), after)
        if not expected:
            return self._found(f"There was nothing to hold against the oracle ({after.obstacle('no value was real')})")
        claim = next(iter(expected))
        return self._agreement(claim[0].upper() + claim[1:], after, after)

    def _against(self, reference: Record, after: Record) -> Evidence:
        name = _REFERENCES[self._oracle["name"]]
        obstacle = reference.notes.get("hook_error") or _new_failure(reference, after)
        if obstacle or not reference.passes["at"] or not after.passes["at"]:
            return self._found(f"It could not be compared with {name} ({obstacle or reference.obstacle()})")
        if broken := _new_failure(after, reference):
            is_own = not (broken.is_ours or broken.after_stand_ins or reference.problem or self._driver.forced)
            if is_own and self._driver.how == "script" and not self._case.is_known_fault(broken):
                return self._found(f"Later it fails with {broken}, unlike {name}", False)
            return self._found(f"It could not be compared with {name} ({broken})")
        changing, casts = self._oracle["changing"], self._oracle["casts"]
        comparison = Comparison(reference.notes["sights"], changing, casts, is_complete=not after.problem)
        found = comparison.differences(after.notes["sights"])
        if found:
            comparison.pass_over(comparison.differences(self._trace(self._cured.version).notes.get("sights", {})))
            found = comparison.differences(after.notes["sights"])
        if found:
            return self._disagreement(found, name)
        if not comparison.is_telling(after.notes["sights"], self._is_whole(after)):
            return self._found(f"It gave nothing to compare with {name}")
        return self._agreement(f"Its results equal those of {name}", reference, after)

    def _disagreement(self, found: list[Difference], name: str) -> Evidence:
        decisive = next((each for each in found if each.is_decisive), None)
        sentence = f"But {(decisive or found[0]).told} in {name}"
        return self._found(sentence, False if decisive else None)._replace(oracle=self._oracle["name"])

    def _agreement(self, sentence: str, reference: Record, after: Record) -> Evidence:
        if not after.notes.get("changes_ran"):
            return self._found(f"{sentence}, but not every changed line was run")
        later = next(iter(after.unhandled), None)
        if later and any(name.startswith(("at", "change")) for name in later.through) and not later.is_ours:
            return self._found(f"{sentence}, but a changed line fails with {later}")
        is_users = later and self._driver.how == "script" and later.is_users_own
        remaining = str(later) if later and is_users and not self._case.is_known_fault(later) else None
        return self._found(sentence, True)._replace(remaining=remaining)

    def _is_whole(self, after: Record) -> bool:
        """Whether all that follows from the fix was computed from real values."""
        return self._driver.how in ("script", "call") and not after.stood_in

    def _trace(self, version: str) -> Record:
        places = self._case.compared_places(version)
        self._records.append(self._case.run(self._driver, version, _TRACING, places))
        return self._records[-1]

    def _found(self, sentence: str, agrees: bool | None = None) -> Evidence:
        stand_ins = [*self._cured.stand_ins, *(each for record in self._records for each in record.substitutions)]
        return self._cured._replace(
            account=f"{self._cured.account}. {sentence}",
            oracle=None if agrees is None else self._oracle["name"],
            agrees=agrees,
            stand_ins=stand_ins,
        )


def _new_failure(record: Record, other: Record) -> Failure | None:
    """A run's first error that the other does not share. One that was cut off may not have come so far."""
    shared = {failure.error for failure in other.failures}
    return next((failure for failure in record.unhandled if failure.error not in shared and not failure.is_ours), None)
