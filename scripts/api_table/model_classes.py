"""What the source of one class of a model or config says: its parts, its `forward`, its ties and its defaults."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_LINK = re.compile(r"self\.([\w.]+\.(?:weight|bias)) = self\.((?:[\w.]+\.)?(?:weight|bias))")
_CONTENTS = {
    "counting": r"torch\.arange\([\w.]+\)\.expand\(\(1, -1\)\)",
    "zeros": r"torch\.zeros\(.*\)",
    "rotary": r"inv_freq(\.clone\(\))?",
}


@dataclass
class ModelClass:
    """`returns` holds `tuple`, `output`, `tensor`, `unknown`, `super`, or `.name` for what that part returns.

    `attributes` are all that the class gives its instances, each with the code of its default if that is a literal.
    `unsaved` are the buffers that no checkpoint holds, each with its contents if they are of a known sort.
    """

    bases: list[str]
    parts: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    constants: dict[str, object] = field(default_factory=dict)
    config: str | None = None
    embedding: str | None = None
    has_tensors: bool = False
    unsaved: dict[str, str] = field(default_factory=dict)
    parameters: list[str] | None = None
    aliases: dict[str, str] = field(default_factory=dict)
    returns: frozenset[str] = frozenset()
    attributes: dict[str, str | None] = field(default_factory=dict)

    @property
    def keywords(self) -> set[str]:
        return {*(self.parameters or ()), *self.aliases}


def read_class(source: str) -> ModelClass:
    definition = ast.parse(source).body[0]
    assert isinstance(definition, ast.ClassDef)
    found = ModelClass([_last_name(base) for base in definition.bases])
    for member in definition.body:
        if isinstance(member, ast.Assign | ast.AnnAssign):
            _read_constant(member, found)
        elif isinstance(member, ast.FunctionDef) and member.name == "__init__":
            _read_constructor(member, found)
        elif isinstance(member, ast.FunctionDef) and member.name == "forward":
            _read_forward(member, found)
        elif isinstance(member, ast.FunctionDef) and member.name == "get_input_embeddings":
            results = [ast.unparse(node) for node in ast.walk(member) if isinstance(node, ast.Return)]
            path = re.fullmatch(r"return self\.([\w.]+?)(\.get_input_embeddings\(\))?", "\n".join(results))
            found.embedding = path[1] + (".*" if path[2] else "") if path else "?"
    if definition.name.endswith("Config"):
        found.attributes = dict(_attributes(definition))
    return found


def _attributes(definition: ast.ClassDef) -> Iterator[tuple[str, str | None]]:
    for member in definition.body:
        if isinstance(member, ast.FunctionDef):
            yield member.name, None
            yield from _stored(member)
        elif isinstance(member, ast.Assign | ast.AnnAssign):
            name = _last_name(member.targets[0] if isinstance(member, ast.Assign) else member.target)
            aliases = getattr(member.value, "keys", ()) if name == "attribute_map" else ()
            yield from ((alias.value, None) for alias in aliases if isinstance(alias, ast.Constant))
            yield name, _literal(member.value)


def _stored(function: ast.FunctionDef) -> Iterator[tuple[str, str | None]]:
    names = [parameter.arg for parameter in function.args.args]
    defaults = dict(zip(reversed(names), reversed(function.args.defaults), strict=False))
    # What a config takes out of its keywords lives on elsewhere, so its old default would be wrong.
    pops = (node for node in ast.walk(function) if isinstance(node, ast.Call) and _last_name(node.func) == "pop")
    yield from ((key.value, None) for call in pops for key in call.args[:1] if isinstance(key, ast.Constant))
    assignments = [node for node in ast.walk(function) if isinstance(node, ast.Assign)]
    rebound = {getattr(node.targets[0], "id", None) for node in assignments}
    for node in assignments:
        target, value = node.targets[0], node.value
        if isinstance(target, ast.Attribute) and _last_name(target.value) == "self":
            is_plain = function.name == "__init__" and node in function.body and _last_name(value) not in rebound
            yield target.attr, _literal(defaults.get(getattr(value, "id", ""), value)) if is_plain else None


def _literal(value: ast.expr | None) -> str | None:
    is_computed = value is None or any(isinstance(node, ast.Name) for node in ast.walk(value))
    return None if is_computed or value is None else ast.unparse(value).replace("'", '"')


def _last_name(node: ast.AST) -> str:
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _read_constant(member: ast.Assign | ast.AnnAssign, found: ModelClass) -> None:
    name = _last_name(member.targets[0] if isinstance(member, ast.Assign) else member.target)
    if name in ("config", "config_class"):
        found.config = _last_name(member.value or getattr(member, "annotation", member))
    elif isinstance(member.value, ast.Constant):
        found.constants[name] = member.value.value


def _read_constructor(function: ast.FunctionDef, found: ModelClass) -> None:
    for node in ast.walk(function):
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Attribute):
            if buffer := _unsaved_buffer(node.value):
                code = ast.unparse(buffer)
                found.unsaved[target.attr] = next((key for key, it in _CONTENTS.items() if re.fullmatch(it, code)), "")
            if _last_name(target.value) == "self" and (made := _made(node.value)):
                found.parts[target.attr] = made if found.parts.get(target.attr, made) == made else "?"
            elif target.attr in ("weight", "bias") and (link := _LINK.fullmatch(ast.unparse(node))):
                found.links[link[1]] = link[2]
        elif isinstance(node, ast.Call):
            found.has_tensors |= _last_name(node.func) in ("Parameter", "Buffer", "register_buffer")


def _unsaved_buffer(value: ast.expr) -> ast.expr | None:
    if isinstance(value, ast.Call) and _last_name(value.func) == "Buffer" and value.args:
        return value.args[0] if "persistent=False" in map(ast.unparse, value.keywords) else None
    return None


def _made(value: ast.expr) -> str | None:
    """`Name` for an instance of a class, `Name[]` for a list of them, and `?` where there is a choice."""
    if isinstance(value, ast.IfExp):
        return _made(value.body) if isinstance(value.orelse, ast.Constant) else "?"
    if not isinstance(value, ast.Call):
        return None
    name = _last_name(value.func)
    if name == "ModuleList":
        items = value.args[0] if value.args else None
        item = _made(items.elt) if isinstance(items, ast.ListComp | ast.GeneratorExp) else None
        return f"{item}[]" if item and item != "?" else "?"
    if isinstance(value.func, ast.Attribute):
        owner = _last_name(value.func.value)
        return f"nn.{name}" if owner == "nn" else owner if name == "_from_config" else "?"
    return name if name[:1].isupper() else "?"


def _read_forward(function: ast.FunctionDef, found: ModelClass) -> None:
    found.parameters = [parameter.arg for parameter in (*function.args.args[1:], *function.args.kwonlyargs)]
    for call in function.decorator_list:
        if isinstance(call, ast.Call) and _last_name(call.func) == "deprecate_kwarg":
            given = {keyword.arg: keyword.value for keyword in call.keywords}
            old = call.args[0] if call.args else given["old_name"]
            found.aliases[ast.literal_eval(old)] = str(getattr(given.get("new_name"), "value", ""))
    nodes = list(ast.walk(function))
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(call := node.value, ast.Call) and _last_name(call.func) == "pop":
            popped, new = getattr(call.args[0], "value", None) if call.args else None, _last_name(node.targets[0])
            if isinstance(popped, str) and new in found.parameters and popped != new:
                found.aliases[popped] = new
    results = [node.value for node in nodes if isinstance(node, ast.Return) and node.value]
    found.returns = frozenset(kind for result in results for kind in _kinds(result, function))


def _kinds(value: ast.expr, function: ast.FunctionDef) -> Iterator[str]:
    if isinstance(value, ast.Tuple | ast.List | ast.ListComp):
        yield "tuple"
    elif isinstance(value, ast.IfExp):
        yield from (*_kinds(value.body, function), *_kinds(value.orelse, function))
    elif isinstance(value, ast.BinOp):
        sides = {*_kinds(value.left, function), *_kinds(value.right, function)}
        yield "tuple" if isinstance(value.op, ast.Add) and "tuple" in sides else "tensor"
    elif isinstance(value, ast.Name):
        yield from _kinds_of_variable(value, function)
    elif isinstance(value, ast.Subscript):
        yield "unknown" if isinstance(value.slice, ast.Slice) else "tensor"
    elif isinstance(value, ast.Call):
        name, owner = _last_name(value.func), getattr(value.func, "value", None)
        if owner and _last_name(owner) == "self":
            yield f".{name}"
        elif isinstance(owner, ast.Call) and _last_name(owner.func) == "super":
            yield "super"
        else:
            yield "tuple" if name in ("tuple", "to_tuple") else "output" if name[:1].isupper() else "tensor"
    else:
        yield "unknown"


def _kinds_of_variable(read: ast.Name, function: ast.FunctionDef) -> Iterator[str]:
    """From the assignments above the read, back to the last one that always runs."""
    earlier = [
        node
        for node in ast.walk(function)
        if isinstance(node, ast.Assign) and (node.end_lineno or 0) < read.lineno
        if read.id in map(_last_name, getattr(node.targets[0], "elts", node.targets))
    ]
    for node in sorted(earlier, key=lambda node: -node.lineno):
        yield from ["tensor"] if isinstance(node.targets[0], ast.Tuple) else _kinds(node.value, function)
        if node in function.body:
            return
    if not earlier:
        yield "tensor"
