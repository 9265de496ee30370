"""Single definitions of a wheel: their source, their signature, and their value without importing the package."""

from __future__ import annotations
import __future__

import ast
import builtins
import importlib
import pkgutil
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from autofix.patterns.api import Api

from .facts import statements, targets


class Definition(NamedTuple):
    module: str
    node: ast.stmt


class Wheel:
    def __init__(self, path: Path) -> None:
        self.library, self.version = path.name.split("-")[:2]
        self.api = Api(lambda library: tuple(map(int, self.version.split(".")[:2])))
        self._archive = zipfile.ZipFile(path)
        self._files = set(self._archive.namelist())
        self._trees: dict[str, ast.Module] = {}
        self._scopes: dict[str, _LazyNames] = {}

    def tree(self, module: str) -> ast.Module:
        if module not in self._trees:
            stem = module.replace(".", "/")
            file = next((file for file in (f"{stem}.py", f"{stem}/__init__.py") if file in self._files), None)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._trees[module] = ast.parse(self._archive.read(file) if file else "")
        return self._trees[module]

    def modules_with(self, *words: str) -> Iterator[str]:
        for file in sorted(self._files):
            content = self._archive.read(file).decode(errors="replace") if file.endswith(".py") else ""
            if all(word in content for word in words):
                yield file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    def definition(self, dotted: str) -> Definition | None:
        """A module-level name, or a member of a class or of its bases."""
        owner, _, name = dotted.rpartition(".")
        if self.api.is_class(owner):
            for module, holder in filter(None, map(self.definition, self.api.ancestors(owner))):
                if node := _last_binding(getattr(holder, "body", []), name):
                    return Definition(module, node)
            return None
        module, _, name = (self.api.definition(dotted) or dotted).rpartition(".")
        node = _last_binding(self.tree(module).body, name)
        return Definition(module, node) if node else None

    def signature(self, dotted: str) -> ast.arguments | None:
        """Of a function, a method or a class, without `self`. A dataclass's fields are given as keywords."""
        found = self.definition(dotted)
        if found and isinstance(found.node, ast.ClassDef):
            if any("dataclass" in ast.unparse(decorator) for decorator in found.node.decorator_list):
                return self._fields(dotted)
            return self.signature(f"{dotted}.__init__")
        if not found or not isinstance(found.node, ast.FunctionDef):
            return None
        if any("property" in ast.unparse(decorator) for decorator in found.node.decorator_list):
            return None
        signature = ast.parse(f"def _({ast.unparse(found.node.args)}): ...").body[0].args
        signature.args = [parameter for parameter in signature.args if parameter.arg not in ("self", "cls")]
        return signature

    def _fields(self, dotted: str) -> ast.arguments:
        fields: dict[str, ast.expr | None] = {}
        for _, holder in reversed(list(filter(None, map(self.definition, self.api.ancestors(dotted))))):
            for member in getattr(holder, "body", []):
                if isinstance(member, ast.AnnAssign):
                    given = {keyword.arg: keyword.value for keyword in getattr(member.value, "keywords", ())}
                    fields[ast.unparse(member.target)] = given.get("default", member.value)
        return ast.arguments([], [], None, [ast.arg(name) for name in fields], list(fields.values()), None, [])

    def value(self, dotted: str) -> Any:
        """Runs the definition, and those that it turns out to need. Other libraries are the installed ones."""
        owner, _, name = dotted.rpartition(".")
        if not self.api.is_class(owner):
            module, _, name = (self.api.definition(dotted) or dotted).rpartition(".")
            if module.partition(".")[0] != self.library:
                return pkgutil.resolve_name(f"{module}.{name}".lstrip("."))
            return self._scope(module)[name]
        if not (method := self.definition(dotted)):
            raise AttributeError(dotted)
        return self._scope(method.module).run(method.node)[name]

    def _scope(self, module: str) -> _LazyNames:
        return self._scopes.setdefault(module, _LazyNames(self, module))


class _LazyNames(dict[str, Any]):
    """Stands in for a module's builtins, where Python looks for every name that the module has not bound."""

    def __init__(self, wheel: Wheel, module: str) -> None:
        self._wheel, self._module = wheel, module
        self._globals: dict[str, Any] = {"__name__": __name__, "__builtins__": self}
        super().__init__(__import__=builtins.__import__)

    def __missing__(self, name: str) -> Any:
        if name in self._globals:
            return self._globals[name]
        body, dotted = self._wheel.tree(self._module).body, f"{self._module}.{name}"
        home = self._wheel.api.definition(dotted) or dotted
        if isinstance(_last_binding(body, name), ast.ImportFrom) and home != dotted:
            return importlib.import_module(home) if self._wheel.api.is_module(home) else self._wheel.value(home)
        for member in body:
            if _last_binding([member], name):
                self.run(member, self._globals)
        return self._globals[name] if name in self._globals else vars(builtins)[name]

    def run(self, node: ast.stmt, names: dict[str, Any] | None = None) -> dict[str, Any]:
        names = {} if names is None else names
        code = compile(ast.Module([node], []), self._module, "exec", __future__.annotations.compiler_flag)
        self._globals["__package__"] = self._module.rpartition(".")[0]
        exec(code, self._globals, names)
        return names


def _last_binding(body: list[ast.stmt], name: str) -> ast.stmt | None:
    return next((node for node in reversed(list(statements(body))) if name in _bound_by(node)), None)


def _bound_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    return [target.id for target in targets(node) if isinstance(target, ast.Name)]


def written(signature: ast.arguments) -> str:
    """Without annotations, and with `...` for each default that is no literal."""
    for parameter in ast.walk(signature):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    signature.defaults = [_literal(default) for default in signature.defaults]
    signature.kw_defaults = [default and _literal(default) for default in signature.kw_defaults]
    return ast.unparse(signature)


def _literal(default: ast.expr) -> ast.expr:
    try:
        ast.literal_eval(default)
    except ValueError:
        return ast.Constant(...)
    return default
