"""A tokenizer's `encode_plus` or `batch_encode_plus` is called, which transformers 5.0 removed.

## Example

`tokenizer.encode_plus(text, max_length=128)` becomes `tokenizer(text, max_length=128)`.

## Fix

Safe, and valid since transformers 3.0. Options that were given by position are named, since a call of the tokenizer
takes them in another order, and older spellings that it would ignore are renamed. Only reported where a position's
meaning cannot be told. A method that is stored is followed to its calls; the fix is unsafe if they are out of sight. It
is also unsafe where the argument is not seen to be a string, unless its name says so and nothing suggests tokens.

A call would take a list of tokens for a batch and refuse ids. Where `encode_plus` seems to be given those, a helper
that takes them too is written into the file, which is unsafe.
"""

import ast
import re
from collections.abc import Iterator

from autofix.ml.hub.library_objects import may_be_library_method
from autofix.ml.objects import uses
from autofix.ml.syntax import receiving_call
from autofix.patterns.attribute_edits import as_function_call
from autofix.patterns.targets import entries_for
from autofix.rules import (
    Edit,
    Edits,
    Finding,
    Fix,
    Module,
    Probe,
    access_path,
    add_keywords,
    argument,
    callees,
    finding,
    fix,
    has_reached,
    is_version_guarded,
    keywords,
    last_name,
    module_of,
    operand,
    origins,
    parent,
    possible_values,
    probes,
    rename,
    replace,
    rule,
    span,
    text,
    trail,
    wrap,
)

from .._consulting import hook, numbered, on_made_up_tokenizer
from ._keywords import as_keyword

_METHODS = ("encode_plus", "batch_encode_plus")
_ERROR = r"has no attribute '?(batch_)?encode_plus"
_NEW_NAMES = {
    "batch_text_or_text_pairs": "text",
    "is_pretokenized": "is_split_into_words",
    "truncation_strategy": "truncation",
    "return_attention_masks": "return_attention_mask",
    "return_special_tokens_masks": "return_special_tokens_mask",
    "return_lengths": "return_length",
}
# The options after the texts, as far as their order stayed the same: from transformers 3.0 on, and before.
_OPTIONS = ("add_special_tokens", "padding", "truncation", "max_length", "stride", "is_split_into_words")
_EARLY_OPTIONS = ("add_special_tokens", "max_length")
_TOKEN_MAKERS = ("tokenize", "encode", "convert_tokens_to_ids")
_TOKEN_READERS = ("convert_ids_to_tokens", "_convert_id_to_token")
_OTHER_ITERABLES = ("array", "asarray", "to_numpy", "Series", "zip", "map", "filter", "set", "keys", "values")
_TOKEN_NAMES = r"(^|_)(ids|tokens|toks|words|pieces|encodings?|encoded)(_|$)"
_TEXT_NAMES = (
    r"(?i)text|sent|prompt|quest|query|answer|context|review|tweet|title|caption|line|premise|hypothesis|passage"
)
_STRING_MAKERS = ("str", "input", "join", "format", "strip", "lower", "replace", "sub", "decode", "read")


@rule(group="transformers-api", words=_METHODS, errors=(_ERROR,))
def check(module: Module) -> Iterator[Finding]:
    for method in module.attributes(*_METHODS):
        if not isinstance(method.ctx, ast.Load) or not has_reached(module, "transformers", "5.0"):
            continue
        if is_version_guarded(method) or not may_be_library_method(method):
            continue
        held = [use.node for use in uses(method) if not isinstance(getattr(use.node, "ctx", None), ast.Store)]
        calls = [call for node in held if isinstance(call := parent(node), ast.Call) and call.func is node]
        takers = filter(None, map(receiving_call, held))
        yield _finding(method, calls, is_traced=bool(calls) and all(map(callees, takers)))


