"""Tells from a file's words and names which rules can find something in it."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cache

from autofix.index.document import memoised
from autofix.index.imports import packages_in_reach
from autofix.index.libraries import has_reached
from autofix.index.module import Module
from autofix.index.names import qualified_name
from autofix.rules import Rule
from autofix.rules.when import Trigger

Test = Callable[[Module], bool]


def is_triggered(rule: Rule, module: Module) -> bool:
    return (not rule.words or not module.summary.words.isdisjoint(rule.words)) and _test_of(rule.trigger)(module)


@cache
def _test_of(trigger: Trigger) -> Test:
    kind, parts = trigger
    if kind in ("all", "any"):
        tests, decisive = list(map(_test_of, parts)), kind == "any"

        def combined(module: Module) -> bool:
            for test in tests:
                if test(module) is decisive:
                    return decisive
            return not decisive

        return combined
    wanted = frozenset(parts)
    plain: dict[str, Test] = {
        "names": lambda module: not wanted.isdisjoint(module.identifiers),
        "words": lambda module: not wanted.isdisjoint(module.summary.words),
        "imports": lambda module: not wanted.isdisjoint(packages_in_reach(module)),
        "subclass": lambda module: not _origins_of_bases(module) <= {"builtins", *wanted},
        "reached": lambda module: has_reached(module, *parts),
        "crashed": lambda module: module.project.crash is not None,
    }
    return plain[kind]


@memoised(frozenset())
def _origins_of_bases(module: Module) -> frozenset[str]:
    bases = (base for kind in module.nodes(ast.ClassDef) for base in kind.bases)
    return frozenset((qualified_name(base) or "").partition(".")[0] for base in bases)
