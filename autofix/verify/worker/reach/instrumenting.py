"""Rewrites a tree to report to the run, keeping every line number."""

from __future__ import annotations

import ast
import copy
from typing import Any, Collection

from .places import DEFINITIONS, FUNCTIONS, IMPORTS, all_statements, blocks, bound_by, dotted, header, is_preamble

RUN = "__autofix__"


class Marks:
    """What is to be done to a module's nodes, by their `id`. `holding` has the statements with marked expressions."""

    def __init__(self) -> None:
        self.watched: dict[int, list[str]] = {}
        self.holding: set[int] = set()
        self.valued: dict[int, list[str]] = {}
        self.replaced: dict[int, str] = {}
        self.followed: ast.stmt | None = None
        self.strict: ast.stmt | None = None


def instrument(tree: ast.Module, marks: Marks, leading: Collection[str]) -> ast.Module:
    """Statements at the top level and in `leading` functions may fail without ending the run."""
    for statement in list(all_statements(tree)):
        if id(statement) in marks.holding:
            _Values(marks).generic_visit(statement)
    _rewrite(tree, marks, leading, tolerant=True, handled=False)
    return tree


def _rewrite(node: ast.AST, marks: Marks, leading: Collection[str], tolerant: bool, handled: bool) -> None:
    if isinstance(node, DEFINITIONS):
        tolerant = isinstance(node, FUNCTIONS) and node.name in leading and node is not marks.strict
        handled = False
    for block in list(blocks(node)):
        # The user's own handler must see the error.
        caught = handled or (bool(getattr(node, "handlers", None)) and block is getattr(node, "body", None))
        rewritten = []
        for whole in block:
            for statement in [whole] if caught or id(whole) in marks.watched else _split(whole):
                _rewrite(statement, marks, leading, tolerant, caught)
                if is_preamble(statement):
                    rewritten.append(statement)
                    continue
                watched = _watched(statement, marks)
                may_fail = not caught and (tolerant or isinstance(statement, IMPORTS))
                rewritten.append(_guarded(watched, statement) if may_fail else watched)
        block[:] = rewritten
    if tolerant and isinstance(node, ast.For):
        node.iter = _hook("few", node, node.iter)
    elif tolerant and isinstance(node, ast.While):
        goes_on = _hook("goes_on", node, ast.Constant(node.lineno))
        node.test = ast.copy_location(ast.BoolOp(ast.And(), [goes_on, node.test]), node)
    if node is marks.followed and isinstance(node, FUNCTIONS):
        _follow(node)


class _Values(ast.NodeTransformer):
    def __init__(self, marks: Marks) -> None:
        self.marks = marks

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.stmt):
            return node
        result = self.generic_visit(node)
        if id(node) in self.marks.replaced:
            result = parsed(self.marks.replaced[id(node)], node).value
        for name in self.marks.valued.get(id(node), ()):
            if isinstance(node, ast.Call):
                node.func = _hook("callee", node.func, ast.Constant(name), node.func)
            result = _hook("value", node, ast.Constant(name), result)
        return result


def _split(statement: ast.stmt) -> list[ast.stmt]:
    """One import for each name, so that a missing one does not take the others with it."""
    if not isinstance(statement, IMPORTS) or is_preamble(statement):
        return [statement]
    parts = [copy.copy(statement) for _ in statement.names]
    for part, alias in zip(parts, statement.names):
        part.names = [alias]
    return list(parts)


def _watched(statement: ast.stmt, marks: Marks) -> ast.stmt:
    names = marks.watched.get(id(statement))
    if not names:
        return statement
    wrapper: ast.With = parsed(f"with {RUN}.watch({names!r}): pass", statement)
    wrapper.body = [statement]
    return wrapper


def _guarded(body: ast.stmt, statement: ast.stmt) -> ast.stmt:
    repairs = [
        f"{target} = {RUN}.stand_in({None if isinstance(statement, IMPORTS) else target!r})"
        for target in _unset_by_failure(statement)
    ]
    if isinstance(statement, ast.Return):
        repairs = [f"return {RUN}.stand_in()"]
    lines = ["try: pass", "except BaseException:", f" if not {RUN}.tolerates({_imported(statement)!r}): raise"]
    wrapper: ast.Try = parsed("\n".join([*lines, *(f" {repair}" for repair in repairs)]), statement)
    wrapper.body = [body]
    return wrapper


def _imported(statement: ast.stmt) -> str | None:
    if not isinstance(statement, IMPORTS):
        return None
    owner = "." * statement.level + (statement.module or "") if isinstance(statement, ast.ImportFrom) else ""
    return (owner if not owner.strip(".") else owner + ".") + statement.names[0].name


def _unset_by_failure(statement: ast.stmt) -> list[str]:
    """A name that the statement also reads, as in `model = wrap(model)`, keeps its value."""
    if isinstance(statement, IMPORTS):
        return [bound_by(alias) for alias in statement.names if alias.name != "*"]
    if isinstance(statement, DEFINITIONS):
        return [statement.name]
    if not isinstance(statement, (ast.Assign, ast.AnnAssign)):
        return []
    names = [(dotted(node), node.ctx) for node in header(statement) if isinstance(node, (ast.Name, ast.Attribute))]
    read = {name for name, use in names if isinstance(use, ast.Load)}
    stored = [name for name, use in names if name and isinstance(use, ast.Store) and name not in read]
    return [name for name in stored if "." not in name or name.rpartition(".")[0] == "self"]


def _follow(function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    def report_returns(node: ast.AST) -> None:
        for statement in (statement for block in blocks(node) for statement in block):
            if isinstance(statement, ast.Return) and statement.value:
                statement.value = _hook("returning", statement, statement.value)
            elif not isinstance(statement, DEFINITIONS):
                report_returns(statement)

    report_returns(function)
    wrapper: ast.With = parsed(f"with {RUN}.call(): pass", function.body[0])
    wrapper.body = function.body
    function.body = [wrapper]


def _hook(method: str, where: ast.AST, *arguments: Any) -> ast.Call:
    call: ast.Call = parsed(f"{RUN}.{method}()", where).value
    call.args = [each if hasattr(each, "lineno") else ast.copy_location(each, where) for each in arguments]
    return call


def parsed(source: str, where: ast.AST) -> Any:
    statement = ast.parse(source).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, where)
    return statement
