"""A model is put in `eval()` during training and never back, so dropout and batch statistics stay off from then on.

## Example

```python
for epoch in range(epochs):
    fit(model, optimizer)
    model.eval()
    validate(model)
```

## Fix

Unsafe, since training changes: call `model.train()` at the top of the loop, or, where the evaluation comes first in a
pass, between it and the training. A model without dropout or batch normalisation is left alone, and so is one that is
trained in evaluation mode from the start.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from autofix.rules import (
    Edits,
    Finding,
    Function,
    Module,
    always_precedes,
    callees,
    creators,
    enclosing_function,
    ends_flow,
    finding,
    fix,
    insert_after,
    insert_before,
    is_bound_at,
    is_code,
    is_within,
    memoised,
    module_of,
    operand,
    own_nodes,
    parent,
    probes,
    root_name,
    rule,
    span,
    start,
    statement,
    text,
)
from autofix.rules.tensors import View, all_layers, backward_calls, body_of, graph, layer_name, runs_network

from ._loops import backward_passes, calls_run, is_too_large, reach, steps
from ._training import updated_networks


@rule(group="silent", words=("optim", "backward"))
def check(module: Module) -> Iterator[Finding]:
    if not module.calls("backward") and not (module.mentions("optim") and module.calls("parameters")):
        return
    loops: list[ast.For | ast.While] = [*module.nodes(ast.For), *module.nodes(ast.While)]
    for loop in loops:
        if not _may_evaluate(module, loop) or not (switches := _switches(loop, "eval")):
            continue
        if is_too_large(loop) or not all(_is_undone(call, loop) for call, _ in _switches(loop, "train")):
            continue
        passes = backward_passes(loop)
        inner = (*own_nodes(loop, ast.For), *own_nodes(loop, ast.While))
        if not passes or any(backward_passes(other) and _switches(other, "eval") for other in inner):
            continue
        stepped = calls_run(loop, "step")
        trained = {
            made
            for other in dict.fromkeys(map(module_of, stepped))
            for step in steps(other)
            for made in (updated_networks(step.call) if step.call in stepped else ())
        }
        for switch, network in switches:
            made = set(creators(network))
            if made <= trained and all(map(_has_modes, made)) and not _is_meant(switch, passes, loop):
                yield _finding(loop, switch, made)
                break


def _may_evaluate(module: Module, loop: ast.For | ast.While) -> bool:
    """Spares most loops the search through the functions that they call. Names count only for those of other files."""
    restores = [statement(call) for call in _own_restores(loop)]
    if any(member not in loop.body for member in restores):
        return False
    if not re.search(r"(?i)backward|opt|train|fit|step\(|epoch\(", text(loop)):
        return False
    parts: Iterable[ast.stmt] = [loop]
    if restores:
        later = loop.body[loop.body.index(restores[-1]) + 1 :]
        parts = takewhile(lambda member: not module.calls("backward", within=member), later)
    evaluating = _evaluating_functions(module)
    elsewhere = r"(?i)eval|val(id|_|\b)|test|accura|predict|score|sampl|generat|infer|estimat"
    return any(module.calls(*evaluating, within=part) or re.search(elsewhere, text(part)) for part in parts)


@memoised()
def _evaluating_functions(module: Module) -> tuple[str, ...]:
    names = ["eval"]
    for name in names:
        callers = (function.name for call in module.calls(name) if (function := enclosing_function(call)))
        names += [caller for caller in dict.fromkeys(callers) if caller not in names]
    return tuple(names)


def _own_restores(loop: ast.stmt) -> list[ast.Call]:
    calls = module_of(loop).calls("train", within=loop)
    return [call for call in calls if isinstance(call.func, ast.Attribute) and len(call.args) < 2]


def _is_undone(restore: ast.Call, loop: ast.For | ast.While) -> bool:
    """Whether a helper's evaluation comes between this `train()` and a training that every pass runs."""
    member, training = statement(restore), _first_training(loop.body)
    if member not in loop.body or training is None or callees(restore) or isinstance(training, ast.If):
        return False
    between = loop.body[loop.body.index(member) + 1 : loop.body.index(training)]
    switches = (switch for other in between for switch in _switches(other, "eval"))
    return any(
        body_of(call) is not body_of(loop) and creators(network) == creators(getattr(restore.func, "value", restore))
        for call, network in switches
    )


