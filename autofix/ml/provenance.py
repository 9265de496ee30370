"""Finds in the source what a rehearsal saw of its crash: which expression an event was, and what decided a size."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from autofix.flow.calls import callees
from autofix.flow.graph import Calls
from autofix.flow.values import origins_within
from autofix.index.evidence import node_at as node_at
from autofix.index.evidence import observed as observed
from autofix.index.evidence import seen as seen
from autofix.index.evidence import statement_at
from autofix.index.module import Module
from autofix.index.recipes import named_recipes
from autofix.index.tree import (
    document_of,
    enclosing_function,
    is_code,
    is_within,
    last_name,
    line,
    module_of,
    parent,
    statement,
    text,
)
from autofix.ml.syntax import is_store
from autofix.ml.tensors.writes import Write
from autofix.observations import Event as Event
from autofix.observations import Operand as Operand
from autofix.observations import Overrun as Overrun
from autofix.observations import Seen as Seen
from autofix.observations import Value as Value

_WIDEST_CODE = 60
_COMPUTE_SIZES = r"conv|(max|avg)_pool"


def failing_statement(module: Module) -> ast.stmt | None:
    """The project's innermost statement on the crash's stack, if it is in this module and a second run saw it."""
    crash = module.project.crash
    is_here = crash and crash.seen and crash.frames and crash.frames[-1][0] == module.path
    return statement_at(module, crash.frames[-1]) if crash and is_here else None


def events(near: ast.AST, *roles: str) -> list[Event]:
    """What led to an error of autograd. `Seen.events` lists the roles."""
    run = seen(near)
    return run.in_role(*roles) if run else []


def is_seen_write(write: Write) -> bool:
    """Whether a run showed this to be a write behind the error."""
    return any(_is_event_of(write, event) for event in events(write.node, "write"))


def keepers_seen(write: Write) -> Iterator[Event]:
    """The operations that kept what this write changed."""
    run, is_own = seen(write.node), False
    for role, event in run.events if run else ():
        if role == "write":
            is_own = _is_event_of(write, event)
        elif is_own and role.startswith("keeps"):
            yield event


def _is_event_of(write: Write, event: Event) -> bool:
    if write.way == "callee" or statements_of(write.node, event)[-1:] != [statement(write.node)]:
        return False
    written = node_at(write.node, event.site)
    return written is None or is_within(written, write.node)


def statements_of(near: ast.AST, event: Event) -> list[ast.stmt]:
    """Those on an event's stack, outermost first."""
    return [member for frame in event.stack if (member := statement_at(near, frame))]


def place_of(near: ast.AST, event: Event) -> ast.AST:
    """The expression that gave an event's tensor, or else the innermost statement that led to the event."""
    members, node = statements_of(near, event), node_at(near, event.site)
    if node and (not members or node in expressions_in(members[-1])):
        return node
    return members[-1] if members else near


def expressions_in(member: ast.stmt) -> list[ast.expr]:
    """Of a compound statement, those of its header."""
    parts = [part for part in ast.iter_child_nodes(member) if not isinstance(part, ast.stmt | ast.ExceptHandler)]
    return [node for part in parts for node in ast.walk(part) if isinstance(node, ast.expr)]


def calls_to_reach(near: ast.AST, event: Event) -> Calls:
    """The calls through which the event's function was entered, as far out as each of them can be told."""
    members, found = statements_of(near, event), []
    for outer, inner in zip(members[-2::-1], members[::-1], strict=False):
        if outer is inner:
            continue
        calls = (call for call in expressions_in(outer) if isinstance(call, ast.Call))
        entering = [call for call in calls if enclosing_function(inner) in callees(call)]
        if len(entering) != 1:
            break
        found.append(entering[0])
    return tuple(reversed(found))


def size_written(near: ast.AST, event: Event, is_passed_in: bool = False) -> list[ast.expr]:
    """The expressions that had the size which an event gave a tensor, in the nearest statement that has any.

    A number that only happens to be the same is no source, so outer statements count only with their arguments.
    """
    having = [node for site in event.numbers if (node := node_at(near, site))]
    having = [node for node in having if not any(other is not node and is_within(node, other) for other in having)]
    members = statements_of(near, event)
    if last_name(node_at(near, event.site)) == "from_numpy" or re.match(_COMPUTE_SIZES, event.operation):
        return []
    for member in reversed(members if event.library or is_passed_in else members[-1:]):
        own = [node for node in having if node in expressions_in(member)]
        if own := [node for node in own if member is members[-1] or isinstance(parent(node), ast.Call | ast.keyword)]:
            return own
    if event.library.startswith("torch.") and (layer := node_at(near, event.layer)):
        return [node for node in having if is_within(node, layer)]
    # A library took it from a config, or from what a function of the project gave it.
    return having[:1] if event.library and not is_loaded(near, event) else []


def is_loaded(near: ast.AST, event: Event) -> bool:
    """Whether a tensor came with a checkpoint, so that its sizes are not the script's to choose."""
    members = statements_of(near, event)[-1:]
    return any(last_name(node) == "from_pretrained" for member in members for node in expressions_in(member))


