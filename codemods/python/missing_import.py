"""A name that a crash shows to be undefined is one that is commonly imported, such as `np`, `F` or `os`.

It needs the `NameError`, from a traceback or a rehearsal. The import is taken from the project's other files if they
agree on it, and else from a list of the usual ones.

## Example

```python
loss = F.cross_entropy(logits, labels)
```

becomes

```python
import torch.nn.functional as F

loss = F.cross_entropy(logits, labels)
```

## Fix

Safe. A name that the file binds somewhere, or assigns to, is left alone, since the fault is then another. So is
one that a library's star import used to give.
"""

import ast
import re
from collections.abc import Iterator

from autofix.ml.syntax import call_of
from autofix.patterns.stars import giver_of
from autofix.rules import (
    Finding,
    Module,
    add_import,
    bound_name,
    crash_error,
    crashed_at,
    finding,
    fix,
    parent,
    probes,
    rule,
    when,
)

_ERROR = r"NameError: name '(\w+)' is not defined"
_MODULES = (
    "argparse ast collections copy csv datetime functools gc glob io itertools json logging math operator os pathlib "
    "pickle random re shutil string subprocess sys tempfile time typing warnings cv2 "
    "datasets evaluate gym matplotlib numpy pandas scipy sklearn timm torch torchvision tqdm transformers wandb yaml"
)
_ALIASES = {
    "np": "numpy",
    "pd": "pandas",
    "plt": "matplotlib.pyplot",
    "sns": "seaborn",
    "osp": "os.path",
    "F": "torch.nn.functional",
    "dist": "torch.distributed",
    "cudnn": "torch.backends.cudnn",
}
_MEMBERS = {
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "copy": "deepcopy",
    "dataclasses": "dataclass field",
    "datetime": "timedelta",
    "functools": "partial reduce",
    "glob": "glob",
    "itertools": "chain",
    "pathlib": "Path",
    "time": "time",
    "tqdm": "tqdm trange",
    "typing": "Any Callable Dict List Optional Tuple Union",
    "datasets": "load_dataset",
    "sklearn.metrics": "accuracy_score confusion_matrix f1_score roc_auc_score",
    "sklearn.model_selection": "train_test_split",
    "torch": "Tensor",
    "torch.autograd": "Variable",
    "torch.nn": "Parameter",
    "torch.nn.utils": "clip_grad_norm_",
    "torch.nn.utils.rnn": "pack_padded_sequence pad_packed_sequence pad_sequence",
    "torch.optim": "Adam AdamW SGD",
    "torch.utils.data": "DataLoader Dataset Subset TensorDataset random_split",
    "transformers": "AutoConfig AutoModel AutoModelForCausalLM AutoTokenizer Trainer TrainingArguments",
}
# These are told from a module of the same name, or from nothing, by the attributes that are asked of them.
_BY_ATTRIBUTE = {
    "datetime": ("from datetime import datetime", r"now|today|utcnow|strptime|fromtimestamp"),
    "datasets": ("from torchvision import datasets", r"\w*MNIST|CIFAR\d+|ImageFolder|SVHN"),
    "F": ("import torchvision.transforms.functional as F", r"to_tensor|to_pil_image|resize|\w*crop|[hv]flip|rotate"),
    "Dataset": ("from datasets import Dataset", r"from_\w+"),
    "Image": ("from PIL import Image", r"\w+"),
    "init": ("from torch.nn import init", r"\w+_"),
    "lr_scheduler": ("from torch.optim import lr_scheduler", r"[A-Z]\w+"),
    "models": ("from torchvision import models", r"(resnet|vgg|densenet|alexnet|mobilenet)\w*"),
    "nn": ("from torch import nn", r"\w+"),
    "optim": ("from torch import optim", r"[A-Z]\w+|lr_scheduler"),
    "transforms": ("from torchvision import transforms", r"[A-Z]\w+"),
}


@rule(group="python", trigger=when.crashed(), vague_errors={_ERROR: None})
def check(module: Module) -> Iterator[Finding]:
    missing = re.search(_ERROR, crash_error(module) or "")
    reads = module.names(missing[1]) if missing else []
    failing = next(filter(crashed_at, reads), None)
    if failing is None or _is_bound(module, failing.id) or giver_of(module, failing.id):
        return
    if code := _as_elsewhere(module, failing.id) or _usual(failing.id, reads):
        yield finding(
            failing,
            f"`{failing.id}` is never imported.",
            fix=fix(f"Add `{code}`.", add_import(reads[0], code), needs={}),
            probe=probes.works(_ERROR),
        )


def _is_bound(module: Module, name: str) -> bool:
    defined = [each.name for each in module.nodes(ast.FunctionDef)] + [each.name for each in module.nodes(ast.ClassDef)]
    defined += [*map(bound_name, module.nodes(ast.alias)), *(each.arg for each in module.nodes(ast.arg))]
    return name in defined or any(not isinstance(each.ctx, ast.Load) for each in module.names(name))


def _as_elsewhere(module: Module, name: str) -> str | None:
    found = set()
    for other in map(module.project.module, module.project.files.importers(name)):
        for alias in other.nodes(ast.alias) if other and other.folder == module.folder else ():
            if bound_name(alias) == name and isinstance(origin := parent(alias), ast.ImportFrom):
                found.add(f"from {'.' * origin.level}{origin.module or ''} import {ast.unparse(alias)}")
            elif bound_name(alias) == name:
                found.add(f"import {ast.unparse(alias) if alias.asname else name}")
    return found.pop() if len(found) == 1 else None


def _usual(name: str, reads: list[ast.Name]) -> str | None:
    attributes = [access.attr for access in map(parent, reads) if isinstance(access, ast.Attribute)]
    code, pattern = _BY_ATTRIBUTE.get(name, ("", ""))
    if attributes and code and all(re.fullmatch(pattern, attribute) for attribute in attributes):
        return code
    if attributes and not any(map(call_of, reads)) and (name in _ALIASES or name in _MODULES.split()):
        return f"import {_ALIASES[name]} as {name}" if name in _ALIASES else f"import {name}"
    home = next((home for home, names in _MEMBERS.items() if name in names.split()), None)
    is_variable = name.islower() and not all(map(call_of, reads)) and name != "dataclass"
    return f"from {home} import {name}" if home and not is_variable else None
