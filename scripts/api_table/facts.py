"""What one source file defines, read with `ast`. Where the source leaves room for doubt, the answer is "open"."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

ANY_KEYWORD = "**"
BASE_KEYWORDS = "^"
ANY_MEMBER = "*"
ANY_ATTRIBUTE = "*attribute"

PROPERTIES = frozenset({"property", "cached_property", "setter", "deleter", "lazy_property"})
NAMING_CALLS = frozenset({"register_buffer", "register_parameter", "add_module", "register_module", "__setattr__"})

Keywords = set[str]
"""Also `keyword:default`, `@decorator`, and `@decorator:word` for each word that a decorator is given."""


@dataclass
class ClassFacts:
    bases: list[str] = field(default_factory=list)
    attributes: set[str] = field(default_factory=set)
    methods: dict[str, Keywords] = field(default_factory=dict)
    decorators: set[str] = field(default_factory=set)


@dataclass
class FileFacts:
    """`aliases` hold absolute dotted names; `bases` are as written. `strings` are names served without a binding.

    `spelt` are the words that a module's `__getattr__` holds, or finds in the tables that it names.
    """

    aliases: dict[str, str] = field(default_factory=dict)
    functions: dict[str, Keywords] = field(default_factory=dict)
    classes: dict[str, ClassFacts] = field(default_factory=dict)
    values: set[str] = field(default_factory=set)
    stars: list[str] = field(default_factory=list)
    exported: set[str] | None = None
    strings: set[str] = field(default_factory=set)
    spelt: set[str] = field(default_factory=set)
    set_from_outside: set[str] = field(default_factory=set)
    exports_descendants: bool = False
    open: bool = False


def read(texts: Iterable[tuple[bytes, bool]], module: str, is_package: bool) -> FileFacts:
    """The facts of a module from its files, each with whether it is a stub."""
    facts = FileFacts()
    for text, is_stub in texts:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse(text)
        except (SyntaxError, ValueError):
            facts.open = True
            continue
        facts.exports_descendants |= is_package and b"define_import_structure(" in text
        _Reader(facts, module, is_package, is_stub).read(tree)
    return facts


class _Reader:
    def __init__(self, facts: FileFacts, module: str, is_package: bool, is_stub: bool) -> None:
        self.facts = facts
        self.module = module
        self.package = module if is_package else module.rpartition(".")[0]
        self.is_stub = is_stub

    def read(self, tree: ast.Module) -> None:
        facts = self.facts
        if self.is_stub:
            _keep_reexports(tree)
        for node in statements(tree.body):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    root = alias.name.partition(".")[0]
                    facts.aliases[alias.asname or root] = alias.name if alias.asname else root
            elif isinstance(node, ast.ImportFrom):
                self._import_from(node)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                facts.functions.setdefault(node.name, set()).update(self._keywords(node))
                facts.open |= node.name == "__getattr__" and _hands_on_any_name(node)
                for inner in statements(node.body):
                    facts.values.update(inner.names if isinstance(inner, ast.Global) else ())
                    facts.set_from_outside.update(t.attr for t in targets(inner) if isinstance(t, ast.Attribute))
            elif isinstance(node, ast.ClassDef):
                self._class(node, facts.classes.setdefault(node.name, ClassFacts()))
            else:
                self._other(node)
        self._read_getattr(tree)

    def _read_getattr(self, tree: ast.Module) -> None:
        members = list(statements(tree.body))
        for node in members:
            if "__getattr__" in (getattr(node, "name", None), *map(_dotted, targets(node))):
                named = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
                tables = [other for other in members if named.intersection(map(_dotted, targets(other)))]
                self.facts.spelt.update(word for holder in (node, *tables) for word in _served(holder))
                if isinstance(node, ast.ClassDef):  # Matplotlib serves the properties of a class of that name.
                    self.facts.spelt.update(self.facts.classes.pop(node.name).attributes - {ANY_ATTRIBUTE})

    def _import_from(self, node: ast.ImportFrom) -> None:
        parts = self.package.split(".")
        parts = parts[: len(parts) - node.level + 1] if node.level else []
        origin = ".".join([*parts, *([node.module] if node.module else [])])
        if ".dumm" in origin:  # Stand-ins for a missing backend; the real names are imported beside them.
            return
        for alias in node.names:
            if alias.name == "*":
                self.facts.stars.append(origin)
            else:
                self.facts.aliases[alias.asname or alias.name] = f"{origin}.{alias.name}"

    def _other(self, node: ast.stmt) -> None:
        facts = self.facts
        value = getattr(node, "value", None)
        for target in targets(node):
            if isinstance(target, ast.Attribute):
                facts.set_from_outside.add(target.attr)
            elif not isinstance(target, ast.Name):
                continue
            elif isinstance(node, ast.Assign) and target in node.targets and (origin := _dotted(node.value)):
                facts.aliases.setdefault(target.id, f"{self.module}.{origin}")
            else:
                facts.values.add(target.id)
        head = value.func if isinstance(node, ast.Expr) and isinstance(value, ast.Call) else next(targets(node), None)
        while isinstance(head, ast.Attribute | ast.Subscript | ast.Call):
            head = head.func if isinstance(head, ast.Call) else head.value
        subject = head.id if isinstance(head, ast.Name) and value else ""
        if subject == "__all__":
            facts.exported = (facts.exported or set()) | _strings(node)
            if any(isinstance(inner, ast.Name) and inner.id != "__all__" for inner in ast.walk(node)):
                facts.exported.add("*")
        elif subject == "_import_structure":
            facts.strings.update(_strings(node))
        elif subject in ("globals", "locals", "vars") or (subject == "setattr" and "__name__" in ast.unparse(node)):
            facts.open = True

    def _class(self, node: ast.ClassDef, facts: ClassFacts) -> None:
        for base in node.bases:
            facts.bases.append(_dotted(base.value if isinstance(base, ast.Subscript) else base) or "?")
        facts.decorators.update(map(_last_name, node.decorator_list))
        fields = {BASE_KEYWORDS}
        for statement in statements(node.body):
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
                self._method(statement, facts)
            elif isinstance(statement, ast.ClassDef):
                facts.attributes.add(statement.name)
            elif isinstance(statement, ast.Import | ast.ImportFrom):
                facts.attributes.update(alias.asname or alias.name for alias in statement.names)
            for target in targets(statement):
                if isinstance(target, ast.Name):
                    facts.attributes.add(target.id)
                    if isinstance(statement, ast.AnnAssign):
                        given = {keyword.arg: keyword.value for keyword in getattr(statement.value, "keywords", ())}
                        fields.update([target.id, *_default(target.id, given.get("default", statement.value))])
                    if target.id == "attribute_map":
                        facts.attributes.update(_strings(statement))
        if "dataclass" in facts.decorators and "__init__" not in facts.methods:
            facts.methods["__init__"] = fields
        has_metaclass = any(each.arg == "metaclass" and _last_name(each.value) != "ABCMeta" for each in node.keywords)
        if has_metaclass:
            facts.attributes.add(ANY_ATTRIBUTE)
        if has_metaclass or "__new__" in facts.methods:
            facts.methods.setdefault("__init__", set()).add(ANY_KEYWORD)

    def _method(self, node: ast.FunctionDef | ast.AsyncFunctionDef, facts: ClassFacts) -> None:
        if PROPERTIES.intersection(map(_last_name, node.decorator_list)):
            facts.attributes.add(node.name)
        else:
            facts.methods.setdefault(node.name, set()).update(self._keywords(node) - {"self", "cls"})
        if node.name in ("__getattr__", "__getattribute__"):
            facts.attributes.add(ANY_MEMBER)
        for statement in statements(node.body):
            for target in targets(statement):
                if isinstance(target, ast.Attribute) and _dotted(target.value) in ("self", "cls"):
                    facts.attributes.add(ANY_ATTRIBUTE if target.attr == "__dict__" else target.attr)
                elif isinstance(target, ast.Attribute):
                    self.facts.set_from_outside.add(target.attr)
            if isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call) and call.args:
                callee, arguments = _dotted(call.func) or "", call.args
                if callee in ("setattr", "object.__setattr__") and _dotted(arguments[0]) in ("self", "cls"):
                    arguments = arguments[1:]
                elif callee != "self.__dict__.update" and callee.removeprefix("self.") not in NAMING_CALLS:
                    continue
                name = arguments[0]
                facts.attributes.add(str(name.value) if isinstance(name, ast.Constant) else ANY_ATTRIBUTE)

    def _keywords(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> Keywords:
        keywords = {argument.arg for argument in (*node.args.args, *node.args.kwonlyargs)}
        if self.is_stub:  # Compiled functions take spellings that their stubs omit.
            keywords.add(ANY_KEYWORD)
        positional = zip(reversed(node.args.args), reversed(node.args.defaults), strict=False)
        for argument, default in (*positional, *zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)):
            keywords.update(_default(argument.arg, default))
        for decorator in node.decorator_list:
            name = _last_name(decorator)
            keywords.update([f"@{name}", *(f"@{name}:{word}" for word in _strings(decorator))])
        if node.args.kwarg:
            keywords.add(BASE_KEYWORDS if _only_forwards(node, node.args.kwarg.arg) else ANY_KEYWORD)
        return keywords


def _keep_reexports(stub: ast.Module) -> None:
    """A stub's other imports serve its annotations, and the module lacks them."""
    members = list(statements(stub.body))
    listed = {word for node in members if "__all__" in map(_dotted, targets(node)) for word in _strings(node)}
    bases = {_dotted(getattr(base, "value", base)) for node in members for base in getattr(node, "bases", ())}
    for line in members:
        if isinstance(line, ast.Import | ast.ImportFrom) and (listed or not getattr(line, "level", 0)):
            kept = {"*", *listed, *bases}
            line.names = [alias for alias in line.names if alias.asname == alias.name or alias.name in kept]


