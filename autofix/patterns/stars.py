"""Which of a file's star imports of libraries a name came by."""

from __future__ import annotations

import ast
import builtins

from autofix.index.imports import star_imports
from autofix.patterns.api import library_of
from autofix.patterns.gone import gone
from autofix.patterns.table import LIBRARIES
from autofix.patterns.targets import api_for, is_watched
from autofix.rules import Module, definitions


def library_stars(module: Module) -> dict[str, ast.ImportFrom]:
    """By the module that each names. Empty if the file has another star import too, which might give anything."""
    stars = {"." * line.level + (line.module or ""): line for line in star_imports(module)}
    return stars if all(not line.level and is_watched(module, name) for name, line in stars.items()) else {}


def unbound_names(module: Module) -> list[ast.Name]:
    return [use for use in module.nodes(ast.Name) if _is_unbound(module, use)]


def _is_unbound(module: Module, use: ast.Name) -> bool:
    if not isinstance(use.ctx, ast.Load) or use.id.startswith("_") or hasattr(builtins, use.id):
        return False
    return not definitions(use) and not any(isinstance(other.ctx, ast.Store) for other in module.names(use.id))


def came_by_star(module: Module, use: ast.Name, package: str) -> bool:
    """Whether a name that nothing else binds is one that the package had, and has lost."""
    return _is_unbound(module, use) and _has_lost(module, f"{package}.{use.id}")


def giver_of(module: Module, name: str) -> str | None:
    """The last starred module that has lost the name, or hides it. None if another may still give it.

    A module that is gone as a whole counts in any case, since its star can go only once the name is imported.
    """
    api, stars = api_for(module), {package: f"{package}.{name}" for package in library_stars(module)}
    former = [package for package, dotted in stars.items() if _has_lost(module, dotted) or api.left_out_of_star(dotted)]
    others = (dotted for package, dotted in stars.items() if package not in former and not gone(module, package))
    return former[-1] if former and (gone(module, former[-1]) or all(map(api.lacks, others))) else None


def _has_lost(module: Module, dotted: str) -> bool:
    lost = gone(module, dotted)
    return bool(lost and (lost.entry or (library_of(dotted) in LIBRARIES and api_for(module).last_definition(dotted))))