def _finding(method: ast.Attribute, calls: list[ast.Call], is_traced: bool) -> Finding:
    message = f"transformers 5.0 removed `{method.attr}`"
    if method.attr == "encode_plus" and any(_is_given_tokens(call) or _seems_given_tokens(call) for call in calls):
        return finding(
            method,
            f"{message}, and a call of the tokenizer takes no list of tokens or ids.",
            fix=_through_helper(method, calls[0]) if calls[0].func is method else None,
            probe=probes.works(_ERROR, at=span(calls[0]), library="transformers"),
        )
    risk = None if is_traced else "The method is passed on, so the arguments that it gets are out of sight."
    if any(map(_may_be_given_tokens if method.attr == "encode_plus" else _holds_tokens, calls)):
        risk = "This is right for a string. A list of tokens would be taken for a batch, and a list of ids refused."
    place = span(method)
    dot = place.start + len(text(method)[: text(method).rindex(".")].rstrip(" \t\r\n\\"))
    return finding(
        method,
        f"{message}; the tokenizer itself is called instead.",
        fix=fix(
            "Call the tokenizer.",
            [Edit(place.path, dot, place.end, "")],
            *(edit for call in calls for edit in _adapted(call, method.attr == "batch_encode_plus")),
            risk=risk,
            needs={"transformers": "3.0"},
        ),
        probe=_probe(method, calls),
    )


def _through_helper(method: ast.Attribute, call: ast.Call) -> Fix | None:
    given = keywords(call)
    if not call.args or not given.lacks("text_pair", "return_overflowing_tokens", "return_offsets_mapping"):
        return None
    if given.named("pad_to_max_length") and not given.named("padding"):  # Another rule sees to that first.
        return None
    module = module_of(call)
    (entry,) = entries_for(module, "attribute", "prepare_for_model", ["transformers"])
    return fix(
        f"Define `{entry.helper_name}` in this file.",
        *as_function_call(module, call, method, entry),
        *_adapted(call, is_batch=False),
        add_keywords(call, {"prepend_batch_axis": "True"} if given.named("return_tensors") else {}),
        risk="What it is given is not seen for certain.",
        needs={"transformers": "4.0"},
    )


def _probe(method: ast.Attribute, calls: list[ast.Call]) -> Probe:
    """Where the method is stored, what is stored changes, and the results of its calls must not."""
    is_called = bool(calls) and calls[0].func is method
    probe = probes.works(_ERROR, at=span(calls[0] if is_called else method), library="transformers")
    if is_called:
        probe = on_made_up_tokenizer(probe, calls[0], method.value, "'a'" if method.attr == "encode_plus" else "['a']")
    later = {} if is_called else numbered("call", calls)
    return (
        probes.against(
            probe,
            "old-release",
            reference=hook("tokenizing:restore_methods"),
            watching=hook("tokenizing:show_encodings"),
            spans=later,
            names=list(later) or ["at"],
        )
        if calls
        else probe
    )


def _adapted(call: ast.Call, is_batch: bool) -> list[Edits]:
    batch = argument(call, "batch_text_or_text_pairs", 0) if is_batch else None
    if batch and any(isinstance(source, ast.GeneratorExp) for source in origins(batch)):
        return [None]
    listed = wrap(batch, "list(", ")") if batch and any(map(_is_array, origins(batch))) else []
    pairs = [
        _without_none(source.elt) for source in (origins(batch) if batch else ()) if isinstance(source, ast.ListComp)
    ]
    return [*_renames(call), *_named(call, 1 if is_batch else 2), listed, *pairs]


def _without_none(pair: ast.expr) -> Edits:
    """The tokenizers written in Python took `(text, None)` for one text. An `InputExample` has that by default."""
    first, second = pair.elts if isinstance(pair, ast.Tuple) and len(pair.elts) == 2 else (None, None)
    if not first or not second or not access_path(second):
        return []
    sources = origins(second)
    is_none = any(isinstance(source, ast.Constant) and source.value is None for source in sources)
    if not is_none and not (last_name(second) == "text_b" and second in sources):
        return []
    return replace(pair, f"{operand(first, '|')} if {text(second)} is None else {text(pair)}")


def _renames(call: ast.Call) -> list[Edits]:
    given = keywords(call)
    outdated = [entry for entry in given.named(*_NEW_NAMES) if not given.named(_NEW_NAMES[entry.name])]
    return [rename(entry.key, _NEW_NAMES[entry.name]) for entry in outdated]


def _named(call: ast.Call, texts: int) -> list[Edits]:
    if len(call.args) > 1 and any(isinstance(given, ast.Starred) for given in call.args):
        return [None]
    options = call.args[texts:]
    names = _option_names(call, options)
    return list(map(as_keyword, options, names)) if len(options) <= len(names) else [None]


