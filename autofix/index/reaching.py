"""Which bindings may be in force at a place, across branches, loops and exception handlers."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from autofix.index.module import Module
from autofix.index.order import ends_flow
from autofix.index.scopes import Comprehension, bindings_in, owning_scope, scope_of
from autofix.index.tree import (
    Function,
    Loop,
    access_path,
    ancestors,
    block,
    end,
    module_of,
    own_nodes,
    parent,
    root_name,
    start,
    statement,
)

Flow = tuple[list[ast.AST], bool]
"""The bindings that arrive, and whether a path arrives on which none of them ran."""


class _Variable:
    """One variable's bindings in one scope. Walks backwards, and only through statements that bind it."""

    def __init__(self, scope: ast.AST, bindings: Iterable[ast.AST]) -> None:
        self.scope = scope
        self.on_entry: list[ast.AST] = []
        self.from_elsewhere: list[ast.AST] = []
        self.direct: dict[ast.AST, list[ast.AST]] = defaultdict(list)
        self.inner: dict[ast.AST, list[ast.AST]] = defaultdict(list)
        self.binding_statements: dict[int, list[ast.stmt]] = defaultdict(list)
        self.carried: dict[ast.AST, list[ast.AST]] = {}
        for binding in sorted(bindings, key=start):
            if scope_of(binding) is not scope:
                self.from_elsewhere.append(binding)
            elif isinstance(binding, ast.arg):
                self.on_entry.append(binding)
            else:
                self._record(binding)

    def _record(self, binding: ast.AST) -> None:
        holder = binding if isinstance(binding, ast.ExceptHandler) else statement(binding)
        self.direct[holder].append(binding)
        for member in (holder, *ancestors(holder)):
            if member is self.scope:
                return
            if member not in self.inner and isinstance(member, ast.stmt):
                self.binding_statements[id(block(member))].append(member)
            self.inner[member].append(binding)

    def at(self, place: ast.AST) -> Flow:
        member = statement(place)
        while scope_of(member) is not self.scope:
            member = statement(parent(member) or member)
        walruses = [
            binding
            for binding in self.direct.get(member, ())
            if isinstance(holder := parent(binding), ast.NamedExpr) and end(holder) <= start(place)
        ]
        if walruses:
            return walruses, False
        found, open_path = self._climb(member, self.scope)
        if isinstance(member, ast.While):
            found += self._loop_carried(member)
        if open_path and self.on_entry:
            found, open_path = found + self.on_entry, False
        return list(dict.fromkeys(found + self.from_elsewhere)), open_path

    def _climb(self, member: ast.stmt, stop: ast.AST) -> Flow:
        found: list[ast.AST] = []
        while True:
            statements = block(member)
            arriving, open_path = self._through(statements, before=member)
            found += arriving
            holder: Any = parent(member)
            if not open_path or holder is stop:
                return found, open_path
            if holder in self.direct and statements is holder.body:
                return found + self.direct[holder], False
            if isinstance(holder, ast.ExceptHandler | ast.match_case):
                holder = parent(holder)
                found += [binding for earlier in getattr(holder, "body", ()) for binding in self.inner.get(earlier, ())]
            elif isinstance(holder, Loop):
                found += self._loop_carried(holder) + self.direct.get(holder, [])
            elif hasattr(holder, "handlers") and statements is holder.orelse:
                arriving, open_path = self._through(holder.body)
                found += arriving
                if not open_path:
                    return found, False
            elif hasattr(holder, "handlers") and statements is holder.finalbody:
                found += [binding for binding in self.inner.get(holder, ()) if start(binding) < start(statements[0])]
            member = holder

    def _through(self, statements: list[ast.stmt], before: ast.stmt | None = None) -> Flow:
        if before is None and ends_flow(statements):
            return [], False
        binding = self.binding_statements.get(id(statements), [])
        count = len(binding) if before is None else bisect_left(binding, start(before), key=start)
        found: list[ast.AST] = []
        for index in range(count - 1, -1, -1):
            arriving, open_path = self._after(binding[index])
            found += arriving
            if not open_path:
                return found, False
        return found, True

    def _after(self, member: Any) -> Flow:
        header = self.direct.get(member, [])
        if isinstance(member, Loop):
            return self._loop_carried(member) + header + self._through(member.orelse)[0], True
        if isinstance(member, ast.If):
            arms = [self._through(member.body), self._through(member.orelse)]
        elif isinstance(member, ast.With | ast.AsyncWith):
            arms = [self._through(member.body)]
        elif isinstance(member, ast.Match):
            return list(self.inner[member]), True
        elif hasattr(member, "handlers"):
            return self._after_try(member)
        else:
            return list(header), False
        found = [binding for arriving, _ in arms for binding in arriving]
        open_path = any(is_open for _, is_open in arms)
        return (found + header, False) if header and open_path else (found, open_path)

    def _after_try(self, member: Any) -> Flow:
        found, open_path = self._through(member.finalbody)
        if not open_path:
            return found, False
        arriving, open_path = self._through(member.orelse)
        found += arriving
        if open_path:
            arriving, open_path = self._through(member.body)
            found += arriving
        for handler in member.handlers:
            arriving, handler_is_open = self._through(handler.body)
            found += arriving
            if handler_is_open:
                found += [binding for earlier in member.body for binding in self.inner.get(earlier, ())]
                open_path = True
        return found, open_path

    def _loop_carried(self, loop: Loop) -> list[ast.AST]:
        if loop not in self.inner:
            return []
        if loop not in self.carried:
            found = self.carried[loop] = self._through(loop.body)[0]
            for jump in (*own_nodes(loop, ast.Break), *own_nodes(loop, ast.Continue)):
                if next(holder for holder in ancestors(jump) if isinstance(holder, Loop)) is loop:
                    found += self._climb(jump, loop)[0]
        return list(self.carried[loop])