def _default(keyword: str, value: ast.expr | None) -> list[str]:
    """A default that is computed, or long, is written `...`."""
    if value is None:
        return []
    try:
        ast.literal_eval(value)
    except (ValueError, TypeError):
        return [f"{keyword}:..."]
    written = quote(ast.unparse(value), safe="'[](),")
    return [f"{keyword}:{written if len(written) < 60 else '...'}"]


def _served(node: ast.AST) -> set[str]:
    """The words in a `__getattr__`, but for those of a branch that only refuses them."""
    if isinstance(node, ast.If) and isinstance(node.test, ast.Compare) and isinstance(node.body[0], ast.Raise):
        is_refusal = isinstance(node.test.ops[0], ast.In | ast.Eq)
        return set().union(*map(_served, node.orelse if is_refusal else [node.test, *node.orelse]))
    return _strings(node) if isinstance(node, ast.Constant) else set().union(*map(_served, ast.iter_child_nodes(node)))


def _hands_on_any_name(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """Whether a module's `__getattr__` looks up or passes on a name that it has not found among its own words."""
    name = function.args.args[0].arg if function.args.args else ""

    def is_asked(node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id == name

    def hands_on(node: ast.AST) -> bool:
        if isinstance(node, ast.If) and isinstance(test := node.test, ast.Compare) and is_asked(test.left):
            return isinstance(test.ops[0], ast.In | ast.Eq) and any(map(hands_on, node.orelse))
        if isinstance(node, ast.Raise):
            return False
        if isinstance(node, ast.Call) and any(_dotted(keyword.value) == "__all__" for keyword in node.keywords):
            return False
        return is_asked(node) or any(map(hands_on, ast.iter_child_nodes(node)))

    for member in function.body:
        if isinstance(member, ast.If) and ast.unparse(member.test).startswith(f"{name} not in "):
            return not isinstance(member.body[-1], ast.Raise)
        if hands_on(member):
            return True
    return not any(isinstance(node, ast.Raise | ast.Return) for node in ast.walk(function))


def _only_forwards(function: ast.FunctionDef | ast.AsyncFunctionDef, name: str) -> bool:
    """Whether all that a constructor does with its `**name` is `super().__init__(**name)`."""
    if function.name != "__init__":
        return False
    uses = forwards = 0
    for node in ast.walk(function):
        if isinstance(node, ast.Name):
            uses += node.id == name
        elif isinstance(node, ast.Call) and node.keywords and ast.unparse(node.func) == "super().__init__":
            forwards += any(keyword.arg is None and _dotted(keyword.value) == name for keyword in node.keywords)
    return uses == forwards == 1


def statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements of one scope, on every branch."""
    for node in body:
        yield node
        if hasattr(node, "body") and not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            if (
                isinstance(node, ast.If)
                and isinstance(node.test, ast.Compare)
                and _dotted(node.test.left) == "__name__"
            ):
                continue
            for handler in getattr(node, "handlers", ()):
                yield from statements(handler.body)
            for part in ("body", "orelse", "finalbody"):
                yield from statements(getattr(node, part, []))


def targets(node: ast.stmt) -> Iterator[ast.expr]:
    if isinstance(node, ast.Assign):
        pending = list(node.targets)
    elif isinstance(node, ast.AnnAssign | ast.AugAssign | ast.For):
        pending = [node.target]
    elif isinstance(node, ast.With):
        pending = [item.optional_vars for item in node.items if item.optional_vars]
    else:
        return
    while pending:
        target = pending.pop()
        if isinstance(target, ast.Tuple | ast.List):
            pending.extend(target.elts)
        else:
            yield target


def _strings(node: ast.AST) -> set[str]:
    values = (inner.value for inner in ast.walk(node) if isinstance(inner, ast.Constant))
    return {value for value in values if isinstance(value, str) and value.isidentifier()}


def _dotted(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute):
        return (base := _dotted(node.value)) and f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _last_name(node: ast.expr) -> str:
    return (_dotted(node.func if isinstance(node, ast.Call) else node) or "?").rpartition(".")[2]
