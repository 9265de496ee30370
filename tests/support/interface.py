"""Describes all that users can program against. Run by a release's own interpreter, it prints that release's record."""

import inspect
import json
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import click
from ruamel.yaml import YAML

import autofix
import autofix.rules
from autofix.cli import main

SAMPLE = "import numpy as np\nimport torch\n\nscale = np.float(2)\nloss = torch.ones(()).data[0]\n"


def interface():
    action = YAML(typ="safe").load(Path(autofix.__file__).parents[1] / "action.yml")
    return {
        "python": dict(sorted(_python())),
        "options": dict(sorted(_options())),
        "rules": {rule["name"]: rule["group"] for rule in _json("rules")},
        "json": sorted({*_keys(_json("rules"), "rules"), *_report_keys()}),
        "action inputs": {name: given.get("default") for name, given in action["inputs"].items()},
        "action outputs": sorted(action["outputs"]),
    }


def _python():
    from autofix import results
    from autofix.rules import probes

    named = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (autofix, autofix.rules)
        for name in module.__all__
    }
    for module in (probes, results):
        own = (pair for pair in vars(module).items() if getattr(pair[1], "__module__", None) == module.__name__)
        named |= {f"{module.__name__}.{name}": value for name, value in own if name[0] != "_"}
    for name, value in named.items():
        yield name, _shape(value)
        ours = [kind for kind in getattr(value, "__mro__", ()) if kind.__module__.startswith("autofix")]
        for member in {member for kind in ours for member in vars(kind) if member[0] != "_"}:
            yield f"{name}.{member}", _shape(inspect.getattr_static(value, member))


def _shape(value):
    """The parameters in order, with `=` after one that has a default. A named tuple also promises its length."""
    value = inspect.unwrap(value)
    if not (inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, Exception))):
        return {}
    shape = {"positional": [], "keywords": []}
    for each in inspect.signature(value).parameters.values():
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        group = "keywords" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else "positional"
        shape[group].append(stars or each.name + "=" * (each.default is not each.empty))
    return shape | ({"items": len(value._fields)} if hasattr(value, "_fields") else {})


def _options():
    from autofix.cli.dispatch import SUBCOMMANDS

    commands = [("", main)]
    commands += [(name, getattr(import_module(f"autofix.cli.{home}"), name)) for name, (home, _) in SUBCOMMANDS.items()]
    for name, command in commands:
        commands += [(f"{name} {inner}", each) for inner, each in getattr(command, "commands", {}).items()]
        for option in (param for param in command.params if isinstance(param, click.Option)):
            takes = None if option.is_flag else sorted(getattr(option.type, "choices", ()))
            yield from ((f"{name} {flag}".strip(), takes) for flag in (*option.opts, *option.secondary_opts))


def _json(*arguments):
    command = [Path(sys.executable).with_name("autofix"), *arguments, "--format", "json"]
    return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)


def _report_keys():
    with tempfile.TemporaryDirectory() as folder:
        script, log = Path(folder, "train.py"), Path(folder, "job.log")
        script.write_text(SAMPLE)
        Path(folder, "broken.py").write_text("def (")
        log.write_bytes(subprocess.run([sys.executable, script], capture_output=True, check=False).stderr)
        yield from _keys(_json(folder, "--dry-run", "--traceback", log), "report")
        yield from _keys(_json("run", script, "--dry-run"), "rehearsal")


def _keys(value, path):
    yield path
    if isinstance(value, dict):
        yield from (key for name, inner in value.items() for key in _keys(inner, f"{path}.{name}"))
    elif isinstance(value, list):
        yield from (key for inner in value for key in _keys(inner, f"{path}[]"))


if __name__ == "__main__":
    yaml = YAML(typ="safe")
    yaml.width = 160
    yaml.dump(interface(), sys.stdout)