def _option_names(call: ast.Call, options: list[ast.expr]) -> tuple[str, ...]:
    """The second option was `max_length` until transformers 3.0 put `padding` there."""
    kinds = {type(value) for second in options[1:2] for value in possible_values(second)}
    if kinds and kinds <= {int, type(None)}:
        return _EARLY_OPTIONS
    is_padding = kinds <= {bool, str} or keywords(call).named("max_length")
    return _OPTIONS if is_padding else _OPTIONS[:1]


def _is_array(source: ast.AST) -> bool:
    """`batch_encode_plus` went through any sequence, and a call of the tokenizer takes only lists and tuples."""
    if isinstance(source, ast.Attribute):
        return source.attr == "values"
    if isinstance(source, ast.Subscript):
        return any(last_name(table) in ("read_csv", "DataFrame") for table in origins(source.value))
    return isinstance(source, ast.Call) and last_name(source) in _OTHER_ITERABLES


def _texts(call: ast.Call) -> list[ast.expr]:
    """The arguments that a call of the tokenizer takes only as strings."""
    if argument(call, "is_split_into_words", 7) or keywords(call).named("is_pretokenized"):
        return []
    return list(filter(None, (argument(call, "text", 0), argument(call, "text_pair", 1))))


def _unknown_texts(call: ast.Call) -> list[ast.expr]:
    return [given for given in _texts(call) if not all(map(_is_string, origins(given)))]


def _seems_given_tokens(call: ast.Call) -> bool:
    """Whether something speaks for tokens: the argument, or that the same value is read as ids."""
    unknown, readers = _unknown_texts(call), module_of(call).calls(*_TOKEN_READERS)
    return any(map(_suggests_tokens, unknown)) or any(
        not set(origins(given)).isdisjoint(origins(part)) or text(given) == text(part)
        for given in unknown
        for reader in readers
        for part in _read_by(reader)
    )


def _read_by(reader: ast.Call) -> list[ast.expr]:
    """The ids that it is given, also one by one in a comprehension."""
    return [*reader.args[:1], *(each.iter for each in getattr(parent(reader), "generators", ()))]


def _may_be_given_tokens(call: ast.Call) -> bool:
    """Whether nothing speaks for a string, or the file handles tokens."""
    unknown = _unknown_texts(call)
    if unknown and module_of(call).calls(*_TOKEN_MAKERS, *_TOKEN_READERS):
        return True
    return any(not re.search(_TEXT_NAMES, _words(given)) for given in unknown)


def _holds_tokens(call: ast.Call) -> bool:
    """A batch of ids, or of pairs of them, which a call of the tokenizer refuses."""
    batches = _texts(call)[:1] or list(filter(None, [argument(call, "batch_text_or_text_pairs")]))
    items = (node for batch in batches for source in origins(batch) for node in ast.walk(source))
    names = [*batches, *(node for node in items if isinstance(node, ast.Name))]
    return not keywords(call).named("is_split_into_words", "is_pretokenized") and any(map(_suggests_tokens, names))


def _suggests_tokens(given: ast.expr) -> bool:
    is_made = any(isinstance(step, ast.Call) and last_name(step) in _TOKEN_MAKERS for step in trail(given))
    return is_made or any(re.search(_TOKEN_NAMES, last_name(step) or "") for step in trail(given))


def _words(given: ast.expr) -> str:
    return " ".join(step.arg if isinstance(step, ast.arg) else text(step) for step in (given, *trail(given)))


def _is_string(source: ast.AST) -> bool:
    if isinstance(source, ast.BinOp):
        return isinstance(source.op, ast.Add | ast.Mod) and (_is_string(source.left) or _is_string(source.right))
    if isinstance(source, ast.arg):
        return source.annotation is not None and text(source.annotation) == "str"
    is_made = isinstance(source, ast.Call) and last_name(source) in _STRING_MAKERS
    return is_made or isinstance(source, ast.Constant | ast.JoinedStr)


def _is_given_tokens(call: ast.Call) -> bool:
    makers = (*_TOKEN_MAKERS, "split")
    return any(
        isinstance(source, ast.List | ast.ListComp) or (isinstance(source, ast.Call) and last_name(source) in makers)
        for given in _texts(call)
        for source in origins(given)
    )
