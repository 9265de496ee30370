"""One attempt, from the copy of the project to the script's end."""

from __future__ import annotations

import ast
import builtins
import os
import re
import shutil
import sys
import threading
from types import ModuleType
from typing import Any, NoReturn

from ..comparing import coverage
from ..comparing.recording import Recorder
from ..isolation import Finish
from ..patching import around
from ..provenance import witness
from ..reach.importing import Importer
from ..reach.project import Project
from ..stand_ins import (
    checkpoints,
    command_line,
    devices,
    diffusion,
    environments,
    metrics,
    packages,
    processes,
    ranks,
    tables,
    trainers,
    vision,
)
from ..stand_ins.objects import Inert
from . import blame, files, health, rewriting, sampling, trainer_loops
from .attempt import Attempt
from .batches import Batches
from .loops import Loops
from .progress import Progress
from .sizes import Sizes


def perform(order: dict[str, Any], finish: Finish) -> NoReturn:
    attempt = Attempt(order, finish)
    _lay_out(attempt)
    progress = Progress(attempt)
    loops, sizes = Loops(attempt, progress), Sizes(attempt)
    batches = Batches(attempt, loops)
    rewriting.provide_hooks(loops, batches, sizes)
    sizes.install()
    batches.install()
    watched = witness.attend(attempt)

    def rewritten(path: str) -> ast.Module:
        attempt.loaded[path] = None
        tree = rewriting.rewrite(watched(path, attempt.project.parse(path)))
        return coverage.marked(path, tree) if order.get("record") and path in order["record"]["files"] else tree

    importer = Importer(attempt.folder, _AsPythonSeesIt(order["base"], order["files"]), rewritten)
    importer.install(order["entry"])
    # As if the project had been installed, but never hiding a library that is.
    sys.path += [attempt.folder, os.path.join(attempt.folder, "src")]
    _adapt(attempt)
    progress.install()
    sampling.install(attempt, progress)
    health.install(attempt, progress)
    trainer_loops.install(attempt)
    if order.get("record"):
        Recorder(attempt, order["record"]).install()
    attempt.begin(order["limits"][0])

    def stop_at(error: BaseException) -> None:
        if not (isinstance(error, SystemExit) and not error.code):
            blame.failed(attempt, error, is_on_short_batch=attempt.short_batch_at == progress.passes)

    @around(threading, "excepthook")
    def stop_with_worker(original: Any, failure: Any) -> None:
        """A script whose worker has died waits for it for ever."""
        is_workers = getattr(failure.thread, "name", None) == processes.WORKER_THREAD
        stop_at(failure.exc_value) if is_workers else original(failure)

    try:
        _run(attempt, importer)
    except BaseException as error:
        stop_at(error)
    progress.ended()


class _AsPythonSeesIt(Project):
    def search_path(self, entry: str) -> list[str]:
        return [os.path.dirname(entry)]


def _lay_out(attempt: Attempt) -> None:
    order = attempt.order
    shutil.copytree(order["base"], attempt.folder, copy_function=shutil.copyfile)
    shutil.copytree(order["supplied"], attempt.world, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for path, content in order["files"].items():
        target = os.path.join(attempt.folder, path)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(target, "wb") as file:
            file.write(content.encode("latin-1"))
    os.makedirs(attempt.mirrored(order["folder"]), exist_ok=True)
    os.chdir(attempt.mirrored(order["folder"]))
    sys.argv = [os.path.join(attempt.folder, order["entry"]), *order["arguments"]]


def _adapt(attempt: Attempt) -> None:
    for part in (files, packages, processes, ranks, checkpoints, diffusion, tables, metrics, vision, environments):
        part.install(attempt)
    if re.search(r"cuda|mps|device|rank|gpu|pin_memory", attempt.source, re.I):
        devices.use_cpu(attempt)
    devices.tell_of_a_gpu(attempt)
    trainers.fit_to_one_cpu(attempt)
    command_line.tell_why_refused()


def _run(attempt: Attempt, importer: Importer) -> None:
    entry = attempt.order["entry"]
    if any(isinstance(node, ast.ImportFrom) and node.level for node in attempt.project.parse(entry).body):
        attempt.note("the script has relative imports, so it was run as `python -m` would run it")
        importer.run(entry, as_main=True)
        return
    module = sys.modules["__main__"] = ModuleType("__main__")
    if entry.endswith(".ipynb"):
        # `_` is what the analysis writes for the output of a shell command.
        vars(module).update(display=print, get_ipython=Inert, _=[])
    else:
        module.__file__ = sys.argv[0]
    vars(module)["__builtins__"] = builtins
    exec(importer.code(entry), vars(module))
