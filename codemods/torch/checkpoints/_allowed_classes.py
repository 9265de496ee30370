"""How a class that a checkpoint needs is written in a list for `safe_globals`."""

import ast
import re

from autofix.ml.checkpoint_files import nearby_modules, saved_values
from autofix.rules import (
    Edits,
    Module,
    bindings_at,
    has_reached,
    imported_bindings,
    imported_paths,
    importers,
    imports_library,
    is_bound_at,
    module_of,
    origins,
    quoted,
    reference,
)

from ._pickled import ARRAY, DEFAULTDICT, PATH, PLAIN_DATA, SCALAR, Pickled, of_class

# No object dtype: it would let an array hold anything.
_NUMERIC_TYPE_CODES = "?bBhHiIlLefd"
_INSTANCES = {PATH: "__import__('pathlib').Path()", ARRAY: "np.ones(2)", SCALAR: "np.float64(1)"}


def named_in_error(load: ast.Call, error: str) -> list[Pickled]:
    """The file chose the name in the message, so it is allowed only if it is known to be harmless."""
    match = re.search(r"GLOBAL ([\w.]+) was not|but got <class '(numpy)\.", error)
    dotted = (match[1] or match[2]) if match else ""
    package, _, name = dotted.rpartition(".")
    if re.fullmatch(r"numpy(\.dtype|\.ndarray|\._?core\.multiarray\.(scalar|_reconstruct))?", dotted):
        renamed = dotted.startswith("numpy.core.") and has_reached(load, "numpy", "2.0")
        return [Pickled(None, load)] if renamed else [Pickled(ARRAY, load), Pickled(SCALAR, load)]
    if dotted in PLAIN_DATA or re.fullmatch(r"pathlib\.(_local\.)?PosixPath", dotted):
        return [Pickled(dotted if dotted in PLAIN_DATA else PATH, load)]
    if re.fullmatch(r"torch\.nn\.modules\.\w+\.[A-Z]\w+", dotted):
        # One layer's name says nothing of the others in a whole pickled model.
        return [Pickled(f"torch.nn.{name}", load)] if saved_values(load) else [Pickled(None, load)]
    for module in nearby_modules(module_of(load), f"class {name}") if name else ():
        is_home = module is module_of(load) if package == "__main__" else package.endswith(module.path.stem)
        for definition in module.tree.body:
            if is_home and isinstance(definition, ast.ClassDef) and definition.name == name:
                return of_class(definition)
    return [Pickled(None, load)]


def spelling(load: ast.Call, need: Pickled) -> tuple[list[str], Edits]:
    """The items for the list, and the imports that they need. No edits if the class cannot be named here."""
    kind = need.kind
    if kind is None:
        return [], None
    if isinstance(kind, ast.Name):
        return [kind.id], [] if module_of(kind) is module_of(load) and is_bound_at(load, kind.id) else None
    if isinstance(kind, ast.ClassDef):
        return _own_class(load, kind)
    if kind in (ARRAY, SCALAR):
        np, imports = reference(load, "numpy")
        core = f"{np}.{'_core' if has_reached(load, 'numpy', '2.0') else 'core'}.multiarray"
        dtypes = f"*(type({np}.dtype(code)) for code in {quoted(load, _NUMERIC_TYPE_CODES)})"
        return [f"{core}.scalar", f"{core}._reconstruct", f"{np}.ndarray", f"{np}.dtype", dtypes], imports
    if need.as_dict:  # torch fills only plain dicts, whatever is allowed
        return [f"(dict, {quoted(load, kind)})"], []
    if kind == DEFAULTDICT:
        return [f"(lambda *factory: {{}}, {quoted(load, kind)})", "int", "float", "list", "dict"], []
    if kind.startswith("builtins."):
        return [kind.rpartition(".")[2]], []
    name, imports = reference(load, kind)
    return [f"type({name}())" if kind == PATH else name], imports


def example_file(load: ast.Call, needs: list[Pickled]) -> str:
    """Source for a checkpoint that names these classes, for a probe to assume."""
    examples = ", ".join(dict.fromkeys(filter(None, (_example(load, need) for need in needs))))
    return f"(lambda file: (torch.save([{examples}], file), file.seek(0), file)[-1])(io.BytesIO())"


def _example(load: ast.Call, need: Pickled) -> str | None:
    """A class that is saved is refused just as its instances are."""
    kind = need.kind
    if isinstance(kind, str):
        package, _, name = kind.rpartition(".")
        return _INSTANCES.get(kind) or f"__import__({package!r}, fromlist=['_']).{name}"
    written, imports = spelling(load, need)
    if not imports or not isinstance(kind, ast.ClassDef):
        return next(iter(written), None)
    dotted = _import_path(module_of(load), module_of(kind)) or ""
    package = dotted.lstrip(".")
    return f"__import__({package!r}, globals(), fromlist=['_'], level={len(dotted) - len(package)}).{kind.name}"


def _own_class(load: ast.Call, definition: ast.ClassDef) -> tuple[list[str], Edits]:
    name, home = definition.name, module_of(definition)
    if is_bound_at(load, name) and any(definition in origins(binding) for binding in bindings_at(load, name)):
        return [name], []
    dotted = _import_path(module_of(load), home) if definition in home.tree.body else None
    if dotted is None:
        return [], None
    written, imports = reference(load, f"{dotted}.{name}", from_import=True)
    return [written], imports


def _import_path(user: Module, home: Module) -> str | None:
    """The name under which the project imports `home`. A file names its classes by it, so no other would match them.

    A script's classes are saved under `__main__`, and a module that imports `user` cannot be imported back.
    """
    others = importers(home)
    if home is user or not others or user.path in imported_paths(home):
        return None
    for statement in user.nodes(ast.ImportFrom):
        sources = (binding for alias in statement.names for binding in imported_bindings(alias))
        names_home = statement.module and statement.module.endswith(home.path.stem)
        if statement.level and names_home and any(module_of(source) is home for source in sources):
            return "." * statement.level + (statement.module or "")
    parts = home.path.with_suffix("").parts[: -1 if home.path.stem == "__init__" else None]
    for witness in (user, *others, *(importers(user) or ())):
        for at in range(len(parts)):
            dotted = ".".join(parts[at:])
            is_used = all(map(str.isidentifier, parts[at:])) and imports_library(witness, parts[at])
            if is_used and user.project.files.module_path(user.folder, dotted, 0) == home.path:
                return dotted
    return None
