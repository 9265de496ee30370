"""Builds the table of transformers' model, layer and config classes, from the wheel of each minor release.

For each class: its parts, where its embedding is, its unsaved buffers, the weights that its constructor no longer
shares, the release from which it returns a bare tensor, and the keywords that its `forward` has lost. For each config:
the defaults that it has lost. A class is known by its module and name, as `modeling_bert.BertLayer`. `_model_table.py`
reads the result.
"""

from __future__ import annotations

import argparse
import gzip
import json
import re
import sys
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from api_table import wheels
from api_table.model_classes import ModelClass, read_class
from packaging.version import Version

TABLE = Path(__file__).resolve().parent.parent / "codemods" / "transformers" / "vendored" / "data" / "models.gz"
_MODULE = re.compile(r"transformers/(models/(?!deprecated)\w+/)?(modeling|configuration)_(?!tf_|flax_|outputs)\w+\.py")
_CLASS = re.compile(r"^class (\w+)\b.*\n(?:(?:[ )#].*)?\n)*", re.MULTILINE)

Classes = dict[str, ModelClass]
Entry = dict[str, Any]


@cache
def _read(source: str) -> ModelClass | None:
    try:
        return read_class(source)
    except SyntaxError:  # A string that starts a line has cut the class short.
        return None


def _sources(wheel: Path, pattern: re.Pattern[str]) -> dict[str, str]:
    with zipfile.ZipFile(wheel) as archive:
        return {Path(path).stem: archive.read(path).decode() for path in filter(pattern.fullmatch, archive.namelist())}


def classes_of(wheel: Path) -> Classes:
    sources = sorted(_sources(wheel, _MODULE).items(), reverse=True)
    read = {(module, match[1]): _read(match[0]) for module, source in sources for match in _CLASS.finditer(source)}
    homes = {name: module for module, name in read}

    def known_as(written: str, module: str) -> str:
        """A class that the module does not define is imported from the first one that does."""
        name = written.removesuffix("[]")
        home = module if (module, name) in read else homes.get(name)
        return f"{home}.{written}" if home else written

    return {
        f"{module}.{name}": replace(
            found,
            bases=[known_as(base, module) for base in found.bases],
            parts={key: known_as(part, module) for key, part in found.parts.items()},
            config=found.config and known_as(found.config, module),
        )
        for (module, name), found in read.items()
        if found
    }


def lineage(classes: Classes, name: str) -> list[ModelClass]:
    own = classes.get(name)
    return [own, *(up for base in own.bases if base != name for up in lineage(classes, base))] if own else []


def forward_of(classes: Classes, name: str) -> ModelClass | None:
    return next((found for found in lineage(classes, name) if found.parameters is not None), None)


def parts_of(classes: Classes, name: str) -> dict[str, str]:
    return {key: part for found in reversed(lineage(classes, name)) for key, part in found.parts.items()}


def constant_of(classes: Classes, name: str, constant: str) -> object:
    return next((found.constants[constant] for found in lineage(classes, name) if constant in found.constants), None)


def returns(classes: Classes, name: str, depth: int = 0) -> set[str]:
    if name.startswith("nn."):
        return {"unknown" if name in ("nn.LSTM", "nn.GRU", "nn.MultiheadAttention") else "tensor"}
    owner = forward_of(classes, name)
    if owner is None or depth > 6:
        return {"unknown"}
    kinds: set[str] = set()
    for kind in owner.returns:
        inner = owner.bases[0] if kind == "super" else parts_of(classes, name).get(kind[1:], "?")
        kinds |= returns(classes, inner, depth + 1) if kind == "super" or kind.startswith(".") else {kind}
    return kinds or {"unknown"}


def embedding_of(classes: Classes, name: str) -> str | None:
    parts = parts_of(classes, name)
    path = next((found.embedding for found in lineage(classes, name) if found.embedding not in (None, "?")), None)
    if any(found.embedding == "?" for found in lineage(classes, name)[:1]):
        return None
    if path is None:
        usual = str(constant_of(classes, name, "_input_embed_layer") or "embed_tokens")
        path = usual if usual in parts else f"{constant_of(classes, name, 'base_model_prefix')}.*"
    if not path.endswith(".*"):
        return path
    inner = embedding_of(classes, parts[path[:-2]]) if parts.get(path[:-2], name) in classes.keys() - {name} else None
    return inner and path[:-1] + inner


def successors_of(history: dict[str, Classes], name: str) -> dict[str, str]:
    """Old keyword -> the one that the library itself once passed it on to, and that the last release takes."""
    owners = [owner for classes in history.values() if (owner := forward_of(classes, name))]
    aliases = {old: new for owner in owners for old, new in owner.aliases.items()}
    taken = owners[-1].keywords if owners else set()
    steps = {old: (new, aliases.get(new, "")) for old, new in aliases.items() if old not in taken}
    return {old: found for old, chain in steps.items() if (found := next((new for new in chain if new in taken), ""))}


def bare_result(history: dict[str, Classes], name: str) -> Entry:
    """The release from which a layer returns a tensor and not a tuple, and the orders that its parameters have had."""
    kinds = {release: returns(classes, name) for release, classes in history.items()}
    releases = list(history)
    last_other = max((at for at, release in enumerate(releases) if kinds[release] != {"tensor"}), default=-1)
    if not 0 <= last_other < len(releases) - 1 or not kinds[releases[last_other]] <= {"tuple", "output"}:
        return {}
    successors = successors_of(history, name)
    owners = [owner for classes in history.values() if (owner := forward_of(classes, name))]
    earlier = (forward_of(history[release], name) for release in releases[: last_other + 1])
    orders = {tuple(successors.get(word, word) for word in owner.parameters or ()) for owner in earlier if owner}
    former_names = {new: old for old, new in owners[-1].aliases.items()}
    return {
        "bare_since": releases[last_other + 1],
        "old_orders": sorted(orders),
        "parameters": [former_names.get(word, word) for word in owners[-1].parameters or ()],
    }


