"""Fills an entry's template with what a pattern captured, and spells its names as the file does."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from autofix.patterns.conditions import first_fitting
from autofix.patterns.helpers import define, package_at, package_of
from autofix.patterns.matching import Absent, Captured, Match, Rest, match_around
from autofix.patterns.oracles.portraits import bound_names
from autofix.patterns.schema import Migration
from autofix.patterns.targets import needs_of, sentences
from autofix.patterns.templates import CAPTURE, capture_name, dotted_name, is_optional, parse
from autofix.rules import (
    Edits,
    Fix,
    bindings_at,
    definitions,
    enclosing,
    fix,
    is_code,
    last_name,
    operand,
    parent,
    quoted,
    reference,
    remove_statement,
    replace_statement,
    start,
    substitute,
    text,
    unused_name,
)

_NAMED = "_named_"
_WIDEST_OPERAND, _WIDEST_SUMMARY = 24, 90
_WITHOUT_EFFECT = ("len", "int", "float", "str", "bool", "abs", "isinstance", "size", "dim")


class Filled(NamedTuple):
    """A template in which `$vn` is the nth of `operands`, and `_named_n` the nth of the qualified `names`."""

    tree: ast.Module
    operands: list[ast.expr]
    names: list[str]

    def code(self, spelt: Sequence[str]) -> str:
        written = ast.unparse(self.tree)
        for generator in (ast.unparse(node) for node in ast.walk(self.tree) if isinstance(node, ast.GeneratorExp)):
            written = written.replace(f"({generator})", generator)
        written = re.sub(rf"{_NAMED}(\d+)", lambda found: spelt[int(found[1])], written)
        return written.replace(CAPTURE, "$")

    @property
    def meaning(self) -> str:
        """Python that does not depend on the file's imports, in which `__operands__` holds the operands' values."""
        return written_out(self.code(self.names), [f"__operands__[{at}]" for at in range(len(self.operands))])


class Rewriting(NamedTuple):
    """The alternative of an entry that fits a place. `edits` holds a None if it only gives advice."""

    alternative: Migration
    match: Match
    edits: list[Edits]
    risk: str | None = None
    new: Filled | None = None
    summary: str = "Drop it."

    def fix(self, doubt: str | None = None) -> Fix | None:
        risk, entry = sentences(self.risk, doubt) or None, self.alternative
        return fix(self.summary, *self.edits, risk=risk, note=entry.note, needs=needs_of(entry))


def written_out(code: str, operands: Sequence[str]) -> str:
    return re.sub(r"\$v(\d+)", lambda found: operands[int(found[1])], code)


def rewriting(entry: Migration, anchor: ast.expr, *, patterns_only: bool = False) -> Rewriting | None:
    """None if no alternative fits the code around `anchor`, which names the entry's subject."""
    matches = ((each, _match(each, anchor)) for each in entry.alternatives if each.match or not patterns_only)
    chosen = first_fitting((each, {**match.captures, "match": match.node}, match) for each, match in matches if match)
    return chosen and _rewritten(*chosen)


def _match(alternative: Migration, anchor: ast.expr) -> Match | None:
    if alternative.match:
        return match_around(anchor, alternative.name, alternative.match, alternative.signature)
    is_member = alternative.kind == "attribute" and isinstance(anchor, ast.Attribute)
    return Match(anchor, anchor, {"self": anchor.value} if is_member else {})  # type: ignore[attr-defined]


def filled(
    template: str, captures: Mapping[str, Captured], place: ast.AST | None = None, variables: Sequence[str] = ()
) -> Filled:
    """With `place`, the variables that the template assigns get names that are free there. `variables` exist."""
    tree = parse(template)
    own = {name for name in (*bound_names(tree), *variables) if not name.startswith(CAPTURE)}
    operands = " ".join(ast.unparse(each) for value in captures.values() for each in _expressions(value))
    is_local = all(isinstance(member, ast.Expr) for member in tree.body)
    clashing = [name for name in own if not is_local or re.search(rf"\b{name}\b", operands)]
    filler = _Filler(captures, {name: unused_name(place, name) if place and name in clashing else name for name in own})
    return Filled(filler.visit(tree), filler.operands, filler.names)


