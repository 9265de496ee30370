"""A fix is `confirmed` only by an oracle, and an oracle tells a right edit from one that merely runs."""

import itertools

import pytest

from autofix.model import Verdict
from autofix.rules.probes import against, works
from autofix.verify.worker.evidence import Evidence, status_of

HOOKS = "sample_oracles.old_ways:"
TWO_LOSSES = """
    import torch
    layer = torch.nn.Linear(3, 3)
    def train():
        hidden = layer(torch.rand(2, 3)).tanh()
        first, second = hidden.sum(), hidden.square().sum()
        first.backward()
        second.backward()
    train()
"""
ADAM = """
    import time, torch
    started = time.time()
    optimiser = torch.optim.Adam(torch.nn.Linear(1, 1).parameters(), betas=(0, 0.9))
    print("took", time.time() - started)
"""


def test_only_a_reproduced_and_cured_fault_with_an_agreeing_oracle_is_confirmed():
    for reproduced, cured, agrees in itertools.product((True, False, None), repeat=3):
        status = status_of(Evidence("", reproduced, cured, "lenient-run", agrees))
        assert (status == "confirmed") == bool(reproduced and cured and agrees)
        assert (status == "rejected") == (False in (cured, agrees))


def test_a_verdict_still_unpacks_into_three():
    status, _, substitutions = Verdict("checked", "It runs.", remaining="KeyError")
    assert (status, substitutions) == ("checked", ())


@pytest.mark.parametrize(
    ("patch", "status"),
    [
        ("first.backward(retain_graph=True)", "confirmed"),
        ("(2 * first).backward(retain_graph=True)", "rejected"),
        ("first.item()", "rejected"),
    ],
)
def test_losses_and_gradients_must_equal_the_lenient_runs(bench, patch, status):
    bench.write(TWO_LOSSES)
    probe = works("second time", at=bench.span("second.backward()"))
    verdict = bench.judge("first.backward()", patch, against(probe, "lenient-run", reference=HOOKS + "retain_graphs"))
    assert verdict.status == status, verdict
    assert verdict.evidence == (True, True, "lenient-run")
    assert bench.judge("first.backward()", patch, probe).status == "checked"


@pytest.mark.parametrize(
    ("patch", "status"),
    [("(0.0, 0.9)", "confirmed"), ("(0.5, 0.9)", "rejected"), ("(0.0, 0.9), maximize=True", "rejected")],
)
def test_an_objects_settings_are_compared_and_a_time_is_not(bench, patch, status):
    bench.write(ADAM)
    call = bench.span("torch.optim.Adam(torch.nn.Linear(1, 1).parameters(), betas=(0, 0.9))")
    probe = against(works("betas", at=call), "lenient-run", reference=HOOKS + "float_betas")
    verdict = bench.judge("(0, 0.9)", patch, probe)
    assert verdict.status == status, verdict


@pytest.mark.parametrize(
    ("patch", "casts", "status"),
    [(".long()", True, "confirmed"), (".long()", False, "checked"), (".long() * 0", True, "rejected")],
)
def test_a_variable_that_differs_withholds_confirmation_but_rejects_nothing(bench, patch, casts, status):
    bench.write("""
        import torch
        labels = torch.tensor([0, 1]).int()
        loss = torch.nn.functional.cross_entropy(torch.rand(2, 2), labels)
    """)
    spans = {"target": bench.span("labels", "2), labels")}
    failing = works("Long", at=bench.span("torch.nn.functional.cross_entropy(torch.rand(2, 2), labels)"))
    probe = against(failing, "lenient-run", reference=HOOKS + "cast_targets", spans=spans, casts=casts)
    verdict = bench.judge(".int()", patch, probe)
    assert verdict.status == status, verdict


@pytest.mark.parametrize(("patch", "status"), [("np.inf", "confirmed"), ("np.nan", "rejected")])
def test_a_recorded_value_is_an_oracle_even_for_a_line_run_alone(bench, patch, status):
    bench.write("import numpy as np\ndef reset(tracker, missing):\n    tracker.best = np.Inf\n")
    probe = against(works("was removed"), "old-release", watching=HOOKS + "recorded_value", was="inf")
    verdict = bench.judge("np.Inf", patch, probe)
    assert verdict.status == status, verdict


def test_a_changed_line_that_never_ran_is_not_confirmed(bench):
    bench.write("import numpy as np\nbest = np.Inf\nif best < 0:\n    worst = np.NINF\n")
    probe = against(works("was removed"), "old-release", watching=HOOKS + "recorded_value", was="inf")
    verdict = bench.judge("np.Inf", {"np.Inf": "np.inf", "np.NINF": "np.nan"}, probe)
    assert verdict.status == "checked", verdict


@pytest.mark.parametrize("hooks", [HOOKS + "broken", HOOKS + "absent"])
def test_a_faulty_oracle_neither_confirms_nor_rejects(bench, hooks):
    bench.write("x = 1 / 0")
    verdict = bench.judge("0", "2", against(works("ZeroDivisionError"), "lenient-run", reference=hooks))
    assert (verdict.status, verdict.evidence.oracle) == ("checked", None), verdict


def test_an_error_that_both_versions_meet_later_is_told(bench):
    bench.write("import numpy as np\nbest = np.Inf\n{}['rate']\n")
    probe = against(works("was removed"), "old-release", watching=HOOKS + "recorded_value", was="inf")
    verdict = bench.judge("np.Inf", "np.inf", probe)
    assert (verdict.status, verdict.remaining) == ("confirmed", "KeyError: 'rate' at train.py:3")


@pytest.mark.parametrize(
    ("patch", "status"),
    [("itertools.accumulate", "rejected"), ("torch.cumsum", "rejected"), ("(lambda values, fn: values)", "checked")],
)
def test_a_patched_line_that_raises_an_error_of_its_own_is_rejected(bench, patch, status):
    bench.write("import itertools, torch\nsums = list(torch._utils._accumulate([1, 2], fn=max))\n")
    verdict = bench.judge("torch._utils._accumulate", patch, works("no attribute"))
    assert verdict.status == status, verdict


def test_another_fault_on_the_patched_line_is_not_the_patchs(bench):
    bench.write("import numpy as np\nlimits = np.array([np.Inf], kind=float)\n")
    assert bench.judge("np.Inf", "np.inf", works("was removed")).status == "checked"
