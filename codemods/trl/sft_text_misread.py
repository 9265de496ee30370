"""`SFTTrainer` no longer trains on the text that the script makes for it.

Since TRL 0.21 a `formatting_func` gets one row, where it used to get a batch and return a list. And since 0.17 a column
called `prompt` makes the trainer read `prompt` and `completion`, whatever the function or `dataset_text_field` says.

## Example

`SFTTrainer(model, train_dataset=rows, formatting_func=as_texts)` becomes

```python
SFTTrainer(
    model, train_dataset=rows.map(lambda rows: {"text": as_texts(rows)}, batched=True).select_columns("text")
)
```

## Fix

Safe. The text is made beforehand, and is the only column. Since 0.16 the trainer adds an end token to a text that has
none, so a script that still passes `tokenizer=` gets the ids made beforehand instead.
"""

import ast
from collections.abc import Iterator

from autofix.rules import (
    Edits,
    Entry,
    Finding,
    Module,
    constant,
    crashed_at,
    finding,
    fix,
    has_reached,
    is_code,
    keywords,
    operand,
    origins,
    probes,
    quoted,
    remove_items,
    replace,
    returned_values,
    rule,
    span,
    string,
    when,
)

from ._trainers import datasets_of, settings, trainers, with_call

_ERROR = r"A formatting function was provided while `completion_only_loss|KeyError: 'completion'"
_OF_A_LIST = r"'list' object has no attribute 'endswith'"
_PROMPT = "Since TRL 0.17, `SFTTrainer` reads a column `prompt` with its `completion`, and not"
_NOTE = "The trainer now adds an end token to a text that has none."


@rule(group="trl-api", trigger=when.names("SFTTrainer"), errors=(_ERROR, _OF_A_LIST))
def check(module: Module) -> Iterator[Finding]:
    for trainer in trainers(module, "0.17", "SFT"):
        fields = settings(trainer, "dataset_text_field")
        formats = [each for each in keywords(trainer).named("formatting_func") if constant(each.value) is not None]
        if formats and all(constant(field.value) in ("text", None) for field in fields):
            yield from _formatted(trainer, formats[0])
        elif not formats and any(constant(field.value) == "prompt" for field in fields):
            is_literal = len(fields) == 1 and isinstance(fields[0].value, ast.Constant) and is_code(fields[0].value)
            renamed = replace(fields[0].value, quoted(trainer, "text")) if is_literal else None
            call = '.select_columns("prompt").rename_column("prompt", "text")'
            yield _finding(trainer, fields[0].key, f"{_PROMPT} as the text.", call, renamed)
        elif not formats and crashed_at(trainer):
            names = {string(field.value) for field in fields} or {"text"}
            call = f".select_columns({quoted(trainer, str(min(names, key=str)))})"
            is_known = len(names) == 1 and None not in names
            if not any(
                getattr(getattr(it, "func", None), "attr", "") == "select_columns" for it in datasets_of(trainer)
            ):
                yield _finding(trainer, trainer.func, f"{_PROMPT} the text.", call, [] if is_known else None)


def _formatted(trainer: ast.Call, given: Entry) -> Iterator[Finding]:
    functions = [made for made in origins(given.value) if isinstance(made, ast.FunctionDef | ast.Lambda)]
    results = [
        it for made in functions for it in ([made.body] if isinstance(made, ast.Lambda) else returned_values(made))
    ]
    sources = [source for result in results for source in origins(result)]
    is_batched = bool(sources) and all(isinstance(source, ast.List | ast.ListComp) for source in sources)
    keys = (node.slice for made in functions for node in ast.walk(made) if isinstance(node, ast.Subscript))
    function, removal = operand(given.value), remove_items(given.key)
    tokenizer = _tokenizer_without_end(trainer)
    opening, closing = (f"{tokenizer}(", ")") if tokenizer else ('{"text": ', "}")
    selection, note = ('.select_columns("input_ids")', None) if tokenizer else ('.select_columns("text")', _NOTE)
    if is_batched and has_reached(trainer, "trl", "0.21"):
        message = "Since TRL 0.21, `formatting_func` is given one row and not a batch, and must not return a list."
        call = f".map(lambda rows: {opening}{function}(rows){closing}, batched=True){selection}"
        yield _finding(trainer, given.key, message, call, removal, note)
    elif not is_batched and ("prompt" in map(string, keys) or crashed_at(trainer)):
        call = f".map(lambda row: {opening}{function}(row){closing}){selection}"
        yield _finding(trainer, given.key, f"{_PROMPT} what `formatting_func` makes.", call, removal, note)


def _tokenizer_without_end(trainer: ast.Call) -> str | None:
    """The keyword shows a script from before 0.16, when only packing added end tokens."""
    given, options = keywords(trainer).values("tokenizer"), settings(trainer, "dataset_kwargs")
    is_packed = any(constant(each.value) is not False for each in settings(trainer, "packing"))
    return given[0].id if len(given) == 1 and isinstance(given[0], ast.Name) and not (is_packed or options) else None


def _finding(trainer: ast.Call, at: ast.AST, message: str, call: str, more: Edits, note: str | None = _NOTE) -> Finding:
    call = call.replace('"', quoted(trainer, "")[0]) if call.count("'") == 0 else call
    edits = [with_call(dataset, call) for dataset in datasets_of(trainer)] or [None]
    return finding(
        at,
        message,
        fix=fix("Give the trainer the text alone.", *edits, more, note=note, needs={"trl": "0.12"}),
        probe=probes.works(f"{_ERROR}|{_OF_A_LIST}|^(IndexError|TypeError)", at=span(trainer), library="trl"),
    )
