"""Adding and moving imports."""

from __future__ import annotations

import ast
import sys
from collections import defaultdict
from collections.abc import Mapping

from autofix.index.imports import imported_name
from autofix.index.names import binding_name
from autofix.index.reaching import bindings_at, is_bound_at
from autofix.index.scopes import bindings_by_scope, bound_name
from autofix.index.tree import ancestors, last_name, module_of, parent, start, statement
from autofix.rewrite.concrete import Outline
from autofix.rewrite.expressions import rename
from autofix.rewrite.items import remove_items
from autofix.rewrite.layout import Edits
from autofix.rewrite.statements import insert_after, insert_before, replace_statement


def reference(place: ast.AST, dotted: str, *, from_import: bool = False) -> tuple[str, Edits]:
    """How to write a qualified name at a place, and the import that this needs, if any.

    An import that the file already has is used. Otherwise `import top` is added, or with `from_import`,
    `from package import name`. Only names that `import top` makes reachable may be asked for without it.
    """
    known = _through_existing_import(place, dotted)
    package, _, name = dotted.rpartition(".")
    if known and not (from_import and known.count(".") > 1):
        return known, []
    module = module_of(place)
    if from_import and package and not bindings_by_scope(module, name):
        return name, add_import(place, f"from {package} import {name}")
    top = dotted.partition(".")[0]
    if bindings_at(place, top) and _through_existing_import(place, top) != top:
        return dotted, None
    return dotted, add_import(place, f"import {package if from_import and package else top}")


def _through_existing_import(place: ast.AST, dotted: str) -> str | None:
    found = []
    for alias in module_of(place).nodes(ast.alias):
        local = bound_name(alias)
        if alias.asname is None and local not in dotted.split("."):
            continue
        imported = binding_name(alias) or ""
        if not f"{dotted}.".startswith(f"{imported}.") or not is_bound_at(place, local):
            continue
        if all(binding_name(binding) == imported for binding in bindings_at(place, local)):
            found.append(local + dotted[len(imported) :])
    return min(found, key=lambda code: code.count("."), default=None)


def add_import(place: ast.AST, code: str) -> Edits:
    """Add an import statement among the top-level imports that precede a place.

    For a package that the file imports only in a function or under a guard, it goes there, and so stays optional.
    """
    module = module_of(place)
    if late := _late_import(place, code.split()[1].partition(".")[0]):
        return insert_before(late, code)
    user = next(node for node in (place, *ancestors(place)) if parent(node) is module.tree)
    earlier = [member for member in module.tree.body if start(member) < start(user)]
    imports = [member for member in earlier if isinstance(member, ast.Import | ast.ImportFrom)]
    ordinary = [member for member in imports if getattr(member, "module", None) != "__future__"]
    if ordinary and code.split()[1].partition(".")[0] in sys.stdlib_module_names:
        return insert_before(ordinary[0], code)
    if imports:
        return insert_after(imports[-1], code)
    assert isinstance(user, ast.stmt)
    has_docstring = ast.get_docstring(module.tree) is not None
    return insert_before([*earlier[has_docstring:], user][0], code)


def _late_import(place: ast.AST, package: str) -> ast.stmt | None:
    module = module_of(place)
    aliases = [alias for alias in module.nodes(ast.alias) if imported_name(alias).partition(".")[0] == package]
    if package in sys.stdlib_module_names or any(parent(statement(alias)) is module.tree for alias in aliases):
        return None
    for alias in aliases:
        is_for_types = last_name(getattr(parent(statement(alias)), "test", None)) == "TYPE_CHECKING"
        if not is_for_types and list(bindings_at(place, bound_name(alias))) == [alias]:
            return statement(alias)
    return None


def move_imports(moves: Mapping[ast.alias, str | None]) -> Edits:
    """Import names of one statement from new qualified names, or drop them (None).

    The name that the file uses is kept, with `as` where the new one differs.
    """
    line = parent(next(iter(moves)))
    assert isinstance(line, ast.Import | ast.ImportFrom)
    by_package: dict[str, list[str]] = defaultdict(list)
    for alias, dotted in moves.items():
        if dotted is not None:
            package, _, name = dotted.rpartition(".")
            local = alias.asname or alias.name
            if "." in local:
                return None
            by_package[package].append(name if name == local else f"{name} as {local}")
    lines = [f"from {package} " * bool(package) + f"import {', '.join(names)}" for package, names in by_package.items()]
    if not lines:
        return remove_items(*moves)
    if len(moves) < len(line.names):
        removal, addition = remove_items(*moves), insert_after(line, "\n".join(lines))
        return None if removal is None or addition is None else removal + addition
    keeps_names = all(dotted and dotted.endswith(f".{alias.name}") for alias, dotted in moves.items())
    if keeps_names and len(lines) == 1 and isinstance(line, ast.ImportFrom):
        from autofix.rewrite.transformers import RepointImport

        outline = Outline(line, line.names)
        return outline.edits(outline.transformed(RepointImport(next(iter(by_package)))))
    return replace_statement(line, "\n".join(lines))


def rename_import(alias: ast.alias, name: str) -> Edits:
    """Import another name from the same module. Unless there is an `as`, the rule renames the uses too."""
    return rename(alias, name)
