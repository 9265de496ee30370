"""A `LightningModule` defines `validation_epoch_end`, or its twin for training or tests, which Lightning 2 refuses.

## Example

`validation_epoch_end(self, outputs)` keeps its body as `summarize_validation`. The class gains hooks that collect what
the steps return, and an `on_validation_epoch_end` that hands it over. A hook that does not read its outputs is only
renamed.

## Fix

Safe: the method gets the outputs that it got, and the metrics that it returns are logged, as before Lightning 1.0.
Unsafe where a `*_step_end` hook changed the outputs, or a subclass overrides one of the new hooks.
"""

import ast
from collections.abc import Iterator

from autofix.rules import (
    Edit,
    Edits,
    Finding,
    Module,
    constant,
    default_of,
    finding,
    fix,
    insert_after,
    last_name,
    lineage,
    method,
    own_nodes,
    parameters,
    parent,
    readers,
    remove_items,
    remove_statement,
    rename,
    returned_values,
    rule,
    span,
    statement,
    when,
)

from ._modules import begin_with, heirs, hooks, logs, method_text, own_method, refusal

_STAGES = {"training_epoch_end": "train", "validation_epoch_end": "validation", "test_epoch_end": "test"}
_ERROR = r"Support for `\w+_epoch_end` has been removed"
_VALIDATE = (
    "model.configure_optimizers = model.training_step = model.test_step = lambda: None",
    "trainer = pl.Trainer(accelerator='cpu', logger=False)",
    "trainer.strategy.connect(model)",
    "for trainer.state.fn in ('fit', 'test'):",
    "    pl.trainer.configuration_validator._verify_loop_configurations(trainer)",
)
_LOG_RETURNED = (
    "result = dict(result) if isinstance(result, dict) else {}",
    'shown, logged = result.pop("progress_bar", {}), result.pop("log", {})',
    "for name, value in {**result, **shown, **logged}.items():",
    '    if isinstance(value, (int, float)) or getattr(value, "ndim", None) == 0:',
    "        self.log(name, value, prog_bar=name in shown, logger=name in logged)",
)


@rule(group="migration", trigger=when.names(*_STAGES), errors=(_ERROR,))
def check(module: Module) -> Iterator[Finding]:
    for owner, library in {owner: library for _, owner, library in hooks(module, "2.0", *_STAGES)}.items():
        old = [function for name in _STAGES if (function := own_method(owner, name))]
        edits = [edit for function in old for edit in _moved(module, owner, function)]
        edits += [_called_anew(owner, each) for each in module.attributes(*_STAGES, within=owner)]
        if any(map(_reports, old)) and not any(_is_inherited(owner, each) for each in old):
            edits.append(insert_after(old[-1], "\n" + method_text("log_returned(self, result)", *_LOG_RETURNED)))
        yield finding(
            old[0],
            f"Lightning 2.0 removed `{old[0].name}`: the steps' outputs must be kept, and read in"
            f" `on_{_STAGES[old[0].name]}_epoch_end`.",
            fix=fix("Call it from today's hooks.", *edits, risk=_risk(owner, old), needs={library: "1.5"}),
            related=[(each, "It removed this one too.") for each in old[1:]],
            probe=refusal(_ERROR, owner, library, *_VALIDATE),
        )


def _new_name(old: str) -> str:
    return "summarize_" + old.removesuffix("_epoch_end")


def _called_anew(owner: ast.ClassDef, access: ast.Attribute) -> Edits:
    """Lightning's own hook did nothing, so a call of it is dropped."""
    names = (access.attr, _new_name(access.attr))
    is_inherited = any(own_method(kind, name) for kind in lineage(owner)[1:] for name in names)
    if is_inherited or last_name(access.value) not in ("super", "LightningModule"):
        return rename(access, names[1])
    member = statement(access)
    return remove_statement(member) if isinstance(member, ast.Expr) and member.value is parent(access) else None


