"""Checkpoints that cannot be had, such as gated ones. Where their sizes do not matter, made-up ones will do."""

from __future__ import annotations

import functools
import tempfile
from typing import Any, Callable

from ..libraries import when_imported
from .stand_ins import StandIn

_PLACES = ("cache_dir", "config", "revision", "subfolder")
_LOADERS = {
    "transformers.models.auto.tokenization_auto": "AutoTokenizer",
    "transformers.tokenization_utils_base": "PreTrainedTokenizerBase",
    "transformers.models.auto.configuration_auto": "AutoConfig",
    "transformers.configuration_utils": "PretrainedConfig",
}


def made_up_tokenizer(source: str = "", keywords: dict[str, Any] | None = None) -> Any:
    from ..miniature import substitutes

    return substitutes.tokenizer(source, keywords or {})


def make_up_checkpoints(source: str, is_there: Callable[[Any], bool], note: Callable[[str], None]) -> None:
    def change(owner: str, module: Any) -> None:
        load = getattr(module, owner).from_pretrained.__func__

        @functools.wraps(load)
        def load_or_make_up(cls: Any, pretrained_model_name_or_path: Any, *arguments: Any, **keywords: Any) -> Any:
            from ..miniature import substitutes

            name = pretrained_model_name_or_path
            keywords = {
                key: value for key, value in keywords.items() if key not in _PLACES or type(value) is not StandIn
            }
            if not is_there(name):
                note(f"the {'tokenizer' if 'Tokenizer' in owner else 'config'} of {str(name)!r} was a made-up one")
                if "Tokenizer" in owner:
                    return made_up_tokenizer(source, keywords)
                folder = tempfile.mkdtemp()
                substitutes.write_config(source, str(name), folder, cls)
                name = folder
            return load(cls, name, *arguments, **keywords)

        getattr(module, owner).from_pretrained = classmethod(load_or_make_up)

    def change_auto_models(module: Any) -> None:
        for owner, value in list(vars(module).items()):
            if owner.startswith("AutoModel") and "from_pretrained" in vars(value):
                change(owner, module)

    when_imported("transformers.models.auto.modeling_auto", change_auto_models)
    for module, owner in _LOADERS.items():
        when_imported(module, functools.partial(change, owner))