def _rewritten(migration: Migration, match: Match) -> Rewriting:
    node = match.node
    member = node if isinstance(node, ast.stmt) else parent(node)
    member = member if isinstance(member, ast.stmt) and (member is node or isinstance(member, ast.Expr)) else None
    if migration.replace is None:
        return Rewriting(migration, match, [None])
    if migration.drop:
        return Rewriting(migration, match, [remove_statement(member) if member else None], _risk(migration, match, []))
    new = filled(migration.replace, match.captures, node)
    value = new.tree.body[0].value if len(new.tree.body) == 1 and isinstance(new.tree.body[0], ast.Expr) else None
    is_target = not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    code, edits = spelt_out(migration, new, match.anchor)
    if value and isinstance(node, ast.expr) and (not is_target or isinstance(value, ast.Attribute | ast.Subscript)):
        edits.append(substitute(node, code, {f"v{at}": each for at, each in enumerate(new.operands)}))
    else:
        edits.append(replace_statement(member, _as_statements(code, new.operands)) if member else None)
    used = [new.operands[int(number)] for number in re.findall(r"\$v(\d+)", code)]
    shown = written_out(code, [text(each) if len(text(each)) <= _WIDEST_OPERAND else "..." for each in new.operands])
    summary = (
        f"Write `{shown}`." if len(shown) <= _WIDEST_SUMMARY and "\n" not in shown else "Write it as it is now done."
    )
    return Rewriting(migration, match, edits, _risk(migration, match, used), new if value else None, summary)


def _as_statements(code: str, operands: Sequence[ast.expr]) -> str:
    """An operand needs no parentheses as a whole argument, target or assigned value."""

    def written(found: re.Match[str]) -> str:
        each = operands[int(found[1])]
        is_whole = re.search(r"(^|[(,=]|\n) *$", code[: found.start()]) and re.match(
            r"$|[,)\n]| =", code[found.end() :]
        )
        return text(each) if is_whole and "\n" not in text(each) and not isinstance(each, ast.Tuple) else operand(each)

    return re.sub(r"\$v(\d+)", written, code)


def _risk(migration: Migration, match: Match, used: list[ast.expr]) -> str | None:
    return sentences(migration.risk, _disturbed(match, used)) or None


def spelt_out(migration: Migration, new: Filled, place: ast.AST) -> tuple[str, list[Edits]]:
    """The template as it is written at a place, and the imports and definitions that it needs."""
    spelt: list[str] = []
    edits: list[Edits] = []
    for dotted in new.names:
        root, dot, rest = dotted.partition(".")
        if root == migration.helper_name:
            helper, needed = define(place, migration)
            spelt.append(helper + dot + rest)
            edits += needed
        else:
            code, imports = _spelling(place, dotted, migration.imports)
            spelt.append(code)
            edits.append(imports)
    return _in_files_quotes(new.code(spelt), place), edits


def _in_files_quotes(code: str, place: ast.AST) -> str:
    outer = enclosing(place, ast.JoinedStr) if is_code(place) else None
    quote = quoted(place, "")[0] if outer is None else "'" if text(outer).endswith('"') else '"'
    return re.sub(r"""'([^'"\\]*)'|"[^"]*"|'[^']*'""", lambda s: s[0] if s[1] is None else quote + s[1] + quote, code)


def _spelling(place: ast.AST, dotted: str, submodules: Sequence[str]) -> tuple[str, Edits]:
    """A name that came by `from` is succeeded by one, unless the file has its package at hand."""
    root = dotted.partition(".")[0]
    if hasattr(builtins, root):
        return dotted, None if bindings_at(place, root) else []
    package = package_of(dotted, submodules)
    known, imports = package_at(place, package)
    if imports == []:
        return reference(place, dotted)
    if package != dotted and _came_by_from(place):
        name, dot, rest = dotted.removeprefix(f"{package}.").partition(".")
        code, needed = reference(place, f"{package}.{name}", from_import=True)
        return code + dot + rest, needed
    direct, needed = reference(place, dotted)
    is_imported_itself = needed == [] and direct.count(".") < dotted.count(".") - package.count(".")
    return (direct, []) if is_imported_itself else (known + dotted.removeprefix(package), imports)


