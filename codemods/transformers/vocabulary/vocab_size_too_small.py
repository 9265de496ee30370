"""A model's vocabulary is smaller than that of the tokenizer that feeds it.

The first id beyond the embedding table raises `IndexError`, or a device-side assert on a GPU. The size may be a
literal, a default, a config class's own default, or `tokenizer.vocab_size`, which leaves out added tokens. Sizes are
known for common checkpoints, local folders and the Hugging Face cache. Padded sizes, retrained tokenizers and models
that the tokenizer does not feed are left alone.

## Example

```python
tokenizer = AutoTokenizer.from_pretrained("gpt2")
config = GPT2Config(vocab_size=10000)
```

becomes

```python
tokenizer = AutoTokenizer.from_pretrained("gpt2")
config = GPT2Config(vocab_size=len(tokenizer))
```

## Fix

Safe. The size is changed where it is decided, along with an output layer or a reshape that repeats it. A tokenizer that
is loaded later is moved up if nothing stands in the way; where it is out of reach, as in a recipe, its size is written
as a number. A model that loads saved weights is only reported, since those have the old shape. A resize to a
stated number is unsafe to change where the tokenizer's name is a variable.
"""

import ast
import re
from collections.abc import Iterator
from itertools import chain

from autofix.ml.hub.added_tokens import additions, exact_size, least_size
from autofix.ml.hub.checkpoints import checkpoint_argument
from autofix.ml.hub.embeddings import Embedding, embeddings_in
from autofix.ml.hub.model_inputs import inputs_of, ways_to
from autofix.ml.hub.models import Model, models_in, resizes, vocab_size
from autofix.ml.hub.pairing import NOT_TOKENS, is_for_tokens, tokenizers_behind, tokenizers_beside, tokenizers_feeding
from autofix.ml.hub.table_sizes import known_sources, measured_tokenizer, too_large
from autofix.ml.hub.tokenizers import vocabulary_of
from autofix.ml.objects import method_calls
from autofix.rules import (
    Edits,
    Finding,
    Module,
    always_precedes,
    finding,
    fix,
    integer,
    origin,
    probes,
    replace,
    rule,
    scope_of,
    span,
    text,
)

from .._overruns import ID_ERRORS, MODEL_WORDS, VAGUE_ID_ERRORS
from ._named_tokenizers import sizes_beside_names
from ._resizing import new_size
from ._vocabulary_edits import Change, companions, reshapes, resized, size_given

_NOTE = "The embedding and any output layer grow, so weights saved at the old size will not load."
_MEANT_FOR_ANOTHER = "The number may be meant for a tokenizer that is chosen when the script is started."


@rule(group="vocab-size", words=MODEL_WORDS, errors=ID_ERRORS, vague_errors=VAGUE_ID_ERRORS)
def check(module: Module) -> Iterator[Finding]:
    found = [*chain(*map(_of_model, models_in(module)), *map(_of_layer, embeddings_in(module))), *_of_settings(module)]
    found += _of_resizes(module)
    yield from {fault.span: fault for fault in reversed(found)}.values()


def _of_model(model: Model) -> Iterator[Finding]:
    (written, rows), built, later = vocab_size(model), model.creation, resizes(model)
    if later:
        written, rows = new_size(later[0]) if len(later) == 1 else None, None
    if written:
        for way in ways_to(built):
            sources = known_sources(written, way, built)
            if load := sources and too_large(sources, tokenizers_feeding(model, way) or tokenizers_beside(model)):
                for source in sources:
                    change = resized(source, written, load, built)
                    is_saved = not later and (model.pretrained or _loads_weights(built))
                    found = _finding(source, load, built, is_saved, change, reshapes(source, built))
                    is_chosen = not isinstance(checkpoint_argument(load), ast.Constant)
                    if found.fix and later and isinstance(written, ast.Constant) and is_chosen:
                        found = found._replace(fix=found.fix._replace(risk=_MEANT_FOR_ANOTHER))
                    yield found
    elif rows and model.config and not model.pretrained:
        # Some checkpoints lack their own tokenizer's last id. Added tokens are another rule's matter.
        loads, room = tokenizers_feeding(model), rows + bool(model.checkpoint)
        if loads and all((stock := vocabulary_of(load)) and stock.base_size > room for load in loads):
            load = max(loads, key=lambda each: least_size(each) or 0)
            yield _finding(
                model.config, load, built, _loads_weights(built), size_given(model.config, load, built), rows=rows
            )


