"""Tests the verifier on a fixture: its right fixes, and spoiled ones that change what the script computes."""

import hashlib
import io
import json
import random
import shutil
from functools import partial
from typing import NamedTuple

from autofix import Options, Verdict
from autofix.crash.diagnosis import diagnose
from autofix.engine.run import run
from support.projects import snapshot
from support.scripts import run_script
from support.spoiling import mutants

MOST_TRIED = 14
SECONDS = 60


class Judged(NamedTuple):
    """`mutant` describes the spoiling, and is None for the right fix. `runs` is whether the script came to its end."""

    rule: str
    mutant: str | None
    runs: bool
    verdict: Verdict


class Mutating:
    """Stands where the engine expects a verifier, and also gives the real one spoiled copies of each fix.

    Of each fix it keeps up to `running` mutants that run and give another result, and `crashing` ones that fail.
    `outcomes` is a folder that remembers what each variant of a script printed.
    """

    def __init__(self, verifier, case, folder, *, seed=0, running=3, crashing=1, outcomes=None):
        self.verifier, self.case, self.folder, self.outcomes = verifier, case, folder, outcomes
        self.seed, self.quota = seed, {True: running, False: crashing}
        self.obstacle, self.notices, self.judged = verifier.obstacle, verifier.notices, []

    def judge_all(self):
        project = self.case.write(self.folder / "project")
        options = Options(select=self.case.select, targets=self.case.target, unsafe_fixes=True, cache=False)
        if self.case.needs_crash:
            log = self._run(snapshot(project))[2]
            diagnose(io.BytesIO(log.encode()), [str(project)], options, partial(run, verifier=self))
        else:
            run([project], options, verifier=self)
        return self.judged

    def verify(self, workspace, trials):
        for trial in trials:
            (verdict,) = self.verifier.verify(workspace, [trial])
            self.judged.append(Judged(trial.finding.rule, None, True, verdict))
            # Before the last round the script fails with the right fix too.
            if any(self.quota.values()) and self._result(workspace, trial) == (True, self.case.result):
                self._spoil(workspace, trial)
            yield verdict

    def _spoil(self, workspace, trial):
        fix, left = trial.finding.fix, dict(self.quota)
        # Fixes of one cause share edits, and these stay as the other fixes have them.
        shared = {edit for other in trial.others for edit in other.fix.edits}
        candidates = [each for each in mutants(fix.edits, workspace.source) if shared & {*fix.edits} <= {*each[1]}]
        random.Random(f"{self.seed} {self.case.name}").shuffle(candidates)
        undone = [edit._replace(text=workspace.source(edit.path).text[edit.start : edit.end]) for edit in fix.edits]
        last_resort = [] if shared & {*fix.edits} else [("without any of it", tuple(undone))]
        for told, edits in [*candidates[:MOST_TRIED], *last_resort]:
            if edits == tuple(undone) and left != self.quota:
                break
            spoiled = trial._replace(finding=trial.finding._replace(fix=fix._replace(edits=edits)))
            runs, result = self._result(workspace, spoiled)
            if (runs, result) != (True, self.case.result) and left[runs]:
                left[runs] -= 1
                (verdict,) = self.verifier.verify(workspace, [spoiled])
                self.judged.append(Judged(trial.finding.rule, told, runs, verdict))
            if not any(left.values()):
                break

    def _result(self, workspace, trial):
        files = snapshot(workspace.root)
        for path in {*workspace.changed, *(edit.path for edit in trial.edits_after)}:
            edits = sorted({edit for edit in trial.edits_after if edit.path == path})
            files[path.relative_to(workspace.root).as_posix()] = workspace.source(path).edited(edits)
        return tuple(self._run(files)[:2])

    def _run(self, files):
        key = hashlib.sha256(repr((sorted(files.items()), self.case.check, self.case.arguments)).encode()).hexdigest()
        kept = (self.outcomes or self.folder) / f"{key}.json"
        if not kept.exists():
            copy = self.folder / "copy"
            for name, data in files.items():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                (copy / name).write_bytes(data)
            outcome = run_script(copy, self.case.check, self.case.arguments, SECONDS)
            shutil.rmtree(copy)
            kept.write_text(json.dumps([outcome.passed, outcome.result, outcome.output[-20_000:]]))
        return json.loads(kept.read_text())
