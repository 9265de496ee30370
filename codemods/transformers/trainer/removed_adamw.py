"""`transformers.AdamW` is used, which transformers 4.50 removed.

`torch.optim.AdamW` replaces it, but has other defaults: it decays weights by 0.01 where the removed class did not, and
its `eps` is 1e-8 instead of 1e-6.

## Example

```python
from transformers import AdamW
optimizer = AdamW(model.parameters(), lr=5e-5)
```

becomes

```python
from torch.optim import AdamW
optimizer = AdamW(model.parameters(), lr=5e-5, eps=1e-6, weight_decay=0.0)
```

## Fix

Safe, with the old defaults written out. Unsafe where the class is passed on, so that its arguments are out of sight,
and with `correct_bias=False`: torch has no such option, so a small subclass is written that takes the old steps.

One difference stays, and the fix says so: torch adds `eps` after the bias correction and the removed class before it.
Early steps are therefore larger where gradients are tiny: the first by 3.8 times at 1e-5, and by 3% at 1e-3.
With `--restore`, a call of the class gets a small subclass that takes the old steps.
"""

import ast
from collections.abc import Iterator, Sequence

from autofix.ml.syntax import call_of
from autofix.patterns.helpers import define
from autofix.patterns.schema import Migration
from autofix.rules import (
    Edits,
    Finding,
    Module,
    add_keywords,
    constant,
    enclosing_function,
    finding,
    fix,
    has_reached,
    imported_name,
    is_named,
    is_version_guarded,
    keywords,
    last_name,
    module_of,
    move_imports,
    name_matches,
    parent,
    probes,
    reference,
    references_to,
    remove_items,
    replace,
    rule,
    span,
    text,
)

from ..._probes import against, numbered

_REMOVED = "transformers.AdamW"
_OLD_DEFAULTS = {"eps": (3, "1e-6"), "weight_decay": (4, "0.0")}
_MESSAGE = "transformers 4.50 removed `AdamW`, and torch's own has other defaults for `weight_decay` and `eps`."
_AS_PARTIAL = "The class is passed on here as a `partial`, and its arguments are out of sight."
_EPS = "torch applies `eps` after the bias correction, so early steps are larger where gradients are below about 1e-3."
_EPS_RESTORABLE = f"{_EPS} --restore keeps the old steps."
_ERROR = r"cannot import name 'AdamW' from 'transformers|transformers\S* has no attribute '?AdamW"
_UNCORRECTED = '''
class AdamWWithoutCorrection(torch.optim.AdamW):
    """As in the original BERT. Each state starts as a very old one, for which the bias correction is 1."""

    def step(self, closure=None):
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.requires_grad and not self.state[weight]:
                    moments = {"exp_avg": torch.zeros_like(weight), "exp_avg_sq": torch.zeros_like(weight)}
                    self.state[weight].update(moments, step=torch.tensor(1e7))
        return super().step(closure)
'''
_OLD_EPS = '''
class AdamWAsInTransformers(torch.optim.AdamW):
    """The class that transformers had added `eps` before the bias correction, which damps the early steps."""

    def step(self, closure=None):
        stated = [group["eps"] for group in self.param_groups]
        for group in self.param_groups:
            taken = max((float(self.state.get(weight, {}).get("step", 0)) for weight in group["params"]), default=0)
            group["eps"] /= (1 - group["betas"][1] ** (taken + 1)) ** 0.5
        try:
            return super().step(closure)
        finally:
            for group, eps in zip(self.param_groups, stated):
                group["eps"] = eps
'''


@rule(group="transformers-api", words=("AdamW",), errors=(_ERROR,))
def check(module: Module) -> Iterator[Finding]:
    aliases = [alias for alias in module.nodes(ast.alias) if name_matches(imported_name(alias), _REMOVED)]
    uses = [use for use in references_to(module, _REMOVED) if not is_version_guarded(use)]
    if not (aliases or uses) or not has_reached(module, "transformers", "4.50"):
        return
    by_name = [use for use in uses if isinstance(use, ast.Name)]
    for alias in aliases:
        if not is_version_guarded(alias):
            edits = [move_imports({alias: "torch.optim.AdamW" if by_name else None})]
            edits += [_with_old_defaults(use, text(use)) for use in by_name if _is_chosen(use)]
            yield _finding(alias, by_name, edits)
    for use in uses:
        if isinstance(use, ast.Attribute) or (not aliases and not is_named(use, "torch.optim.AdamW")):
            code, import_edits = reference(use, "torch.optim.AdamW")
            swap = _with_old_defaults(use, code) if _is_chosen(use) else replace(use, code)
            yield _finding(use, [use], [] if _subclass_for(use) else [swap, import_edits])


