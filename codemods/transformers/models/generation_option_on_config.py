"""An option of `generate`, such as `num_beams`, is set on or read from a model's config, which lost them in 5.0.

A read raises at once. After an assignment, `generate` and `save_pretrained` raise.

## Example

`model.config.num_beams = 4` becomes `model.generation_config.num_beams = 4`. A read of an option that the file does not
set gets the old default: `model.generation_config.num_beams or 1`.

## Fix

Safe for assignments, unless another file may read them back, the model makes them itself, or the option needs sampling
or beams that the file does not set. Unsafe for a read of the checkpoint's value, since its `generation_config.json` may
state another than its config did. An option that is set on a config before the model is made is set on the model
afterwards, which is unsafe too.
"""

import ast
import re
from collections.abc import Iterator

from autofix.ml.checkpoint_files import nearby_modules
from autofix.ml.hub.models import is_library_code, model_made_by, models_in
from autofix.ml.hub.trainers import trainers_made
from autofix.ml.syntax import is_store, target_of
from autofix.rules import (
    Edits,
    Finding,
    Module,
    Probe,
    access_path,
    always_precedes,
    assigned_value,
    base_names,
    block,
    class_of_self,
    constant,
    crashed_at,
    creators,
    finding,
    fix,
    has_reached,
    inherits,
    insert_after,
    is_version_guarded,
    last_name,
    operand,
    probes,
    project_classes,
    qualified_name,
    remove_statement,
    rename,
    replace,
    rule,
    span,
    statement,
    text,
    when,
)

from ..._probes import against

# A `generation_config` gives None for an option that nobody set.
_OLD_DEFAULTS = {
    "max_length": "20",
    "min_length": "0",
    "do_sample": "False",
    "early_stopping": "False",
    "num_beams": "1",
    "temperature": "1.0",
    "top_k": "50",
    "top_p": "1.0",
    "repetition_penalty": "1.0",
    "length_penalty": "1.0",
    "no_repeat_ngram_size": "0",
    "num_return_sequences": "1",
    "bad_words_ids": "None",
    "forced_bos_token_id": "None",
}
_MAY_BE_ZERO = ("top_k", "length_penalty")
# Without the other option, a `generation_config` that has one of these refuses to be saved.
_NEEDS = {
    **dict.fromkeys(("temperature", "top_k", "top_p"), "do_sample"),
    **dict.fromkeys(("early_stopping", "length_penalty", "num_return_sequences"), "num_beams"),
}
_GENERATES = r"ForCausalLM$|Seq2Seq(LM)?$|ForConditionalGeneration$|LMHead(Model)?$|EncoderDecoderModel$|TextToText$"
_LOST = rf"Config' object has no attribute '({'|'.join(_OLD_DEFAULTS)})'"
_REFUSED = r"pretrained model configuration to control generation|generation parameters are set in the model"
_REFUSERS = ("generate", "save_pretrained", "push_to_hub")


@rule(group="transformers-api", trigger=when.names(*_OLD_DEFAULTS) & when.names("config"), errors=(_LOST, _REFUSED))
def check(module: Module) -> Iterator[Finding]:
    used = {name: accesses for name in _OLD_DEFAULTS if (accesses := _accesses(module, name))}
    if not used or is_library_code(module) or not has_reached(module, "transformers", "5.0"):
        return
    for name, accesses in used.items():
        if any(map(is_version_guarded, accesses)) or _is_own_field(module, name):
            continue
        stores = [access for access in accesses if is_store(access) and not _clears(access)]
        if not stores:
            yield from _reads(module, name, accesses)
        elif module.calls(*_REFUSERS) or trainers_made(module):
            yield from _assignments(module, stores, accesses)


def _accesses(module: Module, name: str) -> list[ast.Attribute]:
    return [access for access in module.attributes(name) if last_name(access.value) == "config"]


def _clears(store: ast.Attribute) -> bool:
    value = assigned_value(store)
    return value is not None and constant(value) is None


def _is_own_field(module: Module, name: str) -> bool:
    kinds = (kind for other in nearby_modules(module, "Config)") for kind in other.nodes(ast.ClassDef))
    return any(inherits(kind, "transformers.*Config") and name in text(kind) for kind in kinds)


def _model_of(access: ast.Attribute) -> ast.expr | None:
    """The model in `model.config.name`, if it is one that generates."""
    model = access.value.value if isinstance(access.value, ast.Attribute) else None
    if model is None:
        return None
    if own := class_of_self(model):
        names = [name for name in base_names(own) if name.startswith("transformers.")]
        is_mixed_in = all(any(name.endswith(part) for name in names) for part in ("GenerationMixin", "PreTrainedModel"))
        return model if is_mixed_in or any(re.search(_GENERATES, name) for name in names) else None
    trainer = class_of_self(model.value) if isinstance(model, ast.Attribute) and model.attr == "model" else None
    if trainer and inherits(trainer, "transformers.Seq2SeqTrainer"):
        return model
    sources = [each for each in creators(model) if not isinstance(each, ast.Constant)]
    is_known = sources and all(isinstance(each, ast.Call) and _makes_generator(each) for each in sources)
    return model if is_known or (isinstance(access.ctx, ast.Load) and crashed_at(access)) else None


