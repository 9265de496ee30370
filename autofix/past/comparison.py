"""Runs the original in the past and the fixed script today, and puts the outcome into the report."""

from __future__ import annotations

from datetime import date
from pathlib import Path

from autofix.engine.scanner import Progress
from autofix.errors import AutofixError
from autofix.options import Options
from autofix.past.differences import differences, explained, numbers
from autofix.past.eras import eras
from autofix.past.original import Original, described
from autofix.past.pins import write_pins
from autofix.past.releases import Era, choose
from autofix.past.vouching import vouch
from autofix.rehearsal.outcome import Outcome
from autofix.rehearsal.stage import Stage
from autofix.results import Comparison, Report, WrittenPins
from autofix.versions.wheels import NoSuchWheel


class Past:
    """The first era in which the original trains, or else the first that was tried."""

    def __init__(self, original: Original, day: date | None, *, insistently: bool = True) -> None:
        self.era: Era | None = None
        self.versions: dict[str, str] = {}
        self.outcome: Outcome | None = None
        self.reason = "the project has no pins and no commit, and uses no name that a library has removed"
        self.fixes = 0
        self.remedies: list[tuple[str, str]] = []
        tried: list[list[str | None]] = []
        for era in [Era(day, "--as-of")] if day else eras(original):
            versions: dict[str, str] = {}
            try:
                versions = choose(era, original.needs, strictly=False)
                if (main := [versions.get(name) for name in original.needs.imported]) in tried:
                    continue
                tried.append(main)
                outcome, self.fixes, self.remedies = original.run(versions)
                reason = f"the original does not train on the releases of {era.day}: {described(outcome)}"
            except NoSuchWheel as error:
                outcome, reason = Outcome(), str(error)
            if self.era is None or outcome.record.get("steps"):
                self.era, self.versions, self.reason = era, versions, reason
            if outcome.record.get("steps"):
                self.outcome = outcome
            if self.outcome or not insistently:
                return


def look_back(
    report: Report, today: Stage, options: Options, as_of: date | None, pins: Path | None, progress: Progress
) -> None:
    """What cannot be had makes the comparison `unavailable`, and changes nothing else."""
    assert report.rehearsal is not None
    try:
        original = Original(report, today, options, progress)
        past = Past(original, as_of, insistently=report.rehearsal.trained or pins is not None)
        report.rehearsal.comparison = compare(report, today, original, past)
        if pins:
            report.rehearsal.pins = write_pins(pins, original, past.era)
    except (AutofixError, OSError) as error:
        reason = str(error).rstrip(".")
        report.rehearsal.comparison = report.rehearsal.comparison or Comparison("unavailable", {}, [], reason, None)
        report.rehearsal.pins = WrittenPins(None, reason) if pins else None


def compare(report: Report, today: Stage, original: Original, past: Past) -> Comparison:
    assert report.rehearsal is not None
    needs = original.needs
    versions = {name: past.versions[name] for name in needs.imported if name in past.versions}
    found = Comparison("unavailable", versions, [], past.reason, past.era and f"{past.era.day}, from {past.era.source}")
    if past.outcome is None:
        return found
    if not report.rehearsal.trained:
        return found._replace(reason="the original trains on those releases, and the fixed script does not on today's")
    old = past.outcome.record
    edited = [change.path.relative_to(today.root).as_posix() for change in report.changes]
    wishes = {"parameters": old["listed"], "files": edited, "cuts": old["cuts"], "guesses": old["guesses"]}
    outcome = today.recorded(*today.last, wishes, past.remedies)
    new = outcome.record
    if not new.get("steps"):
        return found._replace(reason=f"the fixed script takes no step while it is recorded: {described(outcome)}")
    try:
        unlike = differences(old, new)
        has_no_cause = bool(unlike) and unlike == numbers(old, new)[:1]
        if has_no_cause and new["renamed"]:
            before, now = next(iter(new["renamed"].items()))
            return found._replace(
                reason=f"the weights cannot be matched up, as {before} and others are now named like {now}"
            )
        if has_no_cause:
            again = today.recorded(*today.last, wishes, past.remedies).record
            if not again.get("steps") or numbers(new, again):
                return found._replace(reason="two runs of the same script differ, as where threads make the batches")
        if not unlike and not past.fixes:
            vouch(report, today.root, new["lines"], versions)
    except (KeyError, TypeError, ValueError, AttributeError, IndexError):
        return found._replace(reason="a run left a record that cannot be read")
    steps = min(len(old["steps"]), len(new["steps"]))
    reason = f"{steps} optimizer step{'s were' if steps > 1 else ' was'} compared"
    reason += f"; the original needed {past.fixes} of the fixes to run on today's torch and Python" * bool(past.fixes)
    unlike = [explained(each, past.versions) for each in unlike]
    return found._replace(status="differs" if unlike else "same", differences=unlike, reason=reason)
