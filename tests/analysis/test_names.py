import random
from fnmatch import fnmatchcase

import pytest
from support.projects import load_module, marked, write_files

from autofix.rules import calls_to, constant, has_reached, is_subclass, is_version_guarded, name_matches, qualified_name
from autofix.sources.discovery import project_root


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("import torch.nn\nshow(torch.nn.Linear)", "torch.nn.Linear"),
        ("import torch.nn.functional as F\nshow(F.relu)", "torch.nn.functional.relu"),
        ("from torch import nn as n\nshow(n.Linear)", "torch.nn.Linear"),
        ("import torch\nL = torch.nn.Linear\nshow(L)", "torch.nn.Linear"),
        ("from torch.nn import *\nshow(Linear)", "torch.nn.Linear"),
        ("from compat import Layer\nshow(Layer)", "torch.nn.Linear"),
        ("import compat\nshow(compat.Layer)", "torch.nn.Linear"),
        ("try:\n    import torch\nexcept ImportError:\n    torch = None\nshow(torch.load)", "torch.load"),
        ("from torch import split\nfrom numpy import split\nshow(split)", "numpy.split"),
        ("from torch import load\ndef load(): ...\nshow(load)", "train.load"),
        ("import torch\ndef f(torch):\n    show(torch.load)", None),
        ("show(len)", "builtins.len"),
    ],
)
def test_qualified_name(code, name, tmp_path):
    module = load_module(tmp_path, code, {"compat.py": "from torch.nn import Linear as Layer"})
    assert qualified_name(marked(module)) == name


def test_calls_are_found_under_an_alias(tmp_path):
    module = load_module(tmp_path, "from torch import load as read\nimport json\nread(1)\njson.load(2)")
    assert [call.lineno for call in calls_to(module, "torch.load")] == [3]


def test_patterns():
    assert name_matches("torch.optim.adamw.AdamW", "torch.optim.AdamW")
    assert name_matches("transformers.models.gpt2.GPT2Config.from_pretrained", "transformers.*Config.from_pretrained")
    assert not name_matches("collections.abc.Sequence", "collections.Sequence")
    assert not name_matches("torch.linalg.solve", "torch.solve")
    assert not name_matches("transformers.Trainer.set_seed", "transformers.set_seed")


def test_stars_in_patterns_agree_with_fnmatch():
    generator = random.Random(0)
    for _ in range(3000):
        word, pattern = ("".join(generator.choices(letters, k=generator.randint(1, 5))) for letters in ("ab", "ab*"))
        assert name_matches(word, pattern) == fnmatchcase(word, pattern), (word, pattern)


def test_subclass_across_modules(tmp_path):
    others = {"base.py": "import transformers as t\nclass Base(t.Trainer): ..."}
    module = load_module(tmp_path, "from base import Base\nclass Mine(Base): ...\nshow(Mine)", others)
    assert is_subclass(marked(module), "transformers.Trainer")


def test_a_module_named_like_a_library_is_a_vendored_copy(tmp_path):
    module = load_module(tmp_path, "from datasets import load\nshow(load)", {"datasets.py": "def load(): ..."})
    assert qualified_name(marked(module)) == "datasets.load"
    assert not has_reached(module, "datasets", "1.0")
    assert has_reached(module, "torch", "1.0")


def test_an_installed_package_does_not_vendor_its_neighbours(tmp_path):
    packages = write_files(tmp_path / "site-packages", {"torch/__init__.py": "", "ours/__init__.py": "N = 1"})
    module = load_module(packages / "ours", "import torch\nfrom ours import N\nshow(N)")
    assert project_root(module.path) == packages / "ours"
    assert has_reached(module, "torch", "1.0")
    assert constant(marked(module)) == 1


@pytest.mark.parametrize(
    ("code", "guarded"),
    [
        ("try:\n    show(a)\nexcept ImportError:\n    b", True),
        ("try:\n    b\nexcept TypeError:\n    show(a)", True),
        ("old = lib.__version__ < '2'\nif old:\n    show(a)", True),
        ("if hasattr(lib, 'new'):\n    b\nelse:\n    show(a)", True),
        ("def f():\n    if lib.__version__ > '2':\n        return 1\n    return show(a)", True),
        ("from packaging import version\nif version.parse(lib.__version__) < NEW:\n    show(a)", True),
        ("from importlib.metadata import version\nif version('trl') < '1':\n    show(a)", True),
        ("from transformers.utils import is_torch_greater_or_equal as at\nif at('2'):\n    show(a)", True),
        ("from elsewhere import TORCH_VERSION\nif TORCH_VERSION < (2, 0):\n    show(a)", True),
        ("import numpy as np\nif np.version.version < '2':\n    show(a)", True),
        ("import inspect\nknown = inspect.signature(f).parameters\nif 'new' not in known:\n    show(a)", True),
        ("def f(cache):\n    return b if hasattr(cache, 'new') else show(cache.old)", True),
        ("def f(old):\n    return old and show(a)\nf(lib.__version__ < '2')", True),
        ("def f(version):\n    if version == 'v1':\n        show(a)", False),
        ("if self.version > 1 or args.inversion:\n    show(a)", False),
        ("if importlib.util.find_spec('wandb'):\n    show(a)", False),
        ("args = parser.parse_args()\nif hasattr(args, 'fast'):\n    show(a)", False),
        ("if args.fast:\n    show(a)", False),
        ("try:\n    b\n    show(a)\nexcept Exception:\n    log()", False),
        ("try:\n    show(a)\nexcept ImportError:\n    raise SystemExit('install it')", False),
    ],
)
def test_version_guards(code, guarded, tmp_path):
    assert is_version_guarded(marked(load_module(tmp_path, code))) == guarded
