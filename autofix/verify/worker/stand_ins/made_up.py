"""A made-up config and tokenizer for a checkpoint whose own cannot be had."""

from __future__ import annotations

import os
import re
import tempfile
from typing import Any, Mapping

WORDS = re.findall(
    r"\S+",
    "the a of and to in is was that it for on with as at by river model number people water small answer question "
    "morning garden window letter machine between quickly seven 12 345 Anna London Why? Yes, no. café naïve zoologist",
)
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message['role'] }}\n{{ message['content'] }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_SPECIAL = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}
_FOR_ENCODERS = {"mask_token": "<mask>", "cls_token": "<cls>", "sep_token": "<sep>"}
_TOKENIZER_SIZE = 2000
# Spare rows, so that adding tokens never fails for a reason that the real checkpoint may not share.
_VOCABULARY_SIZE = 4096
_MOST_POSITIONS = 8192
# Families whose default config is one that a tiny model can be built from, the more specific name first.
_FAMILIES = (
    "distilbert", "roberta", "deberta-v2", "electra", "albert", "bert", "mt5", "t5", "bart", "gpt_neox", "gpt2", "opt",
    "bloom", "qwen3", "qwen2", "mistral", "gemma", "phi3", "phi", "falcon", "llama", "vit", "longformer", "xlnet",
    "pegasus", "gptj", "gpt_neo", "codegen", "mixtral", "mpnet",
)  # fmt: skip
_BY_CODE = {
    r"Seq2Seq": "t5",
    r"ForImage": "vit",
    r"[\"',]q_proj\b": "llama",
    r"[\"',]c_attn\b": "gpt2",
    r"[\"',]query_key_value\b": "gpt_neox",
    r"CausalLM|(SFT|DPO|GRPO)Trainer|unsloth": "llama",
    r"": "bert",
}


def family(source: str, name: str, asking: Any) -> str:
    """The type of model that a checkpoint is likely to hold, given the class that loads it."""
    from transformers import CONFIG_MAPPING

    classes = getattr(getattr(asking, "config_class", None) or asking, "__mro__", ())
    own = next((cls.model_type for cls in classes if getattr(cls, "model_type", None) in CONFIG_MAPPING), None)
    letters = _letters(os.path.basename(name))
    if letters == "textencoder":
        return own or "clip_text_model"
    letters = letters.replace("pythia", "gptneox").replace("dialogpt", "gpt2").replace("zephyr", "mistral")
    known = [each for each in _FAMILIES if each in CONFIG_MAPPING]
    by_name = next((each for each in known if _letters(each) in letters), None)
    by_code = [each for sign, each in _BY_CODE.items() if re.search(sign, source)]
    suitable = (each for each in by_code if CONFIG_MAPPING[each] in (getattr(asking, "_model_mapping", None) or ()))
    return own or by_name or next(suitable, by_code[0])


def config_text(model_type: str, name: str) -> str:
    import transformers

    config = transformers.CONFIG_MAPPING[model_type]()
    if hasattr(config, "vocab_size"):
        config.vocab_size, config.bos_token_id, config.eos_token_id, config.pad_token_id = _VOCABULARY_SIZE, 1, 2, 3
        config.decoder_start_token_id = 3
    is_named = _letters(model_type) in _letters(os.path.basename(name))
    if not is_named and 512 < getattr(config, "max_position_embeddings", 0) < _MOST_POSITIONS:
        config.max_position_embeddings = _MOST_POSITIONS
    if not is_named and model_type == "gpt2":  # deeper families are cut anyway, and this one is often given long texts
        config.n_layer = 2
    generating = getattr(transformers, "MODEL_FOR_CAUSAL_LM_MAPPING", {})
    config.architectures = [generating[type(config)].__name__] if type(config) in generating else None
    if model_type == "clip_text_model":
        config.architectures = ["CLIPTextModel"]
    return str(config.to_json_string())


def folder_with(name: str, text: str) -> str:
    folder = tempfile.mkdtemp()
    with open(os.path.join(folder, name), "w", encoding="utf-8") as file:
        file.write(text)
    return folder


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def image_processor() -> Any:
    import transformers

    return transformers.ViTImageProcessor()


def tokenizer_text(source: str) -> str:
    """Byte-level, so it takes any text, and with the special tokens that the script spells out."""
    import tokenizers

    spelled = re.findall(r"<\|\w+\|>", f"{CHAT_TEMPLATE} {source}")
    extra = list(dict.fromkeys(spelled))
    made = tokenizers.ByteLevelBPETokenizer()
    made.train_from_iterator(
        [source, " ".join(WORDS * 50)],
        vocab_size=_TOKENIZER_SIZE,
        special_tokens=[*_SPECIAL.values(), *_FOR_ENCODERS.values(), *extra],
        show_progress=False,
    )
    return str(made.to_str())


def tokenizer(text: str = "", keywords: Mapping[str, Any] = {}, is_for_encoder: bool = False) -> Any:
    import transformers

    kept = ("model_max_length", "padding_side", "truncation_side", "model_input_names")
    settings: dict[str, Any] = {"model_input_names": ["input_ids", "attention_mask"], **_SPECIAL, **_FOR_ENCODERS}
    settings.update((key, keywords[key]) for key in kept if key in keywords)
    result = transformers.PreTrainedTokenizerFast(
        tokenizer_file=os.path.join(folder_with("tokenizer.json", text or tokenizer_text("")), "tokenizer.json"),
        **settings,
    )
    result.chat_template, result.legacy = CHAT_TEMPLATE, False
    if is_for_encoder:
        _split_as_bert(result)
    return result


def _split_as_bert(made: Any) -> None:
    """Taggers count on the two tokens around a text, and on a word having the same pieces alone as in a sentence."""
    from tokenizers import pre_tokenizers, processors

    backend = made.backend_tokenizer
    backend.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.ByteLevel()])
    ends = (made.sep_token, made.sep_token_id), (made.cls_token, made.cls_token_id)
    backend.post_processor = processors.BertProcessing(*ends)
