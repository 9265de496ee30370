"""The classes that a value may have, through the lists of the libraries' `returns.toml`."""

from __future__ import annotations

import ast
from functools import cache
from types import GeneratorType

from autofix.patterns.catalogue import texts_of
from autofix.patterns.receivers import is_supplied_by_project
from autofix.patterns.targets import api_for, is_covered
from autofix.rules import (
    base_names,
    creators,
    enclosing,
    instance_classes,
    is_code,
    last_name,
    module_of,
    name_matches,
    qualified_name,
)
from autofix.sources.documents import parse_toml
from autofix.versions.libraries import library_named

Way = tuple[str, ...]
"""A class and its ancestors. It is empty where the class is unknown."""
_DISPLAYS: dict[type, type] = {
    ast.Dict: dict,
    ast.DictComp: dict,
    ast.List: list,
    ast.ListComp: list,
    ast.Set: set,
    ast.SetComp: set,
    ast.Tuple: tuple,
    ast.JoinedStr: str,
    ast.Slice: slice,
    ast.GeneratorExp: GeneratorType,
}
_CONVERSIONS = tuple(f"builtins.{kind.__name__}" for kind in (dict, list, set, tuple, str, int, float, bool, map))


def ways_of(node: ast.AST) -> list[Way]:
    """One for each way in which the value may be made. `None` is left out."""
    # An annotation such as `Tuple[...]` often outlives the code that it described.
    ways = [() if way and way[0].startswith("typing.") else way for way in _Typing().of(node)] or [()]
    if not is_code(node):
        return ways
    api = api_for(module_of(node))
    return [(*way, *(ancestor for name in way for ancestor in api.ancestors(name))) for way in ways]


def classes_of(access: ast.Attribute) -> Way:
    """The libraries' classes in which a member is looked up, if every way of making the object agrees on them."""
    ways = [tuple(name for name in way if is_covered(module_of(access), name)) for way in ways_of(access.value)]
    is_agreed = all(ways) and len({way[0] for way in ways}) == 1
    return ways[0] if is_agreed and not is_supplied_by_project(access) else ()


@cache
def _returns(library: str) -> dict[str, list[tuple[str, str]]]:
    """By the last name of what gives a value: its full name, and the value's class."""
    index: dict[str, list[tuple[str, str]]] = {}
    for _, text in texts_of(library, "returns"):
        for kind, sources in parse_toml(text).items():
            for source in sources:
                name = source.rpartition(".")[2]
                index.setdefault("*" if "*" in name else name, []).append((source, kind))
    return index


def _result_of(*sources: str) -> Way:
    for source in sources:
        index = _returns(library.name) if (library := library_named(source)) else {}
        for row, kind in (*index.get(source.rpartition(".")[2], ()), *index.get("*", ())):
            if row == source or name_matches(source, row):
                return (kind, *(_result_of(kind) if kind != source else ()))
    return ()


def _declared(node: ast.AST) -> list[Way]:
    """An annotation of `float` admits integers too."""
    return [() if "builtins.float" in way else tuple(way) for way in instance_classes(node)]


class _Typing:
    """A value that is made from itself, as in a loop, has the classes that it has on entering."""

    def __init__(self) -> None:
        self._known: dict[ast.AST, list[Way]] = {}

    def of(self, node: ast.AST) -> list[Way]:
        sources = (each for each in creators(node) if not (isinstance(each, ast.Constant) and each.value is None))
        ways = list(dict.fromkeys(way for source in sources for way in self._made_by(source)))
        if not all(ways) and (annotated := _declared(node)) and all(annotated):
            return [(*way, *_result_of(*way)) for way in annotated]
        return ways

    def _made_by(self, source: ast.AST) -> list[Way]:
        if source not in self._known:
            self._known[source] = []
            ways = self._find(source)
            created = _declared(source) if not all(ways) else ()
            self._known[source] = [(*way, *_result_of(*way)) for way in created] if any(created) else ways
        return self._known[source]

    def _find(self, source: ast.AST) -> list[Way]:
        if isinstance(source, ast.UnaryOp) and isinstance(source.op, ast.USub):
            return self.of(source.operand)
        if kind := type(source.value) if isinstance(source, ast.Constant) else _DISPLAYS.get(type(source)):
            return [(f"builtins.{kind.__name__}",)]
        if isinstance(source, ast.Subscript):
            return self._members(source.value, self._item(source.slice))
        named = source.func if isinstance(source, ast.Call) else source
        if named is not source and last_name(named) == "super" and (inside := enclosing(source, ast.ClassDef)):
            return [(*base_names(inside), *_result_of(*base_names(inside)))]
        if not is_code(source) or not isinstance(named, ast.Name | ast.Attribute):
            return [()]
        dotted = qualified_name(named)
        if dotted in ("copy.copy", "copy.deepcopy") and isinstance(source, ast.Call) and source.args:
            return self.of(source.args[0])
        if dotted in _CONVERSIONS and named is not source:
            return [(str(dotted),)]
        if dotted and (way := _result_of(dotted)):
            return [way]
        return self._members(named.value, named.attr) if isinstance(named, ast.Attribute) and not dotted else [()]

    def _item(self, index: ast.expr) -> str:
        """The member that stands for a subscript, such as `item_by_str`."""
        if isinstance(index, ast.Compare) or isinstance(
            getattr(index, "op", None), ast.BitAnd | ast.BitOr | ast.Invert
        ):
            return "item_by_mask"
        kinds = {way[0].rpartition(".")[2] if way else "" for way in self.of(index)}
        return f"item_by_{kinds.pop() if len(kinds) == 1 else ''}"

    def _members(self, holder: ast.expr, member: str) -> list[Way]:
        return [_result_of(*(f"{name}.{member}" for name in way)) for way in self.of(holder)]
