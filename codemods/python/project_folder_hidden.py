"""A folder of the project has no `__init__.py`, so an installed package of its name, such as `datasets`, is imported.

It needs the error, from a traceback or a rehearsal.

## Example

For `from datasets.cifar import load`, the file `datasets/__init__.py` is made.

## Fix

Safe, unless the project uses a library that imports the installed package itself.
"""

import ast
import re
from collections.abc import Iterator

from autofix.rules import Edit, Finding, Module, crash_error, crashed_at, finding, fix, probes, rule, span, when

_ERROR = r"No module named '((\w+)\.\w+)'"
_USERS_OF_THE_PACKAGE = ("transformers", "trl", "sentence_transformers")


@rule(group="python", trigger=when.crashed(), vague_errors={_ERROR: None})
def check(module: Module) -> Iterator[Finding]:
    missing, files = re.search(_ERROR, crash_error(module) or ""), module.project.files
    line = next(filter(crashed_at, (*module.nodes(ast.ImportFrom), *module.nodes(ast.Import))), None)
    if missing is None or line is None or missing[1] not in ast.unparse(line):
        return
    folder = files.module_path(module.folder, missing[2], 0) or module.folder / missing[2]
    inside = missing[1].rpartition(".")[2]
    is_there = files.is_file(folder / f"{inside}.py") or files.is_file(folder / inside / "__init__.py")
    if is_there and not files.is_file(folder / "__init__.py"):
        user = next(filter(files.importers, _USERS_OF_THE_PACKAGE), None)
        marker = f"# Makes this folder, and no installed package, what `import {missing[2]}` finds.\n"
        yield finding(
            line,
            f"An installed `{missing[2]}` hides the project's folder of that name, which has no `__init__.py`.",
            fix=fix(
                "Add that file.",
                [Edit(folder / "__init__.py", 0, 0, marker)],
                risk=user and f"`{user}` may import the installed `{missing[2]}` itself, and would get this one.",
                needs={},
            ),
            probe=probes.works(_ERROR, at=span(line)),
        )
