"""Finds the methods and attributes that the target release has taken from an object's class."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from autofix.patterns.api import Milestone, library_of
from autofix.patterns.attribute_edits import mend_attribute
from autofix.patterns.callees import CONSTRUCTOR, Callee, keyword_removal
from autofix.patterns.conditions import Answer, judge
from autofix.patterns.fields import siblings_with_field
from autofix.patterns.probing import is_restorable, on_sample, with_meaning, with_old_member
from autofix.patterns.receivers import Receiver, entry_for, is_supplied_by_project, object_holders, receiver_of
from autofix.patterns.replacements import rewriting
from autofix.patterns.schema import Migration
from autofix.patterns.targets import (
    api_for,
    beyond_table,
    entries_for,
    is_patched,
    lost_words,
    reviewed_words,
    sentences,
    stated_removal,
)
from autofix.patterns.value_types import ways_of
from autofix.rules import (
    Finding,
    Module,
    base_names,
    class_of_self,
    crash_error,
    crashed_at,
    creators,
    enclosing,
    enclosing_function,
    finding,
    fix,
    imported_paths,
    importers,
    imports_library,
    inherits,
    is_vendored,
    is_version_guarded,
    keywords,
    last_name,
    lineage,
    may_be_same,
    module_of,
    operand,
    parent,
    probes,
    project_classes,
    qualified_name,
    rename,
    span,
    text,
)

# Some class once lost each of these, but they are read so often on tensors and modules that following them is too dear.
_EVERYDAY = frozenset(
    [
        "shape",
        "size",
        "view",
        "dtype",
        "device",
        "to",
        "data",
        "weight",
        "bias",
        "training",
        "train",
        "eval",
        "parameters",
        "state_dict",
        "load_state_dict",
        "step",
        "backward",
        "transpose",
        "clone",
        "split",
        "items",
        "keys",
        "values",
        "update",
        "config",
    ]
)
_HAVE_DATACLASSES = ("transformers", "trl", "peft")


def findings(module: Module) -> Iterator[Finding]:
    reviewed, fields = reviewed_words(module, "attribute"), reviewed_words(module, "keyword")
    kinds = () if is_vendored(module, "transformers") else module.nodes(ast.ClassDef)
    has_library_layers = any(inherits(kind, "transformers.models.*.*.*") for kind in kinds)
    has_dataclasses = imports_library(module, *_HAVE_DATACLASSES)
    lost, holders = lost_words(module), object_holders(module)
    for name, accesses in module.attributes_by_name.items():
        if name not in reviewed and name not in fields:
            # The table alone speaks only of objects whose exact class is in sight.
            is_lost = name not in _EVERYDAY and (lost(f".{name}") or (has_dataclasses and lost(name)))
            wanted = holders if is_lost else ("self",) if has_library_layers else ()
            accesses = [access for access in accesses if last_name(access.value) in wanted] if wanted else []
        if not accesses or name.startswith("__"):
            continue
        stores = [other for other in module.attributes(name) if not isinstance(other.ctx, ast.Load)]
        if name in fields or not (stores or module.functions(name)):
            for access in accesses:
                yield from _findings(module, access, stores)


def _findings(module: Module, access: ast.Attribute, stores: list[ast.Attribute]) -> Iterator[Finding]:
    name = access.attr
    receiver = receiver_of(access.value, name)
    doubt = None
    removal, migration = _removal(module, receiver, name) if receiver.classes else (None, None)
    if removal is None:
        receiver, doubt = _by_entries(module, access)
        removal, migration = _removal(module, receiver, name) if receiver.classes else (None, None)
    if (
        removal is None
        or (migration and migration.dedicated)
        or is_patched(module, migration)
        or _is_guarded(module, access, migration)
    ):
        return
    if _is_supplied_nearby(module, access, receiver):
        return
    if migration and migration.kind == "attribute" and judge(migration.where, {"self": access.value})[0] is Answer.NO:
        return
    if migration and migration.field and _is_given(access):
        return  # The keyword's finding covers this read.
    stores = [store for store in stores if _is_same_member(store, access)]
    if stores and not (
        migration
        and migration.to
        and (migration.kind != "keyword" or (migration.is_renaming and not migration.choices))
        and access is stores[0]
    ):
        return
    owners = (dotted for dotted in receiver.classes if dotted.startswith(f"{removal.library}."))
    label, to = next(owners, receiver.classes[0]).rpartition(".")[2], migration.to if migration else None
    rewritten = (
        rewriting(migration, access) if migration and migration.kind == "attribute" and not (to or stores) else None
    )
    migration = rewritten.alternative if rewritten else migration
    opening = f"`{label}` has no `{name}`, which {removal} removed"
    message = sentences(
        (migration.message if migration else None) or opening + (f"; it is now `{to}`." if to else "."),
        migration.advice if migration else None,
        beyond_table(module, removal.library),
    )
    if stores:
        assert to is not None
        same = [other for other in module.attributes(name) if _is_same_member(other, access)]
        mend = fix(f"Rename it to `{to}`.", *(rename(other, to) for other in same), risk="The value takes effect.")
        holds = f"{operand(access.value)}.{to} == result and not hasattr({text(access.value)}, {name!r})"
        probe = probes.effect(holds, f"the value reaches `{to}`", library=removal.tested_library)
    elif rewritten and rewritten.alternative.replace is not None and not is_restorable(name):
        mend, at = rewritten.fix(), span(rewritten.match.node)
        error = rewritten.alternative.error or rf"^AttributeError.*\b{name}\b"
        probe = on_sample(probes.works(error, at=at, library=removal.tested_library), access, rewritten.alternative)
        probe = with_meaning(probe, rewritten)
    else:
        mend = rewritten and rewritten.fix()
        mend = mend or (mend_attribute(module, access, receiver, migration) if migration else None)
        holder = parent(access)
        is_negated = isinstance(holder, ast.UnaryOp) and isinstance(holder.op, ast.Not)
        whole = holder if holder and (is_negated or getattr(holder, "func", None) is access) else access
        probe = probes.works(rf"^AttributeError.*\b{name}\b", at=span(whole), library=removal.tested_library)
        if mend and migration:
            probe = with_old_member(probe, access, migration)
            probe = probe if migration.field or migration.base else on_sample(probe, access, migration)
    if mend and doubt:
        mend = mend._replace(risk=sentences(mend.risk, doubt))
    yield finding(access, message, fix=mend, probe=probe)


def _is_guarded(module: Module, access: ast.Attribute, migration: Migration | None) -> bool:
    """`hasattr(self.model, "encoder")` says nothing of a lost member of `self`, unless the code knows of the change."""
    if not is_version_guarded(access):
        return False
    if text(access.value) != "self":
        return True
    successor = migration.to if migration else None
    is_named = any(node.value in (access.attr, successor or access.attr) for node in module.nodes(ast.Constant))
    is_aware = is_named or bool(successor and successor in text(enclosing_function(access) or access))
    return is_aware or is_version_guarded(access, by_any_object=False)


def _is_same_member(one: ast.Attribute, other: ast.Attribute) -> bool:
    is_same_class = enclosing(one, ast.ClassDef) is enclosing(other, ast.ClassDef)
    return may_be_same(one.value, other.value) or (is_same_class and text(one) == text(other))


def _is_given(access: ast.Attribute) -> bool:
    makers = [made for made in creators(access.value) if isinstance(made, ast.Call)]
    return any(keywords(made).named(access.attr) and not siblings_with_field(made, access.attr) for made in makers)


def _by_entries(module: Module, access: ast.Attribute) -> tuple[Receiver, str | None]:
    """An entry's class, where the object is made by a function, or is unseen and little else has such a member."""
    entries = entries_for(module, "attribute", access.attr)
    if not entries or is_supplied_by_project(access) or qualified_name(access):
        return Receiver(), None
    api, ways = api_for(module), ways_of(access.value)
    fitting = [way for way in ways if entry_for(api, entries, way)]
    if fitting:
        is_sure = len(fitting) == len(ways) or crashed_at(access)
        kind = fitting[0][0].rpartition(".")[2]
        return Receiver(fitting[0]), None if is_sure else f"`{text(access.value)}` is not a `{kind}` on every path."
    for entry in entries:
        refusal = rf"\b{re.escape(entry.owner.rpartition('.')[2])}(' object)? has no attribute '?{entry.name}\b"
        is_shown = crashed_at(access) and re.search(refusal, str(crash_error(access)))
        is_named_so = not all(ways) and re.search(entry.named or "", text(access.value).lower())
        if is_shown or (entry.distinctive and is_named_so and imports_library(module, library_of(entry.owner))):
            return Receiver((entry.owner,)), None
    return Receiver(), None


