"""What importable names are. As a script, it describes names of an unpacked wheel: FOLDER {"dotted": example}."""

from __future__ import annotations

import contextlib
import inspect
import json
import pkgutil
import sys
import warnings
from types import SimpleNamespace
from typing import Any

from autofix_codemods.migration._oracles.portraits import outcome


def load(dotted: str) -> Any:
    try:
        return pkgutil.resolve_name(dotted)
    except (ImportError, AttributeError):
        return None


def signature(function: Any) -> str | None:
    """As `definitions.written` gives it."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    plain = [each.replace(annotation=each.empty, default=_literal(each.default)) for each in parameters]
    return str(inspect.Signature(plain))[1:-1].replace("=Ellipsis", "=...")


def _literal(default: Any) -> Any:
    return default if default is inspect.Parameter.empty or isinstance(default, int | float | str | None) else ...


def described(dotted: str, example: str | None) -> dict[str, Any]:
    value = load(dotted)
    if example:
        return {"value": outcome(example, value, SimpleNamespace), "was": [signature(value)]}
    with contextlib.suppress(TypeError):
        return {"value": outcome("it", value, SimpleNamespace)}
    package = dotted.rpartition(".")[0]
    if inspect.ismodule(value):
        return {"same": [value.__name__]}
    names = [f"{package}.{name}" for name, held in vars(load(package)).items() if held is value]
    own = [f"{value.__module__}.{value.__name__}"] if isinstance(value, type) else []
    return {"same": sorted({*own, *names} - {dotted})}


if __name__ == "__main__":
    sys.path[0] = sys.argv[1]
    warnings.simplefilter("ignore")
    print(json.dumps([described(*pair) for pair in json.loads(sys.argv[2]).items()]))
