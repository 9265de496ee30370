"""A checkpoint holds objects that `torch.load` refuses, since it loads only weights by default from torch 2.6 on.

## Example

```python
torch.save({"model": model.state_dict(), "args": args}, path)
with torch.serialization.safe_globals([argparse.Namespace]):  # added
    state = torch.load(path)
```

## Fix

Unsafe, since it widens what a file is trusted with: allow the classes that are needed, for this one call. They are
taken from the `torch.save` that wrote the file, or from the error's message. Only plain data, NumPy's numbers, torch's
layers and the project's own classes are ever allowed, and `weights_only=False`, which lets a file run any code, is
never written. The file itself is not read, so a note says that the list may be incomplete. torch
cannot fill a `defaultdict`, so one is loaded as a plain `dict`.
"""

import ast
from collections.abc import Iterator

from autofix.ml.checkpoint_files import saved_values
from autofix.rules import (
    Finding,
    Module,
    argument,
    calls_to,
    constant,
    crash_error,
    crashed_at,
    has_reached,
    keywords,
    probes,
    rule,
    when,
)

from ..._probes import assuming
from ._allowed_classes import example_file, named_in_error
from ._pickled import pickled
from ._refusal import ERROR, not_yet_allowed, refusal


@rule(group="torch-api", trigger=when.names("load") & when.names("torch"), errors=(ERROR,))
def check(module: Module) -> Iterator[Finding]:
    for load in calls_to(module, "torch.load"):
        is_crash = crashed_at(load)
        if not _loads_only_weights(module, load):
            continue
        saves = saved_values(load)
        by_save = [pickled(value) for _, value in saves]
        needs = [need for each in by_save for need in each] if all(by_save) or is_crash else []
        needs += named_in_error(load, crash_error(load) or "") if is_crash else []
        if missing := not_yet_allowed(load, needs):
            file, location = argument(load, "f", 0), argument(load, "map_location", 1)
            probe = assuming(probes.works(ERROR), (file, example_file(load, missing)), (location, "'cpu'"))
            yield refusal(load, missing, [save for save, _ in saves], probe)


def _loads_only_weights(module: Module, load: ast.Call) -> bool:
    if flag := argument(load, "weights_only"):
        return constant(flag) is True
    is_default = keywords(load).lacks("weights_only", "pickle_module") and len(load.args) < 3
    return is_default and has_reached(module, "torch", "2.6")