def _makes_generator(call: ast.Call) -> bool:
    if made := model_made_by(call):
        return bool(re.search(_GENERATES, made.class_name))
    return bool(re.fullmatch(r"transformers\.\S*EncoderDecoderModel\.\w+", qualified_name(call.func) or ""))


def _elsewhere(module: Module, name: str) -> list[ast.Attribute]:
    others = (other for other in nearby_modules(module, f"config.{name}") if other is not module)
    return [access for other in others for access in _accesses(other, name)]


def _reads(module: Module, name: str, accesses: list[ast.Attribute]) -> Iterator[Finding]:
    found = [access for access in accesses if _model_of(access)]
    if not found or any(map(is_store, (*accesses, *_elsewhere(module, name)))):
        return
    for read in found:
        risk = "The checkpoint's `generation_config.json` may state another value than its config did."
        yield finding(
            read,
            f"Since transformers 5.0, a model's config has no `{name}`; it is an option of its `generation_config`.",
            fix=fix("Read `generation_config`.", _with_default(read), risk=risk, needs={"transformers": "4.26"}),
            probe=probes.works(_LOST, at=span(read), library="transformers"),
        )


def _with_default(read: ast.Attribute) -> Edits:
    assert isinstance(read.value, ast.Attribute)
    code, default = f"{operand(read.value.value)}.generation_config.{read.attr}", _OLD_DEFAULTS[read.attr]
    if read.attr in _MAY_BE_ZERO:
        return replace(read, f"{default} if {code} is None else {code}")
    return replace(read, code if default == "None" else f"{code} or {default}")


def _assignments(module: Module, stores: list[ast.Attribute], accesses: list[ast.Attribute]) -> Iterator[Finding]:
    first = stores[0]
    name, risk = first.attr, None
    probe: Probe | None
    if model := _model_of(first):
        edits = [_moved(access, stores) for access in accesses]
        holds = f"{operand(model)}.generation_config.{name} == result and not hasattr({text(first.value)}, {name!r})"
        probe = probes.effect(holds, f"the value reaches `generation_config.{name}`", library="transformers")
        hooks = "transformers.generation:obey_config", "transformers.generation:show_options"
        probe = against(probe, "imposed-effect", *hooks, changing=[rf"config\b.*{name}"], model=text(model), name=name)
    elif creation := _made_from(module, first):
        edits = _set_afterwards(first, creation) if accesses == [first] else [None]
        risk, probe = "It then also overrides the checkpoint's `generation_config.json`.", None
    else:
        return
    if name in _NEEDS and not any(map(is_store, module.attributes(_NEEDS[name]))):
        risk = f"A model with `{name}` is saved only if `{_NEEDS[name]}` is set too."
    if model and class_of_self(model):
        risk = "`from_pretrained` replaces the `generation_config` that the constructor has filled."
    if _elsewhere(module, name):
        risk = f"Another file uses `config.{name}`, and may need the same change."
    yield finding(
        first,
        f"Since transformers 5.0, a model whose config has `{name}` refuses to generate and to be saved.",
        fix=fix("Set it on the model's `generation_config`.", *edits, risk=risk, needs={"transformers": "4.26"}),
        probe=probe,
    )


def _moved(access: ast.Attribute, stores: list[ast.Attribute]) -> Edits:
    if not _model_of(access):
        return None
    is_plain = is_store(access) or any(always_precedes(store, access) for store in stores)
    return rename(access.value, "generation_config") if is_plain else _with_default(access)


def _made_from(module: Module, store: ast.Attribute) -> ast.Call | None:
    """The one model that is made from this config."""
    made = [model for model in models_in(module) if model.config and model.config in creators(store.value)]
    is_plain = len(made) == 1 and made[0].config and not project_classes(made[0].config.func)
    return made[0].creation if is_plain and _makes_generator(made[0].creation) else None


def _set_afterwards(store: ast.Attribute, creation: ast.Call) -> list[Edits]:
    member, model, value = statement(store), target_of(creation), assigned_value(store)
    is_repeatable = value and target_of(value) and (isinstance(value, ast.Constant) or access_path(value))
    if not (model and value and is_repeatable and member in block(statement(creation))):
        return [None]
    code = f"{operand(model)}.generation_config.{store.attr} = {text(value)}"
    return [remove_statement(member), insert_after(statement(creation), code)]
