"""What import statements name, inside the project and outside it."""

from __future__ import annotations

import ast
from collections.abc import Sequence, Set
from pathlib import Path

from autofix.index.document import memoised
from autofix.index.import_index import taken
from autofix.index.limits import gives_up
from autofix.index.module import Module
from autofix.index.scopes import bindings_in
from autofix.index.tree import module_of, parent
from autofix.versions.targets import LIBRARIES

_MOST_STAR_IMPORTS = 40


@memoised("")
def module_name(module: Module) -> str:
    package = module.project.files.package_name(module.folder)
    stem = "" if module.path.stem == "__init__" else module.path.stem
    return f"{package}.{stem}".strip(".")


@memoised("")
def absolute_module(statement: ast.ImportFrom) -> str:
    """The module of `from ... import`, with leading dots resolved as far as the packages around the file tell."""
    if not statement.level:
        return statement.module or ""
    module = module_of(statement)
    package = module.project.files.package_name(module.folder).split(".")
    kept = package[: max(len(package) - statement.level + 1, 0)]
    return ".".join(filter(None, [*kept, statement.module]))


def imported_name(alias: ast.alias) -> str:
    """The dotted name of what an import binds: `a` for `import a.b`, `a.b` for `from a import b`."""
    statement = parent(alias)
    if isinstance(statement, ast.ImportFrom):
        return f"{absolute_module(statement)}.{alias.name}".lstrip(".")
    return alias.name if alias.asname else alias.name.partition(".")[0]


@memoised(None)
def _locate(module: Module, dotted: str, level: int = 0) -> Path | None:
    return module.project.files.module_path(module.folder, dotted, level)


def _load(module: Module, path: Path | None) -> Module | None:
    return module.project.module(path) if path and path.suffix == ".py" else None


def project_module(module: Module, dotted: str) -> Module | None:
    """The project's module that `import dotted` would load here."""
    return _load(module, _locate(module, dotted)) if dotted else None


def is_vendored(module: Module, library: str) -> bool:
    """Whether importing a library here loads the project's own copy, or its own module of that name."""
    return library in LIBRARIES and _locate(module, library) is not None


def is_projects_own(module: Module, package: str) -> bool:
    """The same for any package. A plain folder, such as `lightning/` for its recipes, loses to an installed one."""
    found = _locate(module, package)
    return found is not None and (package in LIBRARIES or found.suffix == ".py")


@memoised()
def imported_bindings(alias: ast.alias) -> tuple[ast.AST, ...]:
    """What an import leads to inside the project: bindings in another module, or that module's tree."""
    module, statement = module_of(alias), parent(alias)
    if not isinstance(statement, ast.ImportFrom):
        found = project_module(module, imported_name(alias))
        return (found.tree,) if found else ()
    dotted = statement.module or ""
    if submodule := _load(module, _locate(module, f"{dotted}.{alias.name}".lstrip("."), statement.level)):
        package = _load(module, _locate(module, dotted, statement.level))
        if package is None or package is module or not bindings_in(package.tree, alias.name):
            return (submodule.tree,)
    origin = _load(module, _locate(module, dotted, statement.level))
    return module_member(origin, alias.name) if origin else ()


@memoised()
def module_member(module: Module, name: str) -> tuple[ast.AST, ...]:
    """The bindings of `module.name`: its own, those of its star imports, or a submodule's tree."""
    if own := bindings_in(module.tree, name):
        return tuple(own)
    if module.path.stem == "__init__" and (submodule := _load(module, _locate(module, name, 1))):
        return (submodule.tree,)
    return star_imported(module, name)


def star_imports(module: Module) -> list[ast.ImportFrom]:
    if "star imports" not in module.facts:
        module.facts["star imports"] = [each for each in module.nodes(ast.ImportFrom) if each.names[0].name == "*"]
    return module.facts["star imports"]  # type: ignore[no-any-return]


