"""Finds the methods that override one of a library's under a name or a signature that it no longer calls."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from autofix.patterns.conditions import Answer, Subject, first_fitting, judge
from autofix.patterns.matching import Absent, Captured, Rest
from autofix.patterns.receivers import entry_for
from autofix.patterns.replacements import filled, spelt_out, written_out
from autofix.patterns.schema import Migration
from autofix.patterns.targets import api_for, entries_for, needs_of, reviewed_words, sentences, stated_removal
from autofix.patterns.templates import capture_name, is_optional, items_of
from autofix.rules import (
    Edit,
    Edits,
    Finding,
    Fix,
    Module,
    Probe,
    base_names,
    class_of_self,
    default_of,
    finding,
    fix,
    insert_before,
    is_version_guarded,
    last_name,
    method,
    module_of,
    parent,
    probes,
    rename,
    span,
    text,
)

_CALLED_AS_THE_BASE = """
from inspect import signature
base = next(each for each in {owner}.__mro__ if each.__module__.startswith("{library}."))
required = [each for each in signature(base.{hook}).parameters.values() if each.default is each.empty]
signature({owner}.{hook}).bind(*required)
"""


def findings(module: Module, rule: str) -> Iterator[Finding]:
    for function in module.functions(*module.identifiers & reviewed_words(module, "override", rule)):
        owner = parent(function)
        if not isinstance(owner, ast.ClassDef) or is_version_guarded(function):
            continue
        for entry in entries_for(module, "override", function.name):
            change, captures = stated_removal(module, entry), _bound(entry, function)
            if entry.rule != rule or not change or captures is None or judge(entry.where, captures)[0] < Answer.YES:
                continue
            if entry_for(api_for(module), [entry], base_names(owner)):
                fitting = first_fitting((each, captures, None) for each in entry.alternatives)
                chosen = fitting[0] if fitting else entry._replace(replace=None)
                message = chosen.message or f"Since {change}, `{function.name}` is no longer called as it is written."
                probe = _probe(entry, function, owner)
                mend = _mend(chosen, function, owner, captures)
                yield finding(function, sentences(message, chosen.advice), fix=mend, probe=probe)
                break


def _probe(entry: Migration, function: ast.FunctionDef, owner: ast.ClassDef) -> Probe | None:
    if entry.silent:  # Nothing fails, so a run without an error would be taken for a sign that there is no fault.
        return None
    error = entry.error or rf"\b{function.name}\b|missing a required argument"
    trying = _CALLED_AS_THE_BASE.format(owner=owner.name, hook=function.name, library=entry.library)
    return probes.works(error, at=span(owner), library=entry.tested_library, trying=trying)


def _bound(entry: Migration, function: ast.FunctionDef) -> dict[str, Subject] | None:
    """The parameters by position. An entry that lists none fits any."""
    given, captures = list(function.args.args), dict[str, Subject]()
    if "(" not in entry.subject:
        return captures
    for item in items_of(entry.subject.partition("(")[2][:-1]):
        name = str(capture_name(item))
        if isinstance(item, ast.Starred):
            captures[name], given = Rest(tuple((each.arg, ast.Name(each.arg)) for each in given)), []
        elif given or is_optional(item):
            captures[name] = given.pop(0) if given else Absent()
        else:
            return None
    return None if given else captures


def _mend(entry: Migration, function: ast.FunctionDef, owner: ast.ClassDef, captures: dict[str, Subject]) -> Fix | None:
    if not entry.replace:
        return None
    name, _, parameters = entry.replace.partition("(")
    if name != function.name and method(owner, name):
        return None
    calls = [each for each in module_of(function).attributes(function.name, within=owner) if _is_own(each.value, owner)]
    edits: list[Edits] = [rename(each, name) for each in (function, *calls)] if name != function.name else []
    risk = entry.risk
    if parameters:
        edits.append(_with_parameters(function, parameters[:-1], captures))
        risk = risk or (f"`{text(calls[0])}` is still given the old arguments." if calls else None)
    if entry.prologue:
        names = {key: ast.Name(each.arg) if isinstance(each, ast.arg) else each for key, each in captures.items()}
        values: dict[str, Captured] = {key: each for key, each in names.items() if isinstance(each, Captured)}
        added = [item.id for item in items_of(parameters[:-1]) if isinstance(item, ast.Name) and not capture_name(item)]
        new = filled(entry.prologue, values, variables=added)
        code, imports = spelt_out(entry, new, function)
        first = function.body[min(ast.get_docstring(function) is not None, len(function.body) - 1)]
        edits += [*imports, insert_before(first, written_out(code, [ast.unparse(each) for each in new.operands]))]
    return fix(f"Override `{name}` as it is called now.", *edits, risk=risk, note=entry.note, needs=needs_of(entry))


def _is_own(receiver: ast.expr, owner: ast.ClassDef) -> bool:
    names = {"super", owner.name, *map(last_name, owner.bases)}
    return class_of_self(receiver) is owner or last_name(receiver) in names


def _with_parameters(function: ast.FunctionDef, template: str, captures: dict[str, Subject]) -> Edits:
    """A captured parameter keeps its name, annotation and default. `$x=0` gives it a default if it has none."""
    old = function.args.args
    if not old:
        return None
    spans = {each: span(each)._replace(end=span(default_of(each) or each).end) for each in old}
    source, new = module_of(function).source.text, []
    for item in items_of(template):
        value = captures.get(capture_name(item) or "")
        names = [name for name, _ in value.arguments] if isinstance(value, Rest) else [getattr(value, "arg", None)]
        kept = [source[spans[each].start : spans[each].end] for each in old if each.arg in names]
        if isinstance(item, ast.keyword) and isinstance(value, ast.arg) and not default_of(value):
            kept = [f"{kept[0]}{' = ' if value.annotation else '='}{ast.unparse(item.value)}"]
        new += [ast.unparse(item)] if value is None else kept
    return [Edit(spans[old[0]].path, spans[old[0]].start, spans[old[-1]].end, ", ".join(new))]
