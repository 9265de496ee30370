"""Which `torch.save` wrote the file that a `torch.load` reads."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from autofix.flow.constants import possible_values, string
from autofix.flow.entries import argument, entries
from autofix.flow.graph import Step
from autofix.flow.links import assigned_to as assigned_to
from autofix.flow.links import containers, is_target
from autofix.flow.sources import backward
from autofix.flow.values import origins, uses
from autofix.index.document import memoised
from autofix.index.imports import imported_paths
from autofix.index.module import Module
from autofix.index.names import calls_to
from autofix.index.tree import is_code, last_name, module_of, parent

_MOST_NEIGHBOURS = 40
_KEEP_THE_FILE = ("open", "str", "fspath", "abspath", "expanduser")


@memoised()
def nearby_modules(module: Module, word: str) -> tuple[Module, ...]:
    """The module itself, and those with this text that it imports, that import it, or that lie beside it."""
    project = module.project
    paths = dict.fromkeys(path for group in _neighbours(module) if len(group) <= _MOST_NEIGHBOURS for path in group)
    found = (project.module(path) for path in paths if word in (project.read_text(path) or ""))
    return tuple(dict.fromkeys(filter(None, (module, *found))))


def _neighbours(module: Module) -> tuple[list[Path], ...]:
    files, folder = module.project.files, module.path.parent
    beside = [folder / name for name in files.listing(folder) if name.endswith(".py")]
    return imported_paths(module), beside, files.importers(module.path.stem)


def looped_values(target: ast.AST) -> list[ast.AST]:
    """What was put into the containers from which a loop gives this variable its values."""
    return [end.node for end in backward(Step(target), containers).ends if not end.keys] if is_target(target) else []


def is_matched_by_path(load: ast.Call) -> bool:
    """Whether `saved_values` names the file's writers by its path, with no neighbour left unread."""
    path, module = argument(load, "f", 0), module_of(load)
    if path is None or _written_to(path, _saves([module])):
        return path is not None
    is_complete = all(len(group) <= _MOST_NEIGHBOURS for group in _neighbours(module))
    return is_complete and bool(_written_to(path, _saves(nearby_modules(module, "torch.save("))))


@memoised(frozenset())
def file_names(path: ast.AST, depth: int = 4) -> set[str]:
    """The last parts that a path may have, with `*` for what varies."""
    found: set[str] = set()
    for source in origins(path) if depth else ():
        name, given = last_name(source), getattr(source, "args", None)
        if known := {value for value in possible_values(source) if isinstance(value, str)}:
            found |= known
        elif isinstance(source, ast.JoinedStr):
            found.add("".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in source.values))
        elif isinstance(source, ast.BinOp) and isinstance(source.op, ast.Mod):
            found |= {re.sub(r"%[\d.]*\w", "*", each) for each in file_names(source.left, depth - 1)}
        elif isinstance(source, ast.BinOp):
            found |= {"*" * isinstance(source.op, ast.Add) + each for each in file_names(source.right, depth - 1)}
        elif isinstance(source, ast.Call) and isinstance(source.func, ast.Attribute) and name == "format":
            found |= {re.sub(r"\{[^}]*\}", "*", each) for each in file_names(source.func.value, depth - 1)}
        elif isinstance(source, ast.Call) and given and name in (*_KEEP_THE_FILE, "join", "joinpath", "Path"):
            found |= file_names(given[0 if name in _KEEP_THE_FILE else -1], depth - 1)
        elif isinstance(holder := parent(source), ast.withitem):
            found |= file_names(holder.context_expr, depth - 1)
    return {re.split(r"[/\\]", each)[-1] for each in found}


@memoised()
def _identities(path: ast.AST) -> set[object]:
    """What two expressions have in common if they name one file."""
    found: set[object] = {name for name in file_names(path) if re.search(r"\w", name.rpartition(".")[0] or name)}
    for source in origins(path):
        holder = parent(source)
        opened = holder.context_expr if isinstance(holder, ast.withitem) else source
        if isinstance(opened, ast.Call) and last_name(opened) in _KEEP_THE_FILE and opened.args:
            found |= set(origins(opened.args[0]))
        elif isinstance(source, ast.Attribute) and is_code(source):
            found.add((module_of(source), last_name(source.value), source.attr))
        elif not isinstance(source, ast.Constant):
            found.add(source)
    return found


def _is_same_file(one: set[object], other: set[object]) -> bool:
    patterns = [(a, b) for a in one for b in other if isinstance(a, str) and isinstance(b, str)]
    return not one.isdisjoint(other) or any(_fits(a, b) or _fits(b, a) for a, b in patterns)


def _fits(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(r"\d+".join(map(re.escape, pattern.split("*"))), name))


def _keys_read(load: ast.Call) -> set[str]:
    accesses = (parent(use) for use in uses(load))
    return {key for access in accesses if isinstance(access, ast.Subscript) and (key := string(access.slice))}


def _saves(modules: Iterable[Module]) -> Iterator[tuple[ast.Call, ast.expr, ast.expr]]:
    for other in modules:
        for save in calls_to(other, "torch.save"):
            if (value := argument(save, "obj", 0)) and (path := argument(save, "f", 1)):
                yield save, value, path


@memoised()
def saved_values(load: ast.Call) -> tuple[tuple[ast.Call, ast.expr], ...]:
    """Each save that may have written the file, with what it saved.

    They are matched by the path. Where the user names the file, they are matched by the keys that are read from it.
    """
    path, module = argument(load, "f", 0), module_of(load)
    if path is None:
        return ()
    if own := _written_to(path, _saves([module])):
        return own
    saves = list(_saves(nearby_modules(module, "torch.save(")))
    found = _written_to(path, saves)
    if saves and not found and not any(file_names(path)) and len(keys := _keys_read(load)) > 1:
        return tuple((save, value) for save, value, _ in saves if keys <= {entry.name for entry in entries(value).all})
    return found


def _written_to(
    path: ast.expr, saves: Iterable[tuple[ast.Call, ast.expr, ast.expr]]
) -> tuple[tuple[ast.Call, ast.expr], ...]:
    return tuple((save, value) for save, value, other in saves if _is_same_file(_identities(path), _identities(other)))
