"""A value as JSON data, so that one recorded from an old release can be compared with today's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Callable


def portrait(value: Any) -> Any:
    """Equal for values that are equal but for rounding. Raises TypeError for an object with no such description."""
    if hasattr(value, "tolist") and not isinstance(value, type):
        return {str(value.dtype): portrait(value.tolist())}
    if isinstance(value, float):
        return f"float {value:.4g}"
    if value is None or isinstance(value, (int, str)):
        return repr(value)
    if isinstance(value, Mapping):
        return {str(key): portrait(held) for key, held in value.items()}
    if isinstance(value, (set, frozenset)):
        return portrait(sorted(value))
    if isinstance(value, (tuple, list, Iterator)):
        return [portrait(item) for item in value]
    if isinstance(value, type) and value.__module__ == "builtins":
        return f"class {value.__name__}"
    raise TypeError(f"a {type(value).__name__} cannot be compared with a recorded value")


def outcome(example: str, subject: Any, holder: Callable[..., Any]) -> Any:
    """The portrait of an example, in which `it` is the subject and `holder(name=value)` makes a receiver."""
    names = {"it": subject, "holder": holder, "fails": _fails}
    for name in ("numpy", "torch", "transformers"):
        if f"{name}." in example:
            names[name] = __import__(name)
    if "torch" in names:
        names["torch"].manual_seed(0)
    return portrait(eval(example, names))


def _fails(function: Callable[..., Any], *arguments: Any) -> str | None:
    try:
        function(*arguments)
    except Exception as error:
        return type(error).__name__
    return None
