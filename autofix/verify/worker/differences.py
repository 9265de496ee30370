"""Compares what two runs showed. A sight is one moment of a run: its values by path, as `running/digests.py` gives."""

from __future__ import annotations

import math
import re
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

Sights = Mapping[str, Mapping[str, Any]]

_LONGEST_VALUE = 40
# A trainer rounds these, so two runs of the same code may agree on one by chance.
_TIMED = re.compile(r"_(runtime|per_second|preparation_time)\b")


class Difference(NamedTuple):
    """`is_decisive`: it is in an outcome, such as a loss, and both runs had drawn the same random numbers by then."""

    sight: str
    path: str
    told: str
    is_decisive: bool


class Comparison:
    """`changing` holds patterns for the paths that the fix is meant to change. With `casts`, so are element types.

    `is_complete` tells that the other run was not cut off, so that it should have every sight.
    """

    def __init__(self, reference: Sights, changing: Sequence[str], casts: bool, is_complete: bool) -> None:
        self._reference, self._casts, self._is_complete = reference, casts, is_complete
        self._changing = [re.compile(pattern) for pattern in changing]
        self._passed_over: set[tuple[str, str]] = set()

    def pass_over(self, unrepeatable: Iterable[Difference]) -> None:
        """What differs between two runs of the same code, such as a time, says nothing."""
        self._passed_over.update((each.sight, each.path) for each in unrepeatable)

    def differences(self, other: Sights) -> list[Difference]:
        found = []
        for name, path, expected, actual in self._pairs(other):
            sight = self._reference[name]
            if not self._is_same(expected, actual, sight["values"]):
                is_decisive = sight["is_outcome"] and sight["random"] == other[name]["random"]
                found.append(Difference(name, path, _told(path, expected, actual), is_decisive))
        return [*found, *self._unmatched(other)]

    def is_telling(self, other: Sights, is_whole: bool) -> bool:
        """Whether something was compared that depends on the fix: anything at all, if no value was stood in for."""
        names = {name for name, path, _, _ in self._pairs(other) if not path.endswith((".__class__", ".keys()"))}
        return any(is_whole or self._reference[name]["is_own"] for name in names)

    def _unmatched(self, other: Sights) -> Iterator[Difference]:
        """Sights of which nothing is in the other run, such as a loss that it never computed."""
        for name, sight in self._reference.items():
            paths = [path for path in sight["values"] if self._counts(name, path)]
            is_due = name in other or (self._is_complete and sight["is_outcome"])
            if paths and is_due and not name.startswith(("locals", "end")):
                shared = set(other[name]["values"]) if name in other else set()
                if not shared.intersection(sight["values"]):
                    yield Difference(name, paths[0], f"`{paths[0]}` is missing, though it is there", False)

    def _counts(self, name: str, path: str) -> bool:
        is_meant = not name.startswith("shown") and any(each.search(path) for each in self._changing)
        return not is_meant and not _TIMED.search(path) and (name, path) not in self._passed_over

    def _pairs(self, other: Sights) -> Iterator[tuple[str, str, Any, Any]]:
        for name, sight in self._reference.items():
            values = other[name]["values"] if name in other else {}
            for path, expected in sight["values"].items():
                if path in values and self._counts(name, path):
                    yield name, path, expected, values[path]

    def _is_same(self, expected: Any, actual: Any, beside: Mapping[str, Any]) -> bool:
        if isinstance(expected, dict) and isinstance(actual, dict):
            return self._is_same_array(expected, actual, beside)
        if self._casts:
            expected, actual = _as_number(expected), _as_number(actual)
        if all(isinstance(each, (int, float)) and not isinstance(each, bool) for each in (expected, actual)):
            return math.isclose(expected, actual, rel_tol=1e-4 if isinstance(expected, float) else 0)
        return type(expected) is type(actual) and bool(expected == actual)

    def _is_same_array(self, expected: Mapping[str, Any], actual: Mapping[str, Any], beside: Mapping[str, Any]) -> bool:
        types = [each["type"].partition("[")[2] if self._casts else each["type"] for each in (expected, actual)]
        if types[0] != types[1] or not math.isclose(expected["largest"], actual["largest"], rel_tol=0.05, abs_tol=1):
            return False
        largest = max(size(each) for each in beside.values() if isinstance(each, dict))
        floor = largest * 0.01 if expected.get("is_gradient") else 0
        return agree(expected, actual, 3e-2 if "16[" in expected["type"] + actual["type"] else 2e-4, floor)


def size(summary: Mapping[str, Any] | None) -> float:
    return max(map(abs, summary["values"]), default=0.0) if summary else 0.0


def agree(one: Mapping[str, Any] | None, other: Mapping[str, Any] | None, tolerance: float, floor: float) -> bool:
    """A missing gradient is zero. One that is far below `floor` is rounding noise."""
    slack = tolerance * max(size(one), floor) + 1e-9
    if one is None or other is None:
        return size(one or other) <= slack
    return all(abs(first - second) <= slack for first, second in zip(one["values"], other["values"]))


def _as_number(value: Any) -> Any:
    if isinstance(value, dict) and value["type"].endswith("[]"):
        return value["values"][0]
    return float(value) if isinstance(value, (int, float)) else value


def _told(path: str, expected: Any, actual: Any) -> str:
    if isinstance(expected, dict) and isinstance(actual, dict) and expected["type"] == actual["type"]:
        return f"`{path}` has other values than"
    return f"`{path}` is {_shown(actual)}, and {_shown(expected)}"


def _shown(value: Any) -> str:
    text = str(value["type"] if isinstance(value, dict) else value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."
