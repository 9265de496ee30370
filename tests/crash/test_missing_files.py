"""A missing input raises the same error as a missing folder for an output."""

import pytest

from autofix.crash.choosing import decisive_failure
from autofix.crash.claims import is_typical
from autofix.crash.tracebacks import read_log
from autofix.engine.registry import all_rules


@pytest.mark.parametrize(
    ("stack", "is_write"),
    [
        ('with open(path, "w") as log:', True),
        ("file = open(path, mode='ab')", True),
        ("np.savez(path, scores)", True),
        ('with open(path, "rb") as file:', False),
        ("state = torch.load(saved_path)\nsuper().__init__(open(name, mode))", False),
    ],
)
def test_only_a_write_suggests_a_missing_folder(stack, is_write):
    error = "FileNotFoundError: [Errno 2] No such file or directory: 'runs/last'"
    assert bool(is_typical(all_rules()["output-folder-missing"], error, stack)) == is_write


def test_a_file_that_an_earlier_crash_never_wrote_does_not_hide_that_crash():
    log = """\
Traceback (most recent call last):
  File "train.py", line 3, in <module>
    from transformers import AdamW
ImportError: cannot import name 'AdamW' from 'transformers'
Traceback (most recent call last):
  File "test.py", line 5, in <module>
    state = open(path, "rb")
FileNotFoundError: [Errno 2] No such file or directory: 'runs/last'
"""
    assert "AdamW" in decisive_failure(read_log(log.splitlines())).error
