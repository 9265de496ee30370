"""What a kind of probe sees of a run."""

from __future__ import annotations

import importlib
import math
import sys
from types import FrameType
from typing import TYPE_CHECKING, Any

from .values import close, longest

if TYPE_CHECKING:
    from .run import Run


class Scope:
    """The user's names at a place."""

    def __init__(self, frame: FrameType) -> None:
        self.frame = frame

    @property
    def variables(self) -> dict[str, Any]:
        return dict(self.frame.f_locals)

    def evaluate(self, source: Any, **more: Any) -> Any:
        """`source` is an expression's text or compiled code."""
        names = {"math": math, "close": close, "longest": longest, **self.frame.f_globals, **self.variables, **more}
        for name, library in (("torch", "torch"), ("np", "numpy")):
            if name not in names and isinstance(source, str) and f"{name}." in source:
                names[name] = sys.modules.get(library) or importlib.import_module(library)
        return eval(f"({source}\n)" if isinstance(source, str) else source, names)


class Observer:
    """Lives in the run's process. What it puts in `notes`, as JSON data, reaches the judge.

    `run.finish()` ends the run.

    `name` is a span of the probe (`at` by default), `finding`, or `change N` for the fix's edits.
    """

    def __init__(self, run: Run, settings: dict[str, Any]) -> None:
        self.run, self.settings = run, settings
        self.notes: dict[str, Any] = {}

    def started(self) -> None:
        """The user's code is about to run."""

    def entered(self, name: str, scope: Scope) -> None:
        """A watched statement is about to run."""

    def callee(self, name: str, callee: Any, scope: Scope) -> Any:
        """What a watched call is to call."""
        return callee

    def substitute(self, name: str, value: Any, scope: Scope) -> Any:
        """What a watched expression is to give."""
        return value

    def valued(self, name: str, value: Any, scope: Scope) -> None:
        """A watched expression has been evaluated."""

    def passed(self, name: str, scope: Scope) -> None:
        """A watched statement has run without an error."""

    def called(self, scope: Scope) -> None:
        """The function around `at` begins."""

    def returned(self, value: Any, scope: Scope) -> None:
        """That function returns, having passed `at`."""

    def aborted(self, line: int, scope: Scope) -> None:
        """That function fails at `line`, having passed `at`."""

    def skipping(self, error: str) -> None:
        """The run is about to go on without a statement that failed."""

    def differentiating(self, losses: Any) -> None:
        """The user's code is about to call `backward`."""

    def differentiated(self) -> None:
        """That call has returned."""

    def ended(self) -> None:
        """The user's code has come to its end, or to an error."""

    def finishing(self) -> None:
        """The run is over, or is being cut off."""
