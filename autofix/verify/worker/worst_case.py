"""Whether a model takes its worst-case input only after the fix."""

from __future__ import annotations

from typing import Iterator

from .blaming import broken_by_patch, fails, other_changes
from .case import Case, Record, brief
from .evidence import UNREACHED, Evidence, seen, status_of, strongest
from .reach.program import Driver, Needs
from .running.observer import Observer

_OF_A_SIZE = r"^(Runtime|Index|Value)Error.*(shape|size|index|bounds)"


def judge_input(case: Case, observer: str, described: str) -> Evidence:
    """`described` words the input, with `{}` for its number."""
    case.needs = Needs(onward=True, libraries=["torch"])

    def along_each() -> Iterator[Evidence]:
        # A slice may lack a statement that changes the model, so the whole script has the last word against a fix.
        against = None
        for driver in case.drivers("slice", "script", "forced", "call"):
            if against and driver.how != "script":
                continue
            found = _along(case, driver, observer, described)
            if driver.how == "call":
                has_own_tokenizer = not any("okenizer=<" in each for each in found.stand_ins)
                yield found if found.cured and has_own_tokenizer else UNREACHED
            elif status_of(found) in ("rejected", "not-reproduced") and driver.how != "script":
                against = found
            else:
                yield found
        if against:
            yield against

    return strongest(along_each())


def _along(case: Case, driver: Driver, observer: str, described: str) -> Evidence:
    version, before = "before", case.run(driver, "before", observer)
    if before.notes.get("error", "") is None and "original" in case.versions:
        version, before = "original", case.run(driver, "original", observer)
    if "error" not in before.notes or "allocate" in str(before.notes["error"]):
        return _unknown(before)
    was = described.format(before.notes["input"])
    if before.notes["error"] is None:
        reproduced = None if before.notes["stood_in"] else False
        return seen(f"the original {before.notes['model']} already takes {was}", before, reproduced=reproduced)
    after = case.run(driver, "after", observer)
    elsewhere = other_changes(case, driver, after)
    failure = after.failure_in("at")
    if failure and broken_by_patch(case, driver, failure):
        return fails(failure, after)
    if "error" not in after.notes:
        return elsewhere or _unknown(after)
    now, model, error = described.format(after.notes["input"]), after.notes["model"], after.notes["error"]
    if error is not None:
        is_fair = error.partition(":")[0] == before.notes["error"].partition(":")[0] and "allocate" not in error
        cured = False if is_fair and not after.failure_in("change") else None
        return seen(f"the patched {model} still fails on {now} ({brief(error)})", after, reproduced=True, cured=cured)
    if after.notes["width"] != after.notes["outputs"] == before.notes["rows"] < after.notes["rows"]:
        return seen(f"the patched {model} still scores only {before.notes['rows']} tokens", after, cured=False)
    detail = f"the original {model} fails on {was} ({brief(before.notes['error'])}); the patched one takes "
    shown = seen(detail + ("it" if now == was else now), before, after, reproduced=True, cured=True)
    return elsewhere or _by_fit(case, shown._replace(driver=driver, version=version), before, after)


def _by_fit(case: Case, shown: Evidence, before: Record, after: Record) -> Evidence:
    """Any larger table would take the input too, so only one that just fits is the oracle's."""
    is_odd_head = after.notes["outputs"] not in (before.notes.get("outputs"), after.notes["rows"])
    if after.notes.get("has_room_to_spare") or is_odd_head:
        return shown._replace(account=f"{shown.account}, though it is larger than that needs")
    script = None if after.stood_in else next(case.drivers("script"), None)
    later = next(iter(case.run(script, "after", _FirstStep).unhandled), None) if script else None
    if later and not (later.after_stand_ins or case.is_known_fault(later)):
        shown = shown._replace(remaining=str(later) if later.is_users_own else None)
        if later.matches(_OF_A_SIZE):
            return shown._replace(account=f"{shown.account}. Later it fails with {later}")
    return shown._replace(oracle="worst-case-input", agrees=True)


class _FirstStep(Observer):
    def differentiated(self) -> None:
        self.run.finish()

    def skipping(self, error: str) -> None:
        self.run.finish()


def _unknown(record: Record) -> Evidence:
    reason = record.notes.get("unknown") or record.obstacle("the model and its input could not both be built")
    return seen(reason, record)
