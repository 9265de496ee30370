"""The files around the one being checked."""

from __future__ import annotations

import ast
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from autofix.errors import SourceError
from autofix.index.answers import Answers
from autofix.index.files import Files, as_path
from autofix.index.limits import Effort
from autofix.index.module import Module
from autofix.index.reads import Question, Reads
from autofix.model import Crash
from autofix.sources.source import Source
from autofix.versions.release import Release
from autofix.versions.targets import Target, Targets

# A syntax tree, with what was found out about it, takes about 50 bytes for each character of source.
KEPT_CHARACTERS = 5_500_000

Restoring = Literal["online", "offline"] | None
"""Whether removed code may be copied out of old wheels, and if so whether those may be downloaded."""


class Project:
    def __init__(self, files: Files, targets: Targets, restoring: Restoring = None) -> None:
        self.files = files
        self.restoring = restoring
        self.root = files.root
        self.targets = targets
        self.crash: Crash | None = None
        """Set while a rule runs whose `errors` match the crash that is being explained."""
        self.recipes: dict[Path, ast.Dict | SourceError | None] = {}
        self._at_oldest: str | None = None
        self._modules: dict[Path, Module | SourceError] = {}
        self._kept_characters = 0
        self._times_oldest: Counter[Path] = Counter()
        self._given: dict[Question, str] = {}
        self._guesses: dict[Question, Target] = {}
        self.forget_answers()

    def forget_answers(self) -> None:
        self.files.asked = Reads()
        self.effort = Effort(Answers(self.files.asked))

    def consider(self, crash: Crash | None) -> None:
        """Answers that were found with other evidence no longer hold."""
        if crash is not self.crash:
            self.crash, self.effort = crash, Effort(Answers(self.files.asked))

    def begin_file(self) -> None:
        """Make room if need be: forget all answers, and the modules that were used longest ago."""
        self.files.asked.mask = 0
        if self._kept_characters <= KEPT_CHARACTERS:
            return
        self.forget_answers()
        self.recipes.clear()
        while self._kept_characters > KEPT_CHARACTERS * 2 // 3:
            path = next(iter(self._modules))
            self._times_oldest[path] += 1
            if self._times_oldest[path] % 2 == 0:  # It has had to be parsed again, so it gets a second chance.
                self._modules[path] = self._modules.pop(path)
            elif oldest := self._drop(path):
                oldest.release()

    def end_file(self) -> dict[Question, str]:
        """What the file's check rests on. The contents come first, since they change most and cost least to ask."""
        asked = sorted(self.files.asked, key=lambda question: (question[0] != "content", question))
        for path in (as_path(question[1]) for question in asked if question[0] == "content"):
            if path in self._modules:
                self._modules[path] = self._modules.pop(path)
        return {question: self.answer(question) for question in asked}

    def revise(self, files: Files, targets: Targets) -> None:
        """Go on with another overlay or other targets, and forget just what depends on the difference."""
        asked = self.files.asked.bits
        before = {question: self.answer(question) for question in asked}
        for path in files.follow_on(self.files):
            self._drop(path)
            self.recipes.pop(path, None)
        self.files, self.targets, self._given = files, targets, {}
        if stale := asked.of(question for question, answer in before.items() if self.answer(question) != answer):
            self.effort.answers.forget(stale)

    def _drop(self, path: Path) -> Module | None:
        if not isinstance(module := self._modules.pop(path, None), Module):
            return None
        self._kept_characters -= len(module.source.text)
        return module

    def guesses(self) -> dict[str, Target]:
        """The libraries whose release the running query has asked for, and got a guess."""
        asked = (question for question in self.files.asked if question in self._guesses) if self._guesses else ()
        return {question[2]: self._guesses[question] for question in sorted(asked)}

    def unreadable(self) -> Iterator[tuple[Path, str]]:
        """The recipes that the checked file uses and that could not be parsed, with the cause."""
        used = sorted(Path(question[1]) for question in self.files.asked if question[0] == "use")
        return ((path, str(error)) for path in used if isinstance(error := self.recipes.get(path), SourceError))

    @contextmanager
    def second_look(self, *, is_thorough: bool, at_oldest: str | None = None) -> Iterator[Answers]:
        """Answer afresh: with higher limits, or with a guessed library at the oldest release that the user may have."""
        usual, reads = self.effort, self.files.asked
        differing = reads.bits.of(question for question in self._guesses if question[2] == at_oldest)
        self.effort, self._at_oldest = Effort(Answers(reads, usual.answers, differing), is_thorough), at_oldest
        try:
            yield self.effort.answers
        finally:
            self.effort, self._at_oldest = usual, None

    def load(self, path: Path) -> Module:
        """The module at a path. Raises `SourceError` if it cannot be read or parsed."""
        self.files.asked.note(("content", str(path)))
        found = self._modules.pop(path, None)
        if found is None:
            try:
                found = Module(self, self.files.source(path))
                self._kept_characters += len(found.source.text)
            except SourceError as error:
                found = SourceError(str(error))
        self._modules[path] = found
        if isinstance(found, SourceError):
            raise found
        return found

    def module(self, path: Path | None) -> Module | None:
        try:
            return self.load(path) if path else None
        except SourceError:
            return None

    def read_text(self, path: Path) -> str | None:
        """A text file, such as a tokenizer's `vocab.txt`, inside the project or not. None if it is unreadable."""
        try:
            return self.files.source(path).text if self.files.is_file(path) else None
        except SourceError:
            return None

    def text_of(self, path: Path) -> str:
        """A code file's text, without parsing it. Empty if it cannot be read."""
        self.files.asked.note(("content", str(path)))
        loaded = self._modules.get(path)
        if self.files.is_file(path) and isinstance(loaded, Module):  # the same is asked whether or not it is loaded
            return loaded.source.text
        return self.read_text(path) or ""

    def read_json(self, path: Path) -> Any:
        """A data file, such as a checkpoint's `config.json`, inside the project or not. None if it is unreadable."""
        if not self.files.is_file(path):
            return None
        try:
            return json.loads(self.files.source(path).text)
        except (SourceError, ValueError, RecursionError):
            return None

    def target(self, source: Source, library: str) -> Target:
        question = ("target", self._pins_depend_on(source.path), library)
        self.files.asked.note(question)
        chosen = self.targets.of(source, library)
        if not chosen.is_stated and (fork := self.files.installable_copy(library)):
            chosen = chosen._replace(lowest=None, is_guess=True, fork=fork.relative_to(self.root).as_posix())
        if not chosen.is_guess:
            self._guesses.pop(question, None)
            return chosen
        self._guesses[question] = chosen
        return chosen._replace(release=chosen.oldest) if library == self._at_oldest else chosen

    def pinned(self, source: Source, library: str) -> Release | None:
        self.files.asked.note(("pin", self._pins_depend_on(source.path), library))
        return self.targets.pinned(source, library)

    def answer(self, question: Question) -> str:
        """What a recorded question gives now."""
        if question[0] not in ("target", "pin", "use"):
            return self.files.answer(question)
        if question not in self._given:
            self._given[question] = "" if question[0] == "use" else self._find_release(question)
        return self._given[question]

    def _find_release(self, question: Question) -> str:
        path = Path(question[1])
        try:
            source = self.files.source(path) if path.suffix == ".ipynb" else Source(path, b"", "")
        except SourceError:
            return ""
        if question[0] == "pin":
            return str(self.targets.pinned(source, question[2]))
        chosen = self.targets.of(source, question[2])
        return "\0".join(map(str, chosen))

    @staticmethod
    @lru_cache(maxsize=1024)
    def _pins_depend_on(path: Path) -> str:
        """Scripts in one folder share their pins; a notebook has its own install cells."""
        return str(path if path.suffix == ".ipynb" else path.with_name("script.py"))
