"""The closed set of conditions that `where` and `when` put on captures."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import TypeVar

from autofix.patterns.matching import Absent, Captured, Rest, is_same_code
from autofix.patterns.receivers import is_supplied_by_project
from autofix.patterns.schema import WORDS, Migration, options_of
from autofix.patterns.value_types import ways_of
from autofix.rules import class_of_self, default_of, is_code, name_matches, origins, parent, readers, scope_of, uses

Found = TypeVar("Found")
Subject = Captured | ast.AST


class Answer(IntEnum):
    """`PARTLY`: so on one path, but not on all."""

    NO = 0
    UNKNOWN = 1
    PARTLY = 2
    YES = 3


def judge(conditions: Mapping[str, str], captures: Mapping[str, Subject]) -> tuple[Answer, str | None]:
    """The weakest answer, and the doubt that it leaves."""
    answer, doubt = Answer.YES, None
    for name, condition in conditions.items():
        value = captures.get(name, Absent())
        own = max(_meets(value, option) for option in options_of(condition))
        if condition.startswith("not "):
            own = {Answer.YES: Answer.NO, Answer.NO: Answer.YES}.get(own, Answer.UNKNOWN)
        if own is Answer.NO:
            return own, None
        if own < answer:
            written = ast.unparse(value) if isinstance(value, ast.AST) else name
            answer, doubt = own, f"The source does not show that `{written}` is {condition.replace(' | ', ' or ')}."
    return answer, doubt


def first_fitting(
    candidates: Iterable[tuple[Migration, Mapping[str, Subject], Found]],
) -> tuple[Migration, Found] | None:
    """The first alternative whose `when` holds. If that has no replacement, one that may hold, with its doubt."""
    doubtful = None
    for alternative, captures, found in candidates:
        answer, doubt = judge(alternative.when, captures)
        if answer is Answer.YES:
            return doubtful if doubtful and alternative.replace is None else (alternative, found)
        if doubt and not doubtful and alternative.replace is not None:
            doubtful = alternative._replace(risk=" ".join(filter(None, (alternative.risk, doubt)))), found
    return doubtful


def _meets(value: Subject, option: ast.expr) -> Answer:
    name = option.id if isinstance(option, ast.Name) else None
    if name in WORDS:
        return _answer(_is(value, name))
    if name and name.startswith("/"):
        return _answer(isinstance(value, ast.Constant) and bool(re.search(name[1:-1], str(value.value))))
    if isinstance(value, Rest) or value == Absent():
        return Answer.NO
    if isinstance(value, Absent):
        default = ast.parse(str(value.default), mode="eval").body
        kind = type(default.value).__name__ if isinstance(default, ast.Constant) else None
        return _answer(kind == name if name else is_same_code(default, option))
    return _is_of_type(value, name) if name else _equals(value, option)


def _answer(holds: bool) -> Answer:
    return Answer.YES if holds else Answer.NO


def _is(value: Subject, word: str) -> bool:
    if isinstance(value, Rest):
        return bool(value.arguments) == (word == "given")
    if isinstance(value, Absent):
        return word in ("literal", "unused")
    if word == "positional":
        return isinstance(parent(value), ast.Call)
    if word == "own":
        return bool(class_of_self(value))
    if word == "indexed":
        return isinstance(value, ast.expr) and any(map(_is_taken_apart, uses(value)))
    if word == "required":
        return isinstance(value, ast.arg) and default_of(value) is None
    if word == "unused":
        name = value.arg if isinstance(value, ast.arg) else getattr(value, "id", None)
        return not readers(value, name) if name else isinstance(parent(value), ast.Expr)
    return word == "given" or is_literal(value)


def _is_taken_apart(use: ast.expr) -> bool:
    holder = parent(use)
    is_unpacked = isinstance(holder, ast.Assign) and isinstance(holder.targets[0], ast.Tuple | ast.List)
    return is_unpacked or (isinstance(holder, ast.Subscript) and holder.value is use)


def is_literal(node: ast.AST) -> bool:
    kinds = ast.Constant | ast.Tuple | ast.List | ast.Dict | ast.UnaryOp | ast.USub | ast.Load
    return all(isinstance(part, kinds) for part in ast.walk(node))


def _equals(value: ast.AST, literal: ast.expr) -> Answer:
    """A default, of a parameter, a field or a flag, settles nothing: whoever runs the script may give another value."""
    sources = [value] if is_literal(value) else origins(value)
    is_settled = all(is_literal(each) and (each is value or _is_plainly_assigned(each)) for each in sources)
    same = [is_literal(each) and is_same_code(each, literal) for each in sources]
    if is_settled and len(set(same)) == 1:
        return _answer(same[0])
    return Answer.PARTLY if any(same) else Answer.UNKNOWN


def _is_plainly_assigned(value: ast.AST) -> bool:
    return is_code(value) and isinstance(parent(value), ast.Assign) and not isinstance(scope_of(value), ast.ClassDef)


def _is_of_type(value: ast.AST, wanted: str) -> Answer:
    access = parent(value)
    if isinstance(access, ast.Attribute) and type(access.ctx) is ast.Load and is_supplied_by_project(access):
        return Answer.NO
    ways = ways_of(value)
    fitting = [any(name == f"builtins.{wanted}" or name_matches(name, wanted) for name in way) for way in ways]
    if any(fitting):
        return Answer.YES if all(fitting) else Answer.PARTLY
    return Answer.NO if all(ways) else Answer.UNKNOWN