def bindings_at(place: ast.AST, name: str) -> list[ast.AST]:
    """What `name` may be bound by, if it were read at `place`. Empty for builtins and undefined names."""
    scope = owning_scope(place, name)
    if scope is None:
        return []
    bindings = bindings_in(scope, name)
    if len(bindings) == 1 and (isinstance(only := bindings[0], ast.arg) or end(statement(only)) <= start(place)):
        return bindings
    if _is_flow_insensitive(place, scope):
        return _not_yet_replaced(bindings, place) if isinstance(scope, ast.Module) else bindings
    found = _variable(scope, name).at(place)[0]
    if not found and isinstance(scope, ast.ClassDef):
        return bindings_at(scope, name)
    return found


def _not_yet_replaced(bindings: list[ast.AST], place: ast.AST) -> list[ast.AST]:
    """A function never sees the import that a definition above it has replaced."""
    tree = module_of(place).tree
    own = (each for each in bindings if isinstance(each, Function | ast.ClassDef) and parent(each) is tree)
    last = max((start(each) for each in own if end(each) <= start(place)), default=None)
    return [each for each in bindings if not isinstance(each, ast.alias) or start(each) > last] if last else bindings


def definitions(name: ast.Name) -> list[ast.AST]:
    """The bindings that may reach a name. For an assignment's target, those that were in force before it."""
    module = module_of(name)
    if name not in module.facts:
        module.facts[name] = bindings_at(name, name.id)
    return module.facts[name]  # type: ignore[no-any-return]


def is_bound_at(place: ast.AST, name: str) -> bool:
    """Whether a name has a value on every path to a place. Inside a function, any outer binding counts."""
    scope = owning_scope(place, name)
    if scope is None:
        return False
    return _is_flow_insensitive(place, scope) or not _variable(scope, name).at(place)[1]


def readers(binding: ast.AST, name: str) -> list[ast.Name]:
    """The places that may read the value which a binding gave to `name`, augmented assignments included."""
    module = module_of(binding)
    key = ("readers", name)
    if key not in module.facts:
        index = defaultdict(list)
        for use in module.names(name):
            if isinstance(use.ctx, ast.Load) or isinstance(parent(use), ast.AugAssign):
                for definition in definitions(use):
                    index[definition].append(use)
        module.facts[key] = dict(index)
    return module.facts[key].get(binding, [])  # type: ignore[no-any-return]


def member_stores(access: ast.Attribute | ast.Subscript) -> Flow:
    """The assignments to `a.b` or `a["k"]` in the same function that may reach this read of it.

    The second value tells whether the object's earlier value may arrive as well.
    """
    path, root, module = access_path(access), root_name(access), module_of(access)
    if path is None or root is None:
        return [], True
    candidates = _member_stores(module).get(path)
    if not candidates:
        return [], True
    scope = next(holder for holder in ancestors(access) if isinstance(holder, Function | ast.ClassDef | ast.Module))
    stores = candidates.get(scope)
    if not stores or statement(access) is scope:
        return [], True
    if (scope, path) not in module.facts:
        module.facts[scope, path] = _Variable(scope, [*stores, *bindings_in(scope, root.id)])
    found, open_path = module.facts[scope, path].at(access)
    assigned: list[ast.AST] = [binding for binding in found if isinstance(binding, ast.Attribute | ast.Subscript)]
    return assigned, open_path or len(assigned) < len(found)


def _member_stores(module: Module) -> dict[object, dict[ast.AST, list[ast.AST]]]:
    if "member stores" not in module.facts:
        index: dict[object, dict[ast.AST, list[ast.AST]]] = {}
        for node in module.stored_members:
            index.setdefault(access_path(node), {}).setdefault(scope_of(node), []).append(node)
        module.facts["member stores"] = index
    return module.facts["member stores"]  # type: ignore[no-any-return]


def _variable(scope: ast.AST, name: str) -> _Variable:
    facts = module_of(scope).facts
    if (scope, name) not in facts:
        facts[scope, name] = _Variable(scope, bindings_in(scope, name))
    return facts[scope, name]  # type: ignore[no-any-return]


def _is_flow_insensitive(place: ast.AST, scope: ast.AST) -> bool:
    """A nested function may run at any time, so it may see any binding of an outer scope."""
    if isinstance(scope, Comprehension | ast.Lambda):
        return True
    inner = scope_of(place)
    while inner is not scope:
        if isinstance(inner, Function | ast.Lambda):
            return True
        inner = scope_of(inner)
    return False
