"""Wraps a line as people do who use no formatter: after a comma, with the rest under the first argument."""

from __future__ import annotations

import ast
import io
import tokenize
from collections.abc import Collection

from autofix.index.module import Module
from autofix.tidy.style import Style

_LEAST_ROOM = 25


def prefers_aligning(module: Module) -> bool:
    """Whether most calls of several lines have their first argument on the line of the bracket."""
    votes = 0
    for call in module.nodes(ast.Call):
        given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        if len({each.lineno for each in given}) > 1 or (given and given[0].lineno != call.func.end_lineno):
            votes += 1 if given[0].lineno == call.func.end_lineno else -1
    return votes > 0


def wrapped_at_commas(lines: list[str], long: Collection[int], style: Style, aligns: bool) -> list[str] | None:
    """A statement with the lines at these indexes wrapped. None where no comma serves."""
    lines = list(lines)
    for index in sorted((at for at in long if 0 <= at < len(lines)), reverse=True):
        while len(lines[index].partition("  #")[0]) > style.width:
            found = _best_break(lines, index, style, aligns)
            if found is None:
                return None
            column, margin = found
            lines[index : index + 1] = [lines[index][:column], margin + lines[index][column:].lstrip()]
            index += 1
    return lines


def _best_break(lines: list[str], index: int, style: Style, aligns: bool) -> tuple[int, str] | None:
    """The column after the last of the outermost commas that fit, and the indentation of what follows."""
    line = lines[index]
    own = line[: len(line) - len(line.lstrip())]
    opened: list[tuple[int, int]] = []
    breaks = []
    try:
        tokens = list(tokenize.generate_tokens(io.StringIO("\n".join([*lines, ""])).readline))
    except (tokenize.TokenError, SyntaxError):
        return None
    in_string, in_targets = 0, False
    for token in tokens:
        in_string += {"FSTRING_START": 1, "FSTRING_END": -1}.get(tokenize.tok_name[token.type], 0)
        in_targets = token.string == "for" or (in_targets and token.string != "in")
        row, column = token.end
        if token.type != tokenize.OP or in_string:
            continue
        if token.string in "([{":
            opened.append((row, column))
        elif token.string in ")]}":
            opened.pop()
        elif token.string == "," and opened and not in_targets and row == index + 1 and column <= style.width:
            begins_here, under = opened[-1][0] == row, own + " " * (opened[-1][1] - len(own))
            has_room = aligns and len(under) <= style.width - _LEAST_ROOM
            if line[column:].lstrip()[:1] not in "#)]}" and (has_room or not begins_here):
                breaks.append((-len(opened), column, under if begins_here else own))
    return max(breaks)[1:] if breaks else None