def star_imported(module: Module, name: str) -> tuple[ast.AST, ...]:
    statements = star_imports(module)
    if len(statements) > _MOST_STAR_IMPORTS:
        # A package that gathers hundreds of modules is searched first where the name suggests.
        plain = name.lower().replace("_", "")
        likely = [each for each in statements if (each.module or "").rpartition(".")[2].replace("_", "") in plain]
        found = _gathered(module, name, likely)
        if found or gives_up(module, len(statements), _MOST_STAR_IMPORTS, f"the star imports of {module_name(module)}"):
            return found
    return _gathered(module, name, statements)


def _gathered(module: Module, name: str, statements: list[ast.ImportFrom]) -> tuple[ast.AST, ...]:
    for statement in reversed(statements):
        path = _locate(module, statement.module or "", statement.level)
        content = module.project.text_of(path) if path and path.suffix == ".py" else ""
        origin = _load(module, path) if name in content or "import *" in content else None
        if origin and (found := module_member(origin, name)):
            return found
    return ()


def outside_star_imports(module: Module) -> list[str]:
    return [
        absolute_module(statement)
        for statement in star_imports(module)
        if not _locate(module, statement.module or "", statement.level)
        or absolute_module(statement).partition(".")[0] in LIBRARIES
    ]


def imported_paths(module: Module) -> list[Path]:
    """The project's files that this module's import statements name."""
    found: list[Path | None] = []
    for plain in module.nodes(ast.Import):
        found += [_locate(module, alias.name) for alias in plain.names]
    for statement in module.nodes(ast.ImportFrom):
        dotted = statement.module or ""
        origin = _locate(module, dotted, statement.level)
        found.append(origin)
        if (origin and origin.suffix != ".py") or (origin and origin.stem == "__init__"):
            names = (f"{dotted}.{alias.name}".lstrip(".") for alias in statement.names)
            found += [_locate(module, name, statement.level) for name in names]
    return [path for path in dict.fromkeys(found) if path and path.suffix == ".py"]


def imports_library(module: Module, *libraries: str) -> bool:
    """Whether the module imports from one of these top-level packages, itself or by `from own_module import *`."""
    return not packages_in_reach(module).isdisjoint(libraries)


def packages_in_reach(module: Module) -> Set[str]:
    is_plain = 0 < len(star_imports(module)) <= _MOST_STAR_IMPORTS and module.path.stem != "__init__"
    return _with_starred(module) if is_plain else top_level_imports(module)


@memoised(frozenset())
def _with_starred(module: Module) -> frozenset[str]:
    origins = (_load(module, _locate(module, line.module or "", line.level)) for line in star_imports(module))
    return frozenset(top_level_imports(module)).union(*(packages_in_reach(origin) for origin in origins if origin))


def top_level_imports(module: Module) -> set[str]:
    if "top-level imports" not in module.facts:
        plain = (alias.name for statement in module.nodes(ast.Import) for alias in statement.names)
        sources = (statement.module or "" for statement in module.nodes(ast.ImportFrom) if not statement.level)
        module.facts["top-level imports"] = {name.partition(".")[0] for name in (*plain, *sources)}
    return module.facts["top-level imports"]  # type: ignore[no-any-return]


def importers(
    module: Module, name: str | None = None, holding: Sequence[str] = (), *, required: str = ""
) -> list[Module] | None:
    """The project's modules that may use this one, or its member `name`. None if there are too many to read.

    With `holding`, those whose text has none of these fragments, or lacks `required`, are left out, and so need not
    be parsed. None is recorded as by `gives_up`.
    """
    project = module.project
    own_word = module.path.parent.name if module.path.stem == "__init__" else module.path.stem
    words = [own_word, name] if name else [own_word]
    if name and bindings_in(module.tree, name):
        words = list(map(taken, words))
    paths = project.files.users(module.path, words, holding, required, project.effort.factor)
    if paths is None:
        project.effort.abandon(f"the many files that import {own_word}")
        return None
    return [found for path in paths if (found := project.module(path))]
