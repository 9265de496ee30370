"""What the rules and their oracles say of old releases, held against those releases' wheels."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from autofix_codemods.transformers import _oracles
from autofix_codemods.transformers.models import removed_lm_head_auto_class
from autofix_codemods.trl._trl_defaults import HISTORY, Era, defaults_during
from support.wheels import unpacked_wheel

from autofix import Options
from autofix.engine.run import run

OLD_TRANSFORMERS = (
    "transformers==4.49.0",
    "tokenizers==0.21.1",
    "huggingface_hub==0.29.3",
    "accelerate==1.4.0",
    "requests==2.32.3",
    "certifi==2025.1.31",
    "idna==3.10",
    "urllib3==2.3.0",
    "charset_normalizer==3.4.1",
)
MEANING_OF_NONE = {"bf16": True, "top_k": 0}
# The releases on both sides of each changed default.
TRL_RELEASES = "0.11.4 0.12.2 0.13.0 0.14.0 0.17.0 0.18.2 0.19.1 0.20.0 0.21.0 0.22.0 0.28.0 0.29.0 1.9.2 1.10.0"


STEPS = """
import torch
from transformers import AdamW

weight = torch.nn.Parameter(torch.zeros(3, dtype=torch.float64))
optimizer = AdamW([{"params": [weight], "betas": (0.8, 0.99)}, {"params": []}], lr=0.1)
for step in range(6):
    weight.grad = torch.tensor([1.0, 1e-4, 1e-6], dtype=torch.float64) * (step - 2.5)
    optimizer.step()
print([*weight.tolist(), optimizer.param_groups[0]["eps"]])
"""


def behaviour(folder, *arguments, wheels=(), script="old_behaviour.py"):
    path = os.pathsep.join(str(unpacked_wheel(wheel)) for wheel in wheels)
    command = [sys.executable, Path(__file__).parent / script, *arguments]
    done = subprocess.run(command, cwd=folder, env={**os.environ, "PYTHONPATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_the_oracles_behave_as_the_old_transformers(tmp_path_factory):
    old = behaviour(tmp_path_factory.mktemp("old"), wheels=OLD_TRANSFORMERS)
    restored = behaviour(tmp_path_factory.mktemp("restored"), "restored")
    ratios = [new / was for new, was in zip(restored.pop("first steps"), old.pop("first steps"), strict=True)]
    assert restored == old
    assert ratios == pytest.approx([1, 1.03, 3.8], rel=0.01), "the figures in removed-adamw's documentation"


def test_a_restored_adamw_takes_the_old_steps(tmp_path):
    script = tmp_path / "steps.py"
    script.write_text(STEPS)
    old = behaviour(tmp_path, wheels=OLD_TRANSFORMERS, script=script)
    report = run([script], Options(restore=True, offline=True), write=True)
    assert [(found.fix.safety, found.fix.note) for found in report.findings] == [("safe", None)]
    assert behaviour(tmp_path, script=script) == pytest.approx(old, rel=1e-9)


def test_the_recorded_lm_heads_are_the_old_mapping():
    source = unpacked_wheel("transformers==4.57.1") / "transformers/models/auto/modeling_auto.py"
    listed = re.search(r"(?s)MODEL_WITH_LM_HEAD_MAPPING_NAMES = OrderedDict\((.*?)\n\)", source.read_text("utf-8"))
    recorded = json.loads(Path(_oracles.__file__).with_name("lm_heads.json").read_text())
    assert recorded == dict(ast.literal_eval(listed[1].strip()))

    from transformers.models.auto import modeling_auto

    for model_types, today in (
        (removed_lm_head_auto_class._CAUSAL, modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES),
        (removed_lm_head_auto_class._MASKED, modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES),
    ):
        assert [name for name in model_types if recorded.get(name, today[name]) != today[name]] == []


def trl_source(release, name):
    path = unpacked_wheel(f"trl=={release}") / f"trl/trainer/{name}.py"
    return path.read_text("utf-8") if path.exists() else ""


def declared_defaults(source, names):
    fields = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.AnnAssign))
    values = {node.target.id: node.value for node in fields if getattr(node.target, "id", None) in names}
    for name, value in values.items():
        stated = [given.value for given in getattr(value, "keywords", ()) if given.arg == "default"]
        yield name, ast.literal_eval(stated[0] if stated else value)


@pytest.mark.parametrize("release", TRL_RELEASES.split())
def test_the_history_of_trl_defaults(release):
    compared = 0
    for kind, options in HISTORY.items():
        known = defaults_during(kind, Era(release, release))
        for name, value in declared_defaults(trl_source(release, f"{kind.lower()}_config"), options):
            if value is None and f"args.{name} = 512" in trl_source(release, f"{kind.lower()}_trainer"):
                value = 512
            value = MEANING_OF_NONE.get(name) if value is None else value
            assert known[name] == [value], (kind, name)
            compared += 1
    assert compared >= 2


def test_what_trl_did_before_it_had_options_for_it():
    dpo = trl_source("0.8.6", "dpo_trainer")
    assert all(code in dpo for code in ("max_length = 512", "max_prompt_length = 128", 'mode: str = "keep_end"'))
    assert "completion_mask.sum(dim=1)).mean()" in trl_source("0.15.2", "grpo_trainer"), "a mean over rows, as grpo"
    assert ".sum() / completion_mask.sum()" in trl_source("0.16.1", "grpo_trainer"), "a mean over tokens, as bnpo"
