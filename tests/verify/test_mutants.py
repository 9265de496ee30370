"""A seeded sample of benchmarks/mutants.py: a spoiled fix that changes the script's result is never `confirmed`."""

import random

import pytest
from support.fixtures import all_cases
from support.mutation import Mutating
from support.spoiling import mutants

from autofix.model import Edit
from autofix.sources.edits import apply_edits
from autofix.sources.loading import load_source

EXECUTABLE = [case for case in all_cases() if case.expect == "fixed" and not case.cannot_run]
SAMPLE = sorted(EXECUTABLE, key=lambda case: random.Random(case.name).random())[:16]


@pytest.mark.parametrize("case", SAMPLE, ids=lambda case: case.name)
def test_no_mutant_is_confirmed_and_no_right_fix_rejected(case, tmp_path, verifier):
    judged = Mutating(verifier, case, tmp_path, running=2, crashing=1).judge_all()
    assert judged
    assert [each for each in judged if each.verdict.status == ("confirmed" if each.mutant else "rejected")] == []


def test_a_fix_is_spoiled_in_every_way(tmp_path):
    source = load_source(tmp_path / "train.py", b"x = old(b, a)\n")
    edits = [Edit(source.path, 0, 0, "import torch\n"), Edit(source.path, 4, 13, "torch.solve(a, b, dim=1) + c")]
    spoiled = {apply_edits(source.text, each) for _, each in mutants(edits, lambda path: source)}
    assert "x = torch.solve(a, b, dim=1) + c\n" in spoiled
    assert {text.partition("x = ")[2].strip() for text in spoiled} >= {
        "torch.solve(a, b, dim=1) - c",
        "torch.solve(a, b, dim=2) + c",
        "torch.solve(a, b, keepdim=1) + c",
        "torch.lstsq(a, b, dim=1) + c",
        "torch.solve(b, a, dim=1) + c",
        "torch.solve(a, b) + c",
    }
