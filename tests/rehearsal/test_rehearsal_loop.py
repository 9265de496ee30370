"""Running, fixing and running again, and what the user is told."""

import json
import re

import pytest
from scripts_in_parts import MODEL, STEP, around_training, assert_trained
from support.projects import autofix, snapshot, write_files

from autofix.report import json_report, text
from autofix.verify.worker.confinement import Limits

SPLIT = """
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(3, 4)

    def forward(self, x):
        a, b = self.layer(x).chunk(2, dim=-1)
        a += 1
        return a * b
"""


def notebook(*cells):
    cells = [{"cell_type": "code", "source": cell, "metadata": {}, "outputs": []} for cell in cells]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}).encode()


def test_a_sound_script_passes_with_nothing_to_say(rehearsed):
    report = rehearsed(MODEL + STEP)
    assert_trained(report)
    assert (report.findings, report.rehearsal.substitutions, report.exit_status) == ([], [], 0)


def test_faults_behind_each_other_are_fixed_in_the_files_that_ran(rehearsed, project):
    script = "import importlib, torch\ntorch.ones(1).cuda(async=True)\nmodel = importlib.import_module('net').Net()\n"
    report = rehearsed({"train.py": script + STEP, "net.py": SPLIT, "unused.py": SPLIT}, write=True)
    assert_trained(report)
    found = [(result.location.path, result.location.line, result.explains_crash) for result in report.findings]
    assert found == [("net.py", 10, True), ("train.py", 2, True)]
    assert [stop.error.partition(":")[0] for stop in report.rehearsal.overcome] == ["SyntaxError", "RuntimeError"]
    assert "a += 1" not in (project / "net.py").read_text()
    assert "a += 1" in (project / "unused.py").read_text()
    assert report.exit_status == 0
    assert autofix(project, "undo").exit_code == 0
    assert "a += 1" in (project / "net.py").read_text()


def test_no_guess_is_applied_beside_a_fix_that_ends_the_crash(rehearsed):
    code = """
        import numpy as np
        rows = [[1, 2], [3, 4]]
        if float(torch.__version__[:3]) < 2.5:
            rows.append([5])
        np.array(rows)
    """
    report = rehearsed(around_training(code), unsafe_fixes=True)
    assert_trained(report)
    assert "inhomogeneous" in report.rehearsal.overcome[0].error
    assert [result.rule for result in report.findings] == ["version-misread"]


def test_an_excluded_module_is_reported_and_left_alone(rehearsed):
    script = "import torch\nfrom vendor.net import Net\nmodel = Net()\n" + STEP
    report = rehearsed({"train.py": script, "vendor/net.py": SPLIT, "autofix.toml": 'exclude = ["vendor"]\n'})
    assert report.changes == []
    assert report.findings[0].fix.withheld
    assert report.rehearsal.stop.location[:3] == ("vendor/net.py", None, 10)


def test_an_unknown_error_is_placed_in_the_file_as_it_was_read(rehearsed):
    script = "from transformers import AdamW\n" + MODEL + "AdamW(model.parameters())\nmodel(torch.ones(2, 5))\n"
    report = rehearsed(script, unsafe_fixes=True)
    stop = report.rehearsal.stop
    assert (stop.cause, stop.location.line, report.rehearsal.stage) == ("script", 5, "optimizer")
    assert "cannot be multiplied" in stop.error
    assert re.fullmatch(r"torch/nn/modules/linear.py:\d+ in forward", report.rehearsal.traceback[-1])
    assert report.exit_status == 1


def test_the_command_line_is_fixed_and_names_the_recipe(rehearsed, project):
    script = around_training("""
        from trl import SFTConfig, TrlParser
        TrlParser(SFTConfig).parse_args_and_config()
    """)
    files = {
        "train.py": script,
        "a.yaml": "overwrite_output_dir: true\nseed: 1\n",
        "b.yaml": "overwrite_output_dir: true\n",
    }
    report = rehearsed(files, "--config", "a.yaml", "--evaluation_strategy", "no", write=True)
    assert_trained(report)
    assert report.rehearsal.fixed_arguments == ["--config", "a.yaml", "--eval_strategy", "no"]
    after = snapshot(project)
    assert (set(after), after["a.yaml"], after["b.yaml"]) == (set(files), b"seed: 1\n", files["b.yaml"].encode())
    assert report.exit_status == 1