def lost_keywords(history: dict[str, Classes], name: str) -> dict[str, list[str | None]]:
    """Keyword -> the release that dropped it, and its successor. Of those without one, only head masks matter."""
    lost: dict[str, str] = {}
    taken: set[str] = set()
    for release, classes in history.items():
        if owner := forward_of(classes, name):
            lost = {word: lost[word] for word in lost.keys() - owner.keywords}
            lost |= dict.fromkeys(taken - owner.keywords, release)
            taken = owner.keywords
    successors = successors_of(history, name)
    kept = (word for word in sorted(lost) if word in successors or word.endswith("head_mask"))
    return {word: [lost[word], successors.get(word)] for word in kept}


def auto_classes(wheel: Path, table: dict[str, Entry], classes: Classes) -> dict[str, Entry]:
    """An auto class has lost the keywords that none of its models takes, and on whose successor they agree."""
    (source,) = _sources(wheel, re.compile(r".*/auto/modeling_auto\.py")).values()
    known = {name.partition(".")[2]: name for name in table}
    found = {}
    for name, mapping in re.findall(r"class (AutoModel\w*)\(.*\n\s+_model_mapping = (\w+)", source):
        listing = re.search(rf"^{mapping}_NAMES = .*?^\)", source, re.MULTILINE | re.DOTALL)
        members = [known[name] for name in re.findall(r'"([A-Z]\w+)"', listing[0] if listing else "") if name in known]
        owners = filter(None, (forward_of(classes, member) for member in members))
        taken = {word for owner in owners for word in owner.keywords}
        losses = [loss for member in members for loss in table[member].get("lost", {}).items() if loss[1][1]]
        lost = {}
        for word in sorted({word for word, _ in losses} - taken):
            entries = [entry for other, entry in losses if other == word]
            if len({successor for _, successor in entries}) == 1:
                lost[word] = max(entries, key=lambda entry: Version(entry[0]))
        found[f"modeling_auto.{name}"] = {"lost": lost}
    return {name: entry for name, entry in found.items() if entry["lost"]}


def lost_defaults(history: dict[str, Classes], name: str) -> dict[str, list[str]]:
    """Attribute of a config -> the release that dropped it, and the code of its last default."""
    lost: dict[str, list[str]] = {}
    had: dict[str, str | None] = {}
    for release, classes in history.items():
        if ancestors := lineage(classes, name):
            has = {key for ancestor in ancestors for key in ancestor.attributes}
            lost |= {key: [release, default] for key, default in had.items() if default}
            lost = {key: loss for key, loss in lost.items() if key not in has}
            had = ancestors[0].attributes
    return lost


def described(history: dict[str, Classes], name: str) -> Entry:
    *earlier, classes = history.values()
    if name.startswith("configuration_"):
        return {"defaults": lost_defaults(history, name)}
    ancestors, parts = lineage(classes, name), parts_of(classes, name)
    links = {key: value for old in earlier if name in old for key, value in old[name].links.items()}
    entry: Entry = {
        "parts": {key: part for key, part in parts.items() if part.removesuffix("[]") in classes},
        "has_tensors": any(ancestor.has_tensors for ancestor in ancestors),
        "links": {key: value for key, value in links.items() if key.partition(".")[0] in parts},
        "lost": lost_keywords(history, name),
    }
    if classes["modeling_utils.PreTrainedModel"] not in ancestors:
        unsaved = {key: contents for ancestor in ancestors for key, contents in ancestor.unsaved.items()}
        return entry | {"unsaved": unsaved} | bare_result(history, name)
    config = next((ancestor.config for ancestor in ancestors if ancestor.config), "")
    return entry | {
        "is_model": True,
        "prefix": constant_of(classes, name, "base_model_prefix"),
        "embedding": embedding_of(classes, name),
        "config": config in classes and not config.startswith("configuration_utils") and config.partition(".")[2],
        "ties": constant_of(classes, config, "tie_word_embeddings") is True,
    }


def build(found: dict[str, Path]) -> dict[str, Entry]:
    history = {}
    for version, wheel in found.items():
        print("transformers", version, file=sys.stderr)
        history[".".join(version.split(".")[:2])] = classes_of(wheel)
    *earlier, classes = history.values()
    names = sorted(classes.keys() & {name for old in earlier for name in old})
    table = {name: {key: value for key, value in described(history, name).items() if value} for name in names}
    return table | auto_classes(wheel, table, classes)


def write(table: dict[str, Entry], path: Path) -> None:
    """A line for each class: its name, its family and its entry."""
    lines = []
    for key, entry in table.items():
        module, _, name = key.partition(".")
        lines.append(f"\n{name}\t{module.partition('_')[2]}\t{json.dumps(entry, separators=(',', ':'))}")
    path.write_bytes(gzip.compress("".join(lines).encode(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="a folder of your own for wheels")
    parser.add_argument("--output", type=Path, default=TABLE)
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    write(build(wheels.download("transformers", arguments.cache)), arguments.output)


if __name__ == "__main__":
    main()
