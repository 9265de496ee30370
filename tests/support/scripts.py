"""Runs a project's train.py in a forked child, so that the libraries are imported only once."""

import gc
import importlib
import os
import runpy
import signal
import sys
import tempfile
import traceback
from typing import NamedTuple

SECONDS = 240
PRELOADED = {
    "torch": ("torch", "torch._dynamo"),
    "transformers": ("transformers.trainer", "transformers.models.auto.modeling_auto"),
    "datasets": ("datasets",),
    "trl": ("trl.trainer.sft_trainer", "trl.trainer.grpo_trainer"),
}


class Outcome(NamedTuple):
    passed: bool
    output: str

    @property
    def result(self):
        """The last line that starts with RESULT."""
        at = self.output.rfind("RESULT")
        return self.output[at:].splitlines()[0].strip() if at >= 0 else None


def run_script(project, check="True", arguments=(), seconds=SECONDS):
    code = b"".join(path.read_bytes() for path in project.rglob("*.py"))
    for library, modules in PRELOADED.items():
        for name in modules if library.encode() in code else ():
            importlib.import_module(name)
    sys.stdout.flush()
    sys.stderr.flush()
    with tempfile.TemporaryFile() as output:
        child = os.fork()
        if child == 0:
            _run_as_child(project, check, arguments, seconds, output)
        passed = os.waitpid(child, 0)[1] == 0
        output.seek(0)
        return Outcome(passed, output.read().decode(errors="replace"))


def _run_as_child(project, check, arguments, seconds, output):
    status = 1
    try:
        gc.freeze()
        signal.alarm(seconds)
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
        sys.stdout = sys.stderr = os.fdopen(1, "w", buffering=1, encoding="utf-8")
        os.chdir(project)
        sys.path.insert(0, str(project))
        own = {path.parent.name for path in project.rglob("__init__.py")}
        for name in [name for name in sys.modules if name.partition(".")[0] in own]:
            del sys.modules[name]  # the project's own copy of a library that another test has imported
        sys.dont_write_bytecode = True
        sys.argv = ["train.py", *arguments]
        if not eval(check, runpy.run_path("train.py", run_name="__main__")):
            print(f"RESULT breaks {check}")
        status = 0
    except SystemExit as stop:
        status = 1 if stop.code else 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)
