"""Gives a probe the oracle that the records of the old releases allow. Without a record it stays as it is."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from autofix.patterns import catalogue
from autofix.patterns.callees import Refused
from autofix.patterns.gone import Gone
from autofix.patterns.helpers import package_of
from autofix.patterns.oracles.portraits import free_names
from autofix.patterns.recorded import Recorded, recorded
from autofix.patterns.replacements import Rewriting, has_effect
from autofix.patterns.schema import Migration
from autofix.patterns.signatures import UNCHANGED, Adaptation, changed_defaults, meant_arguments, signature_of
from autofix.rules import (
    UNKNOWN,
    Entry,
    Probe,
    Span,
    constant,
    is_parsed,
    keywords,
    parent,
    probes,
    qualified_name,
    span,
    text,
)
from autofix.versions.libraries import LIBRARIES

_ORACLES = f"{__package__}.oracles"
_RESTORABLE = ("seen_tokens", "_seen_tokens", "get_usable_length", "from_legacy_cache", "to_legacy_cache")
_NEEDING_HARDWARE = ("bf16", "fp16", "tf32", "deepspeed", "fsdp", "device_map", "report_to", "push_to_hub")


class Replaced(NamedTuple):
    """A removed name and the uses that a fix rewrites. `local` is what it was imported as; `lost` is None if unused."""

    name: str
    lost: Gone | None
    uses: Sequence[ast.expr] = ()
    local: str | None = None
    fitted: Adaptation = UNCHANGED


def with_same_meaning(probe: Probe, replaced: Sequence[Replaced]) -> Probe:
    if foreseen := [error for each in replaced if each.lost and each.lost.to for error in _errors_of(each.lost.to)]:
        probe = probe._replace(options={**probe.options, "foreseen": foreseen})
    subjects: list[dict[str, Any]] = []
    spans: dict[str, Span] = {}
    calls: dict[str, Mapping[str, str]] = {}
    for name, lost, uses, local, fitted in replaced:
        known = _known(name, lost.record) if lost else {"claim": f"nothing refers to `{name}`"}
        if known is None:
            return probe
        places = {
            f"use {len(spans) + index}": span(use) for index, use in enumerate(uses) if parent(use) not in fitted.heirs
        }
        spans |= places
        subjects += [{**known, "local": local, "places": list(places)}] if local or places or not fitted.heirs else []
        subjects += [{**known, "local": heir.name, "places": [], "is_heir": True} for heir in fitted.heirs]
        for call in fitted.calls if lost else ():
            assert lost is not None
            calls[f"call {len(spans)}"] = meant_arguments(call, lost.record)
            spans[f"call {len(spans)}"] = span(call)
    oracle: probes.Oracle = "old-release" if any("gives" in subject for subject in subjects) else "same-definition"
    return probes.against(
        probe, oracle, watching=f"{_ORACLES}.names:stand_for", spans=spans, subjects=subjects, calls=calls
    )


def _errors_of(successor: str) -> list[str]:
    """Those of outdated calls to it, which the next round mends."""
    entries = catalogue.migrations("match", successor.rpartition(".")[2], LIBRARIES)
    return [each.error for each in entries if each.error and each.subject.startswith(f"{successor}(")]


def with_meaning(probe: Probe, rewritten: Rewriting) -> Probe:
    """The template was run beside the old release, so the patched expression must give what the template gives."""
    entry, new = rewritten.alternative, rewritten.new
    if new is None or entry.gives is None or entry.risk or any(map(has_effect, new.operands)):
        return probe
    names = [*new.names, *entry.imports, *free_names(ast.parse(entry.helper or ""))]
    roots = {package_of(name, entry.imports) for name in names} - {entry.helper_name, *dir(builtins)}
    return probes.against(
        probe,
        "old-release",
        watching=f"{_ORACLES}.calls:means",
        claim=f"it gives the value of the form that was seen to equal `{entry.name}` of {entry.old_release}",
        meaning=new.meaning,
        operands=[text(each) for each in new.operands],
        helper=entry.helper or "",
        packages=sorted(roots),
    )


def _known(name: str, record: Recorded) -> dict[str, Any] | None:
    if record.gives is not None:
        claim = f"what stands for `{name}` gives what it gave in {record.release}"
        return {"claim": claim, "example": record.example, "gives": record.gives}
    if record.same:
        return {"claim": f"what stands for `{name}` is the definition that it led to", "same": list(record.same)}
    return None


def with_same_settings(probe: Probe, refused: Refused, migration: Migration, treatment: str) -> Probe:
    """`treatment` says whether the option is to be `ignored`, `kept` as a field, or `renamed`."""
    record, entry = recorded(migration), refused.entry
    is_renamed = treatment == "renamed"
    choices = migration.choices and list(migration.choices)
    if migration.gives is not None and migration.is_renaming:
        record = record._replace(successor=migration.to, choices=choices or ())
    if is_renamed and (migration.risk or not record.successor or (choices and choices[0] not in record.choices)):
        return probe
    meaning: dict[str, Any] = {
        "name": entry.name,
        "successor": record.successor if is_renamed else None,
        "choices": choices,
        "file": migration.only_with_file,
        "is_kept": treatment == "kept",
    }
    if is_parsed(refused.call):
        value = _written(entry)
        if entry.overridden or (value is UNKNOWN and treatment != "ignored"):
            return probe
        others = {each.name: _written(each) for each in keywords(refused.call).all if not each.overridden}
        numbers = {name: held for name, held in others.items() if isinstance(held, int) and name != entry.name}
        meaning |= {"value": None if value is UNKNOWN else value, "others": numbers}
        return probes.against(probe, "effective-settings", watching=f"{_ORACLES}.keywords:expect_setting", **meaning)
    changing = [] if parent(entry.key) is refused.call else [rf"\['({entry.name}|{migration.to})'\]", r"\.keys\(\)$"]
    return probes.against(
        probe,
        "effective-settings",
        reference=f"{_ORACLES}.keywords:accept_keyword",
        watching=f"{_ORACLES}.keywords:show_arguments",
        changing=[*changing, *([r"\.__class__$", "^Script", "^dataclass$"] if treatment == "kept" else [])],
        **meaning,
    )


def also_alone(probe: Probe, refused: Refused, successor: str | None) -> Probe:
    """Where the script cannot run, the call is tried with those of its arguments that can be computed."""
    options = {
        "first": probe.kind,
        "name": refused.entry.name,
        "successor": successor,
        "is_lost_silently": bool(
            refused.migration
            and refused.migration.removed
            and refused.migration.is_renaming
            and not refused.migration.choices
        ),
        "parsed_into": list(refused.callee.receiver.classes) if is_parsed(refused.call) else [],
        "needing_hardware": _NEEDING_HARDWARE,
    }
    return Probe("takes_option", probe.spans, {**probe.options, **options})


def on_sample(probe: Probe, access: ast.Attribute, migration: Migration) -> Probe:
    """Where nothing leads to the line, the member is read from a small object of its class."""
    if migration.library is None:
        return probe
    library = LIBRARIES[migration.library]
    sample = next((code for word, code in library.get("samples", {}).items() if word in migration.owner), None)
    arguments = library.get("sample_arguments", {}).get(migration.name, {})
    call = parent(access)
    given = [*call.args, *call.keywords] if isinstance(call, ast.Call) and call.func is access else []
    if sample is None or len(given) > len(arguments):
        return probe
    operands = {} if qualified_name(access.value) else {text(access.value): sample}
    for node, (name, code) in zip(given, arguments.items(), strict=False):
        value = node.value if isinstance(node, ast.keyword) else node
        if not isinstance(value, ast.Constant):
            operands[text(value)] = arguments.get(getattr(node, "arg", name), code)
    return probes.assuming(probe, operands)


def _written(entry: Entry) -> Any:
    value = constant(entry.value)
    return value if value is None or isinstance(value, str | int | float) else UNKNOWN


def is_restorable(member: str) -> bool:
    return member in _RESTORABLE


def with_old_member(probe: Probe, access: ast.Attribute, migration: Migration) -> Probe:
    """The entry may be a keyword's: a dataclass's attributes are its keywords."""
    record, spans = recorded(migration), {"receiver": span(access.value)}
    if migration.helper:
        known = _known(migration.name, record)
        subjects = [{**known, "places": ["helper"]}] if known else []
        watching, spans = f"{_ORACLES}.names:stand_for", {"helper": span(access)}
        return probes.against(probe, "old-release", watching=watching, spans=spans, subjects=subjects, calls={})
    if is_restorable(migration.name):
        reference = f"{_ORACLES}.attributes:restore_member"
        changing = [r"\.layer_class_to_replicate$"]  # A cache that is made with its layers adds no more.
        return probes.against(
            probe, "lenient-run", reference=reference, spans=spans, changing=changing, name=migration.name
        )
    successor = record.successor or next((dotted.rpartition(".")[2] for dotted in record.same), None)
    if successor is None or migration.risk:
        return probe
    defaults = changed_defaults(signature_of(record.was[0]), signature_of(record.now)) if record.now else {}
    return probes.against(
        probe,
        "same-definition",
        reference=f"{_ORACLES}.attributes:forward_member",
        spans=spans,
        name=migration.name,
        successor=successor,
        chosen=next(iter(record.choices), None),
        defaults={name: ast.literal_eval(source) for name, source in defaults.items()},
    )


def with_none_for_no_limit(probe: Probe, limit: ast.expr) -> Probe:
    reference = f"{_ORACLES}.attributes:none_for_no_limit"
    changing = [] if isinstance(parent(limit), ast.Compare) else ["^result$"]
    return probes.against(probe, "old-release", reference=reference, spans={"limit": span(limit)}, changing=changing)
