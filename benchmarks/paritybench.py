"""Whether safe fixes keep the results of real modules, and how many broken ones they repair.

Takes a checkout of jansel/pytorch-jit-paritybench at 570400b6, and of its generated files those that import only torch,
NumPy and the standard library. A copy gets all safe fixes, unverified. Each test case of a changed file is then run
before and after with the same seeds, in evaluation and in training mode, forward and backward.

The files are other people's code, so this refuses to start with a network: use `unshare --net --map-root-user`.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import parity_runs
from parity_runs import Run, differences
from platformdirs import user_cache_path

import autofix

_ALLOWED = {"torch", "numpy", "_paritybench_helpers", *sys.stdlib_module_names}


def needs_only_torch(path: Path) -> bool:
    """The generator's own import of many libraries starts with `abc`, so it does not count."""
    source = path.read_text("utf-8")
    imported = re.findall(r"(?m)^\s*(?:from(?= \S+ import )|import) (\w+)", source)
    return set(imported) <= _ALLOWED and "torch.utils.tensorboard" not in source


def safely_fixed(paths: list[Path]) -> tuple[dict[str, bytes], dict[str, Counter[str]]]:
    """The changed files by name, and the rules that changed each."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "pyproject.toml").touch()
        for path in paths:
            Path(scratch, path.name).write_bytes(path.read_bytes())
        report = autofix.fix([scratch], autofix.Options(unsafe_fixes=False, verify=False, cache=False, jobs=1))
    for problem in report.errors:
        print(f"Not handled: {problem.path}: {problem.message}")
    changed = {change.path.name: change.after for change in report.changes}
    rules: dict[str, Counter[str]] = {name: Counter() for name in changed}
    for result in report.findings:
        if result.fix and result.fix.applied:
            rules[Path(result.location.path).name][result.rule] += 1
    return changed, rules


def cached_runs(source: bytes) -> dict[str, Run]:
    key = hashlib.sha256(parity_runs.fingerprint() + source).hexdigest()
    record = user_cache_path("autofix-benchmarks") / "paritybench" / f"{key}.json"
    if not record.exists():
        runs = parity_runs.of_file(source)
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(json.dumps(runs))
    loaded: dict[str, Run] = json.loads(record.read_text())
    return loaded


def outcome(before: Run, after: Run) -> str:
    if differences(before, after):
        return "differ"
    if before["errors"]:
        return "still broken" if after["errors"] else "repaired"
    return "same"


def outcomes_in(name: str, original: bytes, fixed: bytes) -> list[str]:
    before, after = cached_runs(original), cached_runs(fixed)
    found = []
    for case, run in before.items():
        later = after.get(case, {"values": {}, "errors": {"case": "it is gone"}})
        found.append(outcome(run, later))
        if changes := differences(run, later):
            print(f"{name}, {case}: {', '.join(changes[:3])} changed {later['errors'] or ''}")
    return found


def print_totals(files: str, outcomes: list[list[str]]) -> None:
    cases = Counter(each for in_file in outcomes for each in in_file)
    broken = [set(in_file) for in_file in outcomes if {"repaired", "still broken"} & set(in_file)]
    helped = [kinds for kinds in broken if "repaired" in kinds]
    print(
        f"In {files}: {cases['same']} cases ran and give the same results, and {cases['differ']} differ. "
        f"Of {cases['repaired'] + cases['still broken']} broken cases, {cases['repaired']} are repaired. "
        f"Of {len(broken)} files with one, {sum('still broken' not in kinds for kinds in helped)} are wholly repaired "
        f"and {sum('still broken' in kinds for kinds in helped)} in part."
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--all", action="store_true", help="also run the unchanged files, to count all broken cases")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the changed files")
    arguments = parser.parse_args()
    generated = arguments.checkout.resolve() / "generated"
    if not (generated / "_paritybench_helpers.py").is_file():
        parser.error(f"{arguments.checkout} is no checkout of pytorch-jit-paritybench")
    if Path("/proc/net/route").read_text().count("\n") > 1:
        parser.error("run this without a network, under `unshare --net --map-root-user`")
    paths = [path for path in sorted(generated.glob("test_*.py")) if needs_only_torch(path)]
    changed, rules = safely_fixed(paths)
    fixes = sum(rules.values(), Counter[str]())
    print(f"{len(paths)} files need only torch and NumPy; {fixes.total()} safe fixes change {len(changed)} of them.")
    for rule, count in fixes.most_common():
        print(f"{count:5} {rule}")
    for name, source in changed.items() if arguments.keep else ():
        arguments.keep.mkdir(parents=True, exist_ok=True)
        (arguments.keep / name).write_bytes(source)

    parity_runs.prepare(generated)
    outcomes = [outcomes_in(name, (generated / name).read_bytes(), source) for name, source in changed.items()]
    print_totals("the changed files", outcomes)
    if arguments.all:
        others = [path for path in paths if path.name not in changed]
        outcomes += [outcomes_in(path.name, path.read_bytes(), path.read_bytes()) for path in others]
        print_totals("all files", outcomes)
    return any("differ" in in_file for in_file in outcomes)


if __name__ == "__main__":
    sys.exit(main())
