"""An environment is used as before gym 0.26: `step` now gives five values, `reset` gives two, and `seed` is gone.

## Example

`state, reward, done, info = env.step(action)` becomes `state, reward, done, truncated, info = env.step(action)`,
followed by `done = done or truncated`. `state = env.reset()` becomes `state, _ = env.reset()`, and `env.seed(1)`
becomes `env.reset(seed=1)`.

## Fix

Safe where the environment is seen to come from gym or Gymnasium. Unsafe where only its name says so, where the code
reads `TimeLimit.truncated`, and where the project's own wrapper or registered environment may get the call. Those with
a `step` and a `reset` of their own are left alone, as are the vector environments of other libraries. The same seed
gives other episodes than it did.
"""

import ast
from collections.abc import Iterator

from autofix.patterns.conditions import Answer, judge
from autofix.patterns.receivers import is_supplied_by_project
from autofix.rules import (
    Edits,
    Finding,
    Module,
    append,
    enclosing,
    finding,
    fix,
    has_reached,
    imports_library,
    insert_after,
    insert_item,
    integer,
    is_version_guarded,
    last_name,
    method,
    parent,
    probes,
    readers,
    replace,
    rule,
    span,
    substitute,
    text,
    unused_name,
    when,
)

from ._installation import has_only_gymnasium

_ERROR = r"too many values to unpack \(expected 4|object has no attribute 'seed'"
_ENVIRONMENT = {"env": "gymnasium.Env | gym.Env"}


@rule(
    group="migration",
    trigger=when.names("step", "seed") & when.words("env", "gym", "gymnasium"),
    vague_errors={_ERROR: "env"},
)
def check(module: Module) -> Iterator[Finding]:
    steps = [call for call in module.calls("step") if len(_targets(call)) == 4 and _answer(module, call)]
    seeds = [call for call in module.calls("seed") if _is_seeding(call) and _answer(module, call)]
    if not (steps or seeds) or not (imports_library(module, "gymnasium") or has_reached(module, "gym", "0.26")):
        return
    is_old = steps or not any(len(_targets(call)) == 5 for call in module.calls("step"))
    resets = [call for call in module.calls("reset") if is_old and _wants_observation(call) and _answer(module, call)]
    first, *others = calls = sorted([*steps, *seeds], key=span)
    doubtful = [text(call) for call in (*calls, *resets) if _answer(module, call) is not Answer.YES]
    risk = f"Only a name says that `{doubtful[0]}` is an environment's." if doubtful else None
    seeded = {text(_parts(call)["env"]) for call in seeds}
    if any(is_supplied_by_project(each) for each in module.attributes("reset") if text(each.value) in seeded):
        risk = "The `reset` of your own wrapper must then take the seed and pass it on."
    if any("entry_point" in module.project.text_of(path) for path in module.project.files.importers("register")):
        risk = "The project registers environments of its own, which must then follow the new protocol too."
    if any(method(inside, "step") for call in steps if (inside := enclosing(call, ast.ClassDef)) and inside.bases):
        risk = "The class's own `step` must then give five values too."
    if "TimeLimit.truncated" in module.source.text:
        risk = "`TimeLimit.truncated` is no longer among the step's information."
    yield finding(
        first,
        "Since gym 0.26, `step` gives five values, `reset` gives two, and `reset` takes the seed.",
        fix=fix(
            "Use the environment as it is now.",
            *(edits for call in steps for edits in _step(call)),
            *map(_reset, resets),
            *(substitute(call, "$env.reset(seed=$seed)", _parts(call)) for call in seeds),
            risk=risk,
            needs={} if imports_library(module, "gymnasium") or has_only_gymnasium(module) else {"gym": "0.26"},
        ),
        related=[(call, "This follows the old protocol too.") for call in (*others, *resets)],
        probe=probes.works(_ERROR, at=span(parent(first) or first)),
    )


def _answer(module: Module, call: ast.Call) -> Answer:
    """A class with its own `step` offers the old protocol to its users, so its inner calls cannot change alone."""
    inside = enclosing(call, ast.ClassDef)
    if not isinstance(call.func, ast.Attribute) or (
        inside and inside.bases and method(inside, "reset") and method(inside, "step")
    ):
        return Answer.NO
    if len(call.args) > (call.func.attr != "reset"):  # gym's methods take no further arguments.
        return Answer.NO
    answer, _ = judge(_ENVIRONMENT, {"env": call.func.value})
    words = (last_name(call.func.value) or "").split("_")
    is_named_so = words[-1] == "env" and "vec" not in words and imports_library(module, "gym", "gymnasium")
    return answer if (answer is Answer.YES or is_named_so) and not is_version_guarded(call) else Answer.NO


def _targets(call: ast.Call) -> list[ast.expr]:
    member = parent(call)
    targets = (
        getattr(member.targets[0], "elts", []) if isinstance(member, ast.Assign) and not member.targets[1:] else []
    )
    return [] if any(isinstance(each, ast.Starred) for each in targets) else targets


def _is_seeding(call: ast.Call) -> bool:
    return isinstance(parent(call), ast.Expr) and len(call.args) + len(call.keywords) == 1


def _parts(call: ast.Call) -> dict[str, ast.expr]:
    assert isinstance(call.func, ast.Attribute)
    return {"env": call.func.value, "seed": call.args[0] if call.args else call.keywords[0].value}


def _wants_observation(reset: ast.Call) -> bool:
    holder, targets = parent(reset), _targets(reset)
    if isinstance(holder, ast.Subscript) and integer(holder.slice) == 0:
        return False
    is_pair = len(targets) == 2 and (text(targets[1]) == "_" or "info" in text(targets[1]))
    return not (isinstance(holder, ast.Expr) or is_pair or reset.keywords)


def _step(call: ast.Call) -> list[Edits]:
    done, member = _targets(call)[2], parent(call)
    assert isinstance(member, ast.Assign) and isinstance(member.targets[0], ast.Tuple | ast.List)
    truncated = "_" if text(done) == "_" else unused_name(call, "truncated")
    ended = [] if truncated == "_" else insert_after(member, f"{text(done)} = {text(done)} or {truncated}")
    return [insert_item(member.targets[0], 3, truncated), ended]


def _reset(call: ast.Call) -> Edits:
    member = parent(call)
    target = member.targets[0] if isinstance(member, ast.Assign) and not member.targets[1:] else None
    if isinstance(target, ast.Name | ast.Attribute) and not readers(target, "_"):
        return replace(target, f"{text(target)}, _")
    return append(call, "[0]")
