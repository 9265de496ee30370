"""What a release offered keeps working, and what it stored still opens. fixtures/released/ has a record of each."""

import json
import os
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from support.interface import interface
from support.projects import autofix, write_files

from autofix.sources.journal import journal_folder

RECORDS = sorted((Path(__file__).parents[1] / "fixtures" / "released").glob("*.yaml"))


@pytest.fixture(scope="module")
def today():
    return interface()


@pytest.fixture(params=RECORDS, ids=lambda path: path.stem)
def released(request):
    return YAML(typ="safe").load(request.param)


def still_accepts(old, new):
    if not old:
        return True
    count = len(old["positional"])
    pairs = zip(old["positional"], new["positional"], strict=False)
    added = [*new["positional"][count:], *(name for name in new["keywords"] if name not in old["keywords"])]
    return (
        count <= len(new["positional"])
        and all(now in (was, was + "=") for was, now in pairs)
        and all({was, was + "="} & {*new["keywords"]} for was in old["keywords"])
        and all(name.endswith(("=", "*")) for name in added)
        and old.get("items") in (None, new.get("items"))
    )


def test_the_interface_only_grows(released, today):
    now = today["python"]
    assert [
        name for name, was in released["python"].items() if name not in now or not still_accepts(was, now[name])
    ] == []
    for flag, choices in released["options"].items():
        offered = today["options"][flag]
        assert offered is None if choices is None else set(choices) <= set(offered), flag
    for part in ("rules", "action inputs"):
        assert released[part].items() - today[part].items() == set()
    for part in ("json", "action outputs"):
        assert set(released[part]) - set(today[part]) == set()


@pytest.mark.parametrize(
    "changed",
    [
        {"positional": ["b", "a"]},
        {"positional": ["a", "b=", "c"]},
        {"positional": ["a", "b"]},
        {"keywords": []},
        {"items": 3},
    ],
    ids=str,
)
def test_a_break_is_noticed(changed):
    old = {"positional": ["a", "b="], "keywords": ["key="], "items": 2}
    assert still_accepts(old, old | {"keywords": ["key=", "more="]})
    assert not still_accepts(old, old | changed)


def test_an_undo_journal_of_version_1_is_undone(tmp_path):
    project = Path(
        os.path.realpath(
            write_files(tmp_path, {"train.py": "import numpy as np\r\nscale = float(2)  # café\r\n".encode()})
        )
    )
    lines = [
        {"version": 1, "from": str(project), "folders": [str(project)]},
        {
            "path": str(project / "train.py"),
            "before": "eAHLzC3ILypRyCvNLahUSCxWyCvg5SpOTsxJVbAFsvXScvITSzSMNBUUlBWSE9MOr+TlAgC5lRBY",
            "after": "0030e793896f7bf0103703aae6b78d870d654aeffda584ef8039cd6bf8791132",
        },
    ]
    write_files(journal_folder(), {"1798280412047847175.jsonl": "".join(json.dumps(line) + "\n" for line in lines)})
    assert autofix(project, "undo").exit_code == 0
    assert (project / "train.py").read_bytes() == "import numpy as np\r\nscale = np.float(2)  # café\r\n".encode()


def test_the_first_settings_and_suppression_comments_hold(tmp_path):
    settings = """
        [tool.autofix]
        select = ["default"]
        extend-select = ["deprecated"]
        ignore = ["silent"]
        exclude = ["legacy/"]
        unsafe-fixes = false
        require-verified = false
        verify = false
        targets = { numpy = "1.26" }
    """
    fault = "import numpy as np\nnp.float"
    files = {
        "pyproject.toml": settings,
        "legacy/old.py": fault,
        "by_rule.py": fault + "  # autofix: ignore[removed-name]\n",
        "above.py": fault.replace("\n", "\n# autofix: ignore\n"),
        "whole.py": "# autofix: ignore-file[removed-name]\n" + fault,
        "train.py": fault + "\nnp.Inf\n",
    }
    report = json.loads(autofix(write_files(tmp_path, files), ".", "--dry-run", "--format", "json").stdout)
    assert [(found["path"], found["line"], found["verdict"]) for found in report["findings"]] == [("train.py", 2, None)]
