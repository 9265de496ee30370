"""Repairs for sizes that do not fit, where a run shows what was meant."""

import ast
import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from autofix.ml.provenance import (
    Seen,
    expressions_in,
    handed_over,
    node_at,
    objects_in,
    observed,
    project_calls,
    size_written,
)
from autofix.ml.syntax import receiver
from autofix.rules import (
    Fix,
    add_keywords,
    append,
    argument,
    constant,
    crash_error,
    fix,
    insert_item,
    is_code,
    keywords,
    last_name,
    module_of,
    operand,
    origins,
    parent,
    replace,
    scope_of,
    start,
    text,
    trail,
)

from ..._names_in_scope import spelled_at
from ._sides import Side, is_measured

_CHANNELS_SECOND = r"conv(_transpose)?\dd|batch_norm|cross_entropy"
_BATCH_NAMES = r"(?i)batch|^(bs|bsz|mb_size)$"


class Refit(NamedTuple):
    at: ast.AST
    cause: str
    fix: Fix | None


def refitted(failing: ast.stmt, run: Seen, sizes: list[int], sides: list[Side]) -> Refit | None:
    found = chain(
        _by_squeezing(failing, run),
        _by_the_first_axis(failing, run),
        _by_the_batch(failing, run, sides),
        _by_direction(failing, sides),
        _by_layout(failing, run, sizes),
    )
    return next((refit for refit in found if refit.fix), None)


def _by_squeezing(failing: ast.stmt, run: Seen) -> Iterator[Refit]:
    for call in project_calls(failing, "squeeze"):
        given, result = observed(receiver(call) or call), observed(call)
        if call.args or call.keywords or not (given and given.first_shape and result and result.first_shape):
            continue
        axes = [axis for axis, size in enumerate(given.first_shape) if size == 1]
        is_lost = result.shape is not None and len(result.shape) < len(result.first_shape)
        if is_lost and axes and any(len(each.shape) <= len(result.shape or ()) for each in run.operands):
            named = insert_item(call, 0, str(axes[0] if len(axes) == 1 else tuple(axes)))
            repair = fix("Name the axes to drop.", named, risk="Another axis may be of size 1 for other input.")
            yield Refit(call, "`squeeze()` also drops a batch of one.", repair)


def _by_the_first_axis(failing: ast.stmt, run: Seen) -> Iterator[Refit]:
    """The state is made for as many sequences as the input's first axis holds."""
    if "Expected hidden" not in (crash_error(failing) or "") or len(run.operands) < 2:
        return
    given, state = run.operands[0].shape, run.operands[1].shape
    # A layer that has run before was given its input the other way round then.
    ran = {node_at(failing, value.made) for call in project_calls(failing) if (value := observed(call.func))}
    if len(given) == len(state) == 3 and given[0] == state[1] != given[1]:
        for layer in objects_in(failing, "torch.nn.RNNBase"):
            if isinstance(layer, ast.Call) and layer not in ran and keywords(layer).lacks("batch_first"):
                risk = "The layer's output has the batch first too."
                repair = fix(
                    "Take the batch first.",
                    None if layer.args[4:] else add_keywords(layer, {"batch_first": "True"}),
                    risk=risk,
                )
                yield Refit(layer, "The layer takes the second axis for the batch, and its state the first.", repair)


def _by_the_batch(failing: ast.stmt, run: Seen, sides: list[Side]) -> Iterator[Refit]:
    events = (event for each in run.operands for event in each.sizes if event.operation != "Parameter")
    written = [node for event in events for node in size_written(failing, event)]
    calls = (call for call in expressions_in(failing) if isinstance(call, ast.Call))
    written += [given for call in calls if last_name(call) in ("view", "reshape") for given in call.args]
    loaded = next((side.size for side in sides if side.is_batch and side.event.operation == "stack"), None)
    is_state = "Expected hidden" in (crash_error(failing) or "") and loaded is not None
    for size in (size for size in written if _is_batch_size(size) or (is_state and _is_second_size(size))):
        for read in (read for read in trail(size) if is_code(read) and _is_argument(read)):
            if code := _size_of_batch(read, loaded if _number(read) in [side.size for side in sides] else None):
                risk = "Any batch of another size is now let through. `drop_last=True` would leave it out."
                repair = fix(f"Take the size from the batch: `{code}`.", replace(read, code), risk=risk)
                yield Refit(read, f"`{text(read)}` is not the size of this batch.", repair)


