"""Spoils a fix mechanically: a mutant has another operator, constant, name or argument, or lacks a part."""

import ast
import difflib
import re
from itertools import pairwise

from autofix.sources.edits import apply_edits, in_order
from autofix.sources.source import Source

# Any word of a group may take the place of another.
ALIKE = [
    group.split()
    for group in """
    True False None
    and or
    max min
    any all
    inf nan pi e
    float int bool complex
    float32 float16 float64 int64 int32 bool_ uint8 bfloat16
    long int short float double half bool byte round
    clone detach contiguous neg abs relu
    item numel dim
    tolist sum
    numpy flatten
    copy ravel round
    reshape expand repeat
    squeeze unsqueeze flatten
    view_as expand_as type_as
    train eval
    zero_grad step
    sigmoid tanh relu
    softmax log_softmax softmin
    log exp sqrt
    add sub mul div
    add_ sub_ mul_ div_
    masked_fill masked_scatter
    floor trunc ceil
    cat stack
    next list
    list tuple set sorted reversed
    len id
    keys values items
    append extend
    no_grad enable_grad
    ModuleList Sequential ParameterList
    ModuleDict ParameterDict
    AdamW Adam SGD Adamax RMSprop
    BCELoss BCEWithLogitsLoss MSELoss L1Loss
    CrossEntropyLoss NLLLoss
    binary_cross_entropy binary_cross_entropy_with_logits mse_loss
    solve lstsq matmul
    eigh eig svd qr
    eigvalsh eigvals svdvals
    inv pinv cholesky
    fft ifft rfft
    fftn ifftn rfftn irfftn
    real imag
    view_as_real view_as_complex
    accumulate chain
    Mapping Sequence Iterable Sized
    eps weight_decay lr
    retain_graph create_graph
    drop_last shuffle
    keepdim dim
    non_blocking memory_format
    warmup_steps max_grad_norm max_steps weight_decay
    eval_strategy save_strategy logging_strategy
    max_length max_new_tokens min_length max_steps
    max_completion_length num_generations
    padding truncation add_special_tokens
    text text_target text_pair
    eos_token bos_token unk_token pad_token
    eos_token_id bos_token_id pad_token_id
    input_ids attention_mask labels
    logits loss last_hidden_state
    processing_class data_collator
    token revision
    dtype device
    vocab_size n_positions max_position_embeddings
    load_in_8bit load_in_4bit
    post_init init_weights tie_weights eval
    get_seq_length get_max_cache_shape
    AutoModelForCausalLM AutoModelForMaskedLM AutoModelForSeq2SeqLM AutoModel
    LogitsProcessor StoppingCriteria
    steps epoch no
    longest max_length
    eager sdpa
    left right
    cpu meta
    weight bias
    """.strip().splitlines()
]
OPERATORS = {
    "+": ["-", "*"],
    "-": ["+", ""],
    "*": ["+", "/"],
    "/": ["*", "//"],
    "//": ["/", "%", "*"],
    "%": ["//"],
    "^": ["|", "&"],
    "&": ["|"],
    "|": ["&"],
    "~": [""],
    "==": ["!="],
    "!=": ["=="],
    "<": [">="],
    ">": ["<="],
    "<=": [">"],
    ">=": ["<"],
    "=": ["+="],
    "not": [""],
}
TOKEN = re.compile(r"#[^\n]*|[^\W\d]\w*|\d+\.?\d*(?:e-?\d+)?|//|->|\*\*|[=!<>+*/-]=|\S")


def mutants(edits, source_of):
    """Pairs of a description and the spoiled edits. Python that would not parse is left out."""
    edits, found = in_order(edits), {}
    for index, edit in enumerate(edits):
        source = source_of(edit.path)
        own = [other for other in edits if other.path == edit.path]
        old = source.text[edit.start : edit.end]
        spoiled = [*_tokens(old, edit.text), *_lines(old, edit.text), *_calls(source, own, edit)]
        for start, end, text in spoiled:
            changed = edit._replace(text=edit.text[:start] + text + edit.text[end:])
            told = f"{edit.text[max(start - 20, 0) : start]}«{edit.text[start:end]}→{text}»{edit.text[end : end + 10]}"
            found[(*edits[:index], changed, *edits[index + 1 :])] = told
        if len(edits) > 1:
            found[(*edits[:index], *edits[index + 1 :])] = f"without «{old}→{edit.text}»"
    is_python = _parses(edits, source_of)
    kept = [(told, spoiled) for spoiled, told in found.items() if not is_python or _parses(spoiled, source_of)]
    return [(" ".join(told.split())[:160], spoiled) for told, spoiled in kept]


def _tokens(old, new):
    """Only the tokens that the edit brings in."""
    tokens = list(TOKEN.finditer(new))
    matcher = difflib.SequenceMatcher(None, TOKEN.findall(old), [token[0] for token in tokens], autojunk=False)
    for tag, _, _, first, last in matcher.get_opcodes():
        for token in tokens[first:last] if tag != "equal" else ():
            yield from ((*token.span(), other) for other in _others(token[0]))


def _others(word):
    if word.isdigit():
        return dict.fromkeys(
            str(other) for other in (int(word) + 1, int(word) * 2, int(word) // 2) if other != int(word)
        )
    if word[0].isdigit():
        return [repr(float(word) * 10 or 0.5), repr(float(word) / 2 or 0.01)]
    alike = [other for group in ALIKE if word in group for other in group if other != word]
    return dict.fromkeys([*alike, *OPERATORS.get(word, ())])


def _lines(old, new):
    lines = list(re.finditer(r"[^\n]*\S[^\n]*\n", new))
    return [(*line.span(), "") for line in lines if line[0].strip() not in old and new.strip() != line[0].strip()]


def _calls(source, own, edit):
    """Within the edit's text: arguments swapped or dropped, and a call replaced by what it works on."""
    if source.path.suffix != ".py" or not _parses(own, lambda path: source):
        return
    text = apply_edits(source.text, own)
    patched = Source(source.path, b"", text)
    base = edit.start + sum(len(other.text) - other.end + other.start for other in own[: own.index(edit)])

    def within(node):
        start = patched.offset(node.lineno, node.col_offset) - base
        return start, patched.offset(node.end_lineno, node.end_col_offset) - base

    def written(node):
        return text[within(node)[0] + base : within(node)[1] + base]

    found = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Call | ast.Tuple):
            items = [*node.args, *node.keywords] if isinstance(node, ast.Call) else node.elts
            for first, second in pairwise(items):
                found.append((within(first)[0], within(second)[1], f"{written(second)}, {written(first)}"))
                found.append((within(first)[1], within(second)[1], ""))
            found += [(*within(item), "") for item in items if len(items) == 1]
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            found.append((within(node.func.value)[1], within(node)[1], ""))
        if isinstance(node, ast.Call) and node.args:
            found.append((*within(node), written(node.args[0])))
        if isinstance(node, ast.BinOp):
            found += [(*within(node), written(side)) for side in (node.left, node.right)]
            found.append((within(node.left)[1], within(node)[1], ""))
    yield from (each for each in found if 0 <= each[0] < each[1] <= len(edit.text))


def _parses(edits, source_of):
    try:
        for path in {edit.path for edit in edits if edit.path.suffix == ".py"}:
            ast.parse(apply_edits(source_of(path).text, [edit for edit in edits if edit.path == path]))
    except SyntaxError:
        return False
    return True
