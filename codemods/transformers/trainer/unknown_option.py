"""A recipe or a command gives an option that none of the parser's dataclasses has, so the script stops at once.

Such an option often comes from a library's main branch, and was never released. It is found from the parser's error,
by a traceback or by `autofix run`.

## Example

`vllm_enforce_eager: true` is deleted from the recipe.

## Fix

Unsafe: whatever the option did is lost. Where the parser is out of sight, a renamed option gets its new name.
"""

import re
from collections.abc import Iterator

from autofix.ml.hub.trainers import stray_arguments
from autofix.patterns.targets import entries_for, lost_words
from autofix.rules import (
    Entry,
    Finding,
    Fix,
    Module,
    crash_error,
    entries,
    finding,
    fix,
    imported_paths,
    keywords,
    launches,
    parsed_objects,
    probes,
    remove_items,
    rename,
    rule,
    span,
    when,
)

_ERROR = r"(?:not used by the HfArgumentParser|Unknown arguments from config file): \[(.*)\]"


@rule(group="migration", trigger=when.crashed(), errors=(_ERROR,))
def check(module: Module) -> Iterator[Finding]:
    refusal = re.search(_ERROR, str(crash_error(module)))
    if refusal is None:
        return
    words = re.findall(r"'(-*)([A-Za-z_][\w-]*)", refusal[1])
    has_flags = any(dashes for dashes, _ in words)
    names = [word.replace("-", "_") for dashes, word in words if dashes or not has_flags]
    tied = {entry for call in parsed_objects(module) for entry in keywords(call).named(*names)}
    inputs = (options for launch in launches(module) for options in (launch.flags, *launch.recipes))
    parsing = (module, *filter(None, map(module.project.module, imported_paths(module))))
    claimed = {it.key for each in parsing for call in parsed_objects(each) for it in keywords(call).named(*names)}
    untied = {it for options in inputs for it in entries(options).named(*names) if it.key not in claimed}
    if not tied | untied:  # A traceback does not show which recipe the command named.
        tied = {it for name in names for _, given in stray_arguments(module, name) for it in given.named(name)}
    for entry in sorted(tied | untied, key=lambda entry: span(entry.key)):
        if entry in untied or not lost_words(module)(entry.name):
            yield finding(
                entry.key,
                f"The script's parser has no option `{entry.name}`.",
                fix=_repair(module, entry),
                probe=probes.works(_ERROR),
            )


def _repair(module: Module, entry: Entry) -> Fix | None:
    rows = (row for row in entries_for(module, "keyword", entry.name) if row.owner.endswith(("Arguments", "Config")))
    if successor := next((row.to for row in rows if row.is_renaming and not row.choices), None):
        risk = "The source does not show which dataclasses the parser fills."
        return fix(f"Rename it to `{successor}`.", rename(entry.key, successor), risk=risk, needs={})
    return fix("Drop it.", remove_items(entry.key), risk="Whatever it did is lost.", needs={})
