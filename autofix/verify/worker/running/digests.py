"""Any value as small JSON data, part by part, so that two runs can be compared."""

from __future__ import annotations

import contextlib
import enum
import inspect
import math
import os
import re
import zlib
from collections import deque
from collections.abc import Mapping
from typing import Any, Iterable

import torch

from . import tensors

_MOST_PARTS = 800
_MOST_ITEMS = 48
_MOST_NUMBERS = 1 << 16
_DEEPEST = 7
_LONGEST_TEXT = 200
_LOWEST_ADDRESS = 1 << 40
_ACCIDENTS = re.compile(r"0x[0-9a-f]{6,}|tmp[a-z0-9_]{8}")
_MACHINERY = ("logging", "threading", "_thread", "io", "_io", "tqdm", "multiprocessing", "weakref")
_WORKER = __name__.rpartition(".running.")[0] + "."


class Digester:
    """Serves one moment of a run, at which each tensor is summarised once."""

    def __init__(self) -> None:
        self._summaries: dict[int, tuple[Any, dict[str, Any]]] = {}

    def digest(self, name: str, value: Any) -> dict[str, Any]:
        """Each part under its path, the shallowest first. No code of the user's is run, and stand-ins are left out."""
        found: dict[str, Any] = {}
        waiting, opened = deque([(name, value, 0)]), set()
        while waiting and len(found) < _MOST_PARTS:
            path, part, depth = waiting.popleft()
            home = str(type(part).__module__)
            if inspect.ismodule(part) or home.startswith(_WORKER) or home.partition(".")[0] in _MACHINERY:
                continue
            with contextlib.suppress(Exception):
                if _is_single(part):
                    found[path] = self._single(part)
                elif id(part) not in opened and depth < _DEEPEST:
                    opened.add(id(part))
                    waiting += [(path + step, inner, depth + 1) for step, inner in _steps(part)]
        return found

    def _single(self, value: Any) -> Any:
        if inspect.isclass(value) or inspect.isroutine(value):
            return f"<{value.__name__}>"
        if isinstance(value, enum.Enum):
            return self._single(value.value)
        if torch.is_tensor(value) or _is_array(value):
            if id(value) not in self._summaries:
                self._summaries[id(value)] = value, array_summary(value)
            return self._summaries[id(value)][1]
        if type(value).__module__ == "numpy" and hasattr(value, "item"):
            value = value.item()
        if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        return text_summary(str(value))


def array_summary(array: Any) -> dict[str, Any]:
    with torch.no_grad():
        tensor = array.detach() if torch.is_tensor(array) else torch.from_numpy(array.copy(order="C"))
        described = f"{str(tensor.dtype)[6:]}{list(tensor.shape)}"
        flat = (tensor.to_dense() if tensor.is_sparse else tensor).flatten()
        flat = flat[:: -(-flat.numel() // _MOST_NUMBERS) or 1]
        # The summary flattens huge numbers, so their size is kept beside it.
        sizes = flat.to(torch.complex128).abs().nan_to_num(nan=1e307, posinf=1e305)
        return {**tensors.summary(flat), "type": described, "largest": float(sizes.max()) if flat.numel() else 0.0}


def text_summary(text: str) -> str:
    text = _ACCIDENTS.sub("", text)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]} {zlib.crc32(ascii(text).encode())}"


def _is_array(value: Any) -> bool:
    return type(value).__name__ == "ndarray" and value.dtype.kind in "biufc"


def _is_single(value: Any) -> bool:
    plain = (type(None), int, float, complex, str, bytes, range, slice, enum.Enum, os.PathLike)
    if isinstance(value, (*plain, torch.Tensor, torch.dtype, torch.device)):
        return True
    return inspect.isclass(value) or inspect.isroutine(value) or type(value).__module__.startswith("numpy")


def _is_plain_number(key: Any) -> bool:
    """Not what `id` gives, which differs from run to run."""
    return isinstance(key, int) and key < _LOWEST_ADDRESS


def _steps(value: Any) -> Iterable[tuple[str, Any]]:
    """A container's size and items, and an object's class and attributes."""
    items = getattr(value, "__dict__", {}).get("data") if isinstance(value, Mapping) else None
    if isinstance(items, dict) or isinstance(value, dict):
        mapping: Any = value if isinstance(value, dict) else items
        keys = [key for key in dict.keys(mapping) if isinstance(key, str) or _is_plain_number(key)]
        listed = ", ".join(sorted(map(str, keys)))
        return [(".keys()", listed), *((f"[{key!r}]", dict.__getitem__(mapping, key)) for key in keys[:_MOST_ITEMS])]
    if isinstance(value, (set, frozenset)):
        value = sorted(each for each in value if isinstance(each, str))
    if isinstance(value, (list, tuple, deque)):
        indexes = sorted({*range(min(len(value), _MOST_ITEMS)), len(value) - 1} - {-1})
        return [(".__len__()", len(value)), *((f"[{index}]", value[index]) for index in indexes)]
    attributes = dict(getattr(value, "__dict__", {}))
    if isinstance(value, torch.nn.Module):
        held = {
            name: each for kind in ("_parameters", "_buffers", "_modules") for name, each in attributes[kind].items()
        }
        attributes = {**{name: each for name, each in attributes.items() if name[0] != "_"}, **held}
    steps = [(f".{name}", each) for name, each in attributes.items() if not name.startswith("__")]
    return [(".__class__", type(value).__name__), *steps]
