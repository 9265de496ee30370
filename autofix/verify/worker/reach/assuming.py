"""Cuts a module down to one expression and the lines that the fix changes, on operands that the rule supplies."""

from __future__ import annotations

import ast
import builtins
from typing import Any, Mapping

from .instrumenting import RUN, parsed
from .places import DEFINITIONS, IMPORTS, Place, all_statements, bound_by, end_of, expression_at, locate, start_of

_AT_HAND = {"torch": "import torch", "np": "import numpy as np", "io": "import io"}
_FIRST_LINE = ast.Pass(lineno=1, col_offset=0, end_lineno=1, end_col_offset=0)


def assume(tree: ast.Module, places: Mapping[str, Place], operands: Mapping[str, str]) -> None:
    """`operands` maps expressions of the user's to their stand-ins' source. Any other variable is a plain stand-in."""
    subject = places.get("assumed") or places["at"]
    site = locate(tree, subject)
    expression = expression_at(site.statements[0], subject)
    changed = [each for name, place in places.items() if "change" in name for each in locate(tree, place).statements]
    kept = [each for each in dict.fromkeys(changed) if each not in site.statements]
    if not any(_covers(each, site.statements[0]) for each in kept):
        kept += [ast.copy_location(ast.Expr(expression), expression)] if expression else site.statements
    inner = [each for each in kept if not isinstance(each, (*IMPORTS, *DEFINITIONS))]
    given: list[ast.stmt] = [each for each in all_statements(tree) if isinstance(each, IMPORTS)]
    given += [each for each in tree.body if isinstance(each, DEFINITIONS) and not any(_covers(each, k) for k in inner)]

    names = {text: text if text.isidentifier() else f"assumed_{number}" for number, text in enumerate(operands)}
    replacing = _Replacing({ast.dump(ast.parse(f"({text}\n)", mode="eval").body): names[text] for text in names})
    inner = [replacing.visit(each) for each in sorted(inner, key=start_of)]
    bound = {*names.values(), *vars(builtins), *(name for each in given for name in _bound(each))}
    free = {node.id for each in inner for node in ast.walk(each) if isinstance(node, ast.Name)} - bound
    lines = [line for name, line in _AT_HAND.items() if any(f"{name}." in source for source in operands.values())]
    lines += [f"{name} = {RUN}.local({name!r})" for name in sorted(free)]
    lines += [f"{names[text]} = {RUN}.assumed({text!r}, {source!r}, {source})" for text, source in operands.items()]
    tree.body = [*given, *(parsed(line, _FIRST_LINE) for line in lines), *inner]


def _covers(outer: ast.stmt, inner: ast.stmt) -> bool:
    return start_of(outer) <= start_of(inner) and end_of(inner) <= end_of(outer)


def _bound(statement: Any) -> list[str]:
    return [bound_by(alias) for alias in statement.names] if isinstance(statement, IMPORTS) else [statement.name]


class _Replacing(ast.NodeTransformer):
    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names

    def visit(self, node: ast.AST) -> Any:
        name = self._names.get(ast.dump(node)) if isinstance(node, ast.expr) else None
        return ast.copy_location(ast.Name(name, ast.Load()), node) if name else super().visit(node)
