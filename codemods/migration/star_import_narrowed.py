"""A star import no longer gives a name that the file takes by it, since the library's module now has an `__all__`.

## Example

`from transformers.models.bert.modeling_bert import *` once gave `BertEncoder` and `nn`. The file gets
`from transformers.models.bert.modeling_bert import BertEncoder` and `from torch import nn`.

## Fix

Safe.
"""

import ast
from collections.abc import Iterator

from autofix.patterns.api import library_of
from autofix.patterns.stars import giver_of, library_stars, unbound_names
from autofix.patterns.targets import api_for
from autofix.rules import Finding, Module, add_import, finding, fix, is_version_guarded, probes, rule, span

_ERROR = r"NameError: name '\w+' is not defined"


@rule(group="migration", vague_errors={_ERROR: None})
def check(module: Module) -> Iterator[Finding]:
    stars = library_stars(module)
    for use in unbound_names(module) if stars else ():
        package = giver_of(module, use.id)
        dotted, api = f"{package}.{use.id}", api_for(module)
        removal = api.left_out_of_star(dotted) if package else None
        if removal and package and use is _first_read(module, use.id) and not is_version_guarded(stars[package]):
            home = api.definition(dotted) or dotted
            code = _import(dotted if library_of(home) == library_of(dotted) else home, use.id)
            yield finding(
                use,
                f"Since {removal}, `from {package} import *` does not give `{use.id}`.",
                fix=fix(f"Add `{code}`.", add_import(use, code), needs={}),
                probe=probes.works(_ERROR, at=span(use), library=removal.tested_library),
            )


def _first_read(module: Module, name: str) -> ast.Name:
    return min(module.names(name), key=span)


def _import(dotted: str, local: str) -> str:
    package, _, name = dotted.rpartition(".")
    return f"from {package} " * bool(package) + f"import {name}" + f" as {local}" * (name != local)
