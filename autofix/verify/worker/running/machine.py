"""Fits a script to this machine: no GPU, no other process, no command line, and fixed random numbers."""

from __future__ import annotations

import argparse
import functools
import inspect
import random
import sys
from types import FrameType
from typing import Any, Callable

from ..libraries import when_imported

Note = Callable[[str], None]

NEEDING_HARDWARE = {
    **dict.fromkeys(("fp16", "bf16", "fp16_full_eval", "bf16_full_eval", "torch_compile"), False),
    **dict.fromkeys(("tf32", "deepspeed", "torch_compile_backend", "torch_compile_mode", "ddp_backend"), None),
    **dict.fromkeys(("fsdp_config", "parallelism_config"), None),
    "fsdp": "",
}


def seed() -> None:
    random.seed(0)
    when_imported("numpy.random", lambda module: module.seed(0))
    when_imported("torch", lambda torch: torch.default_generator.manual_seed(0))


def use_cpu(note: Note) -> None:
    def change(torch: Any) -> None:
        def on_cpu(value: Any) -> Any:
            is_named = isinstance(value, (str, torch.device)) and str(value).partition(":")[0] in ("cuda", "mps")
            if is_named or type(value) is int:
                note("the CPU stood in for the GPU")
                return torch.device("cpu")
            return value

        class OnCpu(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
            def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
                name = getattr(function, "__name__", "")
                if name in ("cuda", "pin_memory"):
                    return arguments[0].to(on_cpu("cuda"))
                if name == "to":
                    arguments = [on_cpu(argument) for argument in arguments]
                keywords = {key: on_cpu(value) if key == "device" else value for key, value in (keywords or {}).items()}
                return function(*arguments, **keywords)

        OnCpu().__enter__()

    when_imported("torch", change)


def use_one_process(note: Note) -> None:
    def without(owner: Any, method: str, keyword: str, value: Any, *dependent: str) -> None:
        original = getattr(owner, method)
        signature = inspect.signature(original)

        @functools.wraps(original)
        def alone(*arguments: Any, **keywords: Any) -> Any:
            if keywords.get(keyword) and keyword in signature.parameters:
                note(f"{keyword} was {value}")
                keywords = {**{key: given for key, given in keywords.items() if key not in dependent}, keyword: value}
            return original(*arguments, **keywords)

        setattr(owner, method, alone)

    def change_loader(module: Any) -> None:
        without(module.DataLoader, "__init__", "num_workers", 0, "persistent_workers", "prefetch_factor")

    when_imported("torch.utils.data.dataloader", change_loader)
    when_imported("datasets.arrow_dataset", lambda module: without(module.Dataset, "map", "num_proc", None))


def do_without_hardware(note: Note) -> None:
    """Training arguments that this machine refuses are tried again without the options that need a GPU."""

    def change(module: Any) -> None:
        finish = module.TrainingArguments.__post_init__

        @functools.wraps(finish)
        def finish_here(arguments: Any) -> None:
            given = dict(vars(arguments))
            try:
                finish(arguments)
            except (ValueError, ImportError, RuntimeError):
                off = {name: value for name, value in NEEDING_HARDWARE.items() if given.get(name)}
                if not off:
                    raise
                note(f"the training arguments had no {', '.join(off)}")
                vars(arguments).update({**given, **off})
                finish(arguments)

        module.TrainingArguments.__post_init__ = finish_here

    when_imported("transformers.training_args", change)


def supply_lost_options(supply: Callable[[str, FrameType], Any]) -> None:
    """`supply(name, frame)` answers for an attribute that the parsed arguments lack."""
    namespace: Any = argparse.Namespace
    namespace.__getattr__ = lambda _, name: supply(name, sys._getframe(1))


def supply_required_arguments(note: Note) -> None:
    parse = argparse.ArgumentParser.parse_known_args
    absent = object()

    def parse_leniently(self: Any, args: Any = None, namespace: Any = None) -> Any:
        required = [action for action in self._actions if action.required and action.nargs != argparse.PARSER]
        for action in required:
            action.required, action.default = False, absent
            if not action.option_strings and action.nargs is None:
                action.nargs, action.default = "?", absent
        parsed, rest = parse(self, args, namespace)
        for action in required:
            if getattr(parsed, action.dest, None) is absent:
                value = next(iter(action.choices)) if action.choices else {int: 2, float: 0.1}.get(action.type, "none")
                action.default = [value] if action.nargs in ("+", "*") else value
                setattr(parsed, action.dest, action.default)
                note(f"the required argument {action.dest} was {value!r}")
        return parsed, rest

    def fail(self: Any, message: str) -> None:
        raise SystemExit(f"error: {message}")

    parser: Any = argparse.ArgumentParser
    parser.parse_known_args, parser.error = parse_leniently, fail
