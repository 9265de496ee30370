"""Whether an imported name is of use beyond the module that imports it."""

from __future__ import annotations

import ast
import re

from autofix.index.imports import importers
from autofix.index.module import Module
from autofix.index.scopes import bound_name, scope_of
from autofix.index.tree import module_of, parent


def is_exported(alias: ast.alias) -> bool:
    """Whether something other than the module's own expressions may reach an imported name."""
    module, name = module_of(alias), bound_name(alias)
    if module.path.stem == "__init__" or alias.asname == alias.name or isinstance(scope_of(alias), ast.ClassDef):
        return True
    if any(_names_it(node.value, name) for node in module.nodes(ast.Constant) if not _is_docstring(node)):
        return True
    if scope_of(alias) is not module.tree:
        return False
    others = importers(module, name, holding=[name, "import *"], required=module.path.stem)
    return others is None or any(_takes(other, module, name) for other in others)


def _is_docstring(node: ast.Constant) -> bool:
    return isinstance(parent(node), ast.Expr)


def _names_it(value: object, name: str) -> bool:
    """An entry of `__all__`, a quoted annotation, or a key for `globals()`."""
    if not isinstance(value, str) or name not in value:
        return False
    return re.fullmatch(rf"([\w.]+\[)*{name}([.\[\]|,].*)?", value) is not None


def _takes(other: Module, module: Module, name: str) -> bool:
    stem = module.path.stem
    for line in other.nodes(ast.ImportFrom):
        if (line.module or "").rpartition(".")[2] == stem:
            names = [alias.name for alias in line.names]
            if name in names or ("*" in names and (other.names(name) or other.path.stem == "__init__")):
                return True
    return bool(other.attributes(name)) and other.mentions(stem)
