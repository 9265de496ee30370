"""Checks many files: on all cores when there is much to do, else in this process.

The processes last for the whole run, and a file goes back to the one that has its tree and its answers.
"""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from autofix.engine.checking import Setup
from autofix.errors import AutofixError
from autofix.index.files import size_of
from autofix.index.project import Project

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")
Files = Mapping[Path, tuple[object, ...]]
"""Each with the further arguments of its task."""

_BYTES_PER_PROCESS = 250_000
_BYTES_PER_BATCH = 40_000


class Workers:
    def __init__(self, jobs: int | None) -> None:
        self._jobs = jobs or usable_cores()
        self._pool: list[_Worker] = []
        self._homes: dict[Path, _Worker] = {}

    def perform(self, task: Callable[..., T], project: Project, setup: Setup, files: Files) -> Iterator[T]:
        """In no particular order. `project` is this process's own, in the state that `setup` describes."""
        sizes = {path: size_of(path) for path in files}
        if not self._pool and (count := min(self._jobs, sum(sizes.values()) // _BYTES_PER_PROCESS, len(files))) > 1:
            self._pool.extend(_Worker(project, setup) for _ in range(count))
        return self._in_pool(task, setup, files, sizes) if self._pool else _here(task, project, setup, files)

    def close(self) -> None:
        while self._pool:
            self._pool.pop().stop()
        self._homes.clear()

    def _in_pool(self, task: Callable[..., T], setup: Setup, files: Files, sizes: dict[Path, int]) -> Iterator[T]:
        from multiprocessing.connection import wait

        self._share_out(sizes)
        busy: dict[Any, _Worker] = {}

        def employ(worker: _Worker) -> None:
            if batch := self._batch_for(worker, sizes):
                worker.give(task, setup, {path: files[path] for path in batch})
                busy[worker.line] = worker

        try:
            for worker in self._pool:
                employ(worker)
            while busy:
                for worker in map(busy.pop, wait(list(busy))):
                    outcome = worker.line.recv()
                    if isinstance(outcome, Exception):
                        raise outcome
                    employ(worker)
                    yield from outcome
        except (EOFError, ConnectionError) as error:
            raise AutofixError("A scanning process was killed, perhaps for lack of memory. Try --jobs 1.") from error

    def _share_out(self, sizes: dict[Path, int]) -> None:
        """Neighbours stay together, since they tend to import the same modules."""
        share, given = sum(sizes.values()) // len(self._pool) + 1, 0
        for path, size in sizes.items():
            self._homes.get(path, self._pool[min(given // share, len(self._pool) - 1)]).waiting.append(path)
            given += size

    def _batch_for(self, worker: _Worker, sizes: dict[Path, int]) -> list[Path]:
        """One that has nothing left takes from the far end of the longest queue."""
        queue = worker.waiting or max((other.waiting for other in self._pool), key=len)
        batch, filled = [], 0
        while queue and filled < _BYTES_PER_BATCH:
            batch.append(queue.popleft() if queue is worker.waiting else queue.pop())
            filled += sizes[batch[-1]]
        self._homes.update(dict.fromkeys(batch, worker))
        return batch


class _Worker:
    def __init__(self, project: Project, setup: Setup) -> None:
        import multiprocessing

        forks = sys.platform == "linux"
        context: Any = multiprocessing.get_context("fork" if forks else "spawn")
        self.waiting: deque[Path] = deque()
        self.line, far_end = context.Pipe()
        self._setup = setup
        self._process = context.Process(target=_serve, args=(far_end, project if forks else None, setup), daemon=True)
        self._process.start()
        far_end.close()

    def give(self, task: Callable[..., object], setup: Setup, batch: Files) -> None:
        self.line.send((task, None if setup is self._setup else setup, batch))
        self._setup = setup

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.line.close()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else min(os.cpu_count() or 1, 32)


def _here(task: Callable[..., T], project: Project, setup: Setup, files: Files) -> Iterator[T]:
    # Collecting after every few hundred new nodes would more than double the cost of parsing.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        for path, arguments in files.items():
            yield task(project, setup, path, *arguments)
    finally:
        if was_collecting and not gc.get_freeze_count():
            # This moves the trees to the oldest generation, where the next two collections do not walk them.
            gc.freeze()
            gc.unfreeze()
        if was_collecting:
            gc.enable()


def _serve(line: Connection, project: Project | None, setup: Setup) -> None:
    import threading

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.freeze()
    gc.disable()
    project = project or setup.open_project()
    while True:
        task, revised, files = line.recv()
        try:
            if revised:
                setup = revised.carry_over(project)
            line.send(list(_here(task, project, setup, files)))
        except Exception as error:
            line.send(error)


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
