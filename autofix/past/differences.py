"""Says in the user's terms how two records of a script's first steps differ, the likeliest cause first."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from autofix.versions.libraries import LIBRARIES
from autofix.versions.release import Release

Record = Mapping[str, Any]

# Releases sum in different orders. After the first update, their optimizers' rounding has had its say too.
_FIRST_STEP, _LATER_STEPS, _GRADIENTS, _UPDATES = 1e-4, 2e-3, 2e-3, 2e-2
_NAMED = 3


def differences(old: Record, new: Record) -> list[str]:
    """Settings count even where the miniature does not feel them. Of the numbers, the first that differ are told."""
    causes = [*_settings(old, new), *_ties(old, new), *_precisions(old, new), *_shapes(old, new)]
    causes += _unset(old, new)
    causes += [*_dropout(old, new)] + ([] if causes else [*_optimizers(old, new), *_schedules(old, new)])
    return [*causes, *numbers(old, new)[:1]]


def explained(difference: str, old_versions: Mapping[str, str]) -> str:
    """With the cause and the remedy, if a library is known to have made such a change since."""
    for library in LIBRARIES.values():
        for change in library.get("changes") if library.distribution in old_versions else ():
            if Release(old_versions[library.distribution]) < change["since"] and re.search(change["seen"], difference):
                return f"{difference} The likely cause: {change['cause']}. To restore it, {change['remedy']}."
    return difference


def numbers(old: Record, new: Record) -> list[str]:
    found: list[str] = []
    for number, (before, now) in enumerate(zip(old["steps"], new["steps"], strict=False), 1):
        found += _step(number, before, now)
    return found


def _settings(old: Record, new: Record) -> Iterator[str]:
    for name, (now, owner, place) in new["settings"].items():
        before = old["settings"].get(name, (None,))[0]
        if before is not None and not _is_equal(before, now):
            remedy = f"set {name}={before!r} on {owner}{_at(place)}"
            yield f"{name} was {before!r} and is now {now!r}. To restore it, {remedy}."
    if "max_norm" in old["settings"] and "max_norm" not in new["settings"]:
        yield f"Gradients were clipped to a norm of {old['settings']['max_norm'][0]:g}, and no longer are."


def _ties(old: Record, new: Record) -> Iterator[str]:
    common = old["parameters"].keys() & new["parameters"].keys()
    for one, other, change in ((old, new, "is no longer"), (new, old, "is now")):
        for name, parameter in one["parameters"].items():
            first = next((each for each in parameter["tied"] if each in common), None)
            if name in common and first not in other["parameters"][name]["tied"]:
                loose, source = sorted((name, str(first)), key=lambda each: "emb" in each or "wte" in each)
                remedy = f" To restore it, assign {loose} = {source} once the model is loaded." * (one is old)
                yield f"{loose} {change} tied to {source}.{remedy}"
                break


def _precisions(old: Record, new: Record) -> Iterator[str]:
    for name, now in new["parameters"].items():
        before = old["parameters"].get(name, now)["dtype"]
        if before and now["dtype"] and before != now["dtype"]:
            remedy = f"load the model with dtype={before}"
            yield f"The dtype of {name} was {before} and is now {now['dtype']}. To restore it, {remedy}."
            return


def _shapes(old: Record, new: Record) -> Iterator[str]:
    for name, now in new["parameters"].items():
        if (before := old["parameters"].get(name, now)["shape"]) != now["shape"]:
            yield f"In the miniature, {name} had the shape {before} and now has {now['shape']}."
            return


def _unset(old: Record, new: Record) -> Iterator[str]:
    if names := [name for name in new["not_finite"] if name not in old["not_finite"]]:
        yield f"{_some(names)} now starts with values that are not finite."


def _dropout(old: Record, new: Record) -> Iterator[str]:
    if old["dropout"] != new["dropout"]:
        before, now = (" and ".join(f"{rate:g}" for rate in each["dropout"]) or "off" for each in (old, new))
        remedy = " If the model is in evaluation mode, call its train()." * (not new["dropout"])
        yield f"Dropout was {before} and is now {now}.{remedy}"


def _optimizers(old: Record, new: Record) -> Iterator[str]:
    changed: dict[tuple[str, str, str], list[str]] = {}
    for before, now in zip(old["steps"], new["steps"], strict=False):
        for name, group in now["groups"].items():
            for key, value in group.items():
                if not _is_equal(former := before["groups"].get(name, group).get(key, value), value):
                    changed.setdefault((key, repr(former), repr(value)), []).append(name)
    for (key, former, value), names in changed.items():
        whose = _some(list(dict.fromkeys(names)))
        is_kept = any(repr(group.get(key)) == former for group in new["steps"][0]["groups"].values())
        remedy = f"{'use a parameter group with' if is_kept else 'pass'} {key}={former}"
        yield f"The optimizer's {key} was {former} and is now {value}, for {whose}. To restore it, {remedy}."


def _schedules(old: Record, new: Record) -> Iterator[str]:
    if bool(old["schedules"]) != bool(new["schedules"]):
        yield f"The learning rate {'no longer follows' if old['schedules'] else 'now follows'} a schedule."
    for before, now in zip(old["schedules"], new["schedules"], strict=False):
        schedule = f"The learning rate schedule{_at(now['place'])}"
        if before["kind"] != now["kind"]:
            yield f"{schedule} was {before['kind']} and is now {now['kind']}."
        for name, value in now["numbers"].items():
            if not _is_equal(former := before["numbers"].get(name, value), value):
                yield f"{schedule} had {name}={former!r}, and now has {value!r}."
        for step, factor in now["factors"].items():
            if not _is_equal(former := before["factors"].get(step, factor), factor):
                yield f"{schedule} gave {former:.7g} of the rate at step {step}, and now gives {factor:.7g}."
                break


def _step(number: int, old: Record, new: Record) -> Iterator[str]:
    tolerance = _FIRST_STEP if number == 1 else _LATER_STEPS
    before, now = math.fsum(old["losses"]), math.fsum(new["losses"])
    if not _is_close(before, now, tolerance * abs(before) + 1e-7):
        cause = next(_inputs(old, new), None) or next(_outputs(old, new), None)
        yield f"{cause + '. ' if cause else ''}The loss of step {number} was {before:.7g} and is now {now:.7g}."
    for names, change in (
        (_moved(old, new), "no longer gets"),
        (_moved(new, old), "now gets"),
    ):
        if names:
            yield f"{_some(names)} {change} a gradient."
    if number == 1:
        yield from _gradients(old["gradients"], new["gradients"])
    for name, rate in new["rates"].items():
        if not _is_equal(former := old["rates"].get(name, rate), rate):
            yield f"The learning rate of step {number} was {former:.7g} and is now {rate:.7g}."
            break
    if not _is_close(old["descent"], new["descent"], _UPDATES * abs(old["descent"]) + 1e-9):
        size = f"{new['descent'] / old['descent']:.3g} times as far" if old["descent"] else "where it stood still"
        former = f" It was {old['optimizer']}." * (old["optimizer"] != new["optimizer"])
        yield f"From the same gradients, step {number} of {new['optimizer']} now goes {size}.{former}"


def _moved(one: Record, other: Record) -> list[str]:
    return [name for name, each in one["gradients"].items() if each["norm"] and name not in other["gradients"]]


def _gradients(old: Record, new: Record) -> Iterator[str]:
    """Backwards, which is the order in which they are computed."""
    whole = math.hypot(*(each["norm"] for each in old.values()))
    for name in reversed(list(new)):
        if name in old and not _is_alike(old[name], new[name], _GRADIENTS, floor=whole * 1e-5):
            before, now = old[name]["norm"], new[name]["norm"]
            yield f"The gradient of {name} differs: its norm was {before:.5g} and is now {now:.5g}."
            return


def _inputs(old: Record, new: Record) -> Iterator[str]:
    """An input that only has another name is no difference. Outputs that differ on the way are the earlier cause."""
    spoiled = _first_spoiled(old, new)
    for index, before, now in _paired(old, new):
        if spoiled is not None and spoiled in new["finished"] and spoiled < index:
            return
        if "inputs" not in before or "inputs" not in now:
            continue
        given, gives, to = before["inputs"], now["inputs"], f"{now['module']}{_at(now['place'])}"
        for name, sketch in given.items():
            if name in gives and not _is_alike(sketch, gives[name], _FIRST_STEP):
                yield f"{name}, as given to {to}, {_change(sketch, gives[name])}"
        for one, other, change in ((given, gives, "no longer"), (gives, given, "now also")):
            unnamed = [sketch for name, sketch in other.items() if name not in one]
            for name, sketch in one.items():
                if name not in other and not any(_is_alike(sketch, each, _FIRST_STEP) for each in unnamed):
                    yield f"{to} {change} gets {name}"


def _outputs(old: Record, new: Record) -> Iterator[str]:
    if (index := _first_spoiled(old, new)) is not None:
        call = new["calls"][index]
        yield f"{call['module']}{_at(call.get('place'))} is the first module whose output differs"


def _first_spoiled(old: Record, new: Record) -> int | None:
    outputs = {index: (before.get("output"), now.get("output")) for index, before, now in _paired(old, new)}
    for index in new["finished"]:
        before, now = outputs.get(index, (None, None))
        if before and now and before["shape"] == now["shape"] and not _is_alike(before, now, _FIRST_STEP):
            return int(index)
    return None


def _paired(old: Record, new: Record) -> Iterator[tuple[int, Record, Record]]:
    """The nth call of a module on one side belongs to its nth call on the other, and so it is for whole models."""
    waiting: dict[str, list[Record]] = {}
    for call in old["calls"]:
        waiting.setdefault("" if call["is_outermost"] else call["module"], []).append(call)
    for index, call in enumerate(new["calls"]):
        if twins := waiting.get("" if call["is_outermost"] else call["module"]):
            yield index, twins.pop(0), call


def _change(old: Record, new: Record) -> str:
    for key in ("shape", "dtype"):
        if old[key] != new[key]:
            return f"had the {key} {old[key]} and now has {new[key]}"
    before, now = (", ".join(f"{value:.6g}" for value in each["start"]) for each in (old, new))
    return "has other values" if before == now else f"began with {before} and now begins with {now}"


def _is_alike(old: Record, new: Record, tolerance: float, floor: float = 1e-9) -> bool:
    allowed = 0 if "float" not in old["dtype"] else tolerance * old["norm"] + floor
    return old["shape"] == new["shape"] and all(_is_close(old[key], new[key], allowed) for key in ("norm", "along"))


def _is_close(one: float, other: float, allowed: float) -> bool:
    return one == other or abs(one - other) <= allowed or (math.isnan(one) and math.isnan(other))


def _is_equal(one: object, other: object) -> bool:
    if isinstance(one, int | float) and isinstance(other, int | float):
        return math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-15)
    return one == other


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMED
    return ", ".join(names[:_NAMED]) + f" (and {more} more)" * (more > 0)


def _at(place: str | None) -> str:
    return f" ({place})" if place else ""
