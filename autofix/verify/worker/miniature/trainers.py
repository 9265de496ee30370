"""Fits `Trainer`, TRL and Accelerate to one CPU, once they have accepted the script's own arguments."""

from __future__ import annotations

import re
from typing import Any

from ..running.machine import NEEDING_HARDWARE
from .attempt import Attempt, around, on_import

_OFF = {
    **NEEDING_HARDWARE,
    **dict.fromkeys(("use_liger_kernel", "use_vllm", "activation_offloading", "eval_on_start", "push_to_hub"), False),
    **dict.fromkeys(("dataloader_persistent_workers", "auto_find_batch_size", "log_completions"), False),
    **dict.fromkeys(("dataloader_prefetch_factor", "dataset_num_proc"), None),
    **dict.fromkeys(("generation_batch_size", "steps_per_generation"), None),
    "dataloader_num_workers": 0,
}
_AT_MOST = {
    **dict.fromkeys(("per_device_train_batch_size", "per_device_eval_batch_size", "num_generations"), 2),
    "gradient_accumulation_steps": 1,
}
_GPU_OPTIMIZERS = r"bit|paged|bnb|apex|xla|npu|lion|ademamix"
_NEW_TOKENS = 8


def install(attempt: Attempt) -> None:
    @on_import("transformers.training_args")
    def change_arguments(module: Any) -> None:
        @around(module.TrainingArguments, "__post_init__")
        def fitted(original: Any, arguments: Any) -> None:
            # Both at once is the script's mistake, which the library must be left to refuse.
            if not (arguments.fp16 and arguments.bf16):
                _fit(attempt, arguments)
            original(arguments)

    @on_import("transformers.trainer")
    def change_trainer(module: Any) -> None:
        @around(module.Trainer, "train")
        def train(
            original: Any, trainer: Any, resume_from_checkpoint: Any = None, *arguments: Any, **keywords: Any
        ) -> Any:
            if resume_from_checkpoint:
                attempt.note("training did not resume from a checkpoint")
            return original(trainer, None, *arguments, **keywords)

    @on_import("transformers.generation.utils")
    def change_generation(module: Any) -> None:
        @around(module.GenerationMixin, "generate")
        def generate(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
            config = keywords.get("generation_config") or model.generation_config
            wanted = keywords.get("max_new_tokens") or config.max_new_tokens or keywords.get("max_length") or 0
            if wanted > _NEW_TOKENS:
                attempt.note(f"generation was cut to {_NEW_TOKENS} tokens")
                keywords["max_new_tokens"] = _NEW_TOKENS
            return original(model, *arguments, **keywords)

    @on_import("accelerate.accelerator")
    def change_accelerator(module: Any) -> None:
        @around(module.Accelerator, "__init__")
        def build(original: Any, accelerator: Any, *arguments: Any, **keywords: Any) -> None:
            for name in ("mixed_precision", "log_with", "deepspeed_plugin", "fsdp_plugin", "dynamo_backend"):
                if keywords.get(name) not in (None, "no"):
                    attempt.note(f"the Accelerator had no {name}")
                    del keywords[name]
            original(accelerator, *arguments, **keywords)


def _fit(attempt: Attempt, arguments: Any) -> None:
    settings = vars(arguments)
    changes = {name: value for name, value in _OFF.items() if settings.get(name)}
    if settings.get("report_to") not in ("none", ["none"], []):
        changes["report_to"] = "none"
    if re.search(_GPU_OPTIMIZERS, str(getattr(arguments.optim, "value", arguments.optim))):
        changes["optim"] = "adamw_torch"
    changes.update({name: most for name, most in _AT_MOST.items() if (settings.get(name) or 0) > most})
    if settings.get("num_generations") and settings["per_device_train_batch_size"] < 2:
        changes["per_device_train_batch_size"] = 2  # a batch holds whole groups of completions
    if changes:
        attempt.note("the trainer ran with " + ", ".join(f"{name}={value!r}" for name, value in changes.items()))
    settings.update(changes)
