"""Every question that the analysis asks of the disk. The answers are recorded, and so form a result's cache key."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from autofix.errors import SourceError
from autofix.index import copies
from autofix.index.import_index import ImportIndex
from autofix.index.reads import Question, Reads
from autofix.sources.discovery import PACKAGE_FOLDERS, is_context, walk
from autofix.sources.loading import CODE_SUFFIXES, load_source, read_bytes
from autofix.sources.source import Source
from autofix.sources.storing import digest
from autofix.versions.targets import LIBRARIES

LAUNCHER_SUFFIXES = (".sh", ".bash", ".zsh", ".slurm", ".sbatch", ".pbs", ".job")
RECIPE_SUFFIXES = (".yaml", ".yml", ".json")
_LARGEST_OPTION_FILE = 20_000
_SAMPLE_SIZE = 16
_OPENING_BYTES = 1 << 18
# A small project may be parsed whole for one question. Of a larger one, about three scripts' worth may be.
_SMALL_PROJECT_BYTES = 1_500_000
_MOST_BYTES_PARSED = 100_000
_CLOCK_GRAIN_SECONDS = 2
_SEARCHES_OF_CODE = ("importers", "users")
_OTHER_SEARCHES = ("launchers", "option_files")
as_path = lru_cache(maxsize=20_000)(Path)
_TOO_MANY = "?"
_SET_UP_SUFFIXES = (".txt", ".in", ".rst", ".env", ".envrc", ".pth")


def is_input(path: Path) -> bool:
    """A recipe or a launch script, as opposed to Python."""
    if path.suffix:
        return path.suffix.lower() in (*RECIPE_SUFFIXES, *LAUNCHER_SUFFIXES)
    try:
        return re.match(rb"#!.*sh\b", read_bytes(path)) is not None
    except SourceError:
        return False


def _may_set_up(name: str) -> bool:
    is_recipe = name.endswith((".json", ".txt")) and not re.search("(?i)require|constraint|install|readme|launch", name)
    return not is_recipe and (is_context(name) or name.endswith(_SET_UP_SUFFIXES) or "Dockerfile" in name)


def _is_document(name: str) -> bool:
    return name.lower().endswith((".md", ".rst", "makefile", "readme", "readme.txt"))


def size_of(path: str | Path) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0


def _search(index: ImportIndex, question: Question) -> list[str]:
    if question[0] == "importers":
        return index.importers(question[1])
    _, own, words, required, _, *holding = question
    return list(index.users(own, words.split("\0"), holding, required))


class Files:
    """The project's files, with `overlay` standing in for those that earlier fixes changed."""

    def __init__(self, root: Path, exclude: Sequence[str] = (), overlay: Mapping[Path, bytes] | None = None) -> None:
        self.root = root
        self.exclude = exclude
        self.overlay = dict(overlay or {})
        self.created = {path for path in self.overlay if not os.path.lexists(path)}
        self.asked = Reads()
        self._answers: dict[Question, str] = {}

    def answer(self, question: Question) -> str:
        if question not in self._answers:
            find: Callable[..., str] = getattr(self, f"_find_{question[0]}")
            self._answers[question] = find(*question[1:])
        return self._answers[question]

    def adopt(self, answers: Iterable[tuple[Question, str]]) -> None:
        """Take over what another process, or an earlier run, found out about the same files."""
        self._answers.update(answers)

    def searches(self) -> dict[Question, str]:
        """The answers that took a look into every file."""
        kinds = (*_SEARCHES_OF_CODE, *_OTHER_SEARCHES)
        return {question: answer for question, answer in self._answers.items() if question[0] in kinds}

    def stamp(self, moment: float) -> str:
        """Changes whenever a file that searches read does. Empty if one is too recent to be known as of `moment`."""
        try:
            states = [(str(path), (it := os.stat(path)).st_size, it.st_mtime, it.st_ctime) for path in self._everything]
        except OSError:
            return ""
        is_known = not self.overlay and all(max(state[2:]) < moment - _CLOCK_GRAIN_SECONDS for state in states)
        return digest(ascii(states).encode()) if is_known else ""

    def follow_on(self, earlier: Files) -> set[Path]:
        """Keep the answers that the change of overlay cannot touch, and give the files that it changed."""
        changed = {path for path, _ in earlier.overlay.items() ^ self.overlay.items()}
        code = [path for path in changed if path.suffix in CODE_SUFFIXES]
        before, after = (ImportIndex(code, {at: it._data_or_nothing(at) for at in code}) for it in (earlier, self))
        rewritten, has_same_files = {str(path) for path in changed}, self.created == earlier.created

        def holds(question: Question) -> bool:
            if question[0] == "content":
                return question[1] not in rewritten
            if question[0] in _SEARCHES_OF_CODE:
                return _search(before, question) == _search(after, question)
            # Fixes change what files hold, and not where an import leads.
            return len(code) == len(changed) if question[0] in (*_OTHER_SEARCHES, "instructions") else has_same_files

        self._answers = {question: answer for question, answer in earlier._answers.items() if holds(question)}
        self.asked = earlier.asked
        return changed

    def ask(self, *question: str) -> str:
        self.asked.note(question)
        return self.answer(question)

    def source(self, path: Path) -> Source:
        question = ("content", str(path))
        self.asked.note(question)
        data = self._data(path)
        self._answers[question] = digest(data)
        return load_source(path, data)

    def is_file(self, path: Path) -> bool:
        return bool(self.ask("file", str(path)))

    def inside(self, path: Path) -> Path | None:
        """The real path of a file, if it exists and no link leads it out of the project."""
        real = self.ask("file", str(path))
        return Path(real) if real and Path(real).is_relative_to(self.root) else None

    def listing(self, folder: Path) -> list[str]:
        return self.ask("listing", str(folder)).split("\0")[:-1]

    def module_path(self, folder: Path, dotted: str, level: int) -> Path | None:
        """The project's file (or folder, for a namespace package) that an import in `folder` names."""
        found = self.ask("import", str(folder), dotted, str(level))
        return as_path(found) if found else None

    def package_name(self, folder: Path) -> str:
        return self.ask("package", str(folder))

    def importers(self, word: str) -> list[Path]:
        """Code files with this word in an import statement."""
        return [as_path(path) for path in self.ask("importers", word).split("\0") if path]

    def users(
        self, own: Path, words: Sequence[str], holding: Sequence[str], required: str, factor: int
    ) -> list[Path] | None:
        """What `ImportIndex.users` gives, or None if that is too much to parse."""
        found = self.ask("users", str(own), "\0".join(words), required, str(factor), *holding)
        return None if found == _TOO_MANY else [as_path(path) for path in found.split("\0") if path]

    def sample(self) -> list[Path]:
        """A few Python files from all over the project, which show its style."""
        return [Path(path) for path in self.ask("sample").split("\0") if path]

    def _find_sample(self) -> str:
        paths = [str(path) for path in self._everything if path.suffix == ".py" and path not in self.created]
        return "\0".join(paths[:: len(paths) // _SAMPLE_SIZE + 1])

    def installable_copy(self, library: str) -> Path | None:
        """A fork of a library in the project, which the user may have installed although nothing says so."""
        found = self.ask("fork", library)
        return Path(found) if found else None

    def launchers(self, word: str) -> list[Path]:
        """Shell and SLURM scripts that hold this word."""
        return [Path(path) for path in self.ask("launchers", word).split("\0") if path]

    def instructions_hold(self, pattern: str) -> bool:
        """Whether a regular expression matches in a launch script, a Makefile or a document such as the README."""
        return bool(self.ask("instructions", pattern))

    def option_files(self, *words: str) -> list[Path]:
        """Recipes and launch scripts that set `output_dir`, as every trainer's do, and hold one of these words."""
        return [Path(path) for path in self.ask("option_files", *words).split("\0") if path]

    def variable(self, name: str) -> str:
        """A variable of the environment, such as the one that places the Hugging Face cache."""
        return self.ask("variable", name)

    def opens_with(self, path: Path, pattern: str) -> bool:
        """Whether a regular expression matches near the start of a file, which may be binary and huge."""
        return self.is_file(path) and bool(self.ask("opening", str(path), pattern))

    def _find_opening(self, path: str, pattern: str) -> str:
        try:
            with open(path if self._find_file(path) else os.devnull, "rb") as file:
                return "found" * bool(re.search(pattern.encode(), file.read(_OPENING_BYTES)))
        except OSError:
            return ""

    def _find_variable(self, name: str) -> str:
        return os.environ.get(name, "")

    def _data(self, path: Path) -> bytes:
        return self.overlay[path] if path in self.overlay else read_bytes(path)

    def _data_or_nothing(self, path: Path) -> bytes:
        try:
            return self._data(path)
        except SourceError:
            return b""

    def _find_content(self, path: str) -> str:
        return digest(self._data_or_nothing(Path(path)))

    def _find_file(self, path: str) -> str:
        return os.path.realpath(path) if self._exists(path) else ""

    def _exists(self, file: str) -> bool:
        return os.path.isfile(file) or bool(self.created and Path(file) in self.created)

    def _find_listing(self, folder: str) -> str:
        try:
            return "".join(f"{name}\0" for name in sorted(os.listdir(folder)))
        except (OSError, ValueError):
            return ""

    def _find_package(self, folder: str) -> str:
        above, name = os.path.split(folder)
        if not name.isidentifier() or not self._exists(os.path.join(folder, "__init__.py")):
            return ""
        return f"{self.answer(('package', above))}.{name}".lstrip(".")

    def _find_import(self, folder: str, dotted: str, level: str) -> str:
        parts = dotted.split(".") if dotted else []
        top = folder
        for _ in filter(None, self.answer(("package", folder)).split(".")):
            top = os.path.dirname(top)
        if level != "0":
            base = folder
            for _ in range(int(level) - 1):
                base = os.path.dirname(base)
            return self._module_under(base, parts, top)
        if parts[0] in sys.stdlib_module_names and parts[0] not in ("code", "test", "parser", "trace"):
            return ""
        for base in self._search_path(folder, top):
            # Beside an installed package lie the environment's libraries, which are no part of it.
            if os.path.basename(base) in PACKAGE_FOLDERS and parts[0] != self.answer(("package", folder)).split(".")[0]:
                continue
            if parts[0] in LIBRARIES and not self._shadows(base, parts[0], folder, top):
                continue
            if found := self._module_under(base, parts, top):
                return found
        for holder in self._copies.get(parts[0], ()) if parts[0] in LIBRARIES else ():
            if any(Path(folder).is_relative_to(reach) for reach in self.answer(("loading", holder)).split("\0")[:-1]):
                return self._module_under(holder, parts, top)
        return ""

    def _shadows(self, base: str, library: str, folder: str, top: str) -> bool:
        """An installed library wins over a plain folder, and over a namesake inside a package, unless the code's
        imports show that the project's own is meant."""
        found = self._module_under(base, [library], top)
        if not found or (found.endswith(".py") and not self.answer(("package", base))):
            return bool(found)
        return any(self.answer(("meaning", each, library, found)) for each in dict.fromkeys((folder, base)))

    def _find_meaning(self, folder: str, library: str, namesake: str) -> str:
        names = [name for name in self.answer(("listing", folder)).split("\0") if name.endswith(".py")]
        text = "\n".join(self._text(Path(folder, name)) for name in names)
        own = self._text(Path(namesake)) if namesake.endswith(".py") else ""
        package = namesake.removesuffix(f"{os.sep}__init__.py")
        inside = [name.removesuffix(".py") for name in self._find_listing(package).split("\0") if name.endswith(".py")]
        return "own" * copies.is_meant(library, text, own, inside)

    def _find_loading(self, holder: str) -> str:
        """The folders whose code gets the packages in `holder`: those that it shares with a file that loads them."""
        reached: set[str] = set()
        distribution = copies.distribution_of(holder)
        inside = distribution if distribution and distribution != str(self.root) else holder
        for path in walk(self.root, self.exclude, _may_set_up):
            beside = str(path.parent)
            reach = os.path.commonpath([beside, holder])
            if reach not in reached and not path.is_relative_to(inside):
                reached.update([reach] if copies.is_loaded_by(self._text(path), beside, holder) else [])
        return "".join(f"{reach}\0" for reach in sorted(reached))

    def _find_fork(self, library: str) -> str:
        forks = (copies.distribution_of(holder) for holder in self._copies.get(library, ()))
        return next((fork for fork in forks if fork and copies.publishes(fork, library)), "")

    @cached_property
    def _copies(self) -> dict[str, list[str]]:
        return copies.find_copies(self.root)

    def _text(self, path: Path) -> str:
        return self._data_or_nothing(path).decode("utf-8", "replace")

    def _search_path(self, folder: str, top: str) -> list[str]:
        root = str(self.root)
        bases = [top, folder]
        while folder.startswith(root + os.sep):
            folder = os.path.dirname(folder)
            bases.append(folder)
        layouts = [os.path.join(base, "src") for base in bases[1:] if self.answer(("layout", base))]
        return list(dict.fromkeys([*bases, root, *layouts, os.path.join(root, "src"), *self._package_folders]))

    def _find_layout(self, folder: str) -> str:
        """Whether a folder is a distribution of its own that keeps its packages in `src`."""
        source = os.path.join(folder, "src")
        return "src" * (os.path.isdir(source) and copies.distribution_of(source) == folder)

    @cached_property
    def _package_folders(self) -> list[str]:
        """Where setuptools is told to find the project's packages."""
        listed = re.search(rb"(?m)^where *= *\[(.*)\]", self._data_or_nothing(self.root / "pyproject.toml"))
        names = re.findall(r"""["'](\w[\w-]*)/?["']""", listed[1].decode("ascii", "replace")) if listed else []
        return [os.path.join(self.root, name) for name in names]

    def _module_under(self, base: str, parts: list[str], top: str) -> str:
        stem = os.path.join(base, *parts)
        for candidate in (os.path.join(stem, "__init__.py"), *([f"{stem}.py"] if parts else [])):
            if real := self.answer(("file", candidate)):
                linked_out = real != candidate and not real.startswith((f"{self.root}{os.sep}", top + os.sep))
                return "" if linked_out else real
        return stem if os.path.isdir(stem) and not os.path.islink(stem) else ""

    def _find_importers(self, word: str) -> str:
        return "\0".join(self._index.importers(word))

    def _find_users(self, own: str, words: str, required: str, factor: str, *holding: str) -> str:
        found, size = [], 0
        for path in self._index.users(own, words.split("\0"), holding, required):
            found.append(path)
            size += size_of(path)
            if size > _MOST_BYTES_PARSED * int(factor) ** 2 and self._index.size > _SMALL_PROJECT_BYTES:
                return _TOO_MANY
        return "\0".join(found)

    def _find_launchers(self, word: str) -> str:
        return "\0".join(path for path, data in self._launcher_contents.items() if word.encode() in data)

    def _find_instructions(self, pattern: str) -> str:
        return "found" * any(re.search(pattern.encode(), data) for data in self._instructions)

    @cached_property
    def _instructions(self) -> list[bytes]:
        documents = walk(self.root, self.exclude, _is_document)
        return [*self._launcher_contents.values(), *map(self._data_or_nothing, documents)]

    def _find_option_files(self, *words: str) -> str:
        wanted = {word.encode() for word in words}
        return "\0".join(path for path, held in self._words_of_option_files.items() if held & wanted)

    @cached_property
    def _words_of_option_files(self) -> dict[str, set[bytes]]:
        recipes = (
            path
            for path in self._everything
            if path.suffix in RECIPE_SUFFIXES and size_of(path) <= _LARGEST_OPTION_FILE
        )
        contents = {**self._launcher_contents, **{str(path): self._data_or_nothing(path) for path in recipes}}
        words = ((path, data.replace(b"-", b"_")) for path, data in contents.items())
        return {path: set(re.findall(rb"[a-z]\w+", data)) for path, data in words if b"output_dir" in data}

    @cached_property
    def _everything(self) -> list[Path]:
        return [*walk(self.root, self.exclude), *sorted(path for path in self.created if path.suffix == ".py")]

    @cached_property
    def _launcher_contents(self) -> dict[str, bytes]:
        scripts = (path for path in (*self._everything, *self.overlay) if path.suffix in LAUNCHER_SUFFIXES)
        return {str(path): self._data_or_nothing(path).replace(b"\0", b"") for path in scripts}

    @cached_property
    def _index(self) -> ImportIndex:
        return ImportIndex((path for path in self._everything if path.suffix in CODE_SUFFIXES), self.overlay)
