"""Where the value of `object.name` or `object["name"]` comes from."""

from __future__ import annotations

import ast

from autofix.flow import calls, classes, constants, conventions, entries, links, parsed_arguments, sources, values
from autofix.flow.graph import Calls, Step
from autofix.index import imports
from autofix.index.document import memoised
from autofix.index.limits import gives_up
from autofix.index.module import Module
from autofix.index.names import qualified_name
from autofix.index.reaching import definitions, member_stores
from autofix.index.scopes import assigned_value, scope_of
from autofix.index.tree import (
    Function,
    access_path,
    enclosing,
    enclosing_function,
    is_code,
    last_name,
    module_of,
    parent,
)

_MOST_OBJECTS = 100


@memoised(None)
def sources_of(access: ast.Attribute | ast.Subscript, entered: Calls) -> list[Step] | None:
    stores, earlier_value_arrives = member_stores(access)
    found = [Step(store, entered) for store in stores]
    if not earlier_value_arrives:
        return found
    if isinstance(access, ast.Attribute):
        if access.attr in conventions.LIBRARY_METHODS and _is_called_on_plain_data(access):
            return None
        earlier = _member(access.value, access.attr, entered, access)
        if earlier and all(classes.comes_after_construction(step.node, access) for step in earlier):
            return None
    else:
        key = constants.constant(access.slice)
        if isinstance(key, int):
            earlier = sources.element_steps(Step(access.value, entered), key)
        else:
            earlier = _member(access.value, key, entered, access) if isinstance(key, str) else None
    return found + earlier if earlier else None


def _is_called_on_plain_data(access: ast.Attribute) -> bool:
    """Nothing in this module suggests that the method is the project's own."""
    is_called = getattr(parent(access), "func", None) is access
    return is_called and not module_of(access).functions(access.attr) and not _may_be_own(access.value)


def _may_be_own(holder: ast.AST) -> bool:
    if isinstance(holder, ast.Call):
        name = last_name(holder) or ""
        return name == "super" or name.lstrip("_")[:1].isupper()
    if isinstance(holder, ast.Attribute):
        stores = module_of(holder).stored_attributes.get(holder.attr, ())
        return any(isinstance(value, ast.Call) and _may_be_own(value) for value in map(assigned_value, stores))
    for binding in definitions(holder) if isinstance(holder, ast.Name) else ():
        if isinstance(binding, (ast.alias, ast.ClassDef)) or classes.class_of_self(binding):
            return True
        if isinstance(value := assigned_value(binding), ast.Call) and _may_be_own(value):
            return True
    return isinstance(holder, ast.Name) and not definitions(holder)


def sources_of_lookup(call: ast.Call, entered: Calls) -> list[Step] | None:
    """For `mapping.get("name", default)` and `getattr(object, "name", default)`."""
    name, arguments = last_name(call), call.args
    if name == "get" and isinstance(call.func, ast.Attribute):
        arguments = [call.func.value, *arguments]
    elif name != "getattr":
        return None
    key = arguments[1] if len(arguments) > 1 else None
    if not isinstance(key, ast.Constant) or not isinstance(key.value, str):
        return None
    if found := _member(arguments[0], key.value, entered, call):
        return found
    if len(arguments) > 2 and entries.entries(arguments[0]).lacks(key.value):
        return [Step(arguments[2], entered)]
    return None


def _member(holder: ast.expr, name: str, entered: Calls, reader: ast.expr) -> list[Step] | None:
    if isinstance(holder, ast.Call) and last_name(holder) == "super":
        own = enclosing(holder, ast.ClassDef)
        inherited = (classes.method(ancestor, name) for ancestor in (classes.lineage(own)[1:] if own else ()))
        return [Step(member) for member in filter(None, inherited)][:1]
    objects = sources.traced(holder, entered).ends
    if any(links.same_object(each.node) for each in objects):
        objects = sources.backward(Step(holder, entered), links.same_object).ends
    found: list[Step] = []
    for count, each in enumerate(objects):
        if gives_up(holder, count, _MOST_OBJECTS, "the many objects that a member may belong to"):
            return None
        if isinstance(each.node, ast.Constant) and each.node.value is None:
            continue
        own_value = _of_object(each.node, name, each.entered)
        if not own_value:
            return None
        found += own_value
    return found + _stored_from_elsewhere(holder, name, reader, [each.node for each in objects])