def test_an_unsafe_fix_that_would_help_is_announced(rehearsed):
    script = around_training("from trl import GRPOConfig\nGRPOConfig('out', max_prompt_length=8)")
    report = rehearsed(script)
    assert (report.changes, report.rehearsal.stop.cause) == ([], "script")
    assert report.rehearsal.stage_with_unsafe_fixes == "step"
    assert_trained(rehearsed(script, unsafe_fixes=True))


def test_a_notebook_runs_without_its_magics_and_is_placed_by_cell(rehearsed):
    cells = ["!pip install torch\n%matplotlib inline\n" + MODEL, "torch.ones(1).cuda(async=True)\ndisplay(model)"]
    cells[1] += "\nfrom tqdm.notebook import trange\nfor _ in trange(3): pass"
    report = rehearsed({"train.ipynb": notebook(*cells, STEP)})
    assert_trained(report, "magics were not run")
    assert report.findings[0].location[1:3] == (2, 1)
    stop = rehearsed({"train.ipynb": notebook(*cells, "x = 0\n1 / x")}).rehearsal.stop
    assert (stop.location.cell, stop.location.line, stop.error) == (3, 2, "ZeroDivisionError: division by zero")


@pytest.mark.parametrize(
    ("code", "cause", "words"),
    [
        ("raise SystemExit", "ended", "ended before any optimizer step"),
        ("import argparse; p = argparse.ArgumentParser(); p.add_argument('data'); p.parse_args()", "script", "data"),
        ("import transformers.no_such_module", "script", "no_such_module"),
        ("torch.ones(2).cuda() @ torch.ones(3)", "script", "RuntimeError"),
        ("for number in map(int, 'x'): pass", "script", "invalid literal"),
        ("try: int('x')\nexcept ValueError: raise SystemExit(1)", "script", "invalid literal"),
        ("import timm", "environment", "timm is not installed"),
        ("import pickle; pickle.load(open('vocab.pkl', 'rb'))", "environment", "vocab.pkl is not there"),
        ("import absent_package; 1 + absent_package.size()", "rehearsal", "stand-in for a package"),
        (
            "from transformers import AutoTokenizer as Auto; Auto.from_pretrained('./m', trust_remote_code=True).eod",
            "unsure",
            "made-up",
        ),
        (
            "import multiprocessing as mp; done = mp.Queue(); mp.Process(target=lambda: 1 / 0).start(); done.get()",
            "script",
            "ZeroDivisionError",
        ),
        ("input()", "rehearsal", "no keyboard"),
        ("import os; os._exit(3)", "rehearsal", "status 3"),
        ("while True: pass", "limit", "time limit of 1 s"),
        ("torch.ones(1 << 32)", "limit", "memory limit"),
    ],
)
def test_a_stop_says_whose_failure_it_is(rehearsed, code, cause, words):
    stop = rehearsed(around_training(code), limits=Limits(seconds=1 if "while" in code else 30)).rehearsal.stop
    assert stop.cause == cause
    assert words in f"{stop.error} {stop.reason}"


def test_both_formats_tell_the_outcome_and_keep_an_error_as_text(rehearsed, capsys):
    report = rehearsed(around_training("import wandb\nraise ValueError('\\x1b[2J')"))
    document = json.loads(json_report.render(report))["rehearsal"]
    assert (document["trained"], document["stage"], document["substitutions"]) == (False, "model", ["wandb was inert"])
    assert document["stop"].items() >= {"cause": "script", "path": "train.py", "line": 4}.items()
    text.print_report(report, applying=False, verbose=True)
    shown = capsys.readouterr().out
    assert "train.py:4: ValueError: \\x1b[2J" in shown
    assert "substituted: wandb was inert" in shown


def test_the_command_verifies_and_passes_arguments_on(project, sandbox):
    script = (
        "import sys, torch\nfrom net import Net\nassert sys.argv[1:] == ['--dry-run', 'a b']\nmodel = Net()\n" + STEP
    )
    before = snapshot(write_files(project, {"train.py": script, "net.py": SPLIT}))
    result = autofix(project, "run", "train.py", "--dry-run", "--format", "json", "--", "--dry-run", "a b")
    document = json.loads(result.stdout)
    assert (document["rehearsal"]["trained"], document["findings"][0]["verdict"]["status"]) == (True, "confirmed")
    assert (result.exit_code, snapshot(project)) == (1, before)


@pytest.mark.parametrize(("name", "words"), [("no.py", "does not exist"), (".", "neither"), ("bad.ipynb", "JSON")])
def test_what_is_no_script_is_refused(project, name, words):
    result = autofix(write_files(project, {"bad.ipynb": "{"}), "run", name)
    assert result.exit_code == 2
    assert words in result.stderr
