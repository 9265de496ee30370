"""Finds the code that an entry's pattern matches: calls that have changed, and names that are deprecated."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from autofix.patterns.conditions import Answer, judge
from autofix.patterns.matching import Match, match_around
from autofix.patterns.probing import with_meaning
from autofix.patterns.replacements import Rewriting, rewriting
from autofix.patterns.schema import Migration
from autofix.patterns.targets import entries_for, is_patched, reviewed_words, sentences, stated_removal
from autofix.patterns.values import listed, mend_values, respelt
from autofix.rules import (
    Finding,
    Module,
    Probe,
    crash_error,
    crashed_at,
    finding,
    is_version_guarded,
    last_name,
    parent,
    probes,
    qualified_name,
    span,
)


def findings(module: Module, rule: str) -> Iterator[Finding]:
    seen: set[ast.AST] = set()
    for kind in ("match", "name") if rule == "deprecated-name" else ("match",):
        for word in sorted(module.identifiers & reviewed_words(module, kind, rule)):
            for entry in entries_for(module, kind, word):
                if entry.rule == rule and _applies(module, entry):
                    for anchor in _anchors(module, word):
                        if anchor not in seen and (found := _finding(module, entry, anchor)):
                            seen.update([] if entry.values else [anchor])
                            yield found


def _applies(module: Module, entry: Migration) -> bool:
    if entry.on_crash and not _is_predicted(entry, crash_error(module)):
        return False
    return bool(stated_removal(module, entry)) and not is_patched(module, entry)


def _is_predicted(entry: Migration, error: str | None) -> bool:
    return error is not None and re.search(entry.error or "", error) is not None


def _anchors(module: Module, word: str) -> list[ast.expr]:
    renamed = [alias.asname for alias in module.nodes(ast.alias) if alias.name == word and alias.asname]
    found = [*module.attributes(word), *(name for name in module.names(word, *renamed) if type(name.ctx) is ast.Load)]
    # In `checkpoint.checkpoint(...)`, the function is meant and not its module.
    return [node for node in found if not (getattr(parent(node), "attr", None) == word and qualified_name(node))]


def _finding(module: Module, entry: Migration, anchor: ast.expr) -> Finding | None:
    patterns = [entry.subject] if entry.kind == "name" else dict.fromkeys(each.match for each in entry.alternatives)
    found = (match_around(anchor, entry.name, str(pattern), entry.signature) for pattern in patterns)
    match = next(filter(None, found), None)
    if match is None or is_version_guarded(anchor):
        return None
    answer, doubt = judge(entry.where, {**match.captures, "match": match.node})
    is_shown = crashed_at(anchor) and _is_predicted(entry, crash_error(module))
    needs_crash = entry.on_crash or (answer is Answer.UNKNOWN and not entry.distinctive)
    if answer is Answer.NO or (needs_crash and not is_shown):
        return None
    label, change = qualified_name(anchor) or last_name(anchor), stated_removal(module, entry)
    doubt = None if is_shown or entry.distinctive else doubt
    if entry.values:
        if not (values := respelt(entry, match)):
            return None
        message = sentences(f"`{label}` changed in {change}: {listed(values)}.", entry.advice)
        return finding(anchor, message, fix=mend_values(entry, match, values, doubt), probe=_probe(entry, match, None))
    rewritten = rewriting(entry, anchor)
    chosen = rewritten.alternative if rewritten else entry
    advice = chosen.advice or (chosen.to and f"Use `{chosen.to}`.")
    opening = f"`{label}` is deprecated." if entry.deprecated else f"`{label}` changed in {change}."
    mend = rewritten and rewritten.fix(doubt)
    return finding(
        anchor, sentences(chosen.message or opening, advice), fix=mend, probe=_probe(chosen, match, rewritten)
    )


def _probe(entry: Migration, match: Match, rewritten: Rewriting | None) -> Probe | None:
    node = rewritten.match.node if rewritten else match.node
    if entry.deprecated:
        call = parent(node)
        is_called = isinstance(call, ast.Call) and call.func is node
        return probes.custom("same_value", {"at": span(call if call and is_called else node)}, library=entry.library)
    if entry.silent:
        meaning = "it does what it did before"
        probe = entry.holds and probes.effect(entry.holds, meaning, at=span(node), library=entry.tested_library)
    else:
        error = entry.error or rf"^\w*Error.*{re.escape(entry.name)}"
        probe = probes.works(error, at=span(node), holds=entry.holds, library=entry.tested_library)
    return with_meaning(probe, rewritten) if probe and rewritten else probe or None