def _came_by_from(place: ast.AST) -> bool:
    return isinstance(place, ast.Name) and any(isinstance(parent(at), ast.ImportFrom) for at in definitions(place))


def _expressions(value: Captured) -> list[ast.expr]:
    if isinstance(value, Rest):
        return [each.value if isinstance(each, ast.Starred) else each for _, each in value.arguments]
    return [] if isinstance(value, Absent) else [value]


def has_effect(node: ast.AST) -> bool:
    """Whether computing it may do something, or give another value the next time."""
    return any(
        isinstance(part, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom)
        or (isinstance(part, ast.Call) and last_name(part) not in _WITHOUT_EFFECT)
        for part in ast.walk(node)
    )


def _disturbed(match: Match, used: list[ast.expr]) -> str | None:
    captured = (each for value in (*match.captures.values(), *match.ignored) for each in _expressions(value))
    acting = sorted(filter(has_effect, captured), key=start)
    for each in acting:
        if used.count(each) != 1:
            return f"`{text(each)}` is then {'computed more than once' if each in used else 'no longer computed'}."
    order = [each for each in used if each in acting]
    if order != sorted(order, key=start):
        return f"`{text(order[0])}` and `{text(order[-1])}` are then computed in another order."
    return None


class _Filler(ast.NodeTransformer):
    def __init__(self, captures: Mapping[str, Captured], variables: Mapping[str, str]) -> None:
        self._captures, self._variables = captures, variables
        self.operands: list[ast.expr] = []
        self.names: list[str] = []

    def _operand(self, value: ast.expr) -> ast.expr:
        if isinstance(value, ast.Starred):
            return ast.Starred(self._operand(value.value), ast.Load())
        if value not in self.operands:
            self.operands.append(value)
        return ast.Name(f"{CAPTURE}v{self.operands.index(value)}", ast.Load())

    def _captured(self, node: ast.AST) -> Captured | None:
        return self._captures.get(capture_name(node) or "")

    def _qualified(self, dotted: str) -> ast.expr:
        self.names.append(dotted)
        return ast.Name(f"{_NAMED}{len(self.names) - 1}", ast.Load())

    def visit_Name(self, node: ast.Name) -> Any:
        value = self._captured(node)
        if isinstance(value, Absent):
            return self.visit(ast.parse(str(value.default), mode="eval").body)
        if isinstance(value, Rest):
            return ast.Tuple([self._operand(each) for _, each in value.arguments], ast.Load())
        if value is not None:
            return self._operand(value)
        return ast.Name(self._variables[node.id], node.ctx) if node.id in self._variables else self._qualified(node.id)

    def visit_arg(self, node: ast.arg) -> Any:
        return ast.arg(self._variables[node.arg])

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        dotted = dotted_name(node)
        is_qualified = dotted and dotted.partition(".")[0] not in self._variables
        return self._qualified(str(dotted)) if is_qualified else self.generic_visit(node)

    def visit_Starred(self, node: ast.Starred) -> Any:
        rest = self._captured(node)
        return (
            [self._operand(each) for _, each in rest.arguments] if isinstance(rest, Rest) else self.generic_visit(node)
        )

    def visit_keyword(self, node: ast.keyword) -> Any:
        value = self._captured(node.value) if isinstance(node.value, ast.Name) else None
        if isinstance(value, Rest) and not node.arg:
            return [ast.keyword(None if name == "**" else name, self._operand(each)) for name, each in value.arguments]
        return None if isinstance(value, Absent) and is_optional(node.value) else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> Any:
        """A keyword that the template writes gives way to the same one among `$**rest`."""
        node.args = [each for each in node.args if not (is_optional(each) and isinstance(self._captured(each), Absent))]
        rests = [self._captured(each.value) for each in node.keywords if not each.arg]
        given = {name for rest in rests if isinstance(rest, Rest) for name, _ in rest.arguments}
        node.keywords = [each for each in node.keywords if not each.arg or each.arg not in given]
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        """A test that is a literal at this place chooses its branch."""
        value = self._captured(node.test) if isinstance(node.test, ast.Name) else None
        test = ast.parse(str(value.default), mode="eval").body if isinstance(value, Absent) else value
        if isinstance(test, ast.Constant):
            return self.visit(node.body if test.value else node.orelse)
        return self.generic_visit(node)
