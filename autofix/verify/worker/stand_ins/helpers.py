"""Packages that are not installed. For some, something at hand does the same."""

from __future__ import annotations

import contextlib
import functools
import json
import re
import sys
from typing import Any, Callable, Iterable, Iterator

from .objects import PartialStandIn, StandIn

_CLIP_START = 49406


class Absent(StandIn):
    """Does nothing, except that what it makes of parameters is an optimizer, and of an optimizer a scheduler.

    A progress bar hands its items on.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name) if name.startswith("_") else vars(self).setdefault(name, Absent(name))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        torch = sys.modules.get("torch")
        first = arguments[0] if arguments else keywords.get("optimizer", keywords.get("params"))
        if torch and isinstance(first, torch.optim.Optimizer):
            is_schedule = re.search(r"(?i:sched|warm|anneal|decay|cosine)|LR", self._name)
            return torch.optim.lr_scheduler.LambdaLR(first, lambda step: 1) if is_schedule else first
        if re.search(r"(?i)bar$|tqdm|^track$|^progress", self._name) and isinstance(first, Iterable):
            return _Bar(first)
        if torch and "lr" in keywords and isinstance(first, (list, Iterator)):
            return torch.optim.AdamW(first, lr=keywords["lr"] or 1e-3)
        return super().__call__(*arguments, **keywords)


class _Bar(StandIn):
    def __init__(self, items: Iterable[Any]) -> None:
        self._items = items

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)  # type: ignore[arg-type]


class _Attributes(dict):  # type: ignore[type-arg]
    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        if type(self[name]) is dict:
            self[name] = _Attributes(self[name])
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def _attribute_dicts() -> Any:
    return PartialStandIn(**dict.fromkeys(("AttrDict", "EasyDict", "Munch", "munchify", "DotMap", "Box"), _Attributes))


def _json() -> Any:
    return json


def _einsum() -> Any:
    import torch

    return PartialStandIn(contract=lambda *operands, **_: torch.einsum(*operands))


def _clip() -> Any:
    """Only its tokenizer, with a byte for a token."""
    import torch

    def tokenize(texts: Any, context_length: int = 77, truncate: bool = False) -> Any:
        rows = [texts] if isinstance(texts, str) else texts
        ids = [[_CLIP_START, *text.encode()[: context_length - 2], _CLIP_START + 1] for text in rows]
        return torch.tensor([row + [0] * (context_length - len(row)) for row in ids])

    return PartialStandIn(tokenize=tokenize)


class _Lines(contextlib.AbstractContextManager):  # type: ignore[type-arg]
    def __init__(self, file: Any) -> None:
        self._file, self.close = file, file.close

    def __iter__(self) -> Iterator[Any]:
        return (json.loads(line) for line in self._file if line.strip())

    def write(self, row: Any) -> None:
        self.write_all([row])

    def write_all(self, rows: Any) -> None:
        self._file.writelines(json.dumps(row) + "\n" for row in rows)

    def __exit__(self, *error: object) -> None:
        self.close()


def _json_lines() -> Any:
    def opened(file: Any, mode: str = "r", **_: Any) -> _Lines:
        return _Lines(open(file, mode, encoding="utf-8"))

    return PartialStandIn(open=opened, Reader=_Lines, Writer=_Lines)


MAKERS: dict[str, Callable[[], Any]] = {
    **dict.fromkeys(("ujson", "simplejson", "rapidjson"), _json),
    **dict.fromkeys(("attrdict", "easydict", "munch", "dotmap", "box"), _attribute_dicts),
    "clip": _clip,
    "jsonlines": _json_lines,
    "opt_einsum": _einsum,
    "natsort": functools.partial(PartialStandIn, natsorted=sorted),
    "ftfy": functools.partial(PartialStandIn, fix_text=str),
    "unidecode": functools.partial(PartialStandIn, unidecode=str),
}
