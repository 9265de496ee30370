"""Removes code that a removed name leaves without purpose."""

from __future__ import annotations

import ast

from autofix.rules import Edit, Edits, bound_name, module_of, parent, remove_statement, span, text


def without_branch(test: ast.expr) -> Edits:
    """Drops the `if` or `elif` of a test that is now always false. None where that would take a comment with it."""
    branch = parent(test)
    if not isinstance(branch, ast.If) or branch.test is not test:
        return None
    source, place = module_of(branch).source, span(branch)
    first, is_elif = source.line_starts[source.line_at(place.start) - 1], text(branch).startswith("elif")
    starts = [*source.line_starts, len(source.text)]
    if not branch.orelse:
        edits = (
            [Edit(place.path, first, starts[source.line_at(place.end)], "")] if is_elif else remove_statement(branch)
        )
    elif is_elif:
        edits = [Edit(place.path, first, starts[source.line_at(span(branch.body[-1]).end)], "")]
    elif text(branch.orelse[0]).startswith("elif"):
        edits = [Edit(place.path, place.start, span(branch.orelse[0]).start + len("el"), "")]
    else:
        edits = _only_else(branch, first)
    dropped = source.text[first : starts[source.line_at(span(branch.body[-1]).end)]]
    is_commented = "#" in dropped or any("#" in source.text[edit.start : edit.end] for edit in edits or ())
    return None if is_commented else edits


def _only_else(branch: ast.If, first: int) -> Edits:
    source, kept = module_of(branch).source, span(branch.orelse[0])
    number = source.line_at(kept.start)
    outer, inner = source.text[first : span(branch).start], source.text[source.line_starts[number - 1] : kept.start]
    strings = (node for node in ast.walk(branch) if isinstance(node, ast.Constant | ast.JoinedStr))
    if inner.strip() or any(node.lineno != node.end_lineno for node in strings):
        return None
    edits = [Edit(kept.path, first + len(outer), kept.start, "")]
    for later in range(number + 1, source.line_at(span(branch).end) + 1):
        if source.line(later).startswith(inner):
            at = source.line_starts[later - 1]
            edits.append(Edit(kept.path, at + len(outer), at + len(inner), ""))
    return edits


def without_calls(alias: ast.alias) -> list[Edits] | None:
    """Drops the calls of a function that does nothing, if each is a statement whose arguments do nothing either."""
    edits = []
    for use in module_of(alias).names(bound_name(alias)):
        call = parent(use)
        member = parent(call) if isinstance(call, ast.Call) and call.func is use else None
        if (
            not isinstance(member, ast.Expr)
            or sum(isinstance(n, ast.Call | ast.NamedExpr) for n in ast.walk(member)) > 1
        ):
            return None
        edits.append(remove_statement(member))
    return edits
