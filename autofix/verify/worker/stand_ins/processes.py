"""One process stands in for workers, pools and the shell."""

from __future__ import annotations

import concurrent.futures
import io
import itertools
import multiprocessing
import os
import queue
import re
import subprocess
import threading
from types import SimpleNamespace
from typing import Any, Callable, Iterable

from ..patching import around, on_import, replacing
from .scene import Scene

WORKER_THREAD = "in place of a process"
# Commands that only ask about the terminal or the machine.
_ANSWERS = {"stty size": "24 80", "tput cols": "80", "tput lines": "24", "nproc": "1", "hostname": "localhost"}
_SHARED = {
    **dict.fromkeys(("Queue", "JoinableQueue", "SimpleQueue"), queue.Queue),
    **{name: getattr(threading, name) for name in ("Lock", "RLock", "Event", "Semaphore", "Condition")},
}


def install(scene: Scene) -> None:
    load_without_workers(scene)
    _skip_commands(scene)
    _replace_pools(scene)


def load_without_workers(scene: Scene) -> None:
    def without(module: str, method: str, keyword: str, value: Any, *dependent: str) -> None:
        @replacing(module, method)
        def alone(original: Any, *arguments: Any, **keywords: Any) -> Any:
            if keywords.get(keyword):
                scene.note(f"{keyword} was {value}")
                keywords = {**{key: given for key, given in keywords.items() if key not in dependent}, keyword: value}
            return original(*arguments, **keywords)

    for_workers = ("persistent_workers", "prefetch_factor", "multiprocessing_context", "timeout")
    without("torch.utils.data.dataloader", "DataLoader.__init__", "num_workers", 0, *for_workers)
    for method in ("map", "filter"):
        without("datasets.arrow_dataset", f"Dataset.{method}", "num_proc", None)


def _about_the_gpu(command: str) -> str:
    """What `nvidia-smi` says of the one GPU that the script is told of."""
    asked = re.fullmatch(r"nvidia-smi .*--query-gpu=([\w.,]+)[^|>]*", command)
    if asked is None:
        return "NVIDIA System Management Interface" if command == "nvidia-smi -h" else ""
    fields, unit = asked[1].split(","), "" if "nounits" in command else " MiB"
    values = [("0" if "used" in name else "80000") + unit if name.startswith("memory.") else "0" for name in fields]
    return "".join(", ".join(row) + "\n" for row in ([values] if "noheader" in command else [fields, values]))


def _skip_commands(scene: Scene) -> None:
    def skip(owner: Any, name: str, result: Callable[[Any, Any], Any]) -> None:
        @around(owner, name)
        def skipped(original: Any, *arguments: Any, **keywords: Any) -> Any:
            if not arguments or not scene.is_called_by_user():
                return original(*arguments, **keywords)
            command = arguments[0] if isinstance(arguments[0], str) else " ".join(map(str, arguments[0]))
            output = _ANSWERS.get(command) or _about_the_gpu(command)
            if output:
                scene.note(f"the command `{command}` was not run, and printed {output.strip()}")
            else:
                scene.doubt("command", f"the command `{command}` was not run, and printed nothing")
            is_text = name == "popen" or any(map(keywords.get, ("text", "encoding", "universal_newlines")))
            return result(arguments[0], output if is_text else output.encode())

    for owner, name in ((os, "system"), (subprocess, "call"), (subprocess, "check_call")):
        skip(owner, name, lambda command, output: 0)
    skip(os, "popen", lambda command, output: io.StringIO(output))
    skip(subprocess, "check_output", lambda command, output: output)
    skip(subprocess, "run", lambda command, output: subprocess.CompletedProcess(command, 0, output, output))


class _Pool:
    def __init__(self, processes: Any = None, initializer: Any = None, initargs: Any = (), **_: Any) -> None:
        if initializer:
            initializer(*initargs)

    def __enter__(self) -> _Pool:
        return self

    def close(self, *_: Any) -> None:
        """There is no process to end."""

    def imap(self, func: Any, iterable: Iterable[Any], chunksize: Any = None) -> Iterable[Any]:
        return map(func, iterable)

    def map(self, func: Any, iterable: Iterable[Any], chunksize: Any = None) -> list[Any]:
        return list(self.imap(func, iterable))

    def starmap(self, func: Any, iterable: Iterable[Any], chunksize: Any = None) -> list[Any]:
        return list(itertools.starmap(func, iterable))

    def apply_async(self, func: Any, args: Any = (), kwds: Any = None) -> Any:
        result = func(*args, **(kwds or {}))
        return SimpleNamespace(get=lambda timeout=None: result, wait=self.close, ready=lambda: True)

    __exit__ = join = terminate = close
    imap_unordered = imap


def _shared_value(typecode_or_type: Any, value: Any = 0, **_: Any) -> Any:
    lock = threading.RLock()
    return SimpleNamespace(value=value, get_lock=lambda: lock)


def _replace_pools(scene: Scene) -> None:
    def alone(make: Callable[..., Any]) -> Callable[..., Any]:
        def noted(*arguments: Any, **keywords: Any) -> Any:
            scene.note("a pool of processes did its work in this one")
            return make(*arguments, **keywords)

        return noted

    @around(multiprocessing.process.BaseProcess, "start")
    def start(original: Any, process: Any) -> Any:
        if not scene.is_called_by_user():
            return original(process)
        process.join = process.terminate = process.kill = lambda timeout=None: None
        if process.daemon or "Queue(" in scene.source:  # it may never end by itself
            scene.note("threads stood in for processes in the background")
            thread = threading.Thread(target=process.run, name=WORKER_THREAD, daemon=True)
            if not process.daemon:
                process.join = thread.join
            return thread.start()
        scene.note("processes ran one after another, in this one")
        return process.run()

    def share_within_this_process(module: Any) -> None:
        vars(module).update(_SHARED, Pool=alone(_Pool), Value=_shared_value)

    replacing("torch", "Tensor.share_memory_")(lambda original, tensor: tensor)
    share_within_this_process(multiprocessing)
    on_import("torch.multiprocessing")(share_within_this_process)
    if "ProcessPoolExecutor" in scene.source:
        vars(concurrent.futures)["ProcessPoolExecutor"] = alone(
            lambda *_, **__: concurrent.futures.ThreadPoolExecutor(1)
        )
