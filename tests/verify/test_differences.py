from autofix.verify.worker.differences import Comparison


def sights(**log):
    values = {f"history[0][{name!r}]": value for name, value in log.items()}
    return {"end": {"values": values, "is_outcome": False, "is_own": True, "random": 0}}


def test_a_logged_duration_is_no_difference():
    comparison = Comparison(sights(eval_runtime=0.0081, eval_loss=0.7), (), casts=False, is_complete=True)
    found = comparison.differences(sights(eval_runtime=0.0093, eval_loss=0.6))
    assert [each.path for each in found] == ["history[0]['eval_loss']"]
