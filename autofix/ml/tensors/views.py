"""Whose memory a tensor may share: through names, views, containers, attributes and the project's functions."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence

from autofix.flow import calls, classes
from autofix.flow.members import field_given
from autofix.index.document import memoised
from autofix.index.limits import gives_up
from autofix.index.names import qualified_name
from autofix.index.order import always_precedes
from autofix.index.reaching import definitions, member_stores
from autofix.index.scopes import assigned_value
from autofix.index.tree import is_code, is_within, last_name, parent, start, statement, text
from autofix.ml.modules import layer_name
from autofix.ml.tensors import networks, operations, sequences
from autofix.ml.tensors.hops import Entered, Hop, Kind, View, extended
from autofix.ml.tensors.operations import Operation, operation

_MOST_VIEWS = 24
_DEEPEST_CALL = 3
_SUBJECT = "whose memory a tensor shares"
_SEQUENCE_MAKERS = ("builtins.list", "builtins.tuple", "builtins.reversed", "torch.nn.ModuleList")
_PASS_THROUGH_LAYERS = ("Identity", "Flatten", "Unflatten", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d")
_MOVES = ("to", "cuda", "cpu", "train", "eval")


def views(node: ast.AST, entered: Entered = ()) -> tuple[View, ...]:
    """What an expression may be, or be a view of. A parameter is a root, unless its function was entered."""
    if not isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.IfExp | ast.NamedExpr):
        return (View(node, entered),)
    return _views(node, entered)


@memoised()
def _views(node: ast.expr, entered: Entered) -> tuple[View, ...]:
    """A loop leads back here, and adds nothing to what the other paths bring."""
    every = tuple(dict.fromkeys(_of_expression(node, entered)))
    # The node itself stands for those left out, so that no question holds of all the rest by accident.
    is_cut = gives_up(node, len(every), _MOST_VIEWS, _SUBJECT)
    return (*every[: _MOST_VIEWS - 1], View(node, entered)) if is_cut else every


def _of_expression(node: ast.expr, entered: Entered) -> Iterable[View]:
    if isinstance(node, ast.Name):
        bindings = _after_own_layers(node)
        given = (view for binding in bindings for view in bound(binding, entered))
        return extended(given, "name", node) if bindings else [View(node, entered)]
    if isinstance(node, ast.Attribute):
        return _of_attribute(node, entered)
    if isinstance(node, ast.Subscript):
        return _of_subscript(node, entered)
    if isinstance(node, ast.Call):
        return _of_call(node, entered)
    if isinstance(node, ast.IfExp):
        return (*views(node.body, entered), *views(node.orelse, entered))
    assert isinstance(node, ast.NamedExpr)
    return views(node.value, entered)


def _after_own_layers(name: ast.Name) -> Sequence[ast.AST]:
    """The definitions, where a loop such as `for layer in self.layers: x = layer(x)` is taken to run."""
    bindings = definitions(name)
    for binding in bindings if len(bindings) > 1 else ():
        loop = parent(statement(binding)) if isinstance(parent(binding), ast.Assign) else None
        is_over_own = isinstance(loop, ast.For) and statement(binding) in loop.body and "self." in text(loop.iter)
        if loop and is_over_own and not is_within(name, loop) and always_precedes(loop, name):
            return [each for each in bindings if start(each) > start(loop)]
    return bindings


def bound(binding: ast.AST, entered: Entered = ()) -> Iterable[View]:
    """What a binding, or any other target, is given."""
    holder = parent(binding)
    if isinstance(binding, ast.arg):
        is_entered = entered and calls.function_of(binding) in networks.functions_run(entered[-1], entered[:-1])
        given = calls.passed_for(entered[-1], binding) if is_entered and not classes.class_of_self(binding) else None
        if found := [view for value in given or () if is_code(value) for view in views(value, entered[:-1])]:
            return found
        return [View(binding)]
    if value := assigned_value(binding):
        return views(value, entered)
    if isinstance(holder, ast.AugAssign):
        return extended(views(binding, entered), "write", holder)
    if isinstance(holder, ast.For | ast.comprehension) and binding is holder.target:
        return sequences.items(views(holder.iter, entered), Hop("item", holder.iter))
    if isinstance(holder, ast.Tuple | ast.List) and isinstance(binding, ast.expr):
        position = holder.elts.index(binding)
        if any(isinstance(target, ast.Starred) for target in holder.elts[:position]):
            position -= len(holder.elts)
        return sequences.items(bound(holder, entered), Hop("item", holder, position))
    if isinstance(holder, ast.Starred) and (targets := parent(holder)):
        return extended(bound(targets, entered), "list", holder)
    return [View(binding, entered)]


def _of_attribute(access: ast.Attribute, entered: Entered) -> list[View]:
    if access.attr == "data":
        return extended(views(access.value, entered), "detach", access)
    if access.attr in operations.VIEW_ATTRIBUTES:
        return extended(views(access.value, entered), "view", access)
    stores, earlier_value_arrives = member_stores(access)
    found = [view for store in stores for view in bound(store, entered)]
    if earlier_value_arrives:
        owners = networks.classes_of(access.value, entered)
        kept = (store for owner in owners for store in classes.attribute_stores(owner, access.attr))
        kept = (store for store in kept if store not in stores and not isinstance(parent(store), ast.AugAssign))
        held = [view for store in kept if not classes.comes_after_construction(store, access) for view in bound(store)]
        found += held or (owners and _of_field(access, entered)) or [View(access, entered)]
    return extended(found, "name", access)


def _of_field(access: ast.Attribute, entered: Entered) -> list[View]:
    given = [(field_given(record.root, access.attr), record.entered) for record in views(access.value, entered)]
    is_known = all(value and is_code(value) for value, _ in given)
    return [view for value, within in given if value and is_known for view in views(value, within)]


def _of_subscript(access: ast.Subscript, entered: Entered) -> list[View]:
    stores, earlier_value_arrives = member_stores(access)
    key = access.slice
    is_mapping = isinstance(key, ast.Constant) and isinstance(key.value, str)
    found: list[View] = []
    for holder in views(access.value, entered):
        if stores and (holder.is_sequence or is_mapping):
            found += extended((view for store in stores for view in bound(store, entered)), "name", access)
            if not earlier_value_arrives:
                continue
        if isinstance(holder.root, ast.Dict) and not holder.steps:
            pairs = zip(holder.root.keys, holder.root.values, strict=True)
            held = [value for name, value in pairs if is_mapping and name and ast.dump(name) == ast.dump(key)]
            found += extended(views(held[-1], holder.entered), "name", access) if held else [View(access, entered)]
        elif holder.is_sequence and isinstance(key, ast.Slice):
            found.append(holder.then("list", access))
        elif holder.is_sequence or not _is_gather(key, entered):
            found += sequences.items([holder], Hop("index", access, _position(key)))
        else:
            found.append(View(access, entered))
    return found


def _position(key: ast.expr) -> int | None:
    if isinstance(key, ast.UnaryOp) and isinstance(key.op, ast.USub) and (size := _position(key.operand)):
        return -size
    return key.value if isinstance(key, ast.Constant) and type(key.value) is int else None


def _is_gather(key: ast.expr, entered: Entered) -> bool:
    """Whether an index may be a mask, a list or a tensor, which makes a copy."""
    if isinstance(key, ast.Tuple):
        return any(_is_gather(part, entered) for part in key.elts)
    if isinstance(key, ast.BinOp):
        return _is_gather(key.left, entered) or _is_gather(key.right, entered)
    if isinstance(key, ast.Slice | ast.Constant) or _position(key) is not None:
        return False
    return not isinstance(key, ast.Name) or not all(_is_number(view.root) for view in views(key, entered))


def _is_number(root: ast.AST) -> bool:
    is_counter = isinstance(root, ast.Tuple) and isinstance(root.ctx, ast.Store)
    is_call = isinstance(root, ast.Call) and last_name(root) in ("range", "slice", "int", "len")
    return is_counter or is_call or isinstance(root, ast.Constant)


def _of_call(call: ast.Call, entered: Entered) -> list[View]:
    applied = operation(call)
    if applied and applied.subject and (kind := _kind_of(applied)) and not _is_own_method(applied, entered):
        return extended(views(applied.subject, entered), kind, call)
    dotted = qualified_name(call.func) or ""
    if dotted in _SEQUENCE_MAKERS and len(call.args) == 1:
        return extended(views(call.args[0], entered), "list", call)
    if dotted.startswith(("torch.", "builtins.", "numpy.", "math.", "os.")):
        return [View(call, entered)]
    found: list[View] = []
    functions = () if call in entered else networks.functions_run(call, entered)
    if functions and not gives_up(call, len(entered) + 1, _DEEPEST_CALL, _SUBJECT):
        found = _results(call, functions, entered)
    elif not functions and not entered and _is_callee_handed_in(call):
        results = _results(call, calls.callees(call), entered)
        found = results if any(view.passes("split") for view in sequences.contents(results)) else []
    layers = [layer_name(layer.root) for layer in networks.layers_called(call, entered)]
    if call.args and any(name in _PASS_THROUGH_LAYERS for name in layers):
        found += extended(views(call.args[0], entered), "maybe", call)
    is_fresh = not found or any(name not in _PASS_THROUGH_LAYERS for name in layers)
    return [*found, View(call, entered)] if is_fresh else found


def _results(call: ast.Call, functions: Iterable[calls.Callable], entered: Entered) -> list[View]:
    values = (value for each in functions if not calls.is_generator(each) for value in calls.returned_values(each))
    return extended((view for value in values for view in views(value, (*entered, call))), "call", call)


def _is_callee_handed_in(call: ast.Call) -> bool:
    """`mean, spread = model(x)` in a function or an object that is given the model. Only this is worth a search."""
    if not any(isinstance(target, ast.Tuple) for target in getattr(parent(call), "targets", ())):
        return False
    roots = [view.root for view in views(call.func)]
    return all(isinstance(root, ast.arg) and not classes.class_of_self(root) for root in roots)


def _kind_of(applied: Operation) -> Kind | None:
    name = applied.name
    if name in operations.SPLITS or name in operations.WRITABLE_SPLITS:
        return "split"
    if name in operations.VIEWS:
        return "view"
    if name in operations.SOMETIMES_COPY:
        return "maybe"
    if name in operations.WRITING_METHODS or name in ("requires_grad_", "train", "eval"):
        return "write"
    return "detach" if name in ("detach", "detach_") else None


def _is_own_method(applied: Operation, entered: Entered) -> bool:
    """`self.split(x)` and `self.dropout(x)` are no tensor's methods."""
    subject = applied.subject
    if applied.is_function or subject is None or applied.name in _MOVES:
        return False
    if classes.class_of_self(subject) or applied.name.startswith(("dropout", "rearrange")):
        return True
    owners = networks.classes_of(subject, entered)
    return any(classes.method(own, applied.name) or classes.attribute_stores(own, applied.name) for own in owners)