def _of_layer(layer: Embedding) -> Iterator[Finding]:
    written, built = layer.rows, layer.outermost
    if written is None or re.search(NOT_TOKENS, layer.name) or re.search(NOT_TOKENS, text(written)):
        return
    for way in ways_to(built):
        sources = known_sources(written, (*way, *layer.constructors), built)
        if not sources or not is_for_tokens(layer, written, integer(sources[0])):
            continue
        unshifted = [step for step in inputs_of(layer.lookups(way)) if not isinstance(step[0], ast.BinOp)]
        load = too_large(sources, tokenizers_behind(unshifted, layer.instances(way)))
        if load and not method_calls(built, "resize_token_embeddings"):
            for source in sources:
                others = companions(layer, sources, source, load), reshapes(source, layer.creation, built)
                yield _finding(
                    source, load, built, _loads_weights(built), resized(source, written, load, built), *others
                )


def _of_settings(module: Module) -> Iterator[Finding]:
    for size, name, stock in sizes_beside_names(module):
        source, rows = origin(size) or size, integer(size) or 0
        if rows < stock.base_size:
            yield finding(
                source,
                f"The model has room for {rows} token ids, but the tokenizer named beside it has {stock.size}.",
                fix=fix(f"Make the size {stock.size}.", replace(source, str(stock.size)), note=_NOTE),
                related=[(name, "The tokenizer is named here.")],
                probe=probes.bounded(span(source), at_least=[stock.size], not_run="The model"),
            )


def _of_resizes(module: Module) -> Iterator[Finding]:
    """An addition and then a resize to `vocab_size`, side by side, need no proof of which model it is."""
    for resize in module.calls("resize_token_embeddings"):
        size = new_size(resize)
        if not isinstance(size, ast.Attribute) or size.attr != "vocab_size":
            continue
        for load in measured_tokenizer(size):
            earlier = (added.call for added in additions(load) if always_precedes(added.call, resize))
            if len(module.calls("resize_token_embeddings", within=scope_of(resize))) == 1 and any(earlier):
                whole = f"len({text(size.value)})"
                yield finding(
                    size,
                    f"`{text(size)}` leaves out added tokens, so their ids are beyond the model's embedding.",
                    fix=fix(f"Make the size `{whole}`.", replace(size, whole), note=_NOTE),
                    probe=probes.accepts_tokens(tokenizer=span(size.value), model=span(resize)),
                )


def _loads_weights(built: ast.Call) -> bool:
    return bool(method_calls(built, "load_state_dict"))


def _finding(
    source: ast.AST,
    load: ast.Call,
    built: ast.Call,
    is_saved: bool,
    change: Change,
    *more: Edits,
    rows: int | None = None,
) -> Finding:
    rows, size = integer(source) or rows, exact_size(load) or f"over {(least_size(load) or 1) - 1}"
    if load in measured_tokenizer(source):
        message = f"`{text(source)}` leaves out added tokens, so their ids are beyond the model's embedding."
    elif rows is None:
        message = f"The model is sized for another tokenizer than the one that feeds it, which has {size} ids."
    else:
        message = f"The model has room for {rows} token ids, but the tokenizer that feeds it has {size}."
    if is_saved:
        message += " Its saved weights cannot simply grow: use their tokenizer, or resize the model after loading."
    return finding(
        source,
        message,
        fix=None if is_saved else fix(f"Make the size `{change[0]}`.", change[1], *more, note=_NOTE),
        related=[(load, "The tokenizer is loaded here."), (built, "The model is built here.")],
        probe=probes.accepts_tokens(tokenizer=span(load), model=span(built)),
    )
