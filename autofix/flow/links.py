"""Python's own links: assignment and choice, and what goes into and comes out of containers."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from autofix.flow import calls, constants, conventions, entries
from autofix.flow.graph import Key, Link, Pick
from autofix.index.document import memoised
from autofix.index.names import is_call_to
from autofix.index.reaching import definitions, member_stores, readers
from autofix.index.scopes import assigned_value
from autofix.index.tree import enclosing_function, is_code, last_name, own_nodes, parent

_ITEM, _SAME = (Pick.ITEM,), (Pick.SAME,)
_KEEP_THE_ITEMS = ("iter", "list", "tuple", "cycle", "reversed", "sorted", "islice")


def is_target(node: ast.AST) -> bool:
    return type(getattr(node, "ctx", None)) is ast.Store


def alternatives(node: ast.AST) -> Sequence[ast.AST]:
    """What a target is assigned, or what a choice chooses between. Every walk passes these."""
    if isinstance(node, ast.IfExp):
        return node.body, node.orelse
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or):
        return _deciding_operands(node)
    if isinstance(node, ast.NamedExpr):
        return (node.value,)
    return (value,) if is_target(node) and (value := assigned_value(node)) else ()


def _deciding_operands(either: ast.BoolOp) -> list[ast.AST]:
    found: list[ast.AST] = []
    for operand in either.values[:-1]:
        value = constants.constant(operand)
        if value is constants.UNKNOWN:
            found.append(operand)
        elif value:
            return [*found, operand]
    return [*found, either.values[-1]]


def same_object(node: ast.AST) -> Sequence[Link]:
    """The links by which, as far as the libraries' conventions tell, an object stays itself."""
    return [link for through in conventions.SAME_OBJECT for link in through(node)]


def containers(node: ast.AST) -> Sequence[Link]:
    """The links of displays, comprehensions, subscripts, unpacking, loops, generators and the built-in iterators."""
    if is_target(node):
        return taken_apart(node)
    if isinstance(node, ast.Tuple | ast.List):
        added = added_to(node)
        return () if added is None else [*positions(node.elts), *(Link(item, put=_ITEM) for item in added)]
    if isinstance(node, ast.Subscript):
        key = None if member_stores(node)[0] else _key(node.slice)
        return () if key is None else [Link(node.value, take=(key,))]
    if isinstance(node, ast.ListComp | ast.GeneratorExp):
        return [Link(node.elt, put=_ITEM)]
    if isinstance(node, ast.DictComp):
        return [Link(node.value, put=(Pick.SAMPLE,))]
    if isinstance(node, ast.Dict) or (isinstance(node, ast.Call) and last_name(node) == "dict"):
        return [Link(entry.value, put=(entry.name,)) for entry in entries.entries(node).all if not entry.overridden]
    return list(_iterated(node)) if isinstance(node, ast.Call) else ()


def taken_apart(target: ast.AST) -> Sequence[Link]:
    """For the variable of a loop, and for one of several targets."""
    holder = parent(target)
    if isinstance(holder, ast.For | ast.comprehension):
        return [Link(holder.iter, take=_ITEM)]
    if not isinstance(holder, ast.Tuple | ast.List) or isinstance(target, ast.Starred):
        return ()
    index = holder.elts.index(target)  # type: ignore[arg-type]
    is_from_the_end = any(isinstance(other, ast.Starred) for other in holder.elts[:index])
    return [Link(holder, take=(index - len(holder.elts) * is_from_the_end,))]


def positions(items: Sequence[ast.expr]) -> list[Link]:
    """The links into a sequence of these items. Each is found from both ends, unless a star hides how far they are."""
    star = next((at for at, item in enumerate(items) if isinstance(item, ast.Starred)), len(items))
    found = [Link(item, put=(at,)) for at, item in enumerate(items[:star])]
    if star == len(items):
        return found + [Link(item, put=(at - star,)) for at, item in enumerate(items)]
    return found + [
        Link(item.value, _ITEM, _ITEM) if isinstance(item, ast.Starred) else Link(item, put=_ITEM)
        for item in items[star:]
    ]


@memoised(None)
def added_to(display: ast.List | ast.Tuple) -> list[ast.expr] | None:
    """What is appended to a list through its variable. None if it changes in another way."""
    target, found = assigned_to(display) if isinstance(display, ast.List) else None, []
    for use in readers(target, target.id) if isinstance(target, ast.Name) else ():
        access = parent(use)
        call = parent(access) if isinstance(access, ast.Attribute) else None
        if isinstance(call, ast.Call) and last_name(call) == "append" and call.args:
            found.append(call.args[0])
        elif last_name(call) in ("extend", "insert") or (access and is_target(access)):
            return None
    return found


def assigned_to(value: ast.AST) -> ast.expr | None:
    """The target that an assignment gives a value to, also in `a, b = [], []`."""
    holder = parent(value)
    if isinstance(holder, ast.Tuple):
        targets: list[ast.expr] = getattr(assigned_to(holder), "elts", [])
        pairs = zip(holder.elts, targets, strict=True) if len(targets) == len(holder.elts) else ()
        return next((target for item, target in pairs if item is value), None)
    return holder.targets[0] if isinstance(holder, ast.Assign) else None


def _key(index: ast.expr) -> Key | None:
    if isinstance(index, ast.Slice | ast.Tuple):
        return None
    key = constants.constant(index)
    return key if type(key) in (int, str) else Pick.SAMPLE if is_position(index) else None


def is_position(index: ast.expr) -> bool:
    """Whether an index is one integer: a literal, the index of `__getitem__`, or a count of `range`."""
    if isinstance(index, ast.Name):
        bindings = definitions(index)
        if len(bindings) != 1:
            return False
        if isinstance(bindings[0], ast.arg):
            return getattr(enclosing_function(index), "name", None) == "__getitem__"
        if isinstance(loop := parent(bindings[0]), ast.For | ast.comprehension):
            return is_call_to(loop.iter, "builtins.range")
    return constants.integer(index) is not None


def _iterated(call: ast.Call) -> Iterator[Link]:
    if functions := calls.callees(call) if is_code(call) else ():
        if all(calls.is_generator(each) and not own_nodes(each, ast.YieldFrom) for each in functions):
            points = (point for function in functions for point in own_nodes(function, ast.Yield))
            yield from (Link(point.value, put=_ITEM, is_inside=True) for point in points if point.value)
    elif call.args and not any(isinstance(given, ast.Starred) for given in call.args):
        name = last_name(call)
        if name in _KEEP_THE_ITEMS:
            yield Link(call.args[0], _SAME, _SAME)
        elif name == "enumerate":
            yield Link(call.args[0], _SAME, (Pick.SAME, 1))
        elif name == "zip":
            yield from (Link(given, _SAME, (Pick.SAME, at)) for at, given in enumerate(call.args))
        elif name == "next" and len(call.args) == 1 and is_call_to(call, "builtins.next"):
            yield Link(call.args[0], take=_ITEM)
