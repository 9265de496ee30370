"""Naming the hooks in `_oracles`, which only the verifier's worker imports."""

import ast
from collections.abc import Iterable

from autofix.rules import Span, span


def hook(name: str) -> str:
    """`name` is `module:function`."""
    return f"{__package__}._oracles.{name}"


def numbered(label: str, nodes: Iterable[ast.AST]) -> dict[str, Span]:
    return {f"{label} {number}": span(node) for number, node in enumerate(nodes, 1)}


def of_arguments(test: str) -> str:
    """A probe's expression: `test` holds for `made`, which is the result or one of the objects that a parser gives."""
    return f"any({test} for made in (result if isinstance(result, (tuple, list)) else [result]))"
