"""A Lightning checkpoint holds objects that are refused, since Lightning 2.6 leaves torch to load only weights.

`save_hyperparameters()` stores the constructor's arguments, such as a parsed `args`, in every checkpoint. Old releases
also stored their own `AttributeDict`, which only a traceback can show.

## Example

```python
with torch.serialization.safe_globals([argparse.Namespace]):  # added
    model = Tagger.load_from_checkpoint(path)
```

## Fix

Unsafe, as in [checkpoint-refused-on-load](torch.md#checkpoint-refused-on-load): the classes are allowed for this one
call. An `AttributeDict` is read as a plain `dict`, from which Lightning makes `hparams` anew.
"""

import ast
import re
from collections.abc import Iterator

from autofix.ml.syntax import methods_called
from autofix.rules import (
    Finding,
    Module,
    callees,
    constant,
    crash_error,
    crashed_at,
    has_reached,
    keywords,
    method,
    module_of,
    parameters,
    probes,
    project_classes,
    rule,
    when,
)

from ..torch.checkpoints._allowed_classes import named_in_error
from ..torch.checkpoints._pickled import Pickled, pickled
from ..torch.checkpoints._refusal import ERROR, not_yet_allowed, refusal
from ._modules import module_library

_OWN_DICT = r"GLOBAL ((pytorch_)?lightning[\w.]*\.AttributeDict) was not"


@rule(group="migration", trigger=when.names("load_from_checkpoint"), errors=(ERROR,))
def check(module: Module) -> Iterator[Finding]:
    for load, kind in methods_called(module, "load_from_checkpoint"):
        owners = project_classes(kind)
        library = module_library(owners[0], "2.6") if len(owners) == 1 else None
        if not library or callees(load) or not keywords(load).lacks("weights_only"):
            continue
        saves = _saves(owners[0])
        needs = [need for _, value in saves for need in pickled(value)] if has_reached(load, "torch", "2.6") else []
        if crashed_at(load):
            error = crash_error(load) or ""
            own = re.search(_OWN_DICT, error)
            needs += [Pickled(own[1], load, as_dict=True)] if own else named_in_error(load, error)
        if missing := not_yet_allowed(load, needs):
            yield refusal(load, missing, [save for save, _ in saves[:1]], probes.works(ERROR, library=library))


def _saves(owner: ast.ClassDef) -> list[tuple[ast.Call, ast.arg]]:
    """The constructor's parameters that are stored whole. Of an object that is passed, only the fields are."""
    constructor = method(owner, "__init__")
    if constructor is None:
        return []
    found = []
    for save in module_of(constructor).calls("save_hyperparameters", within=constructor):
        ignored = [item for given in keywords(save).values("ignore") for item in getattr(given, "elts", [given])]
        chosen, left_out = [constant(each) for each in save.args], [constant(each) for each in ignored]
        if all(isinstance(name, str) for name in (*chosen, *left_out)):
            stored = (each for each in parameters(constructor)[1:] if not chosen or each.arg in chosen)
            found += [(save, each) for each in stored if each.arg not in left_out]
    return found