def _is_argument(node: ast.AST) -> bool:
    holder = parent(node)
    holder = parent(holder) if isinstance(holder, ast.Tuple | ast.List) else holder
    return isinstance(holder, ast.Call | ast.keyword)


def _number(node: ast.AST) -> int | None:
    return value.number if (value := observed(node)) else None


def _is_second_size(size: ast.expr) -> bool:
    call = parent(size)
    return isinstance(call, ast.Call) and len(call.args) == 3 and call.args[1] is size


def _is_batch_size(size: ast.expr) -> bool:
    if any(map(is_measured, origins(size))):
        return False
    if isinstance(size, ast.Constant):
        given = (argument(call, "batch_size", 1) for call in project_calls(size, "DataLoader"))
        is_first = getattr(parent(size), "args", [])[:1] == [size]
        return is_first and any(each and constant(each) == size.value for each in given)
    return any(re.search(_BATCH_NAMES, last_name(step) or "") for step in trail(size))


def _size_of_batch(size: ast.AST, loaded: int | None) -> str | None:
    """Of the first tensor at hand that had this size earlier and has another now, or that has the loader's first."""
    full = _number(size)
    for name in sorted(module_of(size).nodes_within(scope_of(size), ast.Name), key=start):
        if not (value := observed(name)) or not value.shape or len(value.first_shape or ()) != len(value.shape):
            continue
        pairs = enumerate(zip(value.first_shape or (), value.shape, strict=True))
        axes = [axis for axis, (first, now) in pairs if now != full and (first == full or (axis, now) == (0, loaded))]
        if axes and scope_of(name) is scope_of(size) and spelled_at(size, [name]):
            return f"{name.id}.size({axes[0]})"
    return None


def _by_direction(failing: ast.stmt, sides: list[Side]) -> Iterator[Refit]:
    if len(sides) != 2:
        return
    single, double = sorted(sides, key=lambda side: side.size)
    widths = {argument(layer, "in_features", 0) for layer in project_calls(failing, "Linear")}
    written = [size for size in size_written(failing, single.event) if size in widths]
    if double.size != 2 * single.size or double.event.operation not in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
        return
    for layer in project_calls(failing, "LSTM", "GRU", "RNN"):
        both, width = argument(layer, "bidirectional"), argument(layer, "hidden_size", 1)
        if both and width and constant(both) is True and written and set(origins(width)) & set(single.sources):
            size = written[0]
            repair = fix(
                "Make room for both directions.",
                replace(size, f"{operand(size, '*')} * 2"),
                risk="The two directions may have been meant to be added up.",
            )
            yield Refit(size, "A bidirectional layer's output is twice as wide.", repair)


def _by_layout(failing: ast.stmt, run: Seen, sizes: list[int]) -> Iterator[Refit]:
    given, shape = handed_over(failing, run.operands[0]), run.operands[0].shape
    if given is None or len(shape) < 2 or len(run.operands) < 2:
        return
    if observed(parent(given) or given):  # The same call has served another layer or input as it is.
        return
    other = run.operands[1].shape
    if run.operation.startswith("conv") and len(other) == len(shape) + 1 and other[1] == 1:
        repair = fix("Add the channel's axis.", append(given, ".unsqueeze(1)"), risk="It may be a single sample.")
        yield Refit(given, "Without an axis for the one channel, the batch is taken for one sample.", repair)
    elif run.operation == "linear" and math.prod(shape[1:]) == other[-1]:
        repair = fix("Flatten each sample.", append(given, ".flatten(1)"), risk="The layer may be the wrong one.")
        yield Refit(given, "The layer is as wide as a whole sample.", repair)
    elif re.fullmatch(_CHANNELS_SECOND, run.operation) and len(shape) > 2:
        is_loss = run.operation == "cross_entropy"
        has_all_axes = len(other) in (1, len(shape))
        if other == shape[:-1] if is_loss else has_all_axes and shape[-1] in sizes and shape[-1] != shape[1]:
            order = ", ".join(map(str, (0, len(shape) - 1, *range(1, len(shape) - 1))))
            risk = "The last axis may only happen to have the right size."
            repair = fix("Move that axis to the second place.", append(given, f".permute({order})"), risk=risk)
            yield Refit(given, f"The {'classes' if is_loss else 'channels'} come last, but belong second.", repair)
