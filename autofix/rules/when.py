"""What a file must hold for a rule to run on it. A rule is not even imported until a file meets its trigger."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple


class Trigger(NamedTuple):
    """`a & b` asks for both and `a | b` for either. They are tried from left to right, so put `reached` last."""

    kind: Literal["all", "any", "words", "names", "imports", "subclass", "reached", "crashed"]
    parts: tuple[Any, ...] = ()

    def __and__(self, other: Trigger) -> Trigger:
        return Trigger("all", (self, other))

    def __or__(self, other: Trigger) -> Trigger:
        return Trigger("any", (self, other))


ALWAYS = Trigger("all")


def names(*wanted: str) -> Trigger:
    """The code holds one of these as a callee, attribute, keyword or other name. Comments and strings do not count."""
    return Trigger("names", wanted)


def words(*wanted: str) -> Trigger:
    """The text holds one of these as a whole word, be it in a string, as an option's or a key's name is."""
    return Trigger("words", wanted)


def imports(*packages: str) -> Trigger:
    """The file imports from one of these top-level packages, in any scope, or by a star import of its own module."""
    return Trigger("imports", packages)


def subclass(*, beyond: str) -> Trigger:
    """The file defines a class with a base that is neither built in nor from the package `beyond`."""
    return Trigger("subclass", (beyond,))


def reached(library: str, release: str) -> Trigger:
    """A change made in that release affects the file, as `has_reached` tells."""
    return Trigger("reached", (library, release))


def crashed() -> Trigger:
    """A traceback or a rehearsal shows one of the rule's `errors`."""
    return Trigger("crashed")
