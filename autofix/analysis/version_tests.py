"""Whether a condition reads a library's version, or probes for one of its features."""

from __future__ import annotations

import ast
import enum
import re

from autofix.analysis import calls, constants, instances, values
from autofix.analysis.document import memoised
from autofix.analysis.imports import imported_name
from autofix.analysis.names import qualified_name
from autofix.analysis.reaching import definitions
from autofix.analysis.tree import Function, ancestors, is_code, last_name, own_nodes, root_name
from autofix.versions.targets import LIBRARIES

_VERSION_MEMBERS = ("__version__", "version_info", "__dataclass_fields__", "co_varnames", "parsed_version")
_INSPECTORS = ("signature", "getfullargspec", "getargspec", "get_distribution")
_READERS = ("importlib.metadata.version", "importlib_metadata.version", "dataclasses.fields", "attrs.fields")
_PROBES = ("builtins.hasattr", "builtins.dir", "builtins.vars")
_LIBRARY = rf"(?:{'|'.join(LIBRARIES)}|pytorch|np|hf|pt|tv|python|py|lib|library|package)"
_NAMES_A_RELEASE = (
    rf"(?:^|_){_LIBRARY}_(?:\w+_)?(?:version|ver|greater|less|newer|older|at_least|g[te]|l[te])(?:_|$)"
    rf"|(?:^|_){_LIBRARY}_?v?\d|(?:^|_)(?:old|new|legacy)_{_LIBRARY}(?:_|$)"
)


class Test(enum.IntEnum):
    """What a condition asks. Of several, the highest counts."""

    OTHER = 0
    OBJECT = 1
    """Whether an object of unknown class has an attribute."""
    LIBRARY = 2


@memoised(Test.OTHER)
def kind_of_test(condition: ast.AST) -> Test:
    found = Test.OTHER
    waiting = [condition]
    while waiting and found is not Test.LIBRARY:
        node = waiting.pop()
        found = max(found, _read_directly(node))
        waiting += ast.iter_child_nodes(node)
    return found if found is Test.LIBRARY else max(found, _through_flags(condition))


def _read_directly(node: ast.AST) -> Test:
    if isinstance(node, ast.Call):
        return _called(node)
    if not isinstance(node, ast.Name | ast.Attribute):
        return Test.OTHER
    name = last_name(node) or ""
    if name in _VERSION_MEMBERS:
        return Test.LIBRARY
    if name == "__dict__" and isinstance(node, ast.Attribute):
        return _probed(node.value)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().replace("py_torch", "pytorch")
    is_suggestive = re.search(_NAMES_A_RELEASE, words) or "version" in words.split("_")
    if not is_suggestive or (isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)):
        return Test.OTHER
    # A name is believed only where the project does not define the value, and so cannot show what it is.
    unseen = [origin for origin in values.origins(node) if isinstance(origin, ast.Name | ast.Attribute | ast.arg)]
    if re.search(_NAMES_A_RELEASE, words):
        return Test.LIBRARY if unseen else Test.OTHER
    return Test.LIBRARY if any(map(_is_from_a_library, unseen)) else Test.OTHER


def _is_from_a_library(node: ast.AST) -> bool:
    """`np.version.version`, or `is_torch_version`. A parser of versions, such as `packaging`'s, reads none."""
    return (qualified_name(node) or "").partition(".")[0] in (*LIBRARIES, "sys", "platform")


def _called(call: ast.Call) -> Test:
    name = last_name(call)
    if name in _INSPECTORS:
        return Test.LIBRARY
    if name in ("find_spec", "find_loader") and call.args:
        package = constants.string(call.args[0])
        return Test.LIBRARY if package is None or package.partition(".")[0] in LIBRARIES else Test.OTHER
    dotted = qualified_name(call.func)
    if dotted in _READERS or (name in ("version", "fields") and dotted is None and call.args):
        return Test.LIBRARY
    if dotted == "builtins.getattr" and call.args[1:] and constants.string(call.args[1]) in _VERSION_MEMBERS:
        return Test.LIBRARY
    is_probe = dotted in _PROBES or (dotted == "builtins.getattr" and len(call.args) == 3)
    return _probed(call.args[0]) if is_probe and call.args else Test.OTHER


def _probed(subject: ast.expr) -> Test:
    root = root_name(subject)
    if qualified_name(subject) or (root and not definitions(root)):
        return Test.LIBRARY
    if any(last_name(origin) in ("parse_args", "Namespace") for origin in values.origins(subject)):
        return Test.OTHER
    classes = (name for names in instances.instance_classes(subject) for name in names)
    is_versioned = any(name.partition(".")[0] in LIBRARIES and not name.endswith(".Module") for name in classes)
    return Test.LIBRARY if is_versioned else Test.OBJECT


def _through_flags(condition: ast.AST) -> Test:
    """What the variables, constants and helpers in a condition were worked out from."""
    if isinstance(condition, ast.Name | ast.Attribute | ast.Call):
        sources = [origin for origin in values.origins(condition) if origin is not condition and is_code(origin)]
        found = max(map(_decided_by, sources), default=Test.OTHER)
        if isinstance(condition, ast.Call):
            parts = [*condition.args, *([condition.func.value] if isinstance(condition.func, ast.Attribute) else [])]
            inside = [value for function in calls.callees(condition) for value in calls.returned_values(function)]
            found = max(found, max(map(kind_of_test, [*parts, *inside]), default=Test.OTHER))
        return found
    operands = (child for child in ast.iter_child_nodes(condition) if isinstance(child, ast.expr))
    return max(map(_through_flags, operands), default=Test.OTHER)


def _decided_by(origin: ast.AST) -> Test:
    if isinstance(origin, ast.Name) and isinstance(origin.ctx, ast.Store):
        unpacked = next((holder for holder in ancestors(origin) if isinstance(holder, ast.stmt)), None)
        return kind_of_test(unpacked.value) if isinstance(unpacked, ast.Assign) else Test.OTHER
    if not isinstance(origin, ast.Constant):
        return kind_of_test(origin) if isinstance(origin, ast.expr) else Test.OTHER
    for holder in ancestors(origin) if isinstance(origin.value, bool) else ():
        if isinstance(holder, Function):
            break
        if isinstance(holder, ast.If | ast.IfExp):
            return kind_of_test(holder.test)
        if isinstance(holder, ast.Try):
            return Test.LIBRARY if any(map(_tries_a_library, holder.body)) else Test.OTHER
    return Test.OTHER


def _tries_a_library(attempt: ast.stmt) -> bool:
    """`from torch.amp import GradScaler`, or a bare `torch.compile`. `import torch` only asks whether it is there."""
    if isinstance(attempt, ast.Import | ast.ImportFrom):
        names = [alias.name if isinstance(attempt, ast.Import) else imported_name(alias) for alias in attempt.names]
    else:
        names = [qualified_name(access) or "" for access in own_nodes(attempt, ast.Attribute)]
    return any("." in name and name.partition(".")[0] in LIBRARIES for name in names)
