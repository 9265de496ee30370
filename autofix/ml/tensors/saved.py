"""The tensors that operations keep for the backward pass, and that must therefore not be overwritten."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from autofix.flow import calls
from autofix.flow.classes import class_of_self
from autofix.index.evidence import crash_error
from autofix.index.names import qualified_name
from autofix.index.order import always_precedes, follows_in_same_pass, loops_around
from autofix.index.reaching import bindings_at, definitions, readers
from autofix.index.scopes import assigned_value
from autofix.index.tree import is_within, last_name, module_of, parent, root_name, statement
from autofix.ml.modules import layer_name
from autofix.ml.syntax import is_store
from autofix.ml.tensors import networks, operations
from autofix.ml.tensors.aliases import body_of, is_cut_off, is_same_variable, outermost_view, uses
from autofix.ml.tensors.gradients import needs_gradient
from autofix.ml.tensors.hops import View
from autofix.ml.tensors.modes import is_switched_off
from autofix.ml.tensors.operations import method_called_on, operation
from autofix.ml.tensors.views import views
from autofix.ml.tensors.writes import Write, writes

_LAYERS_KEEPING_INPUT = ("Linear", "Conv", "BatchNorm", "LayerNorm", "GroupNorm", "RMSNorm", "MaxPool", "PReLU")


class SavedRead(NamedTuple):
    """`keeper` is the operation that keeps `node` as one of its inputs."""

    node: ast.expr
    keeper: ast.AST
    view: View


def layer_keeps_output(maker: ast.AST) -> bool:
    name = operations.function_name(layer_name(maker) or "")
    return name in operations.KEEP_OUTPUT or (
        name in operations.KEEP_OUTPUT_IN_PLACE and bool(networks.inplace_flag(maker))
    )


def output_kept_by(view: View) -> str | None:
    """The name of the operation whose backward pass needs this very memory, if that is its output."""
    changes = [hop.node for hop in view.hops if hop.kind == "write" and last_name(hop.node) != "requires_grad_"]
    if changes:
        name = (last_name(changes[-1]) or "").removesuffix("_")
        return name if name in operations.KEEP_OUTPUT | operations.KEEP_OUTPUT_IN_PLACE else None
    call = view.root
    if not isinstance(call, ast.Call):
        return None
    if called := networks.layers_called(call, view.entered):
        last = [layer.root for module in called for layer in networks.outer_layers(module, -1)]
        is_certain = len(called) == len(views(call.func, view.entered)) and all(map(layer_keeps_output, last))
        keeping = next(filter(layer_keeps_output, last), None)
        return layer_name(keeping) if keeping and (is_certain or crash_error(call)) else None
    applied = operation(call)
    if applied is None or (not applied.is_function and not _is_tensor_method(applied)):
        return _blamed_activation(call, view)
    if applied.name in operations.KEEP_OUTPUT_IN_PLACE:
        return applied.name if networks.inplace_flag(call) else None
    return applied.name if applied.name in operations.KEEP_OUTPUT else None


def _blamed_activation(call: ast.Call, view: View) -> str | None:
    """The activation that an error names, taken to be the last step of a module whose code is not visible."""
    named = re.search(r"output 0 of (Relu|Sigmoid|Tanh|Softmax|LogSoftmax)", crash_error(call) or "")
    if named is None or qualified_name(call.func) or networks.functions_run(call, view.entered):
        return None
    return named[1] if class_of_self(root_name(call.func) or call) else None


def _is_tensor_method(applied: operations.Operation) -> bool:
    subject = applied.subject
    return subject is not None and not class_of_self(subject) and not networks.classes_of(subject)


def keeps_own_output(write: Write) -> bool:
    """Whether a write, such as `x.sigmoid_()`, needs its result for the backward pass."""
    if write.way == "activation" and isinstance(write.node, ast.Call):
        called = networks.layers_called(write.node)
        layers = [layer_name(layer.root) for each in called for layer in networks.outer_layers(each, 0)]
        names = [operations.function_name(name or "") for name in layers or [last_name(write.node)]]
    else:
        names = [(last_name(call) or "").removesuffix("_") for call in write.chain]
    return any(name in operations.KEEP_OUTPUT | operations.KEEP_OUTPUT_IN_PLACE for name in names)


def next_write(write: Write, view: View) -> Write | None:
    """A write to the same tensor that may follow this one in its function. In a loop that can be the write itself."""
    scope = body_of(write.node)
    repeating = {loop for loop in loops_around(write.node) if not is_within(view.source_in(scope), loop)}
    for other in writes(module_of(scope)):
        is_later = follows_in_same_pass(write.node, other.node) or not repeating.isdisjoint(loops_around(other.node))
        if is_later and body_of(other.node) is scope and any(map(view.shares_memory, other.views)):
            return other
    return None


def saved_reads(write: Write, view: View) -> list[SavedRead]:
    """The reads of a tensor, up to a write to it, whose values an operation may keep for the backward pass."""
    found = []
    for use in uses(view, write.node, only_earlier=True):
        if body_of(use.node) is not body_of(write.node) or use.view.passes("detach") or use.view.is_sequence:
            continue
        if is_within(use.node, write.target) or is_store(use.node):
            continue
        if _precedes(use.node, write.node, view) and not is_switched_off(use.node) and not is_cut_off(use.node, view):
            read = outermost_view(use.node)
            shared = next((other for other in views(read) if other.shares_memory(view)), None)
            keeper = _keeper(read, shared) if shared and not shared.is_sequence else None
            is_other = _is_replaced(read, write) or _is_renewed(read, write, view)
            if shared and keeper and not _is_bypassed(keeper, view) and not is_other:
                found.append(SavedRead(read, keeper, shared))
    return list({read.node: read for read in found}.values())


def _is_bypassed(keeper: ast.AST, view: View) -> bool:
    """Where a call runs a layer or else hands its input on, the memory comes through only if nothing keeps it."""
    is_passed = any(hop.node is keeper and hop.kind == "call" for hop in view.hops)
    return is_passed and isinstance(keeper, ast.Call) and bool(networks.layers_called(keeper))


def _is_replaced(read: ast.expr, write: Write) -> bool:
    """`items[i] = layer(items[i])`, after which a write to that item changes the new tensor."""
    member = statement(read)
    if not isinstance(member, ast.Assign) or not isinstance(write.holder, ast.Subscript):
        return False
    is_new = not any(new.shares_memory(old) for new in views(member.value) for old in views(read))
    return is_new and is_same_variable(member.targets[0], write.holder) and always_precedes(member, write.node)


def _is_renewed(read: ast.expr, write: Write, view: View) -> bool:
    """Whether a loop gives the written variable a new tensor after the read, before the write comes."""
    loops = loops_around(write.node)
    bindings = bindings_at(statement(write.node), write.holder.id) if isinstance(write.holder, ast.Name) else ()
    inside = [made for made in bindings if any(is_within(made, loop) for loop in loops)]
    value = assigned_value(inside[0]) if len(inside) == 1 else None
    if value is None or any(each.root is not value for each in views(value)):
        return False
    member = statement(value)
    if not (is_within(read, member) or follows_in_same_pass(read, member)):
        return False
    if always_precedes(member, write.node):
        return view.root is value
    return parent(member) in loops and follows_in_same_pass(write.node, read)


def _precedes(read: ast.AST, write: ast.AST, view: View) -> bool:
    if is_within(read, write) or follows_in_same_pass(read, write):
        return True
    loops = (loop for loop in loops_around(write) if loop in loops_around(read))
    is_rebound = isinstance(read, ast.Name) and any(
        is_within(made, loop) and not isinstance(parent(made), ast.AugAssign)
        for made in definitions(read)
        for loop in loops_around(write)
    )
    return not is_rebound and any(not is_within(view.source_in(body_of(write)), loop) for loop in loops)


def _keeper(read: ast.expr, view: View) -> ast.AST | None:
    holder = parent(read)
    if isinstance(holder, ast.BinOp | ast.AugAssign):
        left, right = (holder.left, holder.right) if isinstance(holder, ast.BinOp) else (holder.target, holder.value)
        other = right if read is left else left
        if isinstance(holder.op, ast.Pow) or (
            isinstance(holder.op, ast.Div) and read is right and not _is_number(left)
        ):
            return holder if needs_gradient(read) is not False else None
        is_product = isinstance(holder.op, ast.Mult | ast.MatMult | ast.Div)
        return holder if is_product and not _is_number(other) and needs_gradient(other) else None
    call = method_called_on(read) or holder
    if not isinstance(call, ast.Call):
        return None
    if call.args[:1] == [read] and _network_keeps_input(call, view):
        return call
    applied = operation(call)
    if applied is None or (read is not applied.subject and applied.name.removesuffix("_") not in operations.PRODUCTS):
        return None
    if applied.name.removesuffix("_") in operations.PRODUCTS:
        others = (value for value in (applied.subject, *applied.arguments[:1]) if value and value is not read)
        return call if any(map(needs_gradient, others)) else None
    is_whole_extreme = applied.name in ("max", "min") and not applied.arguments and not call.keywords
    is_kept = (applied.name in operations.KEEP_INPUT or is_whole_extreme) and not networks.inplace_flag(call)
    return call if is_kept and needs_gradient(read) is not False else None


def _is_number(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant)


def _network_keeps_input(call: ast.Call, view: View, depth: int = 2) -> bool:
    """Layers copy an input that is not contiguous, so only a whole tensor counts."""
    is_whole = not any(step.kind != "view" or last_name(step.node) in operations.REORDERS for step in view.steps)
    first = [layer.root for called in networks.layers_called(call) for layer in networks.outer_layers(called, 0)]
    if first:
        return all(_layer_keeps_input(maker, is_whole=is_whole) for maker in first)
    functions = networks.functions_run(call, ()) if depth and is_whole else ()
    return bool(functions) and all(_function_keeps_input(function, call, depth) for function in functions)


def _layer_keeps_input(maker: ast.AST, *, is_whole: bool) -> bool:
    name = layer_name(maker) or ""
    if operations.function_name(name) in operations.KEEP_INPUT:
        return not networks.inplace_flag(maker)
    is_padded_first = any(keyword.arg == "padding_mode" for keyword in getattr(maker, "keywords", ()))
    return is_whole and name.startswith(_LAYERS_KEEPING_INPUT) and not is_padded_first


def _function_keeps_input(function: calls.Callable, call: ast.Call, depth: int) -> bool:
    parameter = next((each for each in calls.parameters(function) if calls.position_in(call, each) == 0), None)
    if parameter is None:
        return False
    for use in readers(parameter, parameter.arg):
        is_certain = definitions(use) == [parameter] and parent(statement(use)) is function
        inner = parent(use)
        if is_certain and isinstance(inner, ast.Call) and inner.args[:1] == [use]:
            return _network_keeps_input(inner, View(parameter), depth - 1)
    return False
