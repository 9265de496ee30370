"""Checks the named files and the modules that they use, and checks again only what a change can affect."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from autofix.engine.cache import Cache
from autofix.engine.checking import Checked, Setup, check_file
from autofix.engine.workers import Workers
from autofix.errors import SourceError
from autofix.index.files import size_of
from autofix.index.parsing import check_syntax
from autofix.index.project import KEPT_CHARACTERS
from autofix.index.usage import used_modules
from autofix.model import Crash, Finding
from autofix.sources.loading import load_source

_MANY_IMPORTERS = 10

T = TypeVar("T")
Progress = Callable[[str, int, int], None]


class Scanner:
    def __init__(self, setup: Setup, cache: Cache | None, jobs: int | None, progress: Progress) -> None:
        self.setup, self.cache, self.progress = setup, cache, progress
        self._workers = Workers(jobs)
        self.project = setup.open_project()
        self.checked: dict[Path, Checked] = {}
        self.left_some_out = False
        self._soundness: dict[tuple[Path, bytes], bool] = {}

    def scan(self, paths: Sequence[Path], may_follow: Callable[[Path], bool] | None = None) -> None:
        """With `may_follow`, the modules that these use are checked too."""
        if may_follow:
            used, self.left_some_out = used_modules(self.project.files, paths, may_follow)
            paths = [*paths, *used]
        if self.cache:
            self.cache.lend_searches(self.project.files)
        self.checked.update(self._outcomes([path for path in paths if path not in self.checked]))
        if self.cache:
            self.cache.keep_searches(self.project.files)

    def widely_imported(self, paths: Sequence[Path]) -> list[Path]:
        """None unless there is too much code to keep parsed, so that a fix in one would have many parsed again."""
        if sum(map(size_of, paths)) <= KEPT_CHARACTERS:
            return []
        return [path for path in paths if len(self.project.files.importers(path.stem)) >= _MANY_IMPORTERS]

    def rescan(self, overlay: Mapping[Path, bytes], changed: Iterable[Path], crash: Crash | None) -> None:
        """Check again the files that got another answer, and those that read one of `changed`."""
        known, self._soundness = self.project.files.created, {}
        self.setup = self.setup._replace(overlay=dict(overlay), crash=crash).carry_over(self.project)
        read = {("content", str(path)) for path in changed}
        stale = [path for path, it in self.checked.items() if not read.isdisjoint(it.answers) or not self._holds(it)]
        created = (path for path in self.project.files.created - known if path.suffix == ".py")
        self.checked.update(self._outcomes(sorted({*stale, *created})))

    def scan_readers(self, inputs: Iterable[Path], code: Iterable[Path]) -> None:
        """Add those of the files whose outcome rests on one of these recipes or launch scripts."""
        read = {("content", str(path)) for path in inputs}
        outcomes = self._outcomes([path for path in code if path not in self.checked])
        self.checked.update({path: it for path, it in outcomes.items() if not read.isdisjoint(it.answers)})

    def check_only(self, path: Path, overlay: Mapping[Path, bytes]) -> None:
        """Drop all outcomes but keep the answers behind them, as far as they hold with this overlay."""
        self.setup = self.setup._replace(overlay=dict(overlay)).carry_over(self.project)
        self.checked = self._outcomes([path])

    def with_targets(self, flag_targets: Mapping[str, str]) -> list[Finding]:
        """What would be found if the command line gave these targets."""
        usual = self.setup
        self.setup = usual._replace(flag_targets=flag_targets).carry_over(self.project)
        differing = self._outcomes([path for path, checked in sorted(self.checked.items()) if not self._holds(checked)])
        self.setup = usual.carry_over(self.project)
        return [finding for checked in differing.values() for finding in checked.findings]

    def in_parallel(self, task: Callable[..., T], files: Mapping[Path, tuple[object, ...]]) -> Iterator[T]:
        """`task(project, setup, path, *arguments)` for each file, in no particular order."""
        return self._workers.perform(task, self.project, self.setup, files)

    def close(self) -> None:
        self._workers.close()

    def _holds(self, checked: Checked) -> bool:
        return list(map(self.project.answer, checked.answers)) == list(checked.answers.values())

    def findings(self) -> list[tuple[Finding, Path]]:
        """Each finding once, in reading order, with the file whose check gave it."""
        found: dict[object, tuple[Finding, Path]] = {}
        for path, checked in sorted(self.checked.items()):
            for finding in checked.findings:
                found.setdefault((finding.rule, finding.span), (finding, path))
        return sorted(found.values(), key=lambda pair: (pair[0].span, pair[0].rule))

    def is_well_formed(self, path: Path, data: bytes) -> bool:
        """Whether a file that was edited still parses."""
        if (path, data) not in self._soundness:
            is_known = self.cache is not None and self.cache.has_parsed(path, data)
            self._soundness[path, data] = is_known or self._parses(path, data)
        return self._soundness[path, data]

    def _parses(self, path: Path, data: bytes) -> bool:
        try:
            source = load_source(path, data)
            if path.suffix in (".yaml", ".yml", ".json"):
                from autofix.index.recipes import parse_recipe

                parse_recipe(source)
            elif path in self.checked or path.suffix in (".py", ".ipynb"):
                check_syntax(source)
            return path.suffix != ".ipynb" or len(source.warnings) <= len(self.project.files.source(path).warnings)
        except SourceError:
            return False

    def _outcomes(self, paths: Sequence[Path]) -> dict[Path, Checked]:
        found = {path: known for path in paths if self.cache and (known := self.cache.get(path, self.project))}
        missing = [path for path in paths if path not in found]
        for done, checked in enumerate(self.in_parallel(check_file, dict.fromkeys(missing, ())), 1):
            found[checked.path] = checked
            self.project.files.adopt(checked.answers.items())
            if self.cache:
                self.cache.put(checked)
            self.progress("Checking", done, len(missing))
        return {path: found[path] for path in paths}
