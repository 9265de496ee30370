"""Finds the imports and qualified names that the target release lacks."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping

from autofix.index.exports import is_exported
from autofix.patterns.gone import Gone, gone
from autofix.patterns.helpers import Import
from autofix.patterns.import_edits import is_unused, mend_dotted_import, mend_import, without_calls
from autofix.patterns.name_uses import Use, first_gone, mended_use, summary_of
from autofix.patterns.probing import Replaced, with_meaning, with_same_meaning
from autofix.patterns.restoring.last_resort import copying, or_restored
from autofix.patterns.signatures import UNCHANGED, Adaptation, adapt, combined, unseen_calls
from autofix.patterns.stars import came_by_star, giver_of, library_stars, unbound_names
from autofix.patterns.targets import is_package, is_watched, sentences
from autofix.rules import (
    Edits,
    Finding,
    Fix,
    Module,
    Probe,
    Release,
    absolute_module,
    ancestors,
    bindings_in,
    bound_name,
    finding,
    fix,
    imported_name,
    importers,
    is_version_guarded,
    last_name,
    module_of,
    probes,
    qualified_name,
    readers,
    scope_of,
    span,
)


def findings(module: Module) -> Iterator[Finding]:
    roots: dict[str, set[str]] = {}
    lines: list[Import] = [*module.nodes(ast.Import), *module.nodes(ast.ImportFrom)]
    for line in lines:
        missing, rewritten = {}, {}
        for alias in line.names:
            dotted = _imported(line, alias)
            if not dotted or not is_watched(module, dotted):
                continue
            lost = gone(module, dotted)
            if lost and (uses := _all_uses_mended(alias, lost)):
                rewritten[alias] = uses
            if lost:
                missing[alias] = lost
            is_left = lost and alias not in rewritten and is_package(module, dotted) and not lost.to
            if alias.name != "*" and (not lost or _is_dotted(alias) or is_left):
                roots.setdefault(bound_name(alias), set()).add(imported_name(alias))
        missing = {alias: lost for alias, lost in missing.items() if not lost.dedicated}
        if missing and not is_version_guarded(line) and not _is_for_type_checkers(line):
            yield from _import_findings(line, missing, rewritten)
    yield from _use_findings(module, roots)


def _imported(line: Import, alias: ast.alias) -> str:
    if isinstance(line, ast.Import):
        return alias.name
    return "" if line.level else f"{absolute_module(line)}.{alias.name}".removesuffix(".*")


def _is_dotted(alias: ast.alias) -> bool:
    return "." in alias.name and not alias.asname


def _is_still_used(alias: ast.alias) -> bool:
    """False if the file uses names of a moved module, and entries send each of them elsewhere."""
    module, root = module_of(alias), bound_name(alias)
    reached = (first_gone(module, use, root)[1] for use in module.names(root))
    inside = [lost for lost in reached if lost and f"{lost.dotted}.".startswith(f"{alias.name}.")]
    return not inside or not all(lost.entry and lost.to and lost.dotted != alias.name for lost in inside)


def _is_for_type_checkers(node: ast.AST) -> bool:
    tests = (holder.test for holder in ancestors(node) if isinstance(holder, ast.If))
    return any(last_name(test) == "TYPE_CHECKING" for test in tests)


def _all_uses_mended(alias: ast.alias, lost: Gone) -> list[Use]:
    """Where entries say what becomes of each use, the import is dropped. Empty unless all can be mended."""
    module = module_of(alias)
    if _is_dotted(alias) or lost.dedicated or not (lost.has_patterns or is_package(module, lost.dotted)):
        return []
    reached = [first_gone(module, use, lost.dotted) for use in module.names(bound_name(alias))]
    found = [(node, each or lost) for node, each in reached if qualified_name(node) == (each or lost).dotted]
    is_reviewed = any(each.entry and (each is not lost or lost.has_patterns) for _, each in found)
    if not is_reviewed or len(found) < len(reached) or is_exported(alias):
        return []
    uses = [mended_use(node, each) for node, each in found]
    return uses if all(use.fix for use in uses) else []


def _with_uses(line: Import, alias: ast.alias, lost: Gone, uses: list[Use], others: list[Edits]) -> Finding:
    fixes = [use.fix for use in uses if use.fix]
    mend = fix(
        fixes[0].summary if len({each.summary for each in fixes}) == 1 else "Rewrite each use.",
        *others,
        *(list(each.edits) for each in fixes),
        risk=sentences(*dict.fromkeys(each.risk for each in fixes)) or None,
        note=sentences(*dict.fromkeys(each.note for each in fixes)) or None,
        needs=_highest(use.lost.needs for use in uses),
    )
    related = [(use.node, use.lost.message) for use in uses if use.lost is not lost]
    return finding(alias, lost.message, fix=mend, related=related, probe=_import_probe(line, lost))


def _highest(needs: Iterable[Mapping[str, str]]) -> dict[str, str]:
    needed = sorted((Release(release), library) for each in needs for library, release in each.items())
    return {library: str(release) for release, library in needed}


def _import_findings(
    line: Import, missing: dict[ast.alias, Gone], rewritten: dict[ast.alias, list[Use]]
) -> Iterator[Finding]:
    """The safe mends of a statement are one finding, since the statement runs only once all are made."""
    safe: dict[ast.alias, Gone | None] = {}
    idle: list[Edits] = []
    module = module_of(line)
    missing = {
        alias: lost if alias in rewritten or _is_idle(alias, lost) else or_restored(module, lost)
        for alias, lost in missing.items()
    }
    fitted = {alias: _fitted(alias, lost) for alias, lost in missing.items()}
    for alias, lost in missing.items():
        lost = _with_caveats(lost, fitted[alias])
        is_mendable = bool(lost.to or lost.helper or lost.code)
        if alias in rewritten:
            yield _with_uses(line, alias, lost, rewritten[alias], mend_import(line, {alias: None}))
        elif _is_dotted(alias):
            to = lost.to if _is_still_used(alias) else None
            risk = lost.risk if to and to.startswith(f"{bound_name(alias)}.") else None
            edits = [mend_dotted_import(alias, to)]
            mend = fix("Import what is left of it.", *edits, risk=risk, note=lost.note, needs=lost.needs)
            yield finding(alias, lost.message, fix=mend, probe=_import_probe(line, lost))
        elif not (lost.to and not lost.risk) and _is_idle(alias, lost):
            safe[alias] = None
        elif lost.does_nothing and not is_exported(alias) and (calls := without_calls(alias)):
            safe[alias] = None
            idle += calls
        elif is_mendable and not lost.risk:
            safe[alias] = lost
        else:
            edits = [*mend_import(line, {alias: lost}), copying(module, [lost])] if is_mendable else []
            edits = edits and fitted[alias].around(edits)
            mend = fix(summary_of(lost), *edits, risk=lost.risk, note=lost.note, needs=lost.needs)
            probe = with_same_meaning(_import_probe(line, lost), [_replaced(alias, lost, fitted[alias], mend)])
            yield finding(alias, lost.message, fix=mend, probe=probe)
    if safe:
        first, *others = safe
        summaries = (
            summary_of(lost)
            if lost
            else f"Drop {'the idle' if missing[alias].does_nothing else 'the unused'} `{alias.name}`."
            for alias, lost in safe.items()
        )
        notes = dict.fromkeys(lost.note for lost in safe.values() if lost)
        if left := [f"`{alias.name}`" for alias in missing if alias not in safe]:
            notes[f"The import still fails until {' and '.join(left)} {'are' if left[1:] else 'is'} replaced too."] = (
                None
            )
        needs = _highest(lost.needs for lost in safe.values() if lost)
        edits = combined(fitted[alias] for alias, lost in safe.items() if lost).around(
            [*mend_import(line, safe), *idle, copying(module, safe.values())]
        )
        mend = fix(sentences(*dict.fromkeys(summaries)), *edits, note=sentences(*notes) or None, needs=needs)
        replaced = [_replaced(alias, lost, fitted[alias], mend) for alias, lost in safe.items()]
        replaced = _starred(line) if first.name == "*" else replaced
        yield finding(
            first,
            missing[first].message,
            fix=mend,
            related=[(alias, missing[alias].message) for alias in others],
            probe=with_same_meaning(_import_probe(line, missing[first]), replaced),
        )


def _is_idle(alias: ast.alias, lost: Gone) -> bool:
    """Whether nothing uses what is imported. A star is idle once no name comes by it, here or for an importer."""
    if alias.name != "*":
        return is_unused(alias)
    module = module_of(alias)
    others = importers(module, holding=["*"])
    taken = (each for other in others or () for each in other.nodes(ast.alias) if _is_from(each, module))
    is_taken = any(each.name == "*" or not bindings_in(module.tree, each.name) for each in taken)
    is_passed_on = module.path.stem == "__init__" or others is None or is_taken
    return not is_passed_on and not any(came_by_star(module, use, lost.dotted) for use in module.nodes(ast.Name))


def _is_from(alias: ast.alias, module: Module) -> bool:
    return imported_name(alias).split(".")[-2:-1] == [module.path.stem]


def _with_caveats(lost: Gone, fitted: Adaptation) -> Gone:
    return lost._replace(risk=lost.risk or fitted.risk, note=sentences(lost.note, fitted.note) or None)


def _fitted(alias: ast.alias, lost: Gone) -> Adaptation:
    if not lost.to or _is_dotted(alias):
        return UNCHANGED
    elsewhere = [unseen_calls(lost.record)] if lost.record.now is not None and is_exported(alias) else []
    return combined([*(adapt(use, lost.record, lost.to) for use in readers(alias, bound_name(alias))), *elsewhere])


def _replaced(alias: ast.alias, lost: Gone | None, fitted: Adaptation, mend: Fix | None) -> Replaced:
    local, edits = bound_name(alias), mend.edits if mend else ()
    renamed = [
        use for use in module_of(alias).names(local) if any(edit[:3] == span(use) and edit.text for edit in edits)
    ]
    is_only_binding = bindings_in(scope_of(alias), local) == [alias]
    return Replaced(alias.name.rpartition(".")[2], lost, renamed, local if is_only_binding else None, fitted)


def _starred(line: Import) -> list[Replaced]:
    module, package = module_of(line), _imported(line, line.names[0])
    names = {use.id for use in module.nodes(ast.Name) if came_by_star(module, use, package)}
    return [Replaced(name, gone(module, f"{package}.{name}"), local=name) for name in sorted(names)]


def _import_probe(line: Import, lost: Gone) -> Probe:
    return probes.works(r"^(ImportError|ModuleNotFoundError)", at=span(line), library=lost.removal.tested_library)


def _use_findings(module: Module, roots: dict[str, set[str]]) -> Iterator[Finding]:
    uses = [(use, dotted) for local, names in roots.items() for use in module.names(local) for dotted in names]
    starred = {use: giver_of(module, use.id) for use in unbound_names(module)} if library_stars(module) else {}
    uses += [(use, f"{package}.{use.id}") for use, package in starred.items() if package]
    for use, dotted in uses:
        node, lost = first_gone(module, use, dotted)
        if lost is None or lost.dedicated or _is_restored(module, node):
            continue
        if use not in starred and qualified_name(node) != lost.dotted:
            continue
        if not is_version_guarded(node) and not _is_for_type_checkers(node):
            yield _use_finding(mended_use(node, lost))


def _use_finding(use: Use) -> Finding:
    node, lost, mend, fitted, rewritten = use
    parts = "|".join(lost.dotted.split(".")[1:])
    error = (lost.entry and lost.entry.error) or rf"^(AttributeError|NameError|\w*ImportError|ModuleNot).*\b({parts})\b"
    probe = probes.works(error, at=rewritten and span(rewritten.match.node), library=lost.removal.tested_library)
    if rewritten:
        return finding(node, lost.message, fix=mend, probe=with_meaning(probe, rewritten))
    replaced = Replaced(lost.dotted.rpartition(".")[2], lost, [node], None, fitted)
    return finding(node, lost.message, fix=mend, probe=with_same_meaning(probe, [replaced]))


def _is_restored(module: Module, node: ast.expr) -> bool:
    """A shim such as `np.float = float`."""
    same_name = module.attributes(node.attr) if isinstance(node, ast.Attribute) else []
    return any(
        not isinstance(other.ctx, ast.Load) and qualified_name(other) == qualified_name(node) for other in same_name
    )
