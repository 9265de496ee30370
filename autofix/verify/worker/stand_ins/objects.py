"""What takes the place of a package or a value that cannot be had."""

from __future__ import annotations

import dis
import inspect
import os
import sys
import tempfile
from typing import Any, Iterator

STOOD_IN_FOR = "stand-ins replaced the imports of "


class StandIn:
    """Puts up with most uses. An error that it causes nearly always names this class."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(f"a StandIn has no attribute {name}")
        return type(name, (Exception,), {}) if name.endswith(("Error", "Exception")) else self

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        decorates = len(arguments) == 1 and not keywords
        if decorates and (inspect.isfunction(arguments[0]) or inspect.isclass(arguments[0])):
            return arguments[0]
        return self

    def __iter__(self) -> Iterator[StandIn]:
        """As many as the caller unpacks."""
        caller = sys._getframe(1)
        code, count = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
        return iter([self] * (count if dis.opname[code] == "UNPACK_SEQUENCE" else 1))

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

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type, ...]:
        return ()

    def __instancecheck__(self, instance: object) -> bool:
        return False

    def __exit__(self, *error: object) -> None:
        return None

    def _itself(self, *arguments: Any) -> StandIn:
        return self

    __enter__ = __getitem__ = __setitem__ = __or__ = __ror__ = _itself


class PartialStandIn(StandIn):
    """A package of which some names work, from whichever of its modules they are imported."""

    def __init__(self, **working: Any) -> None:
        vars(self).update(working)


class Inert(StandIn):
    """A service that takes everything. `wandb.config` gives back what `wandb.init` was given."""

    def __bool__(self) -> bool:
        return True

    def __fspath__(self) -> str:
        return tempfile.gettempdir()

    def __getattr__(self, name: str) -> Any:
        if name in ("dir", "log_dir", "logdir"):
            return os.fspath(self)
        return "rehearsal" if name in ("name", "id", "url", "entity", "project") else super().__getattr__(name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        settings = keywords.get("config")
        if settings is not None and not isinstance(settings, (str, StandIn)):
            self.config = _Settings(settings if hasattr(settings, "keys") else vars(settings))
        return super().__call__(*arguments, **keywords)


class SummaryWriter(Inert):
    """TensorBoard's makes a folder, which scripts go on to use."""

    def __init__(self, log_dir: Any = None, *arguments: Any, **keywords: Any) -> None:
        self.log_dir = self.logdir = log_dir or keywords.get("logdir") or "runs"
        os.makedirs(self.log_dir, exist_ok=True)

    def get_logdir(self) -> Any:
        return self.log_dir


class _Settings(dict):  # type: ignore[type-arg]
    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def update(self, settings: Any = (), **_: Any) -> None:  # type: ignore[override]
        super().update(vars(settings) if hasattr(settings, "__dict__") and not hasattr(settings, "keys") else settings)


def pass_for_numbers_and_paths() -> None:
    """For a run that only has to get to one line. In a rehearsal, a loss must not become a stand-in unnoticed."""

    def refuse(*arguments: Any, **keywords: Any) -> Any:
        raise TypeError("a StandIn is no array")

    for operator in ("add", "sub", "mul", "truediv", "floordiv"):
        for name in (f"__{operator}__", f"__r{operator}__"):
            setattr(StandIn, name, StandIn._itself)
    for name, method in (("__fspath__", StandIn.__repr__), ("__array__", refuse)):
        setattr(StandIn, name, method)


def pass_for_scores() -> None:
    """Once a script has trained, what an absent package is asked for is a score, and always the best so far."""

    def other_operand(own: StandIn, other: Any) -> Any:
        return 0.5 if isinstance(other, StandIn) or (isinstance(other, (int, float)) and not other) else other

    for operator in ("add", "sub", "mul", "truediv"):
        for name in (f"__{operator}__", f"__r{operator}__"):
            setattr(StandIn, name, other_operand)
    for name in ("__lt__", "__le__", "__gt__", "__ge__"):
        setattr(StandIn, name, lambda own, other: True)
    for name in ("__float__", "__round__"):
        setattr(StandIn, name, lambda own, digits=None: 0.5)
