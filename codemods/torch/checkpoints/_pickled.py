"""The classes that a saved value brings into a checkpoint, beyond those that `torch.load` accepts by itself."""

import ast
import re
from typing import NamedTuple

from autofix.ml.checkpoint_files import assigned_to, looped_values
from autofix.ml.modules import is_library_network, is_module_class
from autofix.ml.syntax import all_arguments
from autofix.ml.training.loops import reach
from autofix.rules import (
    argument,
    assigned_value,
    base_names,
    callees,
    class_of_self,
    creators,
    entries,
    field_names,
    inherits,
    is_code,
    last_name,
    lineage,
    method,
    module_of,
    origins,
    parent,
    project_classes,
    qualified_name,
    statement,
    text,
    trail,
)
from autofix.rules.tensors import dtype_of, layer_name

ARRAY, SCALAR, PATH = "numpy.ndarray", "numpy.generic", "pathlib.Path"
DEFAULTDICT = "collections.defaultdict"
PLAIN_DATA = (
    DEFAULTDICT,
    *("argparse.Namespace", "types.SimpleNamespace", "datetime.datetime", "datetime.date", "datetime.timedelta"),
    *("decimal.Decimal", "builtins.range", "builtins.frozenset", "torch.torch_version.TorchVersion"),
    *(f"torch.utils.data.dataset.{name}" for name in ("Subset", "TensorDataset", "ConcatDataset")),
)
_NEVER_LOADED = r"collections\.deque|easydict\.|omegaconf\.|torch\.optim\.(\w+\.)?[A-Z]"
_ARRAY_MAKERS = r"numpy\.(array|asarray|zeros|ones|full|arange|linspace|stack|concatenate|random\.get_state)"
_SCALAR_MAKERS = r"numpy\.(mean|average|median|std|var|sum|max|min|argmax|argmin|float32|float64|int32|int64)"
_HOLD_THEIR_ARGUMENTS = ("copy.deepcopy", "copy.copy", "collections.OrderedDict")
_PROJECTION = "torch.nn.modules.linear.NonDynamicallyQuantizableLinear"
_INNER_LAYERS = {"MultiheadAttention": (_PROJECTION,)}
_OPAQUE_LAYERS = r"Transformer|DataParallel|Lazy"


class Pickled(NamedTuple):
    """`kind` is a qualified name or a project's class. It is None where no list of classes is known to be enough."""

    kind: str | ast.ClassDef | ast.Name | None
    node: ast.AST
    as_dict: bool = False


def pickled(value: ast.AST) -> list[Pickled]:
    queue, found = [value], []
    seen: set[ast.AST] = set()
    for held in filter(_is_not_converted, queue):
        parts: list[ast.AST] = [entry.value for entry in entries(held).all if not entry.overridden]
        for source in creators(held):
            if source not in seen and is_code(source):
                seen.add(source)
                kinds, inner = _examine(source)
                found += [Pickled(kind, source) for kind in kinds]
                # What a loop gives is told too loosely to be the only sign of a fault.
                parts += inner or (looped_values(source) if found else [])
        queue += [part for part in dict.fromkeys(parts) if part not in queue]
    return found


def _is_not_converted(value: ast.AST) -> bool:
    """A converter's branches show every type that it takes, and not the one that it gives."""
    return not any(isinstance(step, ast.Call) and "to_tensor" in (last_name(step) or "") for step in trail(value))


def of_class(definition: ast.ClassDef) -> list[Pickled]:
    """What an instance needs, when its arguments are unknown."""
    return [Pickled(_kind(definition), definition), *(need for part in _state(definition) for need in pickled(part))]


_Examined = tuple[list[str | ast.ClassDef | ast.Name | None], list[ast.AST]]


def _examine(source: ast.AST) -> _Examined:
    """The classes that a value itself needs, and the values inside it."""
    if isinstance(source, ast.List | ast.Tuple | ast.Set):
        return [], [*source.elts, *_appended(source)]
    if isinstance(source, ast.ListComp | ast.GeneratorExp):
        return [], [source.elt]
    if isinstance(source, ast.Starred | ast.DictComp):
        return [], [source.value]
    if isinstance(source, ast.BinOp) and isinstance(source.op, ast.Div):
        return [PATH] * any(qualified_name(getattr(made, "func", made)) == PATH for made in origins(source.left)), []
    if isinstance(source, ast.BinOp):
        sides = [source.left, source.right]
        others = [side for side in sides if not (isinstance(side, ast.Constant) or last_name(side) == "len")]
        return [], [*others] if len(others) == 1 else []
    if own := class_of_self(source):
        return [_kind(own)], _state(own)
    if isinstance(source, ast.Call):
        return _examine_call(source)
    name = qualified_name(source) or ""
    if name == "torch.__version__":
        return ["torch.torch_version.TorchVersion"], []
    if name.startswith("torch.nn.functional."):
        return [name], []
    if isinstance(source, ast.Attribute) and source.attr == "__dict__":
        return [], _attributes(source.value)
    unpacked = parent(source)
    is_first = isinstance(unpacked, ast.Tuple) and unpacked.elts[0] is source
    if unpacked and is_first and last_name(assigned_value(unpacked)) == "parse_known_args":
        return ["argparse.Namespace"], []
    holder = parent(statement(source)) if isinstance(source, ast.Constant) else None
    return [holder] if isinstance(holder, ast.ClassDef) and inherits(holder, "enum.*") else [], []


