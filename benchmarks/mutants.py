"""Measures the verifier on the executable fixtures: how many right fixes it confirms, and how many spoiled ones.

Usage: python benchmarks/mutants.py [--right-only] [--seed N] [--jobs N] [WORD...]

With words, only the cases whose names hold one of them are used. It lists each right fix that is not `confirmed` and
each mutant that is, and fails if the figures miss their goals.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import measuring  # noqa: F401  (makes the tests' support package importable)
from platformdirs import user_cache_path
from support.fixtures import Case, all_cases
from support.mutation import Judged, Mutating

from autofix import Options
from autofix.verify.verifier import Verifier

LEAST_CONFIRMED, MOST_MUTANTS_CONFIRMED = 0.8, 0.02


def judge(cases: list[Case], seed: int, right_only: bool) -> list[Judged]:
    quota = {"running": 0, "crashing": 0} if right_only else {}
    outcomes = user_cache_path("autofix-benchmarks") / "outcomes"
    outcomes.mkdir(parents=True, exist_ok=True)
    judged = []
    with Verifier(Options()) as verifier:
        for case in cases:
            with tempfile.TemporaryDirectory() as folder:
                found = Mutating(verifier, case, Path(folder), seed=seed, outcomes=outcomes, **quota).judge_all()
            for each in found:
                if (each.verdict.status == "confirmed") == bool(each.mutant):
                    what = f"MUTANT {each.mutant}" if each.mutant else "right fix"
                    print(f"{case.name} [{each.rule}] {what}\n    {': '.join(each.verdict[:2])}", flush=True)
            judged += found
    return judged


def tally(label: str, judged: Iterable[Judged]) -> Counter[str]:
    counts = Counter(each.verdict.status for each in judged)
    share = counts["confirmed"] / max(counts.total(), 1)
    print(f"{label}: {counts.total()}, {share:.1%} confirmed {dict(counts.most_common())}")
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--right-only", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    cases = [case for case in all_cases() if case.expect == "fixed" and not case.cannot_run]
    cases = [case for case in cases if not given.words or any(word in case.name for word in given.words)]
    with ProcessPoolExecutor(given.jobs) as pool:
        shares = [cases[start :: given.jobs] for start in range(given.jobs)]
        futures = [pool.submit(judge, share, given.seed, given.right_only) for share in shares]
        judged = [each for future in futures for each in future.result()]

    spoiled = [each for each in judged if each.mutant]
    right = tally("Right fixes", (each for each in judged if not each.mutant))
    wrong = tally("Mutants that change the result", spoiled)
    running = tally("Of those, mutants that run to the end", (each for each in spoiled if each.runs))
    unspoiled = {each.rule for each in judged} - {each.rule for each in spoiled}
    print(f"Rules: {len({each.rule for each in judged})}; without a mutant: {', '.join(sorted(unspoiled)) or 'none'}")
    is_strict = all(counts["confirmed"] <= MOST_MUTANTS_CONFIRMED * counts.total() for counts in (wrong, running))
    return int(not is_strict or right["rejected"] > 0 or right["confirmed"] < LEAST_CONFIRMED * right.total())


if __name__ == "__main__":
    sys.exit(main())
