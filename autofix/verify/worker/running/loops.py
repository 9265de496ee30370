"""Cuts a loop short once it has trained enough, or gets nowhere."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .run import Run

_BACKWARD_PASSES = 4
_FAILING_PASSES = 3
_PASSES_WITH_STAND_INS = 300


class Loop:
    def __init__(self, run: Run) -> None:
        self._run, self._start, self._skips = run, run.backward_passes, run.skips
        self._passes = self._failing = 0

    def goes_on(self) -> bool:
        """Asked before each pass."""
        run = self._run
        self._passes, self._failing, self._skips = (
            self._passes + 1,
            self._failing + (run.skips > self._skips),
            run.skips,
        )
        most = max(_BACKWARD_PASSES, run.observer.settings.get("visits", 0))
        if run.backward_passes - self._start >= most:
            run.note(f"training loops were cut to {most} backward passes")
        elif self._failing >= _FAILING_PASSES or (run.stood_in and self._passes > _PASSES_WITH_STAND_INS):
            run.note("a loop over stand-ins was cut short")
        else:
            return True
        return False
