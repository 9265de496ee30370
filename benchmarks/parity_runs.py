"""Runs the test cases of one generated file of pytorch-jit-paritybench, each in a fork with limits."""

from __future__ import annotations

import ast
import json
import math
import os
import random
import resource
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType
from typing import Any, TypedDict

_UNUSED_LIBRARIES = ("matplotlib", "pandas", "scipy", "sklearn", "tensorflow", "torchaudio", "torchtext", "torchvision")
_CPU_SECONDS = 20
_SECONDS = 900
_BYTES = 6 << 30
_SAMPLES = 8
_TOLERANCE = 1e-5


class Run(TypedDict):
    """`values` summarises each output and gradient. `errors` names the stages that failed."""

    values: dict[str, Any]
    errors: dict[str, str]


@cache
def fingerprint() -> bytes:
    """What a file's runs depend on besides its text."""
    return Path(__file__).read_bytes() + f"{metadata.version('torch')} {metadata.version('numpy')}".encode()


def prepare(generated: Path) -> None:
    """Import once what every fork needs. The files' common header names libraries that these files do not use."""
    torch = import_module("torch")
    torch.set_num_threads(1)
    # This fills uninitialised memory with NaN, which shows where a module relies on a checkpoint for its weights.
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.ones(1, requires_grad=True).backward(torch.ones(1))
    for name in (*_UNUSED_LIBRARIES, "torch.testing._internal.jit_utils"):
        sys.modules[name] = ModuleType(name)
    vars(sys.modules["torch.testing._internal.jit_utils"])["JitTestCase"] = object
    sys.dont_write_bytecode = True
    sys.path.append(str(generated))
    import_module("_paritybench_helpers")


def of_file(source: bytes) -> dict[str, Run]:
    """A file that cannot be imported fails in all its cases."""
    names = _case_names(source)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "cases.py")
        path.write_bytes(source)
        runs = _forked(partial(_run_file, path, names), _SECONDS * len(names)) if names else {}
    return {name: {"values": {}, "errors": {"import": runs}} for name in names} if isinstance(runs, str) else runs


def differences(before: Run, after: Run) -> list[str]:
    """The values that the original gave, and that are now missing or other."""
    return [name for name, value in before["values"].items() if not _agree(value, after["values"].get(name))]


def _agree(one: Any, other: Any) -> bool:
    if not (isinstance(one, list) and isinstance(other, list)):
        return bool(one == other)
    slack = _TOLERANCE * max((abs(number) for number in one[1:] if math.isfinite(number)), default=0)
    pairs = zip(one[1:], other[1:], strict=False)
    return one[0] == other[0] and all(abs(a - b) <= slack or repr(a) == repr(b) for a, b in pairs)


def _case_names(source: bytes) -> list[str]:
    start = source.rfind(b"\nTESTCASES = [")
    cases: Any = ast.parse(source[start:]).body[0] if start >= 0 else None
    return [f"{at} {ast.unparse(case.elts[0])}" for at, case in enumerate(cases.value.elts)] if cases else []


def _forked(work: Callable[[], Any], seconds: int) -> Any:
    """What `work` returns, or a string that says why it did not."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS))
            resource.setrlimit(resource.RLIMIT_DATA, (_BYTES, _BYTES))
            signal.alarm(seconds)
            try:
                result = work()
            except BaseException as error:
                result = _described(error)
            with open(writing, "w") as pipe:
                json.dump(result, pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        answer = pipe.read()
    _, status = os.waitpid(child, 0)
    return json.loads(answer) if answer and not status else f"it was stopped by signal {os.WTERMSIG(status)}"


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error)[:200]}"


def _run_file(path: Path, names: list[str]) -> dict[str, Run]:
    os.chdir(path.parent)
    sys.path.append(str(path.parent))
    _seed()
    runs = {}
    for name, case in zip(names, import_module(path.stem).TESTCASES, strict=True):
        run = _forked(partial(_run_case, *case[:3]), _SECONDS)
        runs[name] = Run(values={}, errors={"case": run}) if isinstance(run, str) else run
    return runs


def _seed() -> None:
    for seed in (random.seed, import_module("numpy.random").seed, import_module("torch").manual_seed):
        seed(0)


def _run_case(kind: Any, initial: Any, inputs: Any) -> Run:
    """Evaluation takes the inputs as the case gives them. In training they need gradients, as inside a network."""
    import torch

    run = Run(values={}, errors={})
    for mode in ("eval", "train"):
        stage = f"{mode} forward"
        try:
            _seed()
            arguments, keywords = initial()
            module = kind(*arguments, **keywords)
            for weight in module.parameters():
                if weight.isnan().any():
                    weight.data = torch.rand_like(weight)
            module.train(mode == "train")
            arguments, keywords = inputs()
            leaves = dict(module.named_parameters())
            for at, given in enumerate(arguments if mode == "train" else ()):
                if torch.is_tensor(given) and given.is_floating_point():
                    leaves[f"input {at}"] = given.requires_grad_()
                    arguments[at] = given.clone()
            outputs = dict(_flattened("output", module(*arguments, **keywords)))
            run["values"] |= {f"{mode} {name}": _summary(value) for name, value in outputs.items()}
            stage = f"{mode} backward"
            if tracked := [value for value in outputs.values() if getattr(value, "requires_grad", False)]:
                torch.autograd.backward(tracked, [_weights(value.shape).to(value.dtype) for value in tracked])
                run["values"] |= {f"{mode} gradient of {name}": _summary(leaf.grad) for name, leaf in leaves.items()}
        except Exception as error:
            run["errors"][stage] = _described(error)
    return run


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping | list | tuple) and value:
        for key, member in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _flattened(f"{name}[{key}]", member)
    else:
        yield name, value


def _weights(shape: tuple[int, ...]) -> Any:
    """Fixed, and different for each position."""
    import torch

    return torch.arange(1, math.prod(shape) + 1, dtype=torch.float32).sin().view(shape)


def _summary(value: Any) -> Any:
    """A tensor's type, some of its elements, and two means that depend on all of them."""
    import numpy as np
    import torch

    value = torch.tensor(value.copy()) if isinstance(value, np.ndarray) else value
    if not torch.is_tensor(value):
        return repr(value) if isinstance(value, int | float | str | np.generic) else type(value).__name__
    dense = value.detach().to_dense()
    flat = (torch.view_as_real(dense) if dense.is_complex() else dense).flatten().float()
    finite = flat.nan_to_num(0, 0, 0)
    means = [finite.abs().mean().item(), (finite @ _weights(flat.shape)).item() / math.sqrt(len(flat) or 1)]
    return [f"{value.dtype}{list(value.shape)}", *means, *flat[:: len(flat) // _SAMPLES + 1].tolist()]
