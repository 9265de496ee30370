"""Records a script's first optimizer steps: what its models were given, the losses, gradients and updates."""

from __future__ import annotations

import contextlib
import inspect
import sys
from types import FrameType
from typing import TYPE_CHECKING, Any, Iterator, Mapping

from ..patching import around, on_import
from . import coverage, sameness
from .settings import Settings

if TYPE_CHECKING:
    from ..rehearsing.attempt import Attempt

_STEPS = 3
_MOST_CALLS = 600
_HEAD = 1 << 16
_SHOWN = 12
_OF_GROUPS = ("lr", "betas", "eps", "weight_decay", "momentum", "nesterov", "amsgrad", "maximize")


class Recorder:
    """`wishes` has the other side's `parameters`, and the `files` whose executed lines are wanted."""

    def __init__(self, attempt: Attempt, wishes: Mapping[str, Any]) -> None:
        self._attempt, self._wishes = attempt, wishes
        self._settings = Settings(self._place, attempt.is_called_by_user)
        self._steps: list[dict[str, Any]] = []
        self._step = _empty_step()
        self._parameters: dict[str, dict[str, Any]] = {}
        self._dropout: set[float] = set()
        self._depth = self._stepping = 0
        self._optimizers: set[type] = set()
        self._torch: Any = None

    def install(self) -> None:
        self._attempt.extras["record"] = self._record
        on_import("torch")(self._watch)
        self._settings.install()

    def _record(self) -> dict[str, Any]:
        return {
            "steps": self._steps,
            "guesses": self._attempt.guesses,
            "settings": self._settings.found,
            "schedules": self._settings.schedules,
            "parameters": self._parameters,
            "dropout": sorted(self._dropout),
            "lines": coverage.lines_reached(),
            **{key: getattr(self._weights, key) if self._torch else () for key in ("listed", "renamed", "not_finite")},
        }

    def _watch(self, torch: Any) -> None:
        self._torch, self._weights = torch, sameness.Weights(torch, self._wishes["parameters"])
        sameness.fix_draws(torch, self._attempt.is_called_by_user)
        sameness.without_dropout(torch, self._dropout)
        around(torch.nn.Module, "__call__")(self._call)

        @around(torch.autograd, "backward")
        def backward(original: Any, tensors: Any, *arguments: Any, **keywords: Any) -> None:
            if not self._depth and torch.is_tensor(tensors):
                self._step["losses"].append(tensors.detach().double().sum().item())
            self._depth += 1
            try:
                original(tensors, *arguments, **keywords)
            finally:
                self._depth -= 1

        @around(torch.optim.Optimizer, "__init__")
        def build(original: Any, optimizer: Any, *arguments: Any, **keywords: Any) -> None:
            original(optimizer, *arguments, **keywords)
            if type(optimizer) not in self._optimizers:
                self._optimizers.add(type(optimizer))
                around(type(optimizer), "step")(self._optimize)

    def _call(self, original: Any, module: Any, /, *arguments: Any, **keywords: Any) -> Any:
        is_outermost = not self._depth
        if is_outermost:
            if next(module.parameters(), None) is None:
                return original(module, *arguments, **keywords)
            self._weights.ensure(module)
            sameness.reseed(self._torch, 1000 * len(self._steps) + len(self._step["losses"]))
        call = None
        calls = self._step["calls"]
        if self._torch.is_grad_enabled() and (is_outermost or not self._steps) and len(calls) < _MOST_CALLS:
            call = {"module": self._weights.paths.get(module, type(module).__name__), "is_outermost": is_outermost}
            if is_outermost or self._attempt.is_called_by_user():
                call.update(inputs=self._inputs(module, arguments, keywords), place=self._place())
            calls.append(call)
        self._depth += 1
        try:
            result = original(module, *arguments, **keywords)
        finally:
            self._depth -= 1
        if call is not None and not self._steps:
            call["output"] = next((self._sketch(each) for _, each in self._tensors("", result)), None)
            self._step["finished"].append(next(index for index, each in enumerate(calls) if each is call))
        return result

    def _optimize(self, original: Any, optimizer: Any, closure: Any = None, *arguments: Any, **keywords: Any) -> Any:
        """With a closure, as under Lightning, the gradients appear only within the step."""
        given = () if closure is None else (closure,)
        if self._stepping:
            return original(optimizer, *given, *arguments, **keywords)
        before: dict[str, tuple[Any, Any, Any]] = {}

        def closed() -> Any:
            loss = closure()
            before.update(before or self._gradients(optimizer))
            return loss

        if closure is None:
            before = self._gradients(optimizer)
        self._stepping += 1
        try:
            result = original(optimizer, *[closed] * len(given), *arguments, **keywords)
        finally:
            self._stepping -= 1
        if before:
            descents = [gradient.dot(_head(now) - start).item() for now, start, gradient in before.values()]
            kind = f"{type(optimizer).__module__}.{type(optimizer).__name__}"
            self._steps.append({**self._step, "descent": sum(descents), "optimizer": kind})
            self._step = _empty_step()
            if len(self._steps) >= _STEPS:
                self._attempt.reach("step")
                self._attempt.finish()
        return result

    def _gradients(self, optimizer: Any) -> dict[str, tuple[Any, Any, Any]]:
        if not self._steps:
            self._meet_surroundings()
        before: dict[str, tuple[Any, Any, Any]] = {}
        for group in optimizer.param_groups:
            settings = {key: group[key] for key in _OF_GROUPS if key in group}
            settings["lr"] = float(group.get("initial_lr", group.get("lr")) or 0)
            for parameter in group["params"]:
                if parameter.grad is not None:
                    name = self._weights.names.get(parameter, [f"a parameter of shape {list(parameter.shape)}"])[0]
                    name += "'" * sum(each.rstrip("'") == name for each in before) if name in before else ""
                    gradient = parameter.grad.to_dense()
                    self._step["gradients"][name] = self._sketch(gradient)
                    self._step["groups"][name] = settings
                    self._step["rates"][name] = float(group.get("lr") or 0)
                    before[name] = parameter, _head(parameter), _head(gradient)
        return before

    def _meet_surroundings(self) -> None:
        for module in list(self._weights.paths):
            for own, parameter in module.named_parameters(recurse=False):
                names = self._weights.names.get(parameter, ())
                # A layer that was made after the model was widened shows nothing of the dtype that it would have had.
                widened = self._attempt.precisions
                dtype = widened.get(module, {}).get(own, "") if widened else parameter.dtype
                for name in names if parameter.grad is not None or self._parameters.keys().isdisjoint(names) else ():
                    self._parameters[name] = {"tied": names, "dtype": str(dtype), "shape": list(parameter.shape)}
        frame: FrameType | None = sys._getframe()
        trainer_class = getattr(sys.modules.get("transformers.trainer"), "Trainer", ())
        while frame is not None and not isinstance(frame.f_locals.get("self"), trainer_class):
            frame = frame.f_back
        if frame is not None:
            self._settings.meet_trainer(frame.f_locals["self"])
        if self._attempt.tokenizer is not None:
            self._settings.meet_tokenizer(self._attempt.tokenizer)

    def _inputs(self, module: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        names: list[str] = []
        with contextlib.suppress(TypeError, ValueError):
            parameters = inspect.signature(module.forward).parameters.values()
            names = [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
        names += [f"argument {number + 1}" for number in range(len(names), len(arguments))]
        given = {**dict(zip(names, arguments)), **keywords}
        return {path: self._sketch(each) for name, value in given.items() for path, each in self._tensors(name, value)}

    def _tensors(self, name: str, value: Any, depth: int = 2) -> Iterator[tuple[str, Any]]:
        if self._torch.is_tensor(value):
            if value.layout == self._torch.strided and not value.is_nested and not value.is_complex():
                yield name, value
        elif depth and isinstance(value, (Mapping, list, tuple)):
            for key, item in list(value.items() if isinstance(value, Mapping) else enumerate(value))[:_SHOWN]:
                yield from self._tensors(f"{name}[{key!r}]", item, depth - 1)

    def _sketch(self, tensor: Any) -> dict[str, Any]:
        """The norm and one projection tell tensors apart. Each is compared against the norm."""
        values = tensor.detach().reshape(-1).double().nan_to_num(1e9, 1e9, -1e9)
        direction = self._torch.arange(len(values), dtype=values.dtype).mul_(0.7548776662).frac_().sub_(0.5)
        sketch = {"shape": list(tensor.shape), "dtype": str(tensor.dtype), "norm": values.norm().item()}
        return {**sketch, "along": values.dot(direction).item(), "start": values[:_SHOWN].tolist()}

    def _place(self) -> str:
        return next((f"{path}:{line}" for path, line in reversed(self._attempt.places())), "")


def _empty_step() -> dict[str, Any]:
    return {"calls": [], "finished": [], "losses": [], "gradients": {}, "groups": {}, "rates": {}}


def _head(tensor: Any) -> Any:
    return tensor.detach().reshape(-1)[:_HEAD].double().clone()
