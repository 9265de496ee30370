"""The tokenizer's highest id passes through the model."""

from __future__ import annotations

from ..case import Case
from ..evidence import Evidence
from ..worst_case import judge_input


def judge(case: Case) -> Evidence:
    return judge_input(case, "running.feeding:HighestId", "the tokenizer's highest id, {}")
