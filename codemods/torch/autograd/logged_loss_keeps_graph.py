"""A loss is summed or collected for logging with its graph attached, so memory grows with every step.

A sum that is differentiated later, that the loop itself resets, or that a call may go backward from, is left alone.
So is a loss that has passed through a call which cannot be seen into, and may be a number by then.

## Example

```python
loss.backward()
total += loss
```

becomes

```python
loss.backward()
total += loss.detach()
```

## Fix

Safe. The values and their type stay the same, and unlike `.item()`, `.detach()` does not wait for the GPU.
"""

import ast
from collections.abc import Iterator

from autofix.ml.roles import named_role
from autofix.ml.syntax import all_arguments, always_runs, innermost_loop, methods_called, reads_in, receiver
from autofix.rules import (
    Finding,
    Module,
    append,
    assigned_value,
    callees,
    definitions,
    finding,
    fix,
    is_within,
    last_name,
    module_of,
    origin,
    own_nodes,
    probes,
    qualified_name,
    readers,
    rule,
    span,
    statement,
    text,
    when,
)
from autofix.rules.tensors import (
    backward_calls,
    body_of,
    gradient_mode,
    graph,
    is_differentiated,
    needs_gradient,
    runs_network,
    sure_graph,
    views,
    whole_graph,
)

from ..._probes import against

_LOSS = "torch.ones(1, requires_grad=True) * 2"
_NUMBERS = ("item", "detach", "size", "len")


@rule(group="autograd", trigger=when.names("backward"), vague_errors={r"CUDA out of memory": None})
def check(module: Module) -> Iterator[Finding]:
    for place, total, added, result in _accumulations(module):
        if not (loop := innermost_loop(place)) or isinstance(added, ast.Constant) or last_name(added) in _NUMBERS:
            continue
        if isinstance(total, ast.Name):
            grows = _starts_empty(total, loop) and not _is_within_one_step(total, loop)
            if grows and _is_attached(added, loop) and _is_only_logged(result, place, added, loop):
                yield _finding(place, total.id, added)
        elif _is_attached(added, loop) and _is_backward_every_pass(added, loop) and not is_differentiated(total):
            yield _finding(place, text(total), added)


def _finding(place: ast.AST, total: str, added: ast.expr) -> Finding:
    latest, empty = (f"{total}[-1]", "[]") if isinstance(place, ast.Call) else (total, "0")
    losses = {name.id: _LOSS for name in reads_in(added) if not qualified_name(name)}
    probe = probes.effect(f"not {latest}.requires_grad", f"`{total}` holds no graph", at=span(place))
    probe = probes.assuming(probe, {total: empty, **losses})
    return finding(
        place,
        f"`{total}` keeps the graph of every `{text(added)}` alive, so memory grows with each step.",
        fix=fix("Detach it.", append(added, ".detach()")),
        probe=against(probe, "imposed-effect", "torch.graphs:hold_constant", places=[added]),
    )


def _accumulations(module: Module) -> Iterator[tuple[ast.AST, ast.expr, ast.expr, ast.AST]]:
    """Each place with its total, what is added, and what then holds the sum."""
    for place in (*module.nodes(ast.AugAssign), *module.nodes(ast.Assign), *module.calls("append")):
        match place:
            case ast.AugAssign(ast.Name() | ast.Attribute() | ast.Subscript(slice=ast.Constant(str())), ast.Add()):
                yield place, place.target, place.value, place.target
            case ast.Assign([target], ast.BinOp(ast.Name() as total, ast.Add(), added)) if text(target) == total.id:
                yield place, total, added, target
            case ast.Call(ast.Attribute(ast.Name() as total), [ast.Name() as added]):
                yield place, total, added, place


def _starts_empty(total: ast.Name, loop: ast.AST) -> bool:
    """Not a sum that the loop itself starts afresh, as after each step or log line: that one stays small."""
    if any(is_within(made, loop) and _is_empty(assigned_value(made)) for made in definitions(total)):
        return False
    first = [assigned_value(made) or origin(made) for made in definitions(total) if not is_within(made, loop)]
    return bool(first) and all(map(_is_empty, first))


def _is_within_one_step(total: ast.Name, loop: ast.stmt) -> bool:
    """A sum over the micro-batches of one optimiser step stays small."""
    outer = innermost_loop(loop)
    if outer is None or not all(is_within(made, outer) for made in definitions(total)):
        return False
    steps = methods_called(module_of(loop), "step", within=outer)
    own = [call for call, holder in steps if named_role(holder) == "optimiser"]
    return bool(own) and all(innermost_loop(call) is outer for call in own) and bool(backward_calls(loop))


def _is_empty(value: ast.AST | None) -> bool:
    return isinstance(value, ast.Constant | ast.List)


def _is_attached(added: ast.expr, loop: ast.AST) -> bool:
    """Whether the value comes from the loss that the loop goes backward from, or is a loss of an evaluation."""
    passes = backward_calls(loop)
    if any(backward.keeps_graph for backward in passes) or any(view.is_sequence for view in views(added)):
        return False
    names = [name for name in reads_in(added) if name in sure_graph(added)]
    losses = (loss for backward in passes for loss in reads_in(backward.loss))
    if any(loss.id == name.id and definitions(loss) == definitions(name) for loss in losses for name in names):
        return needs_gradient(added) is not False
    is_loss = any(named_role(node) in ("loss", "criterion") for node in (getattr(added, "func", added), *names))
    calls = (node for node in sure_graph(added) if isinstance(node, ast.Call) and is_within(node, loop))
    return is_loss and any(map(runs_network, calls)) and bool(needs_gradient(added) and gradient_mode(added))


def _is_only_logged(result: ast.AST, place: ast.AST, added: ast.expr, loop: ast.stmt) -> bool:
    if _is_backward_every_pass(added, loop):
        return not is_differentiated(result, place)
    return is_differentiated(result, place) is False and not _is_handed_on(result)


def _is_backward_every_pass(added: ast.expr, loop: ast.stmt) -> bool:
    """Then the graphs are freed already, and nobody who gets the sum can go through them."""
    own = [statement(each.call) for each in backward_calls(loop) if graph(each.loss).nodes & graph(added).nodes]
    return always_runs(getattr(loop, "body", []), own)


def _is_handed_on(result: ast.AST) -> bool:
    """Whether another function gets the sum, or a value made from it, and might go backward from it."""
    total, scope = receiver(result) or result, body_of(result)
    bindings = (total, *definitions(total)) if isinstance(total, ast.Name) else ()
    if any(body_of(use) is not scope for made in bindings for use in readers(made, text(total))):
        return True
    calls = (call for call in own_nodes(scope, ast.Call) if not _only_reads(call))
    return any(result in whole_graph(value) for call in calls for value in all_arguments(call))


def _only_reads(call: ast.Call) -> bool:
    dotted = qualified_name(call.func) or ""
    is_computation = dotted.startswith(("torch.", "builtins.", "numpy.", "math.", "matplotlib.", "logging."))
    return is_computation or (last_name(call) in ("format", "info", "append", "add_scalar") and not callees(call))