def _examine_call(call: ast.Call) -> _Examined:
    name = qualified_name(call.func) or ""
    given: list[ast.AST] = [*all_arguments(call)]
    if last_name(call) == "parse_args" and module_of(call).mentions("argparse") and not callees(call):
        return ["argparse.Namespace", *([PATH] if _parses_paths(call) else [])], []
    if name == "builtins.vars" and call.args:
        return [PATH] * any(map(_parses_paths, origins(call.args[0]))), _attributes(call.args[0])
    if name in _HOLD_THEIR_ARGUMENTS or (name in ("builtins.max", "builtins.min") and len(call.args) > 1):
        return [], given
    if name in ("builtins.list", "builtins.tuple"):
        return [], [value for value in given if isinstance(value, ast.GeneratorExp)]
    if classes := project_classes(call.func):
        if inherits(classes[0], "typing.TypedDict"):
            return [], given
        keeps_arguments = not method(classes[0], "__init__") or inherits(classes[0], "torch.nn.Sequential")
        return [_kind(classes[0])], [*_state(classes[0]), *(given if keeps_arguments else ())]
    if (layer := layer_name(call)) and layer != "Parameter":
        return [None if re.search(_OPAQUE_LAYERS, layer) else name, *_INNER_LAYERS.get(layer, ())], given
    for made in origins(call.func):
        if last_name(made) == "namedtuple" and isinstance(call.func, ast.Name):
            return [call.func], given
    if plain := next((kind for kind in PLAIN_DATA if name == kind or name.rpartition(".")[0] == kind), None):
        return [plain], []
    if re.match(r"pathlib\.(Posix|Windows)?Path", name):
        return [PATH], []
    if re.match(_NEVER_LOADED, name) or is_library_network(call):
        return [None], []
    if re.fullmatch(r"sklearn\.preprocessing\.\w+Scaler", name):
        return [name, ARRAY, SCALAR], []
    is_numpy = re.fullmatch(f"{_ARRAY_MAKERS}|{_SCALAR_MAKERS}", name) or dtype_of(call).holder == "array"
    is_numpy = is_numpy or (last_name(call) == "numpy" and not call.args)
    return [ARRAY, SCALAR] if is_numpy else [], []


def _parses_paths(parsing: ast.AST) -> bool:
    options = module_of(parsing).calls("add_argument") if last_name(parsing) == "parse_args" else ()
    return any(last_name(argument(option, "type")) == "Path" for option in options)


def _attributes(instance: ast.expr) -> list[ast.AST]:
    made = (call for call in creators(instance) if isinstance(call, ast.Call) and is_code(call))
    return [part for call in made for part in _examine_call(call)[1]]


def _appended(display: ast.AST) -> list[ast.AST]:
    name = last_name(assigned_to(display))
    calls = module_of(display).calls("append") if name else ()
    return [
        call.args[0]
        for call in calls
        if call.args and isinstance(call.func, ast.Attribute) and last_name(call.func.value) == name
        if display in origins(call.func.value)
    ]


def _state(definition: ast.ClassDef) -> list[ast.AST]:
    """What an instance keeps. Of a module, every layer that its class makes counts, however it is attached."""
    found: list[ast.AST] = []
    for ancestor in lineage(definition):
        module, fields = module_of(ancestor), field_names(ancestor)
        found += [
            m.value for m in ancestor.body if isinstance(m, ast.AnnAssign) and m.value and last_name(m.target) in fields
        ]
        for store in module.nodes_within(ancestor, ast.Attribute):
            if isinstance(store.ctx, ast.Store) and class_of_self(store.value):
                found.append(assigned_value(store) or store)
        if is_module_class(definition):
            found += [call for call in _building_calls(ancestor) if layer_name(call) or project_classes(call.func)]
    return found


def _building_calls(definition: ast.ClassDef) -> list[ast.Call]:
    constructor = method(definition, "__init__")
    parts = reach(constructor) if constructor else ()
    return [call for part in parts for call in module_of(part).nodes_within(part, ast.Call)]


def _kind(definition: ast.ClassDef) -> ast.ClassDef | None:
    """None for a class whose state is a library's, or whose layers are chosen by their names."""
    is_foreign = re.compile(r"transformers\.|torch\.optim\.|builtins\.(dict|list)").match
    calls = _building_calls(definition)
    is_dynamic = any(text(call.func) in ("eval", "globals") or text(call).startswith("getattr(nn") for call in calls)
    return None if is_dynamic or any(map(is_foreign, base_names(definition))) else definition
