"""Judges fixes by running the user's own code, confined, before and after each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from autofix.errors import SourceError
from autofix.model import Evidence, Probe, Verdict
from autofix.options import Options
from autofix.verify.planning import paths_of, plan
from autofix.verify.sandbox import Sandbox, WorkerError
from autofix.verify.trial import Trial, Workspace
from autofix.verify.worker.confinement import Limits

# Runs have their own limits; this one only ends a worker that is stuck.
_SILENT_SECONDS = 600
_LONGEST_LINE = 600


class Verifier:
    """Starts nothing until the first trial, and serves any number of projects."""

    def __init__(self, options: Options, limits: Limits | None = None, sandbox: Sandbox | None = None) -> None:
        self.notices: list[str] = []
        self._sandbox = sandbox or Sandbox(options)
        self._limits = limits or Limits()

    def __enter__(self) -> Verifier:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def obstacle(self) -> str | None:
        """Why nothing can be verified, if that is so."""
        return self._sandbox.obstacle()

    def verify(self, workspace: Workspace, trials: Sequence[Trial]) -> Iterator[Verdict]:
        """One verdict for each trial, in order. A failure of the harness gives `inconclusive`."""
        loaded = False
        for trial in trials:
            if trial.finding.probe is None:
                yield Verdict("inconclusive", "The rule has no probe for this fix.")
                continue
            try:
                if not loaded:
                    self._load(workspace, trials)
                    loaded = True
                job = {**plan(workspace, trial), "limits": self._limits}
                self._sandbox.provide_oracles(_oracle_packages(trial.finding.probe))
                found = self._sandbox.perform("trial", job, _SILENT_SECONDS)
            except (WorkerError, SourceError, ImportError, OSError, TypeError, ValueError) as error:
                yield Verdict("inconclusive", _plain(f"Nothing could be run: {error}."))
                continue
            yield Verdict(
                found["status"],
                _plain(found["detail"]),
                tuple(map(_plain, found["substitutions"])),
                evidence=Evidence(*found["evidence"]),
                remaining=found["remaining"] and _plain(found["remaining"]),
            )

    def close(self) -> None:
        self._sandbox.close()

    def _load(self, workspace: Workspace, trials: Sequence[Trial]) -> None:
        if reason := self.obstacle():
            raise WorkerError(reason)
        if self._sandbox.unconfined_because and not self.notices:
            self.notices.append(f"Running the project's code unconfined: {self._sandbox.unconfined_because}.")
        self._sandbox.load(workspace.root, [path for trial in trials for path in paths_of(trial)])


def _oracle_packages(probe: Probe) -> set[str]:
    oracle = probe.options.get("oracle", {})
    functions = filter(None, map(oracle.get, ("reference", "watching")))
    return {function.partition(":")[0].rpartition(".")[0] for function in functions}


def _plain(text: str) -> str:
    """The user's code writes its error messages, so they may hold anything."""
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return line if len(line) <= _LONGEST_LINE else line[: _LONGEST_LINE - 3] + "..."