def _subclass_for(use: ast.expr) -> str | None:
    call = call_of(use)
    if call and [constant(each) for each in keywords(call).values("correct_bias")] == [False]:
        return _UNCORRECTED
    return _OLD_EPS if call and module_of(use).project.restoring else None


def _is_chosen(use: ast.expr) -> bool:
    """Whether the class is picked from a table or by a condition, in a file that never tests for it."""
    holders = (parent(other) for other in references_to(module_of(use), _REMOVED))
    is_tested = any(isinstance(one, ast.Compare) or last_name(one) in ("isinstance", "issubclass") for one in holders)
    holder = parent(use)
    is_value = isinstance(holder, ast.Dict) and use in holder.values
    is_local = isinstance(holder, ast.Assign) and enclosing_function(holder) is not None
    return not is_tested and (is_value or is_local or isinstance(holder, ast.IfExp))


def _with_old_defaults(use: ast.expr, code: str) -> Edits:
    partial, import_edits = reference(use, "functools.partial", from_import=True)
    defaults = ", ".join(f"{name}={old}" for name, (_, old) in _OLD_DEFAULTS.items())
    swap = replace(use, f"{partial}({code}, {defaults})")
    return None if swap is None or import_edits is None else swap + import_edits


def _construction(use: ast.expr) -> ast.Call | None:
    """The call of the class, or a subclass's one call of `super().__init__`."""
    holder = parent(use)
    if not isinstance(holder, ast.ClassDef):
        return holder if isinstance(holder, ast.Call) and holder.func is use else None
    calls = module_of(use).calls("__init__", within=holder)
    upward = [call for call in calls if last_name(getattr(call.func, "value", None)) == "super"]
    return upward[0] if len(upward) == 1 else None


def _finding(place: ast.AST, uses: Sequence[ast.expr], edits: list[Edits]) -> Finding:
    risk, related, made = None, [], []
    for use in uses:
        call = _construction(use)
        if call is None:
            if _is_chosen(use):
                risk = risk or _AS_PARTIAL
            elif not isinstance(parent(use), ast.arg | ast.AnnAssign | ast.FunctionDef):
                risk = "The class is passed on here, so it will get torch's weight decay of 0.01 unless one is given."
            continue
        if isinstance(heir := parent(use), ast.ClassDef) and "['correct_bias']" in ast.unparse(heir):
            edits.append(None)  # Its own step reads an option that torch's groups lack.
        given = keywords(call)
        missing = {
            name: old for name, (at, old) in _OLD_DEFAULTS.items() if len(call.args) <= at and not given.named(name)
        }
        dropped = given.named("correct_bias", "no_deprecation_warning")
        edits += [
            remove_items(*call.args[5:], *(entry.key for entry in dropped)),
            add_keywords(call, missing) if given.complete else [],
        ]
        if missing and not given.complete:
            risk = "Some arguments come through `**`, so torch's weight decay of 0.01 applies unless they set one."
        if subclass := _subclass_for(use):
            name, definition = define(use, Migration("AdamW", None, "name", _REMOVED, "", helper=subclass))
            edits += [replace(use, name), *definition]
        if subclass == _UNCORRECTED:
            risk = "torch cannot switch bias correction off, so a subclass does it through the optimizer's state."
        elif any(constant(value) is not True for value in (*call.args[5:6], *given.values("correct_bias"))):
            risk = "torch cannot switch bias correction off, so the early updates will have another size."
        related.append((call, "The optimizer is made here."))
        made += [call] if call.func is use else []
    keeps_settings = risk in (None, _AS_PARTIAL)
    probe = probes.works(_ERROR, library="transformers")
    if made and not isinstance(place, ast.alias):
        probe = probes.works(_ERROR, at=span(made[0]), library="transformers")
    if keeps_settings:
        probe = against(
            probe,
            "effective-settings",
            "transformers.adamw:restore",
            "transformers.adamw:show_optimizers",
            changing=[r"\.__class__$"],
            spans=numbered("use", uses),
            count=len(uses),
        )
    plain = [use for use in uses if not _subclass_for(use)]
    summary = "Use `torch.optim.AdamW` with the old defaults." if uses else "Drop the unused import."
    return finding(
        place,
        _MESSAGE,
        fix=fix(
            summary,
            *edits,
            risk=risk,
            note=(_EPS_RESTORABLE if all(map(call_of, plain)) else _EPS) if plain else None,
            needs={"transformers": "0"},
        ),
        related=related,
        probe=probe,
    )