def size_origins(near: ast.AST, event: Event, written: list[ast.expr]) -> list[ast.AST]:
    """Where those sizes are decided. If a trail is lost, the caller's expression with that number takes it up."""
    entered = calls_to_reach(near, event)
    found = list(dict.fromkeys(source for node in written for source in origins_within(node, entered)))
    if written and any(isinstance(source, ast.arg) or is_store(source) for source in found):
        others = tuple(site for site in event.numbers if node_at(near, site) not in written)
        outer = event._replace(numbers=others, library="")
        passed = size_origins(near, outer._replace(size=None), size_written(near, outer, is_passed_in=True))
        return passed or settings_with(near, event.size, found[0]) or list(written)
    if len(found) == 1 and isinstance(found[0], ast.Attribute | ast.Subscript):
        return settings_with(near, event.size, getattr(found[0], "slice", found[0])) or found
    is_set_out_of_sight = not found and event.operation == "Parameter" and not is_loaded(near, event)
    return settings_with(near, event.size) if is_set_out_of_sight else found


def settings_with(near: ast.AST, number: int | None, lost: ast.AST | None = None) -> list[ast.AST]:
    """The one setting with this number, in the recipes that the run names or else among the code's defaults.

    `lost` is the parameter or attribute that received it.
    """
    name = getattr(lost, "arg", None) or last_name(lost) or (lost.value if isinstance(lost, ast.Constant) else None)
    modules = modules_run(near) if number else []
    named_files = ((each, [node.value for node in each.nodes(ast.Constant)]) for each in modules)
    recipes = dict.fromkeys(recipe for module, paths in named_files for recipe in named_recipes(module, paths))
    for trees in (recipes, [module.tree for module in modules if name]):
        pairs = (pair for tree in trees for node in ast.walk(tree) for pair in _settings_in(node))
        found = [it for key, it in pairs if isinstance(it, ast.Constant) and it.value == number and name in (None, key)]
        if found:
            return [found[0]] if len(found) == 1 else []
    return []


def _settings_in(node: ast.AST) -> Iterator[tuple[object, ast.expr | None]]:
    if isinstance(node, ast.Dict):
        yield from zip((getattr(key, "value", None) for key in node.keys), node.values, strict=True)
    elif isinstance(node, ast.arguments):
        yield from zip((each.arg for each in node.args[::-1]), node.defaults[::-1], strict=False)
    elif isinstance(node, ast.Call) and last_name(node) == "add_argument" and node.args:
        flag = str(getattr(node.args[-1], "value", "")).lstrip("-").replace("-", "_")
        yield from ((flag, given.value) for given in node.keywords if given.arg == "default")
    elif isinstance(node, ast.keyword):
        yield node.arg, node.value
    elif isinstance(node, ast.AnnAssign):
        yield last_name(node.target), node.value


def stack_callers(failing: ast.stmt) -> list[ast.stmt]:
    """The two nearest statements that led to the failing one."""
    crash = document_of(failing).project.crash
    members = (statement_at(failing, frame) for frame in reversed(crash.frames if crash else ()))
    return [member for member in dict.fromkeys(members) if member and member is not failing][:2]


def handed_over(failing: ast.stmt, tensor: Operand) -> ast.expr | None:
    """The expression in the failing statement that gave an operand."""
    node = node_at(failing, tensor.given)
    return node if node in expressions_in(failing) else None


def objects_in(member: ast.stmt, kind: str) -> Iterator[ast.expr]:
    """What made each object of this class that a statement used."""
    for node in expressions_in(member):
        if (value := observed(node)) and kind in value.classes and (made := node_at(member, value.made)):
            yield made


def is_tokenizer(node: ast.AST) -> bool:
    value = observed(node)
    return value is not None and any(name.endswith(".PreTrainedTokenizerBase") for name in value.classes)


def tokenizers_reaching(near: ast.AST, highest: int) -> list[ast.expr]:
    """What made each tokenizer of the run that has this id."""
    run = seen(near)
    made = (value.made for value in (run.values.values() if run else ()) if value.ids and value.ids[1] >= highest)
    return [node for site in dict.fromkeys(made) if (node := node_at(near, site)) and is_tokenizer(node)]


def callers(near: ast.AST, event: Event) -> list[ast.stmt]:
    """The two nearest statements that led to an event's own."""
    return list(dict.fromkeys(statements_of(near, event)))[-2::-1][:2]


def project_calls(near: ast.AST, *names: str) -> list[ast.Call]:
    """The calls that ran: those by these names, or else all."""
    written = (module.calls(*names) if names else module.nodes(ast.Call) for module in modules_run(near))
    return [call for calls in written for call in calls if observed(call)]


def modules_run(near: ast.AST) -> list[Module]:
    run, project = seen(near), document_of(near).project
    paths = sorted({site[0] for site in run.values if site[0].name}) if run else ()
    return [module for module in map(project.module, paths) if module]


def named(node: ast.AST, beside: ast.AST) -> str:
    """A place as a message at `beside` speaks of it: its code if that is short, and its line."""
    where = f"line {line(node)}"
    if not is_code(node) or not is_code(beside) or module_of(node) is not module_of(beside):
        where += f" of {document_of(node).path.name}"
    code = text(node) if isinstance(node, ast.expr) else ""
    if code and (len(code) > _WIDEST_CODE or "\n" in code):
        code = f"{last_name(node)}(...)" if isinstance(node, ast.Call) and last_name(node) else ""
    return f"`{code}` in {where}" if code else where