def _removal(module: Module, receiver: Receiver, name: str) -> tuple[Milestone | None, Migration | None]:
    api, classes = api_for(module), receiver.classes
    # A class that is itself gone is reported as such, and the releases that have it may give it the member.
    if any(api.declared(dotted, name)[0] or api.removal(dotted) for dotted in classes):
        return None, None
    removal = None
    if not any(api.may_have(dotted, name) for dotted in classes):
        family = (each for dotted in classes for each in (dotted, *api.ancestors(dotted)))
        removal = next(filter(None, (api.member_removal(each, name) for each in family)), None)
    if migration := entry_for(api, entries_for(module, "attribute", name), classes):
        return (
            (None, None)
            if migration.base and not receiver.exact
            else (stated_removal(module, migration) or removal, migration)
        )
    if any(api.declared(dotted, CONSTRUCTOR, "^")[0] for dotted in classes[:1] if _is_settings(dotted)):
        return keyword_removal(module, Callee(receiver), name)
    return removal if receiver.exact else None, None


def _is_settings(dotted: str) -> bool:
    """A dataclass, whose attributes are its keywords."""
    return dotted.endswith(("Arguments", "Config"))


def _is_supplied_nearby(module: Module, access: ast.Attribute, receiver: Receiver) -> bool:
    """A subclass, a buffer or a patch that names the member, where the object itself cannot be followed."""
    name = access.attr
    callers = [parent(node) for node in module.nodes(ast.Constant) if node.value == name]
    if any(last_name(call) in ("setattr", "hasattr", "register_buffer", "register_parameter") for call in callers):
        return True
    if receiver.exact and last_name(access.value) != "self":
        return False
    if (own := class_of_self(access.value)) and _is_set_from_outside(own, name):
        return True
    others = [module, *filter(None, map(module.project.module, imported_paths(module)))]
    if not receiver.exact and _is_settings(receiver.classes[0]):
        # The script that makes the object may be anywhere, and give it a class of its own.
        for kind in dict.fromkeys((receiver.classes[0].rpartition(".")[2], "Seq2SeqTrainingArguments")):
            others += importers(module, kind, holding=[f"{name}:", f"{name} :"]) or ()
    for other in others:
        fields = [node for node in other.names(name) if isinstance(parent(node), ast.AnnAssign | ast.Assign)]
        classes = [parent(parent(node) or node) for node in fields] + [parent(f) for f in other.functions(name)]
        if any(isinstance(holder, ast.ClassDef) and _derives_from(module, holder, receiver) for holder in classes):
            return True
    return False


def _is_set_from_outside(own: ast.ClassDef, name: str) -> bool:
    """By a subclass, or on an object of the class. The member is then the project's, and its successor may be unset."""
    home = module_of(own)
    for user in (home, *(importers(home, own.name, holding=[f".{name} ="]) or ())):
        for store in (each for each in user.attributes(name) if isinstance(each.ctx, ast.Store)):
            makers = (made.func for made in creators(store.value) if isinstance(made, ast.Call))
            kinds = [class_of_self(store.value), *(kind for maker in makers for kind in project_classes(maker))]
            if class_of_self(store.value) is not own and any(kind and own in lineage(kind) for kind in kinds):
                return True
    return False


def _derives_from(module: Module, definition: ast.ClassDef, receiver: Receiver) -> bool:
    api = api_for(module)
    bases = {ancestor for base in base_names(definition) for ancestor in api.ancestors(base)}
    return not bases.isdisjoint(map(api.definition, receiver.classes))
