"""Executes every case in fixtures/ before and after the fix."""

import io
import re
import shutil
from functools import partial

import pytest
from support.fixtures import all_cases
from support.projects import snapshot
from support.scripts import run_script

from autofix import Options
from autofix.crash.diagnosis import diagnose
from autofix.engine.run import run

CASES = list(all_cases())


def cases(expect):
    return pytest.mark.parametrize("case", [pytest.param(c, id=c.name) for c in CASES if c.expect == expect])


def options_for(case, **changes):
    chosen = {"select": case.select, "targets": case.target, "unsafe_fixes": True, "verify": False, "cache": False}
    return Options(**chosen | changes)


def run_copy(case, project):
    copy = shutil.copytree(project, project.with_name("copy"))
    try:
        return run_script(copy, case.check, case.arguments)
    finally:
        shutil.rmtree(copy)


def show_fault(case, project):
    """Run the faulty project, and give what it printed if it crashed."""
    if case.cannot_run:
        return None
    before = run_copy(case, project)
    if case.error is None:
        assert before.passed, before.output
        assert before.result != case.result, "a silent fault must change the result"
        return None
    assert not before.passed, before.output
    assert case.error in before.output
    return before.output


def run_on(case, project, log, options, **how):
    """Start from the real traceback where there is one, which must lead to a finding."""
    if log is None or case.target:
        return run([project], options, **how)
    report = diagnose(io.BytesIO(log.encode()), [str(project)], options, partial(run, **how))
    assert report.crash.is_located, report.crash
    return report


def check_scan(case, project, options):
    """Without the traceback, a scan finds the same faults, or none where the source shows too little."""
    found = {result.rule for result in run([project], options).findings}
    assert found < set(case.rules) if case.needs_crash else found == set(case.rules)


def comments(files):
    return {line for data in files.values() for line in re.findall(rb"(?m)  (# [^\r\n'\"]*)$", data)}


def test_every_case_is_well_formed():
    for case in CASES:
        assert case.expect in ("fixed", "reported", "untouched"), case.name
        assert bool(case.rules) == (case.expect != "untouched"), case.name
        assert case.expect != "fixed" or (case.contains if case.cannot_run else case.result), case.name


@cases("untouched")
def test_look_alike_runs_and_is_left_alone(case, tmp_path):
    project = case.write(tmp_path / "project")
    report = run([project], options_for(case))
    assert (report.findings, report.errors) == ([], [])
    if not case.cannot_run:
        outcome = run_copy(case, project)
        assert outcome.passed, outcome.output
        assert case.result in (None, outcome.result)


@cases("reported")
def test_fault_is_reported_without_a_safe_fix(case, tmp_path):
    project = case.write(tmp_path / "project")
    log = show_fault(case, project)
    check_scan(case, project, options_for(case, unsafe_fixes=False))
    report = run_on(case, project, log, options_for(case, unsafe_fixes=False))
    assert (report.changes, report.errors) == ([], [])
    assert {result.rule for result in report.findings} == set(case.rules)
    places = [place.location for result in report.findings for place in (result, *result.related)]
    assert case.line is None or any(place.line <= case.line <= place.end_line for place in places)
    for words in case.contains:
        assert any(words in result.message for result in report.findings)


@cases("fixed")
def test_fault_is_repaired(case, tmp_path, verifier):
    project = case.write(tmp_path / "project")
    original = snapshot(project)
    log = show_fault(case, project)
    check_scan(case, project, options_for(case))
    options = options_for(case, verify=case.verdict is not None)
    report = run_on(case, project, log, options, write=True, verifier=verifier)

    assert report.errors == []
    assert {result.rule for result in report.findings} == set(case.rules)
    assert [result for result in report.findings if not (result.fix and result.fix.applied)] == []
    assert any(result.fix.safety == "unsafe" for result in report.findings) == case.unsafe
    assert case.note is None or any(case.note in (result.fix.note or "") for result in report.findings)
    if case.verdict:
        allowed = {"confirmed", case.verdict} if case.verdict == "checked" else {case.verdict}
        assert [result.verdict for result in report.findings if result.verdict.status not in allowed] == []
        assert case.verdict in {result.verdict.status for result in report.findings}
    fixed = snapshot(project)
    for code in case.contains:
        assert any(code.encode() in data for data in fixed.values()), fixed
    assert comments(original) <= comments(fixed)
    assert run([project], options_for(case)).findings == [], "a second run must find nothing"
    if not case.cannot_run:
        after = run_copy(case, project)
        assert after.passed, after.output
        assert after.result == case.result
