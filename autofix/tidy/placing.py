"""Moves a new import to where the file's own order would have it."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Iterator
from itertools import pairwise

from autofix.index.imports import is_projects_own
from autofix.index.module import Module
from autofix.index.scopes import bindings_in, bound_name
from autofix.index.tree import module_of, span, text
from autofix.model import Edit
from autofix.rewrite import layout
from autofix.rewrite.layout import Edits
from autofix.rewrite.statements import insert_after, insert_before
from autofix.tidy.changes import disjoint
from autofix.tidy.imports import Import, new_aliases, origin, removal, run_of

Key = Callable[[ast.stmt], tuple[bool, str]]
_ORDERS: tuple[Key, ...] = (
    lambda line: (isinstance(line, ast.ImportFrom), origin(line).lower()),
    lambda line: (False, origin(line).lower()),
)


def place_imports(before: Module, now: Module) -> list[Edit]:
    added = new_aliases(before, now)
    new = [line for line in now.tree.body if isinstance(line, Import) and added.issuperset(line.names)]
    return disjoint(_above_helpers(before, now, new)) or disjoint(_moves(now, new))


def _above_helpers(before: Module, now: Module, new: list[ast.Import | ast.ImportFrom]) -> Iterator[Edits]:
    """One fix's import may have landed below another's helper."""
    for line in new:
        above = now.tree.body[: now.tree.body.index(line)]
        while above and hasattr(above[-1], "name") and not bindings_in(before.tree, above[-1].name):
            above.pop()
        if above and isinstance(above[-1], Import) and above[-1] not in run_of(line):
            yield _moved(line, insert_after(above[-1], text(line)))


def _moved(line: ast.Import | ast.ImportFrom, arrival: Edits) -> Edits:
    departure = removal(line)
    return arrival + departure if arrival and departure and "\n" not in text(line) else None


def _moves(now: Module, new: list[ast.Import | ast.ImportFrom]) -> Iterator[Edits]:
    for line in sorted(new, key=_ORDERS[0]):
        run = run_of(line)
        names = [alias.name for each in run if isinstance(each, Import) for alias in each.names]
        is_rebound = any(len(bindings_in(now.tree, bound_name(alias))) > 1 for alias in line.names)
        if "*" in names or "#" in now.source.line(line.end_lineno or 0) or (is_rebound and hasattr(line, "module")):
            continue
        paragraph = _paragraph_for(line, [each for each in run if each not in new], run)
        index = _index_in(paragraph, line) if paragraph else None
        if index is None or _stands_at(line, paragraph, index, run):
            continue
        arrival = insert_after(paragraph[index - 1], text(line)) if index else insert_before(paragraph[0], text(line))
        yield _moved(line, arrival)


def _kind(line: ast.stmt) -> str:
    top = _package(line)
    if top in sys.stdlib_module_names:
        return top if top == "__future__" else "standard"
    return "own" if not top or is_projects_own(module_of(line), top) else "installed"


def _package(line: ast.stmt) -> str:
    return origin(line).partition(".")[0]


def _is_apart(above: ast.stmt, below: ast.stmt) -> bool:
    source = module_of(above).source
    return layout.next_line_start(source, span(above).end) < layout.line_start(source, span(below).start)


def _paragraph_for(line: ast.stmt, old: list[ast.stmt], run: list[ast.stmt]) -> list[ast.stmt]:
    """The one that imports the same package, else the one with most packages of the same kind."""
    paragraphs = [[run[0]]]
    for above, below in pairwise(run):
        paragraphs += [[]] if _is_apart(above, below) else []
        paragraphs[-1].append(below)

    def likeness(paragraph: list[ast.stmt]) -> tuple[bool, int]:
        kin = len({_package(each) for each in paragraph if _kind(each) == _kind(line)})
        return _package(line) in map(_package, paragraph), kin

    best = max(([each for each in paragraph if each in old] for paragraph in paragraphs), key=likeness)
    return best if any(likeness(best)) else []


def _index_in(paragraph: list[ast.stmt], line: ast.stmt) -> int | None:
    """An order that is not sorted may matter, so there an import only joins those of its package."""
    for key in _ORDERS:
        if (keys := list(map(key, paragraph))) == sorted(keys):
            return sum(each <= key(line) for each in keys)
    peers = [at for at, each in enumerate(paragraph) if _package(each) == _package(line)]
    return peers[-1] + 1 if peers else len(paragraph) if _kind(line) == "standard" else None


def _stands_at(line: ast.stmt, paragraph: list[ast.stmt], index: int, run: list[ast.stmt]) -> bool:
    at, anchor = run.index(line), run.index(paragraph[max(index - 1, 0)])
    stretch = run[min(at, anchor) : max(at, anchor) + 1]
    is_beside = not any(each in paragraph for each in stretch[1:-1]) and (at > anchor) == bool(index)
    return is_beside and not any(_is_apart(above, below) for above, below in pairwise(stretch))
