"""One whole run: from named paths to a report, and to written files if asked."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from autofix.engine import registry
from autofix.engine.cache import Cache
from autofix.engine.checking import Checked
from autofix.engine.drafts import Drafts
from autofix.engine.judging import Judge, Watcher
from autofix.engine.policy import Approve, covers
from autofix.engine.preparing import baseline_entries, baseline_of, policy_of, setup_of
from autofix.engine.presenting import reading_order, shown_path
from autofix.engine.repair import Case, Repair
from autofix.engine.scanner import Progress, Scanner
from autofix.engine.tidying import tidy
from autofix.engine.version_notes import note_versions
from autofix.errors import AutofixError
from autofix.index.files import is_input
from autofix.model import Crash, Finding
from autofix.options import Options
from autofix.results import BaselineUse, FileChange, FileProblem, Report, StaleEntry
from autofix.settings import Settings, load_settings
from autofix.sources.discovery import discover, project_root
from autofix.sources.settings_files import settings_in, up_to_the_top

if TYPE_CHECKING:
    from autofix.verify.verifier import Verifier

Paths = Sequence[str | os.PathLike[str]]


def run(
    paths: Paths,
    options: Options,
    *,
    write: bool = False,
    crash: Crash | None = None,
    approve: Approve | None = None,
    progress: Progress = lambda label, done, total: None,
    verifier: Verifier | None = None,
    watcher: Watcher | None = None,
    conduct: Callable[[Repair], list[Case]] = Repair.run,
    is_users_python: bool = True,
    unsaved: Mapping[Path, bytes] | None = None,
) -> Report:
    """`crash` unlocks the findings that need evidence. `approve` is asked about each fix that may be applied.

    `conduct` carries out a project's repair, for a caller that gathers evidence between the rounds.
    `is_users_python=False`: `options.python` was set up for this run, so what it holds settles no guessed version.
    `unsaved` holds an editor's files, which count instead of the disk's.
    """
    projects = _by_project(paths)
    report = _empty_report(projects)
    cases: list[Case] = []
    judge = Judge(options, progress, verifier, watcher)
    try:
        for project in _with_nested(projects):
            drafts = Drafts(unsaved, project.root)
            cases += _run_project(project, options, report, judge, crash, approve, conduct, is_users_python, drafts)
    finally:
        judge.close()
    report.findings = sorted((case.result for case in cases), key=reading_order)
    report.notices = list(dict.fromkeys([*report.notices, *judge.notices]))
    if write and report.changes:
        _write(report, [case for case in cases if case.is_accepted])
    report.errors = sorted(set(report.errors))
    return report


def _empty_report(roots: Iterable[Path]) -> Report:
    top = Path(os.path.commonpath(list(roots)))
    return Report(top, notices=list(registry.loading_problems()), unloaded_rules=registry.unloaded_count())


def _by_project(paths: Paths) -> dict[Path, list[Path]]:
    """A project that lies inside another named one belongs to that one, unless it has settings of its own."""
    if isinstance(paths, str | os.PathLike) or not paths:
        raise AutofixError("Name at least one file or folder, in a list.")
    for path in paths:
        if not os.path.exists(path):
            raise AutofixError(f"{os.fspath(path)} does not exist.")
    named = [Path(os.path.realpath(path)) for path in paths]
    roots = {path: project_root(path) for path in named}
    outermost_first = sorted(set(roots.values()), key=lambda root: len(root.parts))
    projects = defaultdict(list)
    for path, root in roots.items():
        top = next((up for up in up_to_the_top(root) if settings_in(up)), None)
        holders = (outer for outer in outermost_first if root.is_relative_to(outer))
        projects[next(outer for outer in holders if top is None or outer.is_relative_to(top))].append(path)
    return projects


class _Named(NamedTuple):
    """A project's named paths. Its search fills `nested` with the folders that have settings of their own."""

    root: Path
    paths: list[Path]
    nested: list[Path]


def _with_nested(projects: Mapping[Path, list[Path]]) -> Iterator[_Named]:
    """Outer ones first, so that no file is fixed twice."""
    waiting = dict(projects)
    while waiting:
        root = min(waiting, key=lambda each: len(each.parts))
        yield (project := _Named(root, waiting.pop(root), []))
        for folder in project.nested:
            inner = [each for each in waiting if each.is_relative_to(folder) and not settings_in(each)]
            waiting[folder] = [
                folder,
                *waiting.get(folder, ()),
                *(path for each in inner for path in waiting.pop(each)),
            ]


@contextmanager
def _opened(
    root: Path, options: Options, settings: Settings, progress: Progress, **circumstances: Any
) -> Iterator[Scanner]:
    setup = setup_of(root, options, settings)._replace(**circumstances)
    cache = Cache(setup) if options.cache and setup.crash is None and not options.restore else None
    with closing(Scanner(setup, cache, options.jobs, progress)) as scanner:
        yield scanner
    if cache:
        cache.save()


def _scan(scanner: Scanner, project: _Named, report: Report, early: Repair | None = None) -> None:
    """`early` repairs the modules that many import before the others are read, which then need no second check."""
    (root, named, nested), exclude = project, scanner.setup.exclude
    # An installed file's imports lead through the whole environment, which is no part of the project.
    follows_imports = root not in named and not all({"site-packages", "dist-packages"} & {*p.parts} for p in named)
    unlisted: dict[Path, str] = {}
    found = discover(named, root, exclude, unlisted, None if scanner.setup.crash else nested)
    report.errors += [FileProblem(shown_path(folder), reason) for folder, reason in unlisted.items()]

    def may_follow(path: Path) -> bool:
        return path.is_relative_to(root) and not covers(named, path)

    inputs = {path for path in found if is_input(path)}
    code = [path for path in found if path not in inputs]
    if early and (imported := scanner.widely_imported(code)):
        scanner.scan(imported)
        early.run()
    scanner.scan(code, may_follow if follows_imports else None)
    if inputs:
        scanner.scan_readers(inputs, discover([root], root, exclude))
    if scanner.left_some_out:
        report.notices.append("Only the nearest of the imported modules were checked; name their folder for all.")
    report.files_checked += len(scanner.checked)
    note_versions(scanner, report)


