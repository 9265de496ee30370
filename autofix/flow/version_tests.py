"""Whether a condition reads a library's version, or probes for one of its features."""

from __future__ import annotations

import ast
import enum
import re

from autofix.flow import calls, constants, instances, values
from autofix.index.document import memoised
from autofix.index.imports import imported_name
from autofix.index.names import qualified_name
from autofix.index.reaching import definitions
from autofix.index.tree import is_code, last_name, parent, root_name, statement
from autofix.versions.libraries import LIBRARIES, PYTHON, is_third_party

_VERSION_MEMBERS = ("__version__", "version_info", "__dataclass_fields__", "co_varnames", "parsed_version")
_INSPECTORS = ("signature", "getfullargspec", "getargspec", "get_distribution")
_READERS = ("importlib.metadata.version", "importlib_metadata.version", "dataclasses.fields", "attrs.fields")
_PROBES = ("builtins.hasattr", "builtins.dir", "builtins.vars")
_HOLD_ANYTHING = ("Module", "Model", "Config", "Tensor", "Dataset", "DataLoader")
_CONVERSIONS = ("version", "parse", "int", "float", "str", "tuple", "list", "set", "map", "split", "startswith", "keys")
_COMBINES = ast.Compare | ast.BoolOp | ast.UnaryOp | ast.BinOp | ast.Subscript | ast.Tuple | ast.NamedExpr
_LIBRARY = rf"(?:py)?(?:{'|'.join(name.lower() for name in LIBRARIES if name != PYTHON)})"
_SHORT_NAME = rf"(?:{_LIBRARY}|np|pd|pl|hf|pt|tv|th|python|py|lib|library|package)"
_NAMES_A_RELEASE = (
    rf"(?:^|_){_SHORT_NAME}_(?:major|minor|version|ver|greater|less|newer|older|at_least|g[te]|l[te])(?:_|$)"
    rf"|(?:^|_){_LIBRARY}_?v?\d|(?:^|_)(?:old|new|legacy)_{_LIBRARY}$"
)


class Test(enum.IntEnum):
    """What a condition asks. Of several, the highest counts."""

    OTHER = 0
    OBJECT = 1
    """Whether an object of unknown class has an attribute."""
    LIBRARY = 2


@memoised(Test.OTHER)
def kind_of_test(condition: ast.AST, least: Test = Test.OBJECT) -> Test:
    """What is below `least` may come out as `OTHER`."""
    found = Test.OTHER
    waiting = [condition]
    while waiting and found is not Test.LIBRARY:
        node = waiting.pop()
        found = max(found, _read_directly(node, least))
        waiting += ast.iter_child_nodes(node)
    return found if found is Test.LIBRARY else max(found, _through_flags(condition))


def _read_directly(node: ast.AST, least: Test) -> Test:
    if isinstance(node, ast.Call):
        return _called(node, least)
    if not isinstance(node, ast.Name | ast.Attribute):
        return Test.OTHER
    name = last_name(node) or ""
    if name in _VERSION_MEMBERS:
        return Test.LIBRARY
    if name == "__dict__" and isinstance(node, ast.Attribute):
        return _probed(node.value)
    if _is_named_after_a_release(name):
        return Test.LIBRARY
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        name = (qualified_name(node) or name).rpartition(".")[2]
    is_a_librarys = "version" in name.lower().split("_") and _is_from_a_library(node)
    return Test.LIBRARY if is_a_librarys or _is_named_after_a_release(name) else Test.OTHER