def _of_object(source: ast.AST, name: str, entered: Calls) -> list[Step] | None:
    if isinstance(source, ast.Module):
        return [Step(binding) for binding in imports.module_member(module_of(source), name)]
    if isinstance(source, ast.ClassDef):
        return _defaults(classes.class_member(source, name))
    if own := classes.class_of_self(source):
        return _of_instance(own, name, entered)
    if held := entries.own_entries(source).values(name):
        return [Step(value, entered) for value in held]
    if isinstance(source, ast.arg):
        described = classes.project_classes(source.annotation) if source.annotation else []
        return _of_instance(described[0], name, ()) if len(described) == 1 else None
    if not isinstance(source, ast.Call):
        return None
    if options := parsed_arguments.option_values(source, name):
        return [Step(value) for value in options]
    return _of_created(source, name, entered)


def field_given(creation: ast.AST, name: str) -> ast.expr | None:
    """The argument for a field of the project's dataclass or named tuple, if the class itself never sets that."""
    made = classes.project_classes(creation.func) if isinstance(creation, ast.Call) else []
    if not isinstance(creation, ast.Call) or len(made) != 1 or name not in (fields := classes.field_names(made[0])):
        return None
    is_plain = not (classes.method(made[0], "__init__") or classes.attribute_stores(made[0], name))
    return entries.argument(creation, name, fields.index(name)) if is_plain else None


def _of_created(creation: ast.Call, name: str, entered: Calls) -> list[Step] | None:
    given = entries.keywords(creation)
    made = classes.project_classes(creation.func)
    if len(made) != 1:
        keeps_keywords = (qualified_name(creation.func) or "").endswith(tuple(conventions.KEEP_THEIR_KEYWORDS))
        return [Step(value, entered) for value in given.values(name)] if keeps_keywords else None
    kind = made[0]
    is_field = name in classes.field_names(kind) and not classes.method(kind, "__init__")
    if is_field and (at := classes.field_names(kind).index(name)) < len(creation.args):
        positional = entries.argument(creation, name, at)
        return [Step(positional, entered)] if positional else None
    if classes.attribute_stores(kind, name) and not is_field:
        return _of_instance(kind, name, (*entered, creation))
    if passed := given.values(name):
        later = [Step(store) for store in classes.attribute_stores(kind, name)]
        return [Step(value, entered) for value in passed] + later
    if is_field and not given.complete and not parsed_arguments.is_parsed(creation):
        return None
    return _of_instance(kind, name, entered)


def _of_instance(kind: ast.ClassDef, name: str, entered: Calls) -> list[Step] | None:
    members = classes.class_member(kind, name)
    for member in members:
        if isinstance(member, Function) and classes.has_decorator(member, "property", "cached_property"):
            return [Step(value) for value in calls.returned_values(member)]
    stores = classes.attribute_stores(kind, name)
    running = calls.callees(entered[-1]) if entered and stores else ()
    # Calls that say nothing of a store's function are dropped, or each order of them would be a step of its own.
    is_creation = any(getattr(function, "name", None) == "__init__" for function in running)
    found = [Step(store, entered if is_creation or enclosing_function(store) in running else ()) for store in stores]
    return found + (_defaults(members) or [])


def _defaults(members: list[ast.AST]) -> list[Step] | None:
    found = []
    for member in members:
        value = assigned_value(member)
        if isinstance(value, ast.Call) and last_name(value) in ("field", "Field"):
            member = entries.argument(value, "default", 0) or value
        found.append(Step(member))
    return found


def _stored_from_elsewhere(holder: ast.expr, name: str, reader: ast.expr, objects: list[ast.AST]) -> list[Step]:
    """Assignments to this member of the same object that go through another variable or another function."""
    modules = dict.fromkeys(module_of(node) for node in (reader, *objects) if is_code(node))
    here = (scope_of(reader), access_path(holder))
    found = []
    for module in modules:
        for store in _stores_from_outside(module, name):
            if (scope_of(store), access_path(store.value)) != here and values.may_be_same(store.value, holder):
                found.append(Step(store))
    return found


def _stores_from_outside(module: Module, name: str) -> list[ast.Attribute]:
    key = ("stores from outside", name)
    if key not in module.facts:
        stores = module.stored_attributes.get(name, ())
        module.facts[key] = [store for store in stores if not classes.class_of_self(store.value)]
    return module.facts[key]  # type: ignore[no-any-return]
