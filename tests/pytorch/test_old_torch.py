"""Fixed code gives the values that scripts/record_old_torch.py recorded from the releases that ran the original."""

import json
from pathlib import Path

import pytest
import torch

import autofix

RECORDS = json.loads(Path(__file__).with_name("old_torch.json").read_text(encoding="utf-8"))
examples = pytest.mark.parametrize("example", RECORDS["examples"], ids=lambda example: example["code"])


def result_of(source):
    variables = {}
    exec(source, variables)
    return variables["result"]


def assert_recorded(value, record):
    if isinstance(record, list):
        for member, recorded in zip(value, record, strict=True):
            assert_recorded(member, recorded)
        return
    assert (list(value.shape), value.is_floating_point()) == (record["shape"], record["kind"] == "float")
    torch.testing.assert_close(value.flatten().tolist(), record["values"], atol=2e-4, rtol=1e-3)


@examples
def test_fixed_code_gives_the_old_values(example, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(RECORDS["prelude"] + example["code"])
    with pytest.raises((AttributeError, RuntimeError, TypeError)):
        result_of(script.read_text())
    autofix.fix([script], autofix.Options(unsafe_fixes=True, verify=False, cache=False))
    assert_recorded(result_of(script.read_text()), example["gives"])
