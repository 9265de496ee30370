"""Asks about each fix."""

from __future__ import annotations

import contextlib
import sys

import click

from autofix.report.text import print_result
from autofix.results import Result


class Questioner:
    def __init__(self, verbose: bool = False) -> None:
        self._verbose = verbose
        self._standing_answer: bool | None = None

    def __call__(self, result: Result) -> bool:
        if self._standing_answer is not None:
            return self._standing_answer
        with contextlib.redirect_stdout(sys.stderr):
            print_result(result, verbose=self._verbose)
        answer = self._ask()
        if answer in "aq":
            self._standing_answer = answer == "a"
        return answer in "ya"

    @staticmethod
    def _ask() -> str:
        while True:
            click.echo(
                "Apply this fix? [y]es, [n]o, [a]ll the rest, [q]uit and keep those accepted: ", nl=False, err=True
            )
            line = sys.stdin.readline()
            answer = line.strip().lower() if line else "q"
            if answer in ("y", "yes", "n", "no", "a", "all", "q", "quit"):
                return answer[0]
