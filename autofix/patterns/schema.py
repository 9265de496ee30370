"""A migration entry, and what makes one valid. docs/migrations.md explains the fields."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from autofix.patterns.templates import capture_name, captures_in, items_of, parse, pattern_of
from autofix.rules import Release
from autofix.spelling import nearest
from autofix.versions.libraries import PYTHON

RULES = {
    "name": "removed-name",
    "keyword": "removed-keyword",
    "attribute": "removed-attribute",
    "override": "outdated-override",
    "match": "outdated-call",
}
"""Each kind of subject, with the rule that reports it unless the entry names another."""
DEPRECATED = "deprecated-name"
WORDS = ("given", "literal", "own", "positional", "indexed", "required", "unused")
"""The conditions that are neither a literal nor a type."""
_NAME = r"[\w*?\[\]-]+(?:\.[\w*?\[\]-]+)*"
_DOTTED = r"(?!(True|False|None)$)[A-Za-z_][\w*]*(\.[\w*]+)*"
_MOST_DOTS = 100
_SUBJECTS = {
    "name": (_NAME, "package.name"),
    "attribute": (rf"{_NAME}\.\w+", "package.Class.member"),
    "keyword": (rf"{_NAME}\((\w+|\*)=\$\w+\)", "package.function(keyword=$value)"),
    "override": (rf"{_NAME}\.\w+(\(.*\))?", "package.Class.method($self, $other)"),
    "match": (r"(?s).*\.[A-Za-z_].*", "package.function($x) or $x.method()"),
}
_UNREADABLE = (SyntaxError, ValueError, TypeError, IndexError, RecursionError, MemoryError, OverflowError, re.error)
_OF_ONE_ALTERNATIVE = ("when", "replace", "helper", "prologue", "since", "risk", "note", "example", "gives", "recorded")


class Migration(NamedTuple):
    """An entry is its own first alternative. `others` are copies of it, with what each `or` table says."""

    id: str
    library: str | None
    kind: str
    subject: str
    rule: str
    others: tuple[Migration, ...] = ()
    removed: str | None = None
    deprecated: str | None = None
    restored: str | None = None
    match: str | None = None
    signature: str | None = None
    where: Mapping[str, str] = {}
    values: Mapping[str, str] = {}
    on_crash: bool = False
    common: bool = False
    distinctive: bool = False
    named: str | None = None
    unless_imported: str | None = None
    error: str | None = None
    silent: bool = False
    holds: str | None = None
    message: str | None = None
    advice: str | None = None
    when: Mapping[str, str] = {}
    replace: str | None = None
    imports: Sequence[str] = ()
    helper: str | None = None
    prologue: str | None = None
    since: str | None = None
    risk: str | None = None
    note: str | None = None
    example: str | None = None
    home: str | None = None
    gives: str | None = None
    recorded: str | None = None
    inert: Sequence[str] = ()
    except_in: str | None = None
    only_with_file: str | None = None
    field: str | None = None
    base: str | None = None

    @property
    def alternatives(self) -> tuple[Migration, ...]:
        return (self, *self.others)

    @property
    def name(self) -> str:
        return word_of(self.kind, self.subject)

    @property
    def owner(self) -> str:
        """The package of a name, the class of a member, or what takes a keyword."""
        dotted = self.subject.partition("(")[0]
        return dotted if self.kind == "keyword" else dotted.rpartition(".")[0]

    @property
    def to(self) -> str | None:
        """The new name, where the subject lives on under one."""
        if not self.replace or self.match:
            return None
        if self.kind == "keyword":
            named = [item for item in items_of(self.replace) if isinstance(item, ast.keyword)]
            return next((item for item in named if any(map(capture_name, ast.walk(item)))), named[0]).arg
        if self.kind == "name":
            is_name = re.fullmatch(_DOTTED, self.replace)
            return self.replace if is_name and not self.helper else None
        renamed = re.fullmatch(r"\$self\.(\w+)", self.replace)
        return renamed[1] if renamed else None

    @property
    def dedicated(self) -> bool:
        """Whether a rule written in Python handles the subject, so that the general rule stays silent."""
        return self.rule != RULES[self.kind]

    @property
    def is_about_it(self) -> bool:
        """Whether the example is one about `it`, the subject, which may also be tried on what takes its place."""
        if self.example:
            return any(isinstance(node, ast.Name) and node.id == "it" for node in ast.walk(ast.parse(self.example)))
        return self.kind == "name" and not self.match

    @property
    def old_release(self) -> str | None:
        return self.recorded.split()[0].replace("==", " ") if self.recorded else None

    @property
    def tested_library(self) -> str | None:
        """The library whose installed release decides whether a probe means anything."""
        return None if self.library == PYTHON else self.library

    @property
    def drop(self) -> bool:
        return self.replace == ""

    @property
    def choices(self) -> tuple[Any, Any] | None:
        """For a switch that became a choice: what stands for on, and what for off."""
        items = items_of(self.replace) if self.replace and self.kind == "keyword" else []
        value = items[0].value if len(items) == 1 and isinstance(items[0], ast.keyword) else None
        if isinstance(value, ast.IfExp) and isinstance(value.test, ast.Name):
            on, off = value.body, value.orelse
            return (on.value, off.value) if isinstance(on, ast.Constant) and isinstance(off, ast.Constant) else None
        return None

    @property
    def is_renaming(self) -> bool:
        """Whether a keyword only gets another name, or becomes a choice."""
        return self.choices is not None or bool(re.fullmatch(r"\w+=\$\w+", self.replace or ""))

    @property
    def helper_name(self) -> str | None:
        found = re.findall(r"(?m)^(?:def|class) (\w+)", self.helper or "")
        return found[0] if len(found) == 1 else None


def spellings(kind: str, subject: str) -> list[str]:
    """`a.{b, c}` stands for `a.b` and `a.c`."""
    listed = re.search(r"(?<=\.)" * (kind == "match") + r"\{([\w.,\s]+)\}", subject)
    if not listed:
        return [subject]
    if subject.count("{") > 2:
        raise ValueError(f"{kind} may hold two lists at most")
    each = (subject.replace(listed[0], word, 1) for word in listed[1].replace(",", " ").split())
    return [spelling for one in each for spelling in spellings(kind, one)]


def word_of(kind: str, subject: str) -> str:
    """The name that code must hold for an entry to apply."""
    if kind == "keyword":
        return subject.partition("(")[2].partition("=")[0]
    if kind == "match":
        found = re.search(r"\.([A-Za-z_]\w*)(?![\w.])", subject)
        return found[1] if found else ""
    return subject.partition("(")[0].rpartition(".")[2]


def migrations_of(title: str, table: Any, library: str | None, rule: str | None = None) -> list[Migration]:
    """One for each spelling of the subject. Raises ValueError with the cause."""
    if not isinstance(table, dict):
        raise ValueError("it must be a table")
    kind = next((kind for kind in RULES if kind in table), None)
    if kind is None:
        raise ValueError(f"it needs one of {', '.join(RULES)}")
    own = {key: value for key, value in table.items() if key != "or" and (key != kind or kind == "match")}
    others = table.get("or", [])
    if not isinstance(others, list) or not all(isinstance(other, dict) for other in others):
        raise ValueError(f"each alternative must be a table, [[{title}.or]]")
    if not isinstance(table[kind], str):
        raise ValueError(f"{kind} must be a string")
    for fields in (own, *others):
        _check_fields(fields)
    rule = rule or own.get("rule") or (DEPRECATED if "deprecated" in own else RULES[kind])
    found = []
    subjects = spellings(kind, table[kind])
    for index, subject in enumerate(subjects):
        first = Migration(title, library, kind, subject, rule)._replace(**{**own, "rule": rule})
        first = first._replace(match=subject) if kind == "match" else first
        shared = first._replace(**{key: Migration._field_defaults[key] for key in _OF_ONE_ALTERNATIVE})
        first, *rest = (
            _of_spelling(each, index, subjects) for each in (first, *(shared._replace(**o) for o in others))
        )
        found.append(first._replace(others=tuple(rest)))
        for alternative in found[-1].alternatives:
            _check(alternative)
    return found


def _of_spelling(migration: Migration, index: int, subjects: list[str]) -> Migration:
    """Of a subject with several spellings, `gives` has a line for each, and `NAME` is the last word that differs."""
    count = len(subjects)
    words = zip(*(re.findall(r"\w+", subject)[::-1] for subject in subjects), strict=False)
    word = next((each[index] for each in words if len(set(each)) > 1), migration.name)
    lines = (migration.gives or "").strip().split("\n")
    gives = lines[index] if migration.gives is not None and len(lines) == count else None
    texts = {key: getattr(migration, key) for key in ("match", "replace", "example", "advice") if count > 1}
    named: dict[str, Any] = {key: held and re.sub(r"\bNAME\b", word, held) for key, held in texts.items()}
    return migration._replace(gives=gives, **named)


def _check_fields(fields: Mapping[str, Any]) -> None:
    known = [key for key in Migration._fields if key not in ("id", "library", "kind", "subject", "others")]
    for key, value in fields.items():
        if key not in known:
            raise ValueError(f"unknown key {key!r}.{nearest(key, known)}".removesuffix("."))
        default = Migration._field_defaults.get(key)
        kind, called = {
            bool: (bool, "true or false"),
            dict: (dict, "a table of strings"),
            tuple: (list, "a list of strings"),
        }.get(type(default), (str, "a string"))
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if not isinstance(value, kind) or not all(isinstance(part, str) for part in parts):
            raise ValueError(f"{key} must be {called}")


def _check(migration: Migration) -> None:
    shape, sample = _SUBJECTS[migration.kind]
    if not re.fullmatch(shape, migration.subject):
        raise ValueError(f"{migration.kind} must look like {sample}")
    templates = (migration.subject, migration.match, migration.replace, migration.prologue)
    if any(each.count(".") > _MOST_DOTS for each in templates if each):
        raise ValueError(f"a pattern or a replacement may hold {_MOST_DOTS} dots at most")
    for release in filter(None, (migration.removed, migration.deprecated, migration.restored, migration.since)):
        Release(release)
        if migration.library is None:
            raise ValueError("it states a release, but of no library that autofix knows")
    if migration.match and migration.kind not in ("match", "attribute", "name"):
        raise ValueError(f"match cannot stand beside {migration.kind}; give it an entry of its own")
    if migration.helper is not None and not migration.helper_name:
        raise ValueError("helper must define one function or class")
    if migration.values and (migration.kind != "match" or "value" not in captures_in(migration.subject)):
        raise ValueError("values needs a match that captures $value")
    if migration.on_crash and not (migration.kind == "match" and migration.error):
        raise ValueError("on_crash needs a match and an error")
    _check_code(migration)
    parts = ast.walk(pattern_of(migration.match)) if migration.match else None
    if parts and not any(isinstance(part, ast.Attribute) and part.attr == migration.name for part in parts):
        raise ValueError(f"every match must hold `.{migration.name or 'name'}`")
    _check_captures(migration)


def _check_code(migration: Migration) -> None:
    parameters = migration.subject.partition("(")[2][:-1] if migration.kind == "override" else None
    checks: list[tuple[str, str | None, Any]] = [
        ("match", migration.match, pattern_of),
        ("override", parameters, items_of),
        ("signature", migration.signature, lambda written: ast.parse(f"def _({written}): pass")),
        ("replace", migration.replace, lambda written: _check_replacement(migration, written)),
        ("prologue", migration.prologue, parse),
        ("helper", migration.helper, ast.parse),
        ("example", migration.example, ast.parse),
        ("error", migration.error, re.compile),
        ("named", migration.named, re.compile),
        *(("values", old, lambda old: re.sub(old, migration.values[old], "")) for old in migration.values),
        *(("a condition", each or " ", options_of) for each in (*migration.where.values(), *migration.when.values())),
    ]
    for key, written, read in checks:
        try:
            if written:
                read(written)
        except _UNREADABLE as error:
            raise ValueError(f"{key} cannot be read: {getattr(error, 'msg', error)}") from error


def _check_replacement(migration: Migration, written: str) -> None:
    if migration.kind == "keyword":
        if not (items := items_of(written)) or not all(isinstance(item, ast.keyword) and item.arg for item in items):
            raise ValueError("it must be a list of keywords, such as new=$value")
    elif migration.kind == "override":
        if not (header := re.fullmatch(r"\w+(?:\((.*)\))?", written)):
            raise ValueError("it must look like method($self, $other)")
        items_of(header[1] or "")
    elif migration.kind == "name" and not migration.match:
        if not migration.to:
            ast.parse(written, mode="eval")
    elif not parse(written).body:
        raise ValueError("it holds no code")


def _check_captures(migration: Migration) -> None:
    known = {"match", *captures_in(migration.match or migration.subject), *["self"] * (migration.kind == "attribute")}
    used = captures_in(f"{migration.replace or ''}\n{migration.prologue or ''}")
    # A keyword's conditions may also name the call's other keywords.
    tested = [] if migration.kind == "keyword" else [*migration.where, *migration.when]
    if unknown := [name for name in (*used, *tested) if name not in known or (name in ("_", "match") and name in used)]:
        raise ValueError(f"the pattern captures no ${unknown[0]}")


def options_of(condition: str) -> list[ast.expr]:
    """The literals, types and words of `[not] a | b`. All but the literals come as names, as written."""
    found: list[ast.expr] = []
    for option in condition.removeprefix("not ").split(" | "):
        if re.fullmatch(_DOTTED, option):
            found.append(ast.Name(option))
        elif expression := re.fullmatch(r"/(.+)/", option):
            found.append(ast.Name(f"/{re.compile(expression[1]).pattern}/"))
        else:
            ast.literal_eval(option)
            found.append(ast.parse(option, mode="eval").body)
    return found
