"""Whatever is loaded with `from_pretrained`: its real config and tokenizer where they can be had, never its weights.

The library's own loader runs with the user's keywords, on a small checkpoint of the real one's architecture.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import re
import shutil
import sys
import tempfile
from typing import Any

from ..fetch import TOKENIZER_FILES
from ..patching import around, on_import, replacing
from . import made_up, shrinking, tokenizer_store, weights
from .scene import Scene

_LOADERS = {
    "configuration_utils": "PretrainedConfig",
    "generation.configuration_utils": "GenerationConfig",
    "image_processing_base": "ImageProcessingMixin",
    "tokenization_utils_base": "PreTrainedTokenizerBase",
    "models.auto.configuration_auto": "AutoConfig",
    "models.auto.feature_extraction_auto": "AutoFeatureExtractor",
    "models.auto.image_processing_auto": "AutoImageProcessor",
    "models.auto.processing_auto": "AutoProcessor",
    "models.auto.tokenization_auto": "AutoTokenizer",
    # Where older releases have them.
    "configuration_auto": "AutoConfig",
    "feature_extraction_utils": "FeatureExtractionMixin",
    "tokenization_auto": "AutoTokenizer",
    "tokenization_utils": "PreTrainedTokenizer",
}
_WHERE_FROM = ("cache_dir", "revision", "subfolder", "force_download", "use_safetensors", "variant")
_NEEDING_A_GPU = ("quantization_config", "device_map", "attn_implementation", "max_memory", "use_kernels", "tp_plan")
# Releases that still take these need a GPU or other files for them. Those that do not must be left to refuse them.
_ONCE_ACCEPTED = ("load_in_8bit", "load_in_4bit", "use_flash_attention_2", "from_tf", "from_flax")
_ADAPTERS = ("adapter_model.safetensors", "adapter_model.bin")
_WEIGHTS = ("model.safetensors", "pytorch_model.bin", *_ADAPTERS)
_LARGEST_POINTER = 300


def install(scene: Scene) -> None:
    loader = _Loader(scene)
    shrinking.install(scene)
    for module, owner in _LOADERS.items():
        replacing(f"transformers.{module}", f"{owner}.from_pretrained")(loader.load)

    @on_import("transformers.modeling_utils")
    def change_models(module: Any) -> None:
        loader.library_load = module.PreTrainedModel.from_pretrained
        around(module.PreTrainedModel, "from_pretrained")(loader.load_with_weights)
        around(module.PreTrainedModel, "from_pretrained")(loader.load)

        @around(module.PreTrainedModel, "_from_config")
        def build(original: Any, cls: Any, *arguments: Any, **keywords: Any) -> Any:
            return original(cls, *arguments, **loader.for_cpu(keywords))

    def change_auto_models(module: Any) -> None:
        for name, auto in list(vars(module).items()):
            if name.startswith("AutoModel") and "from_pretrained" in vars(auto):
                around(auto, "from_pretrained")(loader.load)

    for module in ("models.auto.modeling_auto", "modeling_auto"):
        on_import(f"transformers.{module}")(change_auto_models)

    replacing("peft.peft_model", "PeftModel.from_pretrained")(loader.load_adapter)

    @replacing("transformers.utils.quantization_config", "BitsAndBytesConfig.post_init")
    def check(original: Any, config: Any) -> None:
        try:
            original(config)
        except ImportError:
            scene.note("bitsandbytes was not needed")


class _Loader:
    """Loaders call each other, so each must be content with what another has passed on."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._names: dict[str, str] = {}
        self._guessed: dict[tuple[str, str], str] = {}
        self._small: dict[str, str] = {}
        self.library_load: Any = None

    def load(self, original: Any, cls: Any, *arguments: Any, **keywords: Any) -> Any:
        named = keywords.pop("pretrained_model_name_or_path", keywords.pop("pretrained_model_name", None))
        given, *rest = (named, *arguments) if named is not None or not arguments else arguments
        if given is None:
            return original(cls, given, *rest, **keywords)
        name = os.fspath(given) if isinstance(given, os.PathLike) else str(given)
        part = keywords.get("subfolder") if isinstance(keywords.get("subfolder"), str) else ""
        if os.path.isfile(name):
            return original(cls, self._scene.located(name), *rest, **keywords)
        place = os.fspath(self._scene.located(name)) if os.path.isdir(name) else name
        place = os.path.join(place, part) if part else place
        keywords = {key: value for key, value in keywords.items() if key not in _WHERE_FROM}
        if keywords.get("trust_remote_code") and not os.path.isdir(place):
            keywords["trust_remote_code"] = False
        if "Model" in cls.__name__ or hasattr(cls, "forward"):
            keywords = self.for_cpu(keywords)
        loaded = self._load_from(place, functools.partial(original, cls), cls, rest, keywords)
        for each in (loaded, getattr(loaded, "config", loaded)):
            if hasattr(each, "name_or_path"):
                each.name_or_path = name
        if hasattr(loaded, "all_special_ids"):
            self._scene.meet_tokenizer(loaded)
        return loaded

    def load_with_weights(self, original: Any, cls: Any, place: Any, *arguments: Any, **keywords: Any) -> Any:
        folder = place and self._folder_of(place)
        if not folder or any(_is_real(folder, name) for name in _WEIGHTS):
            return original(cls, place, *arguments, **keywords)
        self._scene.note(f"{self._names.get(place, place)} had random weights", "random weights")
        if folder not in self._small:
            self._small[folder] = small = tempfile.mkdtemp()
            weights.seeded(lambda: _architecture(folder, cls, arguments)).save_pretrained(small)
            shutil.copyfile(os.path.join(folder, "config.json"), os.path.join(small, "config.json"))
        if place in self._names and self._is_accepted("ignore_mismatched_sizes"):
            keywords["ignore_mismatched_sizes"] = True
        loaded = original(cls, self._small[folder], *arguments, **keywords)
        self._scene.meet_model(loaded[0] if isinstance(loaded, tuple) else loaded)
        return loaded

    def load_adapter(self, original: Any, cls: Any, model: Any, model_id: Any, *arguments: Any, **keywords: Any) -> Any:
        """One that the run did not save is made anew, from its config if that is there."""
        import peft

        scene, place = self._scene, self._scene.located(model_id)
        folder = os.path.join(place, keywords.get("subfolder") or "")
        if not scene.may_make_up or (os.path.isdir(folder) and any(_is_real(folder, name) for name in _ADAPTERS)):
            return original(cls, model, place, *arguments, **keywords)
        if os.path.isfile(os.path.join(folder, "adapter_config.json")):
            scene.note(f"the adapter {model_id} had random weights", "random weights")
            config = peft.PeftConfig.from_pretrained(folder)
        else:
            self._guess("config", f"the adapter {model_id}", "LoRA on every linear layer")
            task = "SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM"
            config = peft.LoraConfig(target_modules="all-linear", task_type=task if model.can_generate() else None)
        name = arguments[0] if arguments else keywords.get("adapter_name", "default")
        config.inference_mode = not keywords.get("is_trainable")
        return peft.get_peft_model(model, config, name)

    def for_cpu(self, keywords: dict[str, Any]) -> dict[str, Any]:
        old = [name for name in _ONCE_ACCEPTED if name in keywords and self._is_accepted(name)]
        left_out = [name for name in (*_NEEDING_A_GPU, *old) if keywords.get(name) not in ("eager", "sdpa")]
        for name in left_out:
            if keywords.get(name) and keywords[name] != "cpu":
                self._scene.note(f"models were loaded without {name}")
        return {key: value for key, value in keywords.items() if key not in left_out}

    def _is_accepted(self, keyword: str) -> bool:
        import transformers.modeling_utils  # noqa: F401

        return re.search(rf'"{keyword}"|\n +{keyword}: bool =', inspect.getsource(self.library_load)) is not None

    def _load_from(self, place: str, load: Any, cls: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        scene, kind, folder = self._scene, cls.__name__, self._folder_of(place)
        present = set(os.listdir(folder) if folder else ())
        if folder and not _reads_the_hubs_cache():
            place = folder
        has_images = "preprocessor_config.json" in present
        if re.search(r"Image|Feature", kind) and re.search(r"Processor|Extractor", kind) and not has_images:
            self._guess("image processor", place, "ViT's")
            return made_up.image_processor()
        if re.search(r"Tokenizer|Processor|Extractor", kind):
            own_files = getattr(cls, "vocab_files_names", {}).values()
            if present & {*TOKENIZER_FILES, *own_files} or (has_images and "Tokenizer" not in kind):
                return tokenizer_store.load(scene, cls, load, place, arguments, keywords)
            self._guess("tokenizer", place, "a small made-up one")
            is_clips = "CLIP" in kind or os.path.basename(place) == "tokenizer"
            if "tokenizer" not in scene.guesses:
                scene.guesses["tokenizer"] = made_up.tokenizer_text(scene.source)
            keywords = {"model_max_length": 77, **keywords} if is_clips else keywords
            if own_files and "token_type_ids" in cls.model_input_names and not kind.startswith("PreTrained"):
                keywords = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"], **keywords}
            is_for_encoder = bool(re.search(r"(?i)bert|electra", f"{kind} {os.path.basename(place)}"))
            return made_up.tokenizer(scene.guesses["tokenizer"], keywords, is_for_encoder)
        if kind == "GenerationConfig":
            is_users_guess = "generation_config.json" not in present and scene.is_called_by_user()
            return cls() if is_users_guess else load(place, *arguments, **keywords)
        if not present & {"config.json", "adapter_config.json"}:
            self._guess("config", place, "guessed from its name")
            key = place, made_up.family(scene.source, place, cls)
            if key not in self._guessed:
                text = scene.guesses.setdefault(key[1], made_up.config_text(key[1], place))
                self._guessed[key] = made_up.folder_with("config.json", text)
                self._names[self._guessed[key]] = place
            place = self._guessed[key]
        return load(place, *arguments, **keywords)

    def _guess(self, kind: str, name: str, substitute: str) -> None:
        if not self._scene.may_make_up:
            raise OSError(f"the {kind} {name} is not available here")
        self._scene.doubt(kind, f"the {kind} of {name} could not be had, and was {substitute}")

    def _folder_of(self, name: str) -> str | None:
        """Where a checkpoint's files are. One on the hub that was not yet asked for ends the run."""
        if os.path.isdir(name):
            return name
        snapshots = os.path.join(tokenizer_store.cached(name), "snapshots")
        if os.path.isdir(snapshots):
            return os.path.join(snapshots, os.listdir(snapshots)[0])
        order = self._scene.order
        if order["may_ask"] and name not in order["asked_for"] and re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name):
            self._scene.deliver({}, wanted=name)
        return None


def _architecture(folder: str, asking: Any, arguments: tuple[Any, ...]) -> Any:
    """The model that the checkpoint was saved from. It lacks the layers that a subclass adds, as the real one does."""
    import transformers

    with contextlib.suppress(ValueError, KeyError):  # the library does not know the type
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        saved = getattr(transformers, (config.architectures or ["-"])[0], None)
        return saved(config) if saved else transformers.AutoModel.from_config(config, trust_remote_code=False)
    return asking(asking.config_class.from_pretrained(folder), *arguments)


def _reads_the_hubs_cache() -> bool:
    """Before 4.22, transformers had a cache of its own."""
    return hasattr(sys.modules.get("transformers.utils"), "cached_file")


def _is_real(folder: str, name: str) -> bool:
    """Such weights were saved by the run itself. Git LFS leaves a pointer in the place of a file."""
    return name in os.listdir(folder) and os.path.getsize(os.path.join(folder, name)) > _LARGEST_POINTER
