"""Brings the real data that a script looked for into the scratch folder, cut short.

Confined code names the paths, so only those are given that lie in the project or that the command line names.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
from collections import deque
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from autofix.rehearsal.cached_tables import copy_heads
from autofix.sources.discovery import holds_home
from autofix.verify.hub import mentioned
from autofix.verify.worker.stand_ins.tables import CACHED

_HEAD = 1 << 20
_LARGEST_WHOLE_FILE = 200 << 20
_BUDGET = 400 << 20
_BY_LINES = (".txt", ".text", ".csv", ".tsv", ".jsonl", ".json", ".raw", ".tokens", ".md")
_MODEL_WEIGHTS = r"(pytorch_model|tf_model|flax_model).*|.*\.(safetensors|gguf|onnx)"
_ENTRIES_A_FOLDER = 3000
_FILES_A_FOLDER, _FOLDERS = 16, 1200


class Supplies:
    """A real path P is put at `target/P`. `base` is the copy of the project, which has its small files already."""

    def __init__(self, root: Path, named: Sequence[Path], base: Path, target: Path) -> None:
        self._root, self._named, self._base, self._target = root, named, base, target
        self._seen: set[Path] = set()
        self._asked: list[str] = []
        self._left = _BUDGET
        self._count = 0
        self.substitutions: dict[str, None] = {}
        shutil.rmtree(target, ignore_errors=True)
        target.mkdir()

    def take_over(self, other: Supplies) -> None:
        """Starts with the files that another sandbox was given."""
        self.provide(*other._asked)

    def provide(self, *names: str) -> bool:
        """Tells whether anything new came."""
        before = self._count
        for name in names:
            with contextlib.suppress(OSError, ValueError):
                path = Path(os.path.normpath(_as_real(name)))
                if path.is_relative_to(CACHED):
                    self._give_table(path)
                elif path not in self._seen and self._may_give(path):
                    self._seen.add(path)
                    self._asked.append(name)
                    (self._give_folder if path.is_dir() else self._give_file)(path)
        return self._count > before

    def _give_table(self, path: Path) -> None:
        name = path.relative_to(CACHED).as_posix()
        if path not in self._seen and mentioned([name], self._base) and copy_heads(name, self._copy_of(path)):
            self._asked.append(str(path))
            self._count += 1
        self._seen.add(path)

    def _may_give(self, path: Path) -> bool:
        if not path.is_absolute() or not path.exists():
            return False
        # A project that is the home folder is no reason to hand over all of it.
        tops = self._named if holds_home(self._root) else [self._root, *self._named]
        for top in tops:
            if path.is_relative_to(top) and path.resolve().is_relative_to(real_top := top.resolve()):
                parts = (*path.relative_to(top).parts, *path.resolve().relative_to(real_top).parts)
                if not any(part.startswith(".") for part in parts):
                    return True
        return False

    def _give_folder(self, top: Path) -> None:
        folders = deque([top])
        for _ in range(_FOLDERS):
            if not folders:
                break
            folder = folders.popleft()
            self._seen.add(folder)
            if not self._is_there(folder):
                self._copy_of(folder).mkdir(parents=True)
                self._count += 1
            entries = sorted(filter(self._may_give, islice(folder.iterdir(), _ENTRIES_A_FOLDER)))
            folders += [entry for entry in entries if entry.is_dir() and not entry.is_symlink()]
            files = [entry for entry in entries if entry.is_file() and entry.stat().st_size <= _LARGEST_WHOLE_FILE]
            files = [file for file in files if not re.fullmatch(_MODEL_WEIGHTS, file.name)]
            for file in files[: _FILES_A_FOLDER if len(folders) < _FILES_A_FOLDER else 1]:
                self._give_file(file)

    def _give_file(self, path: Path) -> None:
        if not path.is_file() or self._is_there(path):
            return
        size = path.stat().st_size
        head = _head(path) if size > _HEAD and not re.search(r"config|vocab|tokenizer|merges", path.name) else None
        if (size if head is None else len(head)) > min(_LARGEST_WHOLE_FILE, self._left):
            self.substitutions[f"{self._shown(path)} is too large to copy, and was taken as missing"] = None
            return
        copy = self._copy_of(path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if head is None:
            shutil.copyfile(path, copy)
        else:
            copy.write_bytes(head)
            self.substitutions[f"{self._shown(path)} was cut to its first megabyte"] = None
        self._left -= copy.stat().st_size
        self._count += 1

    def _is_there(self, path: Path) -> bool:
        in_base = path.is_relative_to(self._root) and (self._base / path.relative_to(self._root)).exists()
        return in_base or self._copy_of(path).exists()

    def _copy_of(self, path: Path) -> Path:
        return self._target.joinpath(path.drive.rstrip(":").strip("\\"), *path.parts[1:])

    def _shown(self, path: Path) -> str:
        return (path.relative_to(self._root) if path.is_relative_to(self._root) else path).as_posix()


def _as_real(mirrored: str) -> str:
    return re.sub(r"^\\(\w)\\", r"\1:\\", mirrored) if os.name == "nt" else mirrored


def _head(path: Path) -> bytes | None:
    """The start of a file, in its format, or None if it has to stay whole."""
    with path.open("rb") as file:
        data = file.read(_HEAD)
        file.seek(-1, os.SEEK_END)
        ends_in_a_line_end = file.read() == b"\n"
    if path.suffix == ".bin":
        is_archive = data.startswith((b"PK", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"))
        return None if is_archive else data
    if path.suffix not in _BY_LINES:
        return None
    if path.suffix == ".json" and not re.match(rb"\s*\{.*\}\s*\n\s*\{", data):
        return _first_items(data.decode(errors="ignore"))
    lines = data[: data.rfind(b"\n") + 1]
    while path.suffix == ".csv" and lines.count(b'"') % 2:  # a quoted field goes on in the next line
        lines = lines[: lines.rfind(b"\n", 0, lines.rfind(b'"')) + 1]
    # To `text.split("\n")`, a line end that the real file lacks is a further, empty row.
    lines = lines if ends_in_a_line_end else lines.rstrip(b"\r\n")
    return lines or data.decode(errors="ignore").encode()


def _first_items(text: str) -> bytes | None:
    separator, decoder, items, end = re.compile(r"\s*\[\s*"), json.JSONDecoder(), [], 0
    with contextlib.suppress(ValueError, RecursionError):
        while found := separator.match(text, end):
            item, end = decoder.raw_decode(text, found.end())
            items.append(item)
            separator = re.compile(r"\s*,\s*")
    return json.dumps(items[:-1] or items).encode() if items else None