def _reports(function: ast.FunctionDef) -> bool:
    return not logs(function) and any(constant(value) is not None for value in returned_values(function))


def _is_inherited(owner: ast.ClassDef, function: ast.FunctionDef) -> bool:
    return any(
        own_method(kind, name) for kind in lineage(owner)[1:] for name in (function.name, _new_name(function.name))
    )


def _moved(module: Module, owner: ast.ClassDef, function: ast.FunctionDef) -> Iterator[Edits]:
    stage, name, given = _STAGES[function.name], _new_name(function.name), parameters(function)
    end = f"on_{stage}_epoch_end"
    for call in own_nodes(function, ast.Call):
        if last_name(call) in ("log", "log_dict"):
            refused = [each for each in call.keywords if each.arg == "on_epoch" and constant(each.value) is not True]
            yield from map(remove_items, refused)
    if method(owner, name) and not _is_inherited(owner, function):
        yield None
    is_shared = module.attributes(function.name) or any(own_method(heir, function.name) for heir in heirs(owner))
    is_simple = len(given) == 2 and not readers(given[1], given[1].arg) and not _reports(function)
    if _is_inherited(owner, function):
        yield rename(function, name)
    elif is_simple and not is_shared and not method(owner, end):
        yield rename(function, end)
        yield [Edit(module.path, span(given[0]).end, span(default_of(given[1]) or given[1]).end, "")]
    else:
        yield rename(function, name)
        yield from _hooks(owner, function)


def _hooks(owner: ast.ClassDef, function: ast.FunctionDef) -> Iterator[Edits]:
    stage, step = _STAGES[function.name], method(owner, function.name.replace("epoch_end", "step"))
    kept, loader = f"self.kept_{stage}_outputs", ", dataloader_idx=0" * (stage != "train")
    is_by_loader = stage != "train" and step is not None and len(parameters(step)) > 3
    batch_end = own_method(owner, f"on_{stage}_batch_end")
    names = [each.arg for each in parameters(batch_end)] if batch_end else ["self", "outputs", "", "", "dataloader_idx"]
    if len(names) < (5 if is_by_loader else 2):
        yield None
        return
    into = f"{kept}.setdefault({names[4]}, [])" if is_by_loader else kept
    is_there = names[1] if stage == "train" else f"{names[1]} is not None"
    gathered = [f"outputs = list({kept}.values())"] * is_by_loader
    outputs = "outputs[0] if len(outputs) == 1 else outputs" if is_by_loader else kept
    call = f"self.{_new_name(function.name)}({outputs})"
    added = []
    for hook, signature, lines in (
        ("epoch_start", "", [f"{kept} = {'{}' if is_by_loader else '[]'}"]),
        ("batch_end", f", outputs, batch, batch_idx{loader}", [f"if {is_there}:", f"    {into}.append({names[1]})"]),
        ("epoch_end", "", [*gathered, f"self.log_returned({call})" if _reports(function) else call]),
    ):
        name = f"on_{stage}_{hook}"
        if existing := own_method(owner, name):
            yield begin_with(existing, "\n".join(lines))
        else:
            above = [f"super().{name}({signature[2:].removesuffix('=0')})"] * bool(method(owner, name))
            added.append("\n" + method_text(f"{name}(self{signature})", *lines, *above))
    yield insert_after(function, "\n".join(added)) if added else []


def _risk(owner: ast.ClassDef, old: list[ast.FunctionDef]) -> str | None:
    for function in old:
        if step_end := method(owner, function.name.replace("epoch_end", "step_end")):
            return f"It got what `{step_end.name}` returned, which is no longer called."
        names = [f"on_{_STAGES[function.name]}_{hook}" for hook in ("epoch_start", "batch_end", "epoch_end")]
        for hook in (own_method(heir, name) for heir in heirs(owner) for name in names):
            if hook and not any(last_name(call) == hook.name for call in own_nodes(hook, ast.Call)):
                return f"`{getattr(parent(hook), 'name', '')}.{hook.name}` must then call `super()`."
    return None
