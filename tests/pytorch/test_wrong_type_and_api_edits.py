"""The rules' own probes must tell their fixes from edits that look right, many of which run."""

import pytest
from support.fixtures import all_cases
from support.projects import load_module
from support.trials import Bench

from autofix.engine.registry import all_rules

WRONG_EDITS = [
    ("one-minus-bool-mask", 0, {"1 - (tokens == PAD)": "~tokens == PAD"}),
    (
        "long-index-clamped-with-float-tensor",
        0,
        {"row.clamp_(0, grid[0] - 1)": "row.clamp(0, grid[0] - 1)", "col.clamp_": "col.clamp"},
    ),
    ("solve-and-symeig-removed", 1, {"torch.symeig(gram.triu(), eigenvectors=True)": "torch.linalg.eigh(gram.triu())"}),
    (
        "solve-and-symeig-removed",
        0,
        {
            "weights, _ =": "weights =",
            "torch.solve(feats.T @ targets, gram)": "torch.linalg.solve(feats.T @ targets, gram)",
        },
    ),
    ("two-sided-spectrum", 0, {"torch.rfft(image, signal_ndim=2, onesided=False)": "torch.fft.rfft(image, 2)"}),
    ("half-model", 0, "-torch.inf"),
    ("inverted-byte-mask", 0, {"(dropped, 0)": "(dropped.bool(), 0)"}),
]


@pytest.mark.parametrize(("name", "index", "patch"), WRONG_EDITS, ids=[f"{row[0]}-{row[1]}" for row in WRONG_EDITS])
def test_wrong_edit_is_not_confirmed(name, index, patch, tmp_path, verifier):
    case = next(case for case in all_cases() if case.name.endswith(f"/{name}"))
    script = load_module(case.write(tmp_path), case.files["train.py"])
    modules = [script.project.load(tmp_path / file) for file in case.files]
    found = [finding for module in modules for finding in all_rules()[case.rules[0]].check(module)][index]
    verdict = Bench(verifier, tmp_path).judge(found.span, patch, found.probe, entry="train.py")
    assert verdict.status == "rejected", verdict.detail


@pytest.mark.parametrize(("edit", "status"), [("lengths.cpu()", "checked"), ("lengths.cpu() - 1", "rejected")])
def test_fix_for_a_gpu_must_keep_the_value_on_the_cpu(edit, status, tmp_path, verifier):
    source = """import torch
lengths = torch.tensor([3, 2]).cuda()
packed = torch.nn.utils.rnn.pack_padded_sequence(torch.ones(3, 2), lengths)
"""
    (tmp_path / "train.py").write_text(source)
    (found,) = all_rules()["packed-lengths-on-gpu"].check(load_module(tmp_path, source))
    verdict = Bench(verifier, tmp_path).judge(found.span, edit, found.probe, entry="train.py")
    assert verdict.status == status, verdict.detail


@pytest.mark.parametrize(("attention", "has_note"), [("self_attn", False), ("attention", True)])
def test_causal_hint_fix_says_what_else_the_stack_needs(attention, has_note, tmp_path):
    source = f"""from torch import nn
class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.{attention} = nn.MultiheadAttention(4, 1)
    def forward(self, src, src_mask=None, src_key_padding_mask=None):
        return self.{attention}(src, src, src, attn_mask=src_mask)[0]
encoder = nn.TransformerEncoder(Layer(), 1)
"""
    (found,) = all_rules()["layer-lacks-is-causal"].check(load_module(tmp_path, source))
    assert ("self_attn.batch_first" in (found.fix.note or "")) == has_note