def _run_project(
    project: _Named,
    options: Options,
    report: Report,
    judge: Judge,
    crash: Crash | None,
    approve: Approve | None,
    conduct: Callable[[Repair], list[Case]],
    is_users_python: bool,
    drafts: Drafts,
) -> list[Case]:
    root, named, nested = project
    settings = load_settings(root)
    policy = policy_of(named, options, settings, approve)
    has_changed = _changed_filter(root, options.since)
    # The cause of a crash is wanted even if it was known.
    entries = None if crash else baseline_entries(root, options, settings)

    def is_wanted(finding: Finding, entry: Path) -> bool:
        return any(map(has_changed, (entry, finding.span.path, *(other.span.path for other in finding.related))))

    verifies = settings.verify if options.verify is None else options.verify
    if options.save_proof:
        from autofix.proofs.proving import check_destination

        check_destination(options.save_proof, verifies)
    circumstances = {"crash": crash, "is_users_python": is_users_python, "overlay": dict(drafts.overlay)}
    with _opened(root, options, settings, judge.progress, **circumstances) as scanner:
        repair = Repair(scanner, policy, judge if verifies else None, is_wanted, drafts=drafts)
        # A baseline, a crash and a caller's own conduct are all about the code as it stands.
        _scan(scanner, project, report, repair if entries is None and not crash and conduct is Repair.run else None)
        baseline = repair.baseline = None if entries is None else baseline_of(entries, scanner, named, nested)
        cases = conduct(repair)
        tidy(repair, cases)
    if options.save_proof:
        judge.save_proofs(root, repair.drafts.overlay, [case.result for case in cases])
    if baseline:
        report.baseline = report.baseline or BaselineUse()
        report.baseline.known += len(repair.known)
        stale = (entry for entry in baseline.unused() if baseline.was_looked_for(entry, scanner.setup.rules))
        report.baseline.stale += [StaleEntry(entry.path, entry.rule, entry.code) for entry in stale]
    report.changes += repair.drafts.changes()
    report.still_failing = list(dict.fromkeys([*report.still_failing, *repair.still_failing]))
    _note_problems([it for it in scanner.checked.values() if has_changed(it.path)], repair.problems, named, report)
    return cases


def _note_problems(outcomes: list[Checked], others: list[tuple[Path, str]], named: list[Path], report: Report) -> None:
    for checked in outcomes:
        report.notices += [f"{shown_path(checked.path)}: {warning}" for warning in checked.warnings]
        report.given_up += [FileProblem(shown_path(checked.path), subject) for subject in checked.given_up]
    for path, message in chain(others, *(checked.problems for checked in outcomes)):
        if covers(named, path):
            report.errors.append(FileProblem(shown_path(path), message))
        else:
            report.notices.append(f"{shown_path(path)}, which a named file uses, {message}")


def write_baseline(paths: Paths, options: Options, destination: Path, progress: Progress) -> Report:
    """Records the findings as they stand. The entries for other files and rules than were checked stay."""
    from autofix.engine import baseline_file

    projects = _by_project(paths)
    report, kept, fresh = _empty_report(projects), baseline_file.read_to_replace(destination), []
    for project in _with_nested(projects):
        with _opened(project.root, options, load_settings(project.root), progress) as scanner:
            _scan(scanner, project, report)
            baseline, drafts = baseline_of(kept, scanner, project.paths, project.nested), Drafts()
            findings = [finding for finding, _ in scanner.findings()]
        entries = [baseline.entry(finding, drafts.original(finding.span.path)) for finding in findings]
        baseline.recorded(dict(enumerate(entries)))
        kept = [entry for entry in baseline.unused() if not baseline.was_looked_for(entry, scanner.setup.rules)]
        fresh += entries
        _note_problems(list(scanner.checked.values()), [], project.paths, report)
    baseline_file.write(destination, [*kept, *fresh])
    report.baseline, report.errors = BaselineUse(len(fresh)), sorted(set(report.errors))
    return report


def _changed_filter(root: Path, since: str | None) -> Callable[[Path], bool]:
    if since is None:
        return lambda path: True
    from autofix.sources.git import changed_since

    return changed_since(root, since).__contains__


def _write(report: Report, accepted: list[Case]) -> None:
    """Files that one fix ties together are written together or not at all."""
    from autofix.sources.writing import write_groups

    ties: dict[Path, frozenset[Path]] = {}
    for case in accepted:
        paths = {edit.path for edit in case.fix.edits}
        joined = frozenset(paths.union(*(ties.get(path, ()) for path in paths)))
        ties.update(dict.fromkeys(joined, joined))
    groups: dict[frozenset[Path], list[FileChange]] = defaultdict(list)
    for change in report.changes:
        groups[ties.get(change.path, frozenset([change.path]))].append(change)
    failures = write_groups(list(groups.values()), report.root)
    report.errors += [FileProblem(shown_path(path), reason) for path, reason in failures.items()]
    for case in accepted:
        assert case.result.fix is not None
        case.result.fix.applied = not any(edit.path in failures for edit in case.fix.edits)
        if not case.result.fix.applied:
            case.result.fix.withheld = "its file could not be written"
