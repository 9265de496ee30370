"""What fixes wrote is tidied, and what the user wrote is not."""

import itertools
import random
import subprocess
import sys
import textwrap

import pytest
from support.projects import load_module, snapshot, write_files

from autofix import Options
from autofix.engine.run import run
from autofix.index import files
from autofix.sources.loading import load_source
from autofix.tidy.steps import tidying


def tidied(root, before, fixed, others=None):
    module = load_module(root, before, others)
    source = load_source(module.path, fixed if isinstance(fixed, bytes) else block(fixed).encode())
    for edits in tidying(module.project, module.source, source):
        source = load_source(module.path, source.edited(edits))
    return source.text


def block(code):
    return textwrap.dedent(code).lstrip("\n")


@pytest.mark.parametrize(
    ("template", "value", "expected"),
    [
        ("if $:\n    a()\nelse:\n    b()\n", "False", "b()\n"),
        ("if $:\n    a()\nelif c:\n    b()\n", "False", "if c:\n    b()\n"),
        ("if c:\n    a()\nelif $:\n    b()\nelse:\n    d()\n", "False", "if c:\n    a()\nelse:\n    d()\n"),
        ("if c:\n    a()\nelif $:\n    b()\nelse:\n    d()\n", "True", "if c:\n    a()\nelse:\n    b()\n"),
        ("def f():\n    if $:\n        a()\n", "False", "def f():\n    pass\n"),
        ("if $:\n    # why\n    a()\nb()\n", "False", "# why\nb()\n"),
        ('if $:\n    a("""x\n    y""")\n', "True", 'a("""x\n    y""")\n'),
        ("x = a if $ else b\n", "None", "x = b\n"),
        ("if c and not $:\n    a()\n", "False", "if c:\n    a()\n"),
        ("if $ or args.debug:\n    a()\n", '"tpu" in args.debug', "if args.debug:\n    a()\n"),
        ("if $ >= 0 or 'x' in '':\n    a()\nb()\n", "-1", "b()\n"),
        ("if $ > 0:\n    a()\n", "None", "if None > 0:\n    a()\n"),
        ("x = c or $\n", "False", "x = c or False\n"),
        ("if c() and $:\n    a()\n", "False", "if c() and False:\n    a()\n"),
        ("def f():\n    if $:\n        yield\n", "False", "def f():\n    if False:\n        yield\n"),
        ("if False:\n    a($)\n", "1", "if False:\n    a(1)\n"),
    ],
)
def test_a_condition_that_a_fix_made_constant_is_folded(template, value, expected, tmp_path):
    assert tidied(tmp_path, template.replace("$", "args.old"), template.replace("$", value)) == expected


@pytest.mark.parametrize("number", ["-1", "+2.5", "-0"])
def test_a_signed_number_is_no_condition(number, tmp_path):
    assert tidied(tmp_path, "f(old=True)\n", f"f(axis={number})\n") == f"f(axis={number})\n"


def random_program(rng, depth=0):
    def condition(level=0):
        if level == 2 or rng.random() < 0.5:
            return rng.choice(["OLD", "OLD", "not OLD", "a", "b", f"seen({rng.randrange(9)})", "OLD is None"])
        return f"({condition(level + 1)} {rng.choice(['and', 'or'])} {condition(level + 1)})"

    def body():
        if depth < 2 and rng.random() < 0.3:
            return "\n" + textwrap.indent(random_program(rng, depth + 1), "    ")
        return rng.choice([" ", "\n    "]) + f"seen({rng.randrange(9)} if {condition()} else {condition()})\n"

    branches = ["if", *["elif"] * rng.randrange(3)]
    return "".join(f"{word} {condition()}:{body()}" for word in branches) + f"else:{body()}" * rng.randrange(2)


def calls_made(code):
    calls = []
    for a, b in itertools.product([0, "x"], repeat=2):
        exec(code, {"a": a, "b": b, "seen": lambda value: calls.append(value) or value})
    return calls


def test_folding_keeps_what_random_programs_do(tmp_path):
    rng, shortened = random.Random(0), 0
    for _ in range(24):
        before = random_program(rng)
        fixed = before.replace("OLD", rng.choice(["True", "False", "None"]))
        after = tidied(tmp_path, before, fixed)
        assert calls_made(after) == calls_made(fixed), fixed
        shortened += len(after) < len(fixed)
    assert shortened > 15


@pytest.mark.parametrize(
    ("before", "fixed", "expected"),
    [
        (
            "from trl import B\n\nB\n",
            "from trl import B\nfrom trl import A\n\nB, A\n",
            "from trl import A, B\n\nB, A\n",
        ),
        ("from trl import A, B\n\nA, B\n", "from trl import A, B\n\nB\n", "from trl import B\n\nB\n"),
        ("from trl import A, B\n\nB\n", "from trl import A, B\n\nB()\n", "from trl import A, B\n\nB()\n"),
        ("from trl import A, B\n\nB\n", "from trl import B\nfrom peft import A\n\nB\n", "from trl import B\n\nB\n"),
        ("import trl\n\ntrl.a\n", "import trl\nimport os\n\nos.a, trl\n", "import trl\nimport os\n\nos.a, trl\n"),
        (
            "import re\n\nimport trl\n\ntrl, re\n",
            "import re\n\nimport trl\nimport os\n\ntrl, re, os\n",
            "import os\nimport re\n\nimport trl\n\ntrl, re, os\n",
        ),
        (
            "import peft\n\npeft\n",
            "import peft\n\n\ndef helper(): ...\n\nimport trl\n\npeft, trl\n",
            "import peft\nimport trl\n\n\ndef helper(): ...\n\n\npeft, trl\n",
        ),
        ("if is_here():\n    from apex import amp\n\namp\n", "if is_here():\n    from apex import amp\n\nb\n", "b\n"),
    ],
)
def test_imports_are_merged_placed_and_dropped(before, fixed, expected, tmp_path):
    assert tidied(tmp_path, before, fixed) == expected


