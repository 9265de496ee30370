import os
import random
from pathlib import Path

import pytest
from support.fixtures import all_cases
from support.projects import write_files

from autofix import Options, scan
from autofix.engine import registry, scanner, workers
from autofix.engine.checking import Setup, check_file
from autofix.index import files, project
from autofix.versions.interpreter import choose_interpreter

CACHED = Options(verify=False)
PROJECT = {
    "train.py": "from transformers import TrainingArguments as T\nfrom setup_run import OPTIONS\nT(**OPTIONS)\n",
    "setup_run.py": "OPTIONS = dict(warmup_ratio=0.1)\n",
}


@pytest.fixture
def checked(monkeypatch):
    names, real = [], workers._here
    monkeypatch.setattr(workers, "_here", lambda *given: names.extend(it.name for it in given[3]) or real(*given))
    return names


def rules_found(root, options=CACHED):
    return [result.rule for result in scan([root], options).findings]


def test_a_second_run_checks_nothing_and_says_the_same(tmp_path, checked):
    first = scan([write_files(tmp_path, PROJECT)], CACHED)
    checked.clear()
    assert scan([tmp_path], CACHED) == first
    assert (checked, len(first.findings)) == ([], 1)


@pytest.mark.parametrize(
    "change",
    [
        {"setup_run.py": "OPTIONS = dict(warmup_steps=0.1)\n"},
        {"requirements.txt": "transformers==4.48.3\n"},
        {"transformers.py": "class TrainingArguments: ...\n"},
        {"autofix.toml": 'ignore = ["removed-warmup-ratio"]\n'},
    ],
    ids=["another file", "a pin", "a new namesake", "settings"],
)
def test_whatever_a_result_depends_on_is_in_its_key(change, tmp_path):
    assert rules_found(write_files(tmp_path, PROJECT)) == ["removed-warmup-ratio"]
    assert rules_found(write_files(tmp_path, change)) == []


def test_a_new_launch_script_is_noticed(tmp_path):
    code = "from transformers import *\nHfArgumentParser(TrainingArguments).parse_args_into_dataclasses()\n"
    assert rules_found(write_files(tmp_path, {"train.py": code})) == []
    assert rules_found(write_files(tmp_path, {"go.sh": "python train.py --warmup_ratio 0.1\n"})) == [
        "removed-warmup-ratio"
    ]


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data.replace(b"warm", b"cold")])
def test_a_damaged_cache_counts_as_empty(damage, tmp_path):
    first = scan([write_files(tmp_path, PROJECT)], CACHED)
    for file in Path(os.environ["AUTOFIX_CACHE_DIR"], "results").iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert scan([tmp_path], CACHED) == first


def test_the_pool_gives_what_one_process_gives(tmp_path, checked):
    padding = "# padding\n" * 15_000
    write_files(tmp_path, {f"m{number}.py": f"{padding}x.cuda(async=True)\n" for number in range(4)})
    pooled = scan([tmp_path], Options(verify=False, cache=False, jobs=2))
    assert (checked, len(pooled.findings)) == ([], 4)
    assert scan([tmp_path], Options(verify=False, cache=False, jobs=1)) == pooled


@pytest.fixture(scope="module")
def many_projects(tmp_path_factory):
    """Fixtures of several modules, side by side."""
    root = tmp_path_factory.mktemp("many")
    several = [case for case in all_cases() if sum(name.endswith(".py") for name in case.files) > 1]
    for number, case in enumerate(random.Random(0).sample(several, 14)):
        (root / f"p{number}").mkdir()
        case.write(root / f"p{number}")
    return root


@pytest.mark.parametrize("room", [10**9, 3_000], ids=["all is kept", "little is kept"])
def test_an_outcome_and_its_key_do_not_depend_on_the_files_checked_before(room, many_projects, monkeypatch):
    monkeypatch.setattr(project, "KEPT_CHARACTERS", room)
    setup = Setup(many_projects, tuple(registry.all_rules()), (), {}, {}, choose_interpreter(None))
    paths = sorted(many_projects.rglob("*.py"))
    alone = {path: check_file(setup.open_project(), setup, path) for path in paths}
    assert sum(len(checked.findings) for checked in alone.values()) > 5
    random.Random(room).shuffle(paths)
    shared = setup.open_project()
    assert {path: check_file(shared, setup, path) for path in paths} == alone


def test_cached_equals_uncached_in_any_order(many_projects, monkeypatch):
    monkeypatch.setattr(files, "_CLOCK_GRAIN_SECONDS", 0)
    uncached = scan([many_projects], Options(verify=False, cache=False, unsafe_fixes=True))
    assert uncached.changes
    real, shuffle = scanner.Workers.perform, random.Random(1).sample
    monkeypatch.setattr(
        scanner.Workers, "perform", lambda *given: real(*given[:4], dict(shuffle([*given[4].items()], len(given[4]))))
    )
    for _ in range(2):
        assert scan([many_projects], Options(verify=False, unsafe_fixes=True)) == uncached


def test_a_large_project_has_its_widely_imported_modules_repaired_first(tmp_path, monkeypatch):
    reader = "import numpy as np\nfrom shared import LIMIT\nprint(np.Inf, LIMIT.real)\n"
    readers = {f"reader{number}.py": reader for number in range(10)}
    write_files(tmp_path, {"shared.py": "import numpy as np\nLIMIT = np.Inf\n", **readers})
    options = Options(verify=False, cache=False)
    all_at_once = scan([tmp_path], options)
    order = []
    monkeypatch.setattr(scanner, "KEPT_CHARACTERS", 100)
    monkeypatch.setattr(scanner, "check_file", lambda *given: order.append(given[2].name) or check_file(*given))
    assert scan([tmp_path], options) == all_at_once
    assert len(all_at_once.changes) == 11
    assert order == ["shared.py"] * 2 + [*readers] * 2


def test_a_new_caller_is_noticed_although_searches_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_CLOCK_GRAIN_SECONDS", 0)
    maker = "import torch\n\n\ndef make(model, beta):\n    return torch.optim.Adam(model, betas=(beta, 0.9))\n"
    write_files(tmp_path, {"making.py": maker, "train.py": "print()\n"})
    assert rules_found(tmp_path) == []
    write_files(tmp_path, {"train.py": "from making import make\nmake(None, 0)\n"})
    assert rules_found(tmp_path) == ["integer-adam-beta"]


def test_any_number_of_importers_is_searched(tmp_path):
    maker = "import torch\n\n\ndef make(model, beta):\n    return torch.optim.Adam(model, betas=(beta, 0.9))\n"
    idle = {f"idle{number}.py": "import making\n" + "# padding\n" * 4_000 for number in range(100)}
    write_files(tmp_path, {"making.py": maker, "train.py": "from making import make\nmake(None, 0)\n", **idle})
    assert [it.rule for it in scan([tmp_path / "making.py"], CACHED).findings] == ["integer-adam-beta"]


def test_a_fix_checks_again_only_the_files_that_read_it(tmp_path, checked):
    write_files(tmp_path, {**PROJECT, "other.py": "import torch\n"})
    scan([tmp_path], Options(verify=False, cache=False))
    first, again, tidied = ["other.py", "setup_run.py", "train.py"], ["setup_run.py", "train.py"], ["setup_run.py"]
    assert checked == first + again + tidied
