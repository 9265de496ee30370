"""A rehearsal met an id beyond an embedding table, or a class number beyond a model's outputs.

The finding is at the expression that sized the table, with the range of the ids and the place that they came from. If
the script does not size the table itself, it is where the sequence gets its length, or the tokenizer its tokens.

## Example

```python
codes = {name: number for number, name in enumerate(set(users), 1)}
table = nn.Embedding(len(codes), 16)
```

becomes

```python
codes = {name: number for number, name in enumerate(set(users), 1)}
table = nn.Embedding(len(codes) + 1, 16)
```

## Fix

Safe, where the size is a count or a maximum of the ids, which forgets that they start at 1 or have gaps. The size is
changed where it is decided if it only sizes layers, and else at the table. Unsafe where a fixed number gives way to the
length of a vocabulary that fits the ids. Only reported for positions, class numbers and negative ids, and where weights
are loaded, since shifting the ids and growing the table both run.
"""

import ast
from collections.abc import Iterator

from autofix.ml.provenance import (
    Overrun,
    callers,
    failing_statement,
    is_loaded,
    is_tokenizer,
    named,
    node_at,
    observed,
    place_of,
    project_calls,
    seen,
    size_origins,
    size_written,
    tokenizers_reaching,
)
from autofix.ml.syntax import receiver
from autofix.rules import Finding, Module, argument, finding, probes, rule, span, when

from ._table_sizes import has_grown, larger_size

_ERRORS = (
    r"index out of range in self|Target -?\d+ is out of bounds|Index \d+ of input takes value|id\w* is out of range"
    r"|(Runtime|Index)Error: index -?\d+ is out of bounds for dimension"
)
_LOSSES = ("cross_entropy", "nll_loss")
_WHITE = 255


@rule(group="run-time", trigger=when.crashed(), vague_errors={_ERRORS: None})
def check(module: Module) -> Iterator[Finding]:
    if (failing := failing_statement(module)) and (run := seen(module)):
        # A model may look the same positions up in several tables of one length.
        distinct = {each.rows if each.are_positions else each: each for each in run.overruns}
        found = [_finding(overrun, failing) for overrun in distinct.values()]
        yield from {each.span: each for each in reversed(found)}.values()


def _finding(overrun: Overrun, failing: ast.stmt) -> Finding:
    table, ids = place_of(failing, overrun.table), place_of(failing, overrun.ids)
    written = _rows_among(size_written(failing, overrun.table), overrun)
    sources = size_origins(failing, overrun.table, written)
    at = sources[0] if sources else table
    sized = [(at, "its size is decided here")]
    is_table = overrun.lookup.operation not in _LOSSES
    if overrun.lowest < 0:
        at = next(iter(size_origins(failing, overrun.ids, size_written(failing, overrun.ids))), ids)
    elif _are_positions(overrun) and overrun.length and is_loaded(failing, overrun.table):
        limits = size_origins(failing, overrun.length, size_written(failing, overrun.length))
        encoded = _encodings(failing) if overrun.length.library and not overrun.is_by_generation else []
        at = (*(it for it in limits if isinstance(it, ast.Constant)), *encoded, place_of(failing, overrun.length))[0]
    elif _are_positions(overrun) and written and overrun.highest - overrun.lowest < overrun.rows:
        # The sequence is no longer than the table, whose size only forgets where the positions start.
        at = at if overrun.is_by_generation else written[0]
    elif (is_table and is_loaded(failing, overrun.table)) or (not is_table and overrun.highest == _WHITE):
        at = ids
    repair, changed = None, at
    if (
        overrun.lookup.operation.startswith("embedding")
        and len(sources) == 1
        and overrun.lowest >= 0
        and not _are_positions(overrun)
    ):
        is_saved = project_calls(failing, "load_state_dict")
        repair, changed = (None, at) if is_saved else larger_size(at, written, overrun)
    room = f"The table has {overrun.rows} rows" if is_table else f"The model has outputs for {overrun.rows} classes"
    kind = "positions" if _are_positions(overrun) else "ids" if is_table else "labels"
    tokenizers = [] if kind == "positions" or overrun.lowest < 0 else tokenizers_reaching(failing, overrun.highest)
    choices = _choices(overrun, kind, at, tokenizers)
    if tokenizers and not repair:
        at = _tokenizers_part(tokenizers[0], overrun, has_own_size=bool(sources) and not has_grown(at)) or at
    message = (
        f"{room}, but the {kind} from {named(ids, at)} were seen to run from {overrun.lowest} to {overrun.highest}."
    )
    related = [*sized, (table, "it is made here"), (ids, f"the {kind} come from here"), (failing, "it fails here")]
    related += [(caller, "it is called from here") for caller in callers(failing, overrun.lookup)]
    related += _tokenizer_places(tokenizers)
    return finding(
        at,
        message if repair else f"{message} {choices}",
        fix=repair,
        related=[each for each in dict(related).items() if each[0] is not at],
        probe=probes.bounded(span(changed), at_least=[overrun.highest + 1]),
    )