def _first_training(body: list[ast.stmt]) -> ast.stmt | None:
    """The first statement that runs a backward pass, or computes something for one."""
    own = [each for each in backward_calls(body_of(body[0])) if any(is_within(each.call, member) for member in body)]
    forwards = [node for each in own for node in graph(each.loss).nodes if _is_forward(node)]
    return next((m for m in body if backward_passes(m) or any(is_within(node, m) for node in forwards)), None)


def _is_forward(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and bool(runs_network(node) or callees(node))


def _after_evaluation(body: list[ast.stmt], made: set[ast.AST]) -> Edits:
    """`train()` between an evaluation and the training that follows it in the same pass. Empty if there is none."""
    training = _first_training(body)
    if training is None:
        return []
    if _switches(training, "eval"):
        blocks = [inner for inner in _blocks_run(training) if any(map(backward_passes, inner))]
        if (edits := _after_evaluation(blocks[0], made) if len(blocks) == 1 else None) != []:
            return edits
    earlier = body[: body.index(training)]
    evaluations = [member for member in earlier if _switches(member, "eval")]
    if not evaluations:
        return []
    model, last = _name_for(made, training), evaluations[-1]
    if model is None:
        return None
    following = (call for member in earlier[earlier.index(last) + 1 :] for call in own_nodes(member, ast.Call))
    is_whole = len(evaluations) == 1 and not any(made & _objects_used(call) for call in following)
    if is_whole and isinstance(last, ast.If) and not last.orelse and not ends_flow(last.body):
        return insert_after(last.body[-1], f"{model}.train()")
    return insert_after(last, f"{model}.train()") if is_whole else insert_before(training, f"{model}.train()")


def _blocks_run(member: ast.stmt) -> list[list[ast.stmt]]:
    if hasattr(member, "body"):
        return [getattr(member, field, []) for field in ("body", "orelse", "finalbody")]
    functions = (function for call in own_nodes(member, ast.Call) for function in callees(call))
    return [function.body for function in functions if isinstance(function, Function)]


def _objects_used(call: ast.Call) -> set[ast.AST]:
    inner = (each for part in reach(call) for each in module_of(part).nodes_within(part, ast.Call))
    return {made for each in (call, *inner) for value in (each.func, *each.args) for made in creators(value)}


def _name_for(made: set[ast.AST], place: ast.stmt) -> str | None:
    """What the code around a statement calls the model."""
    around = parent(place) or place
    for scope in (around, body_of(place)):
        for read in (*own_nodes(scope, ast.Name), *own_nodes(scope, ast.Attribute)):
            if (root := root_name(read)) and is_bound_at(place, root.id) and set(creators(read)) == made:
                return text(read)
    return None


def _switches(code: ast.AST, mode: str) -> list[tuple[ast.Call, ast.expr]]:
    calls = (call for call in calls_run(code, mode) if len(call.args) < 2)
    return [(call, call.func.value) for call in calls if isinstance(call.func, ast.Attribute)]


def _has_modes(network: ast.AST) -> bool:
    if not is_code(network):
        return False
    layers = [layer.root for layer in all_layers(View(network))]
    return any(part in (layer_name(layer) or "") for layer in layers for part in ("Dropout", "BatchNorm"))


def _is_meant(switch: ast.Call, passes: list[ast.Call], loop: ast.stmt) -> bool:
    """Whether the training itself asks for evaluation mode, or something was put in it beforehand."""
    if any(body_of(switch) is body_of(backward) and always_precedes(switch, backward) for backward in passes):
        return True
    before = (call for call in module_of(loop).calls("eval") if start(call) < start(loop))
    return any(
        body_of(call) is body_of(loop) and not any(is_within(call, part) for part in reach(loop)) for call in before
    )


def _finding(loop: ast.For | ast.While, switch: ast.Call, made: set[ast.AST]) -> Finding:
    first, header = loop.body[0], loop.iter if isinstance(loop, ast.For) else loop.test
    model, edits = _name_for(made, first), _after_evaluation(loop.body, made)
    summary = "Call `train()` after the evaluation."
    if edits == []:
        summary, edits = "Call `train()` at the top of the loop.", insert_before(first, f"{model}.train()")
    return finding(
        loop,
        "The model is put in evaluation mode in this loop and never back, so later passes train without dropout "
        "and with frozen batch statistics.",
        fix=fix(summary, edits if model else None, risk="The model trains differently."),
        related=[(switch, "evaluation mode starts here")],
        probe=probes.effect(
            f"{model}.training",
            "a pass that follows an evaluation starts in training mode",
            at=span(first),
            when="before",
            inputs={span(header): f"({model}.eval(), {operand(header)})[1]"},
        ),
    )