def _is_named_after_a_release(name: str) -> bool:
    """`TORCH_VERSION` or `is_torch_2_1`, which names the library too. A bare `version` may be anything's."""
    return bool(re.search(_NAMES_A_RELEASE, re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def _is_from_a_library(node: ast.AST) -> bool:
    """`np.version.version`, or `is_torch_version`. A parser of versions, such as `packaging`'s, reads none."""
    name = qualified_name(node) or ""
    return is_third_party(name) or name.partition(".")[0] in ("sys", "platform")


def _called(call: ast.Call, least: Test) -> Test:
    name = last_name(call)
    if name in _INSPECTORS:
        return Test.LIBRARY
    if name in ("find_spec", "find_loader") and call.args:
        package = constants.string(call.args[0])
        return Test.LIBRARY if package is None or is_third_party(package) else Test.OTHER
    dotted = qualified_name(call.func)
    if dotted in _READERS or (name in ("version", "fields") and dotted is None and call.args):
        return Test.LIBRARY
    if dotted == "builtins.getattr" and call.args[1:] and constants.string(call.args[1]) in _VERSION_MEMBERS:
        return Test.LIBRARY
    if dotted == "builtins.getattr" and len(call.args) == 3:
        if _is_from_a_library(call.args[0]):
            return Test.LIBRARY
        # On an object, this is the usual way to read an option. Only a default of None may ask whether it is there.
        reads_option = least > Test.OBJECT or constants.constant(call.args[2]) is not None
        return Test.OTHER if reads_option else min(_probed(call.args[0]), Test.OBJECT)
    return _probed(call.args[0]) if dotted in _PROBES and call.args else Test.OTHER


def _probed(subject: ast.expr) -> Test:
    root = root_name(subject)
    if _is_from_a_library(subject) or (root and not definitions(root)):
        return Test.LIBRARY
    if any(last_name(origin) in ("parse_args", "Namespace") for origin in values.origins(subject)):
        return Test.OTHER
    classes = (name for names in instances.instance_classes(subject) for name in names)
    is_versioned = any(is_third_party(name) and not name.endswith(_HOLD_ANYTHING) for name in classes)
    return Test.LIBRARY if is_versioned else Test.OBJECT


def _through_flags(condition: ast.AST) -> Test:
    """What the variables, constants and helpers in a condition were worked out from."""
    if isinstance(condition, _COMBINES):
        operands = (child for child in ast.iter_child_nodes(condition) if isinstance(child, ast.expr))
        return max(map(_through_flags, operands), default=Test.OTHER)
    # `is_xpu_available()` and its kin ask about hardware or another package, however they find out.
    if not isinstance(condition, ast.Name | ast.Attribute | ast.Call) or _asks_for_presence(condition):
        return Test.OTHER
    sources = [origin for origin in values.origins(condition) if origin is not condition and is_code(origin)]
    found = max(map(_decided_by, sources), default=Test.OTHER)
    if isinstance(condition, ast.Call) and not sources:
        parts = [*condition.args, *([condition.func.value] if isinstance(condition.func, ast.Attribute) else [])]
        inside = [value for function in calls.callees(condition) for value in calls.returned_values(function)]
        is_conversion = (last_name(condition) or "").lower().endswith(_CONVERSIONS)
        found = max(map(kind_of_test, parts if is_conversion else inside), default=Test.OTHER)
    return found


def _asks_for_presence(condition: ast.AST) -> bool:
    return (last_name(condition) or "").lower().endswith(("_available", "_installed", "_exists"))


def _decided_by(origin: ast.AST) -> Test:
    holder = parent(origin)
    if isinstance(origin, ast.Name) and isinstance(origin.ctx, ast.Store):
        unpacked = statement(origin)
        return kind_of_test(unpacked.value) if isinstance(unpacked, ast.Assign) else Test.OTHER
    if isinstance(origin, _COMBINES | ast.Name | ast.Attribute | ast.Call):
        return kind_of_test(origin)
    is_switch = isinstance(origin, ast.Constant) and isinstance(origin.value, bool)
    branch = parent(holder) if isinstance(holder, ast.Assign | ast.Return) else holder
    branch = parent(branch) if isinstance(branch, ast.ExceptHandler) else branch
    if is_switch and isinstance(branch, ast.If | ast.IfExp):
        return kind_of_test(branch.test)
    is_tried = is_switch and isinstance(branch, ast.Try) and any(map(_tries_a_library, branch.body))
    return Test.LIBRARY if is_tried else Test.OTHER


def _tries_a_library(attempt: ast.stmt) -> bool:
    """`from torch.amp import GradScaler`, or a bare `torch.compile`. `import torch` only asks whether it is there."""
    if isinstance(attempt, ast.Import | ast.ImportFrom):
        names = [alias.name if isinstance(attempt, ast.Import) else imported_name(alias) for alias in attempt.names]
    else:
        names = [qualified_name(attempt.value) or ""] if isinstance(attempt, ast.Expr | ast.Assign) else []
    return any("." in name and is_third_party(name) for name in names)
