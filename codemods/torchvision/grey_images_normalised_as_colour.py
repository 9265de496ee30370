"""`Normalize` has three means for a data set with one channel. It used to take the first, and now fails.

## Example

For MNIST, `Normalize((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))` becomes `Normalize((0.5,), (0.5,))`.

## Fix

Safe. A transform that may add channels first is left alone. So is one that also serves other data, unless its three
values are the same, since one value then does for any number of channels.
"""

import ast
from collections.abc import Iterator

from autofix.rules import (
    Edits,
    Finding,
    Module,
    argument,
    calls_to,
    finding,
    fix,
    is_call_to,
    last_name,
    origins,
    parent,
    probes,
    qualified_name,
    readers,
    remove_items,
    replace,
    rule,
    text,
    when,
)

_GREY = ("MNIST", "FashionMNIST", "KMNIST", "EMNIST", "QMNIST", "USPS")
_ERROR = r"output with shape \[1, \d+, \d+\] doesn't match the broadcast shape \[3,"


@rule(group="migration", trigger=when.names("Normalize") & when.names(*_GREY), errors=(_ERROR,))
def check(module: Module) -> Iterator[Finding]:
    given = {argument(call, "transform", 2) for call in calls_to(module, *(f"torchvision.datasets.{n}" for n in _GREY))}
    for chain in dict.fromkeys(source for each in given if each for source in origins(each)):
        is_chain = isinstance(chain, ast.Call) and is_call_to(chain, "torchvision.transforms.Compose") and chain.args
        steps = getattr(chain.args[0], "elts", []) if isinstance(chain, ast.Call) and is_chain else []
        if not all(map(_keeps_channels, steps)):
            continue
        for step in (step for step in steps if last_name(step) == "Normalize"):
            values = (argument(step, name, at) for at, name in enumerate(("mean", "std")))
            triples = [each for each in values if isinstance(each, ast.Tuple | ast.List) and len(each.elts) == 3]
            is_even = all(len(set(map(text, triple.elts))) == 1 for triple in triples)
            if len(triples) == 2 and (is_even or given.issuperset(_uses(chain))):
                yield finding(
                    step,
                    "These images have one channel, and `Normalize` no longer passes over the other two values.",
                    fix=fix("Keep the first mean and deviation.", *map(_first_alone, triples), needs={}),
                    probe=probes.works(_ERROR, library="torchvision"),
                )


def _keeps_channels(step: ast.expr) -> bool:
    name = qualified_name(step.func) if isinstance(step, ast.Call) else None
    return bool(
        name and name.startswith("torchvision.") and not name.endswith(("Lambda", "Grayscale", "RGB", "Compose"))
    )


def _uses(chain: ast.AST) -> list[ast.AST]:
    target = getattr(parent(chain), "targets", [None])[0]
    return [*readers(target, target.id)] if isinstance(target, ast.Name) else [chain]


def _first_alone(triple: ast.Tuple | ast.List) -> Edits:
    return (
        remove_items(*triple.elts[1:])
        if isinstance(triple, ast.List)
        else replace(triple, f"({text(triple.elts[0])},)")
    )
