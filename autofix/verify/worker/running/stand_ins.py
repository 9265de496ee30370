"""What takes the place of a package or a value that cannot be had."""

from __future__ import annotations

import inspect
from typing import Any, Iterator

STOOD_IN_FOR = "stand-ins replaced the imports of "


class StandIn:
    """Puts up with most uses. An error that it causes nearly always names this class."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(f"a StandIn has no attribute {name}")
        return self

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        decorates = len(arguments) == 1 and not keywords
        if decorates and (inspect.isfunction(arguments[0]) or inspect.isclass(arguments[0])):
            return arguments[0]
        return self

    def __iter__(self) -> Iterator[StandIn]:
        yield self

    def keys(self) -> list[str]:
        return []

    def __len__(self) -> int:
        return 1

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "<StandIn>"

    def __format__(self, specification: str) -> str:
        return repr(self)

    def __array__(self, *arguments: Any, **keywords: Any) -> Any:
        raise TypeError("a StandIn is no array")

    def __fspath__(self) -> str:
        return repr(self)

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type, ...]:
        return ()

    def __instancecheck__(self, instance: object) -> bool:
        return False

    def __exit__(self, *error: object) -> None:
        return None

    def _itself(self, *arguments: Any) -> StandIn:
        return self

    __enter__ = __getitem__ = __setitem__ = __or__ = __ror__ = _itself
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _itself
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = _itself