@pytest.mark.parametrize(
    ("head", "others"),
    [
        ("import plugin as A\n", {}),
        ("from trl import A  # noqa: F401\n", {}),
        ('from trl import A\n\n__all__ = ["A"]\n', {}),
        ("try:\n    from trl import A\nexcept ImportError:\n    pass\n", {}),
        ("from trl import A\n", {"other.py": "from train import A\n"}),
        ("from trl import A\n", {"other.py": "from train import *\nA\n"}),
        ("from trl import A\n", {"other.py": "import train\ntrain.A\n"}),
        ("from trl import A\n", {"__init__.py": "from .train import *\n"}),
    ],
)
def test_an_import_that_may_serve_another_purpose_stays(head, others, tmp_path):
    assert tidied(tmp_path, f"{head}\nA\n", f"{head}\nb\n", others) == f"{head}\nb\n"


LONG = "first_argument, second_argument, third_argument"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_formatted_file_stays_formatted_at_the_projects_width(newline, tmp_path):
    before, fixed = (f"x = 1\ncall({LONG}{more})\n".replace("\n", newline).encode() for more in ("", ", added=True"))
    expected = f"x = 1\ncall(\n    {LONG}, added=True\n)\n".replace("\n", newline)
    assert tidied(tmp_path, before, fixed, {"ruff.toml": "line-length = 63\n"}) == expected


def test_a_long_docstring_does_not_pass_for_the_files_width(tmp_path):
    head = f'"""\nword ({"long " * 26}end)\n"""\n\n'
    after = tidied(tmp_path, f"{head}call({LONG})\n", f"{head}call({LONG}, {LONG})\n")
    assert after.startswith(f"{head}call(\n")


def test_a_file_with_a_long_call_is_not_wrapped_at_the_default_width(tmp_path):
    head = "x = 1\n" * 30 + f'call("text", {LONG}, {LONG})\n'
    assert tidied(tmp_path, f"{head}call()\n", f"{head}call({LONG}, {LONG})\n") == f"{head}call({LONG}, {LONG})\n"


def test_an_unformatted_file_is_wrapped_in_its_own_way(tmp_path):
    head = "x=f(1,\n    2)\ny  =  2\n"
    after = tidied(
        tmp_path, f"{head}call({LONG})\n", f"{head}call({LONG}, added=True)\n", {"tox.ini": "max-line-length=60"}
    )
    assert after == f"{head}call({LONG},\n     added=True)\n"


def test_a_line_is_not_wrapped_between_the_targets_of_a_loop(tmp_path):
    head, line = (
        "x=f(1,\n    2)\ny  =  2\n",
        "call([number for number, name in pairs_of_numbers_and_their_names], added=True)",
    )
    after = tidied(tmp_path, f"{head}call()\n", f"{head}{line}\n", {"tox.ini": "max-line-length=60"})
    assert "for number, name in" in after and line not in after


PRUNING = (
    "from transformers.pytorch_utils import find_pruneable_heads_and_indices\n\nfind_pruneable_heads_and_indices\n"
)


def test_a_helper_is_written_once_for_the_files_that_can_share_it(tmp_path):
    write_files(tmp_path, {"a.py": PRUNING, "b.py": PRUNING})
    report = run([tmp_path], Options(verify=False), write=True)
    files = snapshot(tmp_path)
    assert [name for name, data in files.items() if b"def find_pruneable" in data] == ["compat_helpers.py"]
    assert b"import torch" not in files["a.py"]
    assert all("compat_helpers" in result.fix.diff for result in report.findings)
    (tmp_path / "torch.py").touch()
    subprocess.run([sys.executable, "a.py"], cwd=tmp_path, check=True)


def test_the_reported_fixes_are_what_is_written_with_or_without_the_cache(tmp_path):
    code = "import torch\nfrom transformers import AdamW, BertModel\n\nAdamW(BertModel().parameters())\n"
    write_files(tmp_path, {"a.py": code})
    cold, cached = (run([tmp_path], Options(verify=False)) for _ in range(2))
    assert cold.changes == cached.changes
    (result,) = cached.findings
    assert b"import torch\nfrom torch.optim import AdamW\nfrom transformers" in cached.changes[0].after
    assert "+from torch.optim import AdamW\n+from transformers import BertModel\n" in result.fix.diff


def test_an_orphan_goes_although_many_other_files_import_the_same_name(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_SMALL_PROJECT_BYTES", 0)
    monkeypatch.setattr(files, "_MOST_BYTES_PARSED", 0)
    script = "import numpy as np\n\nprint(np.int(2))\n"
    write_files(tmp_path, {"train.py": script, "other.py": "import numpy as np\n\nprint(np.ones(1))\n"})
    (change,) = run([tmp_path], Options(verify=False, cache=False)).changes
    assert b"numpy" not in change.after
