"""A fix is safe only where the source shows the fault. Each pair differs in that evidence alone."""

import pytest
from support.projects import write_files

from autofix import Options
from autofix.engine.run import run

HEAD = """import torch
from torch import nn
from elsewhere import unknown
layer = nn.Linear(2, 2)
data = torch.ones(2, 2)
"""
OVERWRITTEN = """
def train(reduce):
    out = layer(data).sigmoid()
    out += 1
    {}(out).backward()
"""
LOSS = """
class FocalLoss(nn.Module):
    def forward(self, scores):
        chance = {}.sigmoid()
        chance += 1
        return chance.sum()
"""
UPDATE = """
weight = torch.ones(2, requires_grad=True)
def update():
    weight.sub_(weight.grad)
{}
"""
PIECE = """
def gate(packed):
    first, second = {}.chunk(2, dim=1)
    first += 1
    return first * second
"""
HOOK = """
net = nn.Sequential(nn.Linear(2, 2), nn.ReLU(inplace=True))
for name, part in net.named_modules():
    if {}:
        part.register_full_backward_hook(unknown)
"""
PASSES = """
def train(solver):
    features = layer(data).tanh()
    features.sum().backward()
    {}
    features.mean().backward()
"""


def safeties(root, code):
    project = write_files(root, {"train.py": (HEAD + code).encode()})
    report = run([project], Options(verify=False, cache=False))
    assert report.errors == []
    return [result.fix.safety for result in report.findings]


@pytest.mark.parametrize(
    ("code", "shown", "doubtful"),
    [
        pytest.param(OVERWRITTEN, "torch.sum", "reduce", id="unseen call before the backward pass"),
        pytest.param(LOSS, "layer(scores)", "scores", id="class named like a loss"),
        pytest.param(UPDATE, "update()", "", id="no visible caller"),
        pytest.param(PIECE, "layer(packed)", "packed", id="piece that may need no gradient"),
        pytest.param(
            PIECE, "nn.functional.linear(packed, unknown)", "(packed @ unknown)", id="piece of a layer's output"
        ),
        pytest.param(HOOK, "isinstance(part, nn.Linear)", "name in unknown", id="unknown module hooked"),
        pytest.param(PASSES, "print(solver)", "solver.advance()", id="unseen call between two passes"),
    ],
)
def test_fix_is_safe_only_on_evidence(tmp_path, code, shown, doubtful):
    assert safeties(tmp_path / "shown", code.format(shown)) == ["safe"]
    assert safeties(tmp_path / "doubtful", code.format(doubtful)) == ["unsafe"]


def test_item_of_a_list_is_no_write_to_a_tensor(tmp_path):
    code = """
class Fusion(nn.Module):
    def forward(self, outputs):
        outputs[0] = layer(outputs[0]) * outputs[0]
        return torch.cat(outputs)
"""
    assert safeties(tmp_path, code) == []