def _encodings(failing: ast.stmt) -> list[ast.Call]:
    """The one call of a tokenizer that ran, if there is no other."""
    found = [call for call in project_calls(failing) if is_tokenizer(call.func)]
    return found if len(found) == 1 else []


def _tokenizers_part(made: ast.expr, overrun: Overrun, has_own_size: bool) -> ast.AST | None:
    """A resize that falls short, else the addition that none follows, else the tokenizer of loaded weights."""
    for call in project_calls(made, "resize_token_embeddings"):
        size = argument(call, "new_num_tokens", 0)
        if size and (value := observed(size)) and value.number == overrun.rows:
            return size
    return None if has_own_size else (made if is_loaded(made, overrun.table) else None, *_additions(made))[-1]


def _additions(tokenizer: ast.expr) -> Iterator[ast.Call]:
    for call in project_calls(tokenizer, "add_tokens", "add_special_tokens"):
        if (given := observed(receiver(call) or call)) and node_at(call, given.made) is tokenizer:
            yield call


def _tokenizer_places(tokenizers: list[ast.expr]) -> Iterator[tuple[ast.AST, str]]:
    for made in tokenizers:
        yield made, "the tokenizer is made here"
        yield from ((call, "it gets more tokens here") for call in _additions(made))
        yield from ((call, "a table is resized here") for call in project_calls(made, "resize_token_embeddings"))


def _rows_among(written: list[ast.expr], overrun: Overrun) -> list[ast.expr]:
    """A table may be as wide as it is long."""
    calls = (call for node in written for call in project_calls(node, "Embedding") if node in ast.walk(call))
    rows = {argument(call, "num_embeddings", 0) for call in calls}
    return [node for node in written if node in rows] or written


def _are_positions(overrun: Overrun) -> bool:
    return overrun.are_positions and overrun.lookup.operation not in (*_LOSSES, "scatter", "scatter_")


def _choices(overrun: Overrun, kind: str, size: ast.AST, tokenizers: list[ast.expr]) -> str:
    if overrun.lowest < 0:
        return f"Map the negative {kind} to one of their own{', or pass `ignore_index`' * (kind == 'labels')}."
    if overrun.is_by_generation:
        return "The prompt and the new tokens together must fit: generate fewer, or shorten the prompt."
    if kind == "positions" and is_loaded(size, overrun.table):
        return "Cut the sequences to what the model takes, or split them into windows."
    if kind == "positions":
        return "Make the table as long as the longest sequence, or cut the sequences to its length."
    if has_grown(size):
        return "The vocabulary grows after the size is read: read it later."
    if tokenizers:
        return "Size it by the tokenizer's length once all tokens are added, or use the tokenizer that it was made for."
    if kind == "ids" and is_loaded(size, overrun.table):
        return "The weights were saved at that size: give only ids that they know, or resize the table."
    if kind == "labels" and overrun.highest == _WHITE:
        return f"Map a mask's {_WHITE} to its class, or pass `ignore_index={_WHITE}` if it marks unlabelled pixels."
    if kind == "labels" and overrun.lowest > 0 and overrun.highest == overrun.rows:
        return "Classes count from 0: subtract 1 from the labels, or give the model one more output."
    return f"Size it by the greatest of the {kind} plus one, or number them anew from 0."
