"""The project's classes: their ancestors and their members."""

from __future__ import annotations

import ast
from collections import defaultdict

from autofix.flow import values
from autofix.index.document import memoised
from autofix.index.names import binding_name, name_matches, qualified_name
from autofix.index.reaching import definitions
from autofix.index.scopes import bindings_in
from autofix.index.tree import Function, enclosing_function, last_name, module_of, parent


def project_classes(reference: ast.expr) -> list[ast.ClassDef]:
    """The project's class definitions that an expression may name."""
    return [origin for origin in values.origins(reference) if isinstance(origin, ast.ClassDef)]


@memoised()
def lineage(definition: ast.ClassDef) -> tuple[ast.ClassDef, ...]:
    """A class and its ancestors in the project, nearest first."""
    found = [definition]
    for base in _bases(definition):
        for ancestor in project_classes(base):
            found += lineage(ancestor)
    return tuple(dict.fromkeys(found))


def _bases(definition: ast.ClassDef) -> list[ast.expr]:
    return [base.value if isinstance(base, ast.Subscript) else base for base in definition.bases]


@memoised()
def base_names(definition: ast.ClassDef) -> tuple[str, ...]:
    """The qualified names of all its ancestors, up to and including the first ones outside the project."""
    names = (qualified_name(base) for ancestor in lineage(definition) for base in _bases(ancestor))
    return tuple(dict.fromkeys(filter(None, names)))


def inherits(definition: ast.ClassDef, *patterns: str) -> bool:
    return any(name_matches(name, pattern) for name in base_names(definition) for pattern in patterns)


def class_names(reference: ast.expr) -> tuple[str, ...]:
    """The qualified name of the class that an expression names, and those of its ancestors."""
    found = [name] if (name := qualified_name(reference)) else []
    for origin in values.origins(reference):
        if isinstance(origin, ast.ClassDef):
            found += filter(None, (binding_name(origin), *base_names(origin)))
        elif other := qualified_name(origin):
            found.append(other)
    return tuple(dict.fromkeys(found))


def is_subclass(reference: ast.expr, *patterns: str) -> bool:
    """Whether an expression names one of these classes, or a project class derived from one."""
    return any(name_matches(name, pattern) for name in class_names(reference) for pattern in patterns)


def has_decorator(definition: Function | ast.ClassDef, *names: str) -> bool:
    return any(last_name(decorator) in names for decorator in definition.decorator_list)


def owner_of(function: ast.AST) -> ast.ClassDef | None:
    """The class of a method."""
    holder = parent(function)
    return holder if isinstance(holder, ast.ClassDef) else None


def self_parameter(function: Function) -> ast.arg | None:
    """A method's `self` or `cls`, whatever it is called."""
    positional = [*function.args.posonlyargs, *function.args.args]
    return positional[0] if positional and owner_of(function) and not has_decorator(function, "staticmethod") else None


def class_of_self(node: ast.AST) -> ast.ClassDef | None:
    """The class, if the node is a method's first parameter or a plain read of it."""
    if isinstance(node, ast.Name):
        bindings = definitions(node)
        node = bindings[0] if len(bindings) == 1 else node
    function = enclosing_function(node) if isinstance(node, ast.arg) else None
    return owner_of(function) if function and self_parameter(function) is node else None


def method(definition: ast.ClassDef, name: str) -> ast.FunctionDef | None:
    """A method, defined in the class or inherited within the project."""
    members = (binding for ancestor in lineage(definition) for binding in reversed(bindings_in(ancestor, name)))
    return next((member for member in members if isinstance(member, ast.FunctionDef)), None)


def attribute_stores(definition: ast.ClassDef, name: str) -> list[ast.Attribute]:
    """The targets of every `self.name = ...` in the class and its ancestors."""
    return [store for ancestor in lineage(definition) for store in _own_stores(ancestor).get(name, ())]


def _own_stores(definition: ast.ClassDef) -> dict[str, list[ast.Attribute]]:
    module = module_of(definition)
    if "self stores" not in module.facts:
        index: dict[ast.ClassDef | None, dict[str, list[ast.Attribute]]] = defaultdict(dict)
        for access in module.stored_members:
            if isinstance(access, ast.Attribute):
                index[class_of_self(access.value)].setdefault(access.attr, []).append(access)
        module.facts["self stores"] = index
    return module.facts["self stores"][definition]  # type: ignore[no-any-return]


def class_member(definition: ast.ClassDef, name: str) -> list[ast.AST]:
    """The bindings of a name in the body of the nearest class that has any."""
    return next((found for ancestor in lineage(definition) if (found := bindings_in(ancestor, name))), [])


def field_names(definition: ast.ClassDef) -> list[str]:
    """The annotated names of a dataclass or the like, inherited ones first."""
    members = (member for ancestor in reversed(lineage(definition)) for member in ancestor.body)
    annotated = (member.target for member in members if isinstance(member, ast.AnnAssign))
    return list(dict.fromkeys(target.id for target in annotated if isinstance(target, ast.Name)))


def comes_after_construction(store: ast.AST, read: ast.Attribute) -> bool:
    """Whether the read is in a constructor, and the store in a method that nothing in the class calls."""
    if getattr(enclosing_function(read), "name", "") != "__init__" or not (own := class_of_self(read.value)):
        return False
    name = getattr(enclosing_function(store), "name", "__")
    if name.startswith("__") or method(own, name) is not enclosing_function(store):
        return False
    return not any(module_of(kind).attributes(name, within=kind) for kind in lineage(own))
