"""Judges one fix with the kind of probe that its rule chose."""

from __future__ import annotations

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from ..case import Case, brief
from ..evidence import UNREACHED, Evidence, verdict
from ..oracles import consult
from ..reach.project import undefined_names

if TYPE_CHECKING:
    from ..server import Server


def perform(server: Server, job: dict[str, Any]) -> dict[str, Any]:
    return verdict(_evidence(server, job))


def _evidence(server: Server, job: dict[str, Any]) -> Evidence:
    kind = f"..kinds.{job['kind']}"
    if not job["kind"].isidentifier() or importlib.util.find_spec(kind, __package__) is None:
        return Evidence(f"the verifier has no probe of the kind {job['kind']}")
    case = Case(server, job)
    for path in {place.path for place in case.places("after").values() if place.is_python}:
        error = case.project("after").syntax_error(path)
        if error and not case.project("before").syntax_error(path):
            return Evidence(f"the patched code does not compile: {error}", cured=False)
        if error:
            return Evidence(f"the interpreter cannot compile the file: {error}")
        if lost := _lost_names(case, path):
            return Evidence(f"the patched code uses {lost[0]}, which {path} does not define", cured=False)
    result: Evidence = case.other_release() or importlib.import_module(kind, __package__).judge(case)
    if result is UNREACHED and case.dead_end:
        return Evidence(f"no arguments were found that lead to the line ({brief(case.dead_end)})")
    if result.cured and result.driver and result.driver.how == "assumed":
        # The operands are the rule's own claim, so the fault was not shown in the user's code.
        manner = "on made-up operands" if result.driver.operands else "with the expression taken alone"
        return result._replace(account=f"{manner}, {result.account}", reproduced=None)
    if "oracle" in case.options and result.cured and result.agrees is not False and result.driver:
        return consult(case, result._replace(oracle=None, agrees=None))
    return result


def _lost_names(case: Case, path: str) -> list[str]:
    """A run need not get to every use of a name that the fix has removed or forgotten to import."""
    lost = undefined_names(case.project("after").text(path))
    for project in map(case.project, set(case.versions) - {"after"} if lost else ()):
        lost = set() if project.syntax_error(path) else lost - undefined_names(project.text(path))
    return sorted(lost)
