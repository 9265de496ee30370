"""Tensors and their gradients as small JSON summaries, which two runs can compare."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any, Iterator

import torch

_LONGEST_SUMMARY = 128
_MOST_ITEMS = 64


def parts(value: Any, name: str, depth: int = 3) -> Iterator[tuple[str, Any]]:
    """The tensors and numbers within a value, each with its path."""
    if torch.is_tensor(value):
        yield name, value
    elif isinstance(value, (int, float)) or type(value).__module__ == "numpy":
        if getattr(getattr(value, "dtype", None), "kind", "f") in "biuf":
            yield name, torch.tensor(value)
    elif depth:
        inner: Any = ()
        if isinstance(value, torch.nn.Module):
            inner = [*value.named_parameters(), *(item for item in vars(value).items() if torch.is_tensor(item[1]))]
        elif isinstance(value, Mapping):
            inner = value.items()
        elif isinstance(value, (list, tuple)):
            inner = enumerate(value)
        elif dataclasses.is_dataclass(value) or (hasattr(value, "__dict__") and not callable(value)):
            inner = [item for item in getattr(value, "__dict__", {}).items() if torch.is_tensor(item[1])]
        for _, (key, item) in zip(range(_MOST_ITEMS), inner):
            yield from parts(item, f"{name}[{key!r}]", depth - 1)


def summary(tensor: Any) -> dict[str, Any]:
    """A long tensor is folded, with fixed random signs, so that a change to any element still shows."""
    flat = (tensor.to_dense() if tensor.is_sparse else tensor).detach()
    flat = (torch.view_as_real(flat) if flat.is_complex() else flat).double().flatten()
    # Masks fill with huge numbers, beside which every other difference would look like rounding.
    ordinary = flat.abs() < 9000 if tensor.is_floating_point() and (flat.abs() < 9000).any() else flat.isfinite()
    flat = torch.where(ordinary, flat, flat.sign().nan_to_num())
    if flat.numel() > _LONGEST_SUMMARY:
        flat = torch.nn.functional.pad(flat * _noise(flat.shape, 0).sign(), (0, -flat.numel() % _LONGEST_SUMMARY))
        flat = flat.view(-1, _LONGEST_SUMMARY).sum(0)
    return {
        "type": f"{str(tensor.dtype)[6:]}{list(tensor.shape)}",
        "values": flat.tolist(),
        "informative": bool(ordinary.any()),
    }


class Parameters:
    """Randomises each parameter once, as many start at zero or one, and names it the same in every run."""

    def __init__(self) -> None:
        self._numbers: dict[int, tuple[int, Any]] = {}

    def randomise(self, value: Any) -> None:
        is_built = isinstance(value, torch.nn.Module) and "_parameters" in vars(value)
        for tensor in value.parameters() if is_built else [value]:
            if not torch.is_tensor(tensor) or id(tensor) in self._numbers or torch.nn.parameter.is_lazy(tensor):
                continue
            is_trained = isinstance(tensor, torch.nn.Parameter) or (
                tensor._base is None and tensor.is_leaf and tensor.requires_grad
            )
            if is_trained and tensor.is_floating_point() and tensor.numel():
                self._numbers[id(tensor)] = len(self._numbers), tensor
                scale = 0.3 * tensor[0].numel() ** -0.5 if tensor.dim() > 1 else 0.3
                tensor.data += (scale * _noise(tensor.shape, len(self._numbers))).to(tensor.dtype)

    def gradients(self, outputs: list[Any]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for leaf, gradient in gradients_of(outputs):
            if gradient is not None:
                found[self._name(leaf)] = found.get(self._name(leaf), 0) + gradient
        return {name: summary(gradient) for name, gradient in found.items()}

    def _name(self, leaf: Any) -> str:
        if id(leaf) in self._numbers:
            return f"parameter {self._numbers[id(leaf)][0]}"
        return f"{list(leaf.shape)} " + " ".join(f"{value:.2g}" for value in leaf.detach().flatten()[:3].tolist())


def gradients_of(outputs: list[Any]) -> list[tuple[Any, Any]]:
    """Every leaf that the outputs depend on, with the gradient of a fixed random mixture of them."""
    tracked = [pair for pair in enumerate(outputs) if pair[1].grad_fn is not None]
    found = leaves([output for _, output in tracked])
    if not found:
        return []
    with torch.enable_grad():
        mixture = sum((output * _noise(output.shape, index)).sum().real for index, output in tracked)
    return list(zip(found, torch.autograd.grad(mixture, found, retain_graph=True, allow_unused=True)))


def leaves(outputs: list[Any]) -> list[Any]:
    nodes = [output.grad_fn for output in outputs if output.grad_fn is not None]
    seen = set(nodes)
    for node in nodes:
        for following, _ in node.next_functions:
            if following is not None and following not in seen:
                seen.add(following)
                nodes.append(following)
    return [node.variable for node in dict.fromkeys(nodes) if type(node).__name__ == "AccumulateGrad"]


def _noise(shape: Any, seed: int) -> Any:
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed + 1), dtype=torch.float32)
