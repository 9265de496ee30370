"""Before transformers 5.0, an option that was set on a model's config decided how it generates."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autofix.verify.worker.running.hooks import Hooks


def obey_config(hooks: Hooks, model: str, name: str) -> None:
    def obey(value: Any, scope: Any) -> Any:
        setattr(scope.evaluate(model).generation_config, name, value)
        return value

    def accept_options(module: Any) -> None:
        module.PreTrainedConfig._get_generation_parameters = lambda _: {}

    hooks.on_value("at", obey)
    hooks.when_imported("transformers.configuration_utils", accept_options)


def show_options(hooks: Hooks, model: str, name: str) -> None:
    def show(scope: Any) -> None:
        if hooks.is_real(found := scope.evaluate(model)):
            hooks.show(f"how it generates, with {name}", found.generation_config.to_diff_dict())

    hooks.after("at", show)
