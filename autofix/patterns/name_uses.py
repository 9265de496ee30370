"""Follows the use of an imported name to what is gone, and mends it there."""

from __future__ import annotations

import ast
from typing import NamedTuple

from autofix.patterns.gone import Gone, gone
from autofix.patterns.helpers import define
from autofix.patterns.replacements import Rewriting, filled, rewriting, spelt_out
from autofix.patterns.restoring.last_resort import copying, or_restored
from autofix.patterns.signatures import UNCHANGED, Adaptation, adapt
from autofix.patterns.targets import is_package, needs_of, sentences
from autofix.rules import (
    Edits,
    Fix,
    Module,
    add_import,
    bindings_at,
    bound_name,
    definitions,
    fix,
    module_of,
    parent,
    qualified_name,
    reference,
    rename,
    replace,
    unused_name,
)


class Use(NamedTuple):
    node: ast.expr
    lost: Gone
    fix: Fix | None
    fitted: Adaptation = UNCHANGED
    rewritten: Rewriting | None = None


def first_gone(module: Module, use: ast.Name, dotted: str) -> tuple[ast.expr, Gone | None]:
    """Follows `a.b.c` for as long as it names modules."""
    node: ast.expr = use
    while isinstance(holder := parent(node), ast.Attribute) and is_package(module, dotted):
        node, dotted = holder, f"{dotted}.{holder.attr}"
    return node, None if node is use and definitions(use) else gone(module, dotted)


def mended_use(node: ast.expr, lost: Gone) -> Use:
    if lost.entry and (rewritten := rewriting(lost.entry, node, patterns_only=True)):
        chosen = rewritten.alternative
        advice = chosen.advice if chosen.advice and chosen.advice not in lost.message else None
        lost = lost._replace(message=sentences(lost.message, advice), needs=needs_of(chosen))
        return Use(node, lost, rewritten.fix(), rewritten=rewritten)
    lost = or_restored(module_of(node), lost)
    fitted = adapt(node, lost.record, lost.to) if lost.to else UNCHANGED
    summary = f"Write `{lost.code}`." if lost.code else summary_of(lost)
    risk, note = lost.risk or fitted.risk, sentences(lost.note, fitted.note) or None
    edits = fitted.around(_edits(node, lost) or [None])
    return Use(node, lost, fix(summary, *edits, risk=risk, note=note, needs=lost.needs), fitted)


def summary_of(lost: Gone) -> str:
    package, _, name = (lost.to or lost.dotted).rpartition(".")
    if lost.restored_from:
        return f"Restore it from {lost.restored_from}."
    if lost.helper or lost.code:
        return f"Define `{name}` in this file."
    is_same_name = package and package != "builtins" and lost.dotted.endswith(f".{name}")
    return f"Take it from `{package}`." if is_same_name else f"Use `{str(lost.to).removeprefix('builtins.')}`."


def _edits(node: ast.expr, lost: Gone) -> list[Edits]:
    if lost.helper:
        name, edits = define(node, lost.helper)
        return [replace(node, name), *edits]
    if lost.plain and lost.code:
        code, edits = spelt_out(lost.plain, filled(lost.code, {}), node)
        return [replace(node, code), *edits]
    if lost.to is None:
        return []
    if lost.restored_from:
        return _pointed_at_copy(node, lost, lost.to)
    package, _, name = lost.to.rpartition(".")
    if package == "builtins":
        return [] if bindings_at(node, name) else [replace(node, name)]
    if isinstance(node, ast.Attribute) and package == lost.dotted.rpartition(".")[0]:
        return [rename(node, name)]
    if isinstance(node, ast.Attribute) and package.startswith(f"{qualified_name(node.value)}._"):
        # A bare `load` or `script` would not say whose it is.
        below = lost.to.removeprefix(f"{qualified_name(node.value)}.")
        return [rename(node, below), add_import(node, f"import {package}")]
    if lost.plain and lost.plain.imports:
        code, edits = spelt_out(lost.plain, filled(lost.to, {}), node)
        return [replace(node, code), *edits]
    code, imports = reference(node, lost.to, from_import="." in package or not isinstance(node, ast.Attribute))
    return [replace(node, code), imports]


def _pointed_at_copy(node: ast.expr, lost: Gone, copy: str) -> list[Edits]:
    module = module_of(node)
    package, _, name = copy.rpartition(".")
    lines = (line for line in module.tree.body if isinstance(line, ast.ImportFrom))
    held = (alias for line in lines if f"{'.' * line.level}{line.module}" == package for alias in line.names)
    if local := next((bound_name(alias) for alias in held if alias.name == name), None):
        return [replace(node, local)]
    local = node.id if isinstance(node, ast.Name) else unused_name(node, lost.dotted.rpartition(".")[2])
    taken = add_import(node, f"from {package} import {name}" + f" as {local}" * (local != name))
    return [[] if isinstance(node, ast.Name) else replace(node, local), taken, copying(module, [lost])]
