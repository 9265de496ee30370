"""The code of one run: each module sliced, steered and instrumented for a driver."""

from __future__ import annotations

import ast
import contextlib
import copy
import json
import re
from functools import cached_property, lru_cache
from typing import Any, Iterable, Mapping, NamedTuple, Sequence

from .assuming import assume
from .instrumenting import RUN, Marks, instrument
from .places import DEFINITIONS, FUNCTIONS, IMPORTS, Place, Site, all_statements, blocks, expression_at, header, locate
from .project import Project, module_name
from .slicing import leading_names, mentions, slice_module, statements_in

_MOST_MODULES_FOLLOWED = 60


class Driver(NamedTuple):
    """One way to the finding.

    `how` is `script` (all of `entry`), `slice` (what the watched statements need of it), `call` (the enclosing function
    with made-up arguments, chosen by `recipe`), `lone` (the statement, with stand-ins for local names) or `assumed`
    (the expression, on `operands` that the rule supplies).
    `between` lists the modules through which `entry` gets there. `forced` takes the branches that lead there.
    """

    how: str
    entry: str
    between: Sequence[str] = ()
    forced: bool = False
    recipe: Mapping[str, int] | None = None
    operands: Mapping[str, str] = {}


class Needs(NamedTuple):
    """What a kind of probe asks of a run.

    `expressions` are those that it evaluates. `inputs` replaces the expressions at some places. `onward` keeps what is
    built from the watched values. `strict` lets nothing fail in the finding's function, or once the finding is reached.
    `libraries` are those that its observer imports.
    """

    expressions: Sequence[str] = ()
    inputs: Mapping[str, str] = {}
    onward: bool = False
    strict: bool = False
    libraries: Sequence[str] = ()


class Program:
    """`places` are watched by their names; `at` is the one to get to."""

    def __init__(self, project: Project, places: Mapping[str, Place], driver: Driver, needs: Needs) -> None:
        self.project, self.driver, self.needs = project, driver, needs
        self.places = {name: place for name, place in places.items() if place.is_python}
        self._trees: dict[str, ast.Module] = {}
        for path in {driver.entry, *driver.between, *(place.path for place in self.places.values())}:
            with contextlib.suppress(SyntaxError):  # it is raised again when the module is loaded
                self._trees[path] = project.parse(path)
        if driver.how == "assumed" and driver.entry in self._trees:
            self.places = {name: place for name, place in self.places.items() if place.path == driver.entry}
            assume(self._trees[driver.entry], self.places, driver.operands)
        self.sites = {
            name: locate(self._trees[place.path], place)
            for name, place in self.places.items()
            if place.path in self._trees
        }
        self._set_other_imports_aside()
        seeds = {node.name for site in self.sites.values() for node in site.around if isinstance(node, DEFINITIONS)}
        self._enclosing = set(seeds)
        seeds |= {module_name(path) for path in self._imported_for_top_level()}
        self.leading = leading_names(
            [(tree, project.text(path)) for path, tree in self._trees.items() if driver.how in ("script", "slice")],
            {name for name in seeds if not name.startswith("__")},
        )
        self._rewritten: dict[str, ast.Module] = {}
        self._marks = self._mark()

    @property
    def leads_there(self) -> bool:
        """Whether running the entry can get to `at`."""
        site, tree = self.sites.get("at"), self._trees.get(self.driver.entry)
        if site is None or tree is None:
            return tree is not None
        if site.function is None:
            return True
        uses = (node for node, _ in statements_in(tree) if not isinstance(node, (*DEFINITIONS, *IMPORTS)))
        return any(mentions(header(node)) & self.leading for node in uses)

    def tree(self, path: str) -> ast.Module:
        """The module as it is to run."""
        if path not in self._rewritten:
            tree = self._trees.get(path) or self.project.parse(path)
            if self.driver.forced:
                self._force(path, tree)
            if path == self.driver.entry and self.driver.how != "script":
                self._slice(tree)
            self._rewritten[path] = instrument(tree, self._marks, self.leading | self._enclosing)
        return self._rewritten[path]

    @cached_property
    def imports(self) -> tuple[list[str], list[str]]:
        """The project's modules that the run loads, and the libraries' names for `preload`."""
        entry, found, paths = self.driver.entry, [], [self.driver.entry]
        for path in paths:
            try:
                tree = self.tree(path)
            except SyntaxError:
                continue
            for module, level, name in _imports(tree):
                own = [self.project.resolve(dotted, level, path, entry) for dotted in (module, f"{module}.{name}")]
                if len(paths) < _MOST_MODULES_FOLLOWED:
                    paths += [other for other in own if other and other not in paths]
                if not level and not self.project.resolve(module.partition(".")[0], 0, path, entry):
                    found.append(f"{module}:{name}" if name else module)
            if "optim" in self.project.text(path) and "optim" in mentions(ast.walk(tree)):
                found.append("torch._dynamo")
        if any(name.startswith("transformers:AutoModel") for name in found):
            found.append("transformers:GPT2Model")  # it loads what all models share
        return paths, found

    def _set_other_imports_aside(self) -> None:
        """Where only some names of a long import are concerned, another's fault must not count as theirs."""
        for statement in {
            node for site in self.sites.values() for node in site.statements if isinstance(node, ast.ImportFrom)
        }:
            named = [name for name, site in self.sites.items() if statement in site.statements]
            words = re.findall(r"\w+", " ".join(self.places[name].text for name in named))
            if any(word in f"from {statement.module} import" for word in words):
                continue
            other = copy.copy(statement)
            other.names = [alias for alias in statement.names if not any(word in alias.name for word in words)]
            if not other.names:
                continue
            site = self.sites[named[0]]
            block = next(
                block
                for block in blocks(site.around[-1] if site.around else self._trees[self.places[named[0]].path])
                if statement in block
            )
            block.insert(block.index(statement), other)
            statement.names = [alias for alias in statement.names if alias not in other.names] or [
                ast.copy_location(ast.alias("__name__", "_"), statement)
            ]

    def _imported_for_top_level(self) -> set[str]:
        paths = {self.places[name].path for name, site in self.sites.items() if site.function is None}
        return {*paths, *(self.driver.between if paths - {self.driver.entry} else ())} - {self.driver.entry}

    def _mark(self) -> Marks:
        marks = Marks()
        for name, site in self.sites.items():
            first, last = site.statements[0], site.statements[-1]
            value = expression_at(first, self.places[name]) if first is last else None
            marks.holding.add(id(last))
            if name in self.needs.inputs:
                marks.replaced[id(value)] = self.needs.inputs[name]
                continue
            for statement in site.statements:
                # A watch that spans statements begins with the first, and is passed with the last.
                ends = ("" if statement is first else "<") + ("" if statement is last else ">")
                marks.watched.setdefault(id(statement), []).append(name + ends)
            if value is None and isinstance(last, (ast.Assign, ast.AnnAssign, ast.Return, ast.Expr)):
                value = last.value
            if value is not None and not name.startswith(("change", "twin", "to edit")):
                marks.valued.setdefault(id(value), []).append(name)
        if "at" in self.sites:
            marks.followed = self.sites["at"].function
            marks.strict = marks.followed if self.needs.strict and self.driver.how != "call" else None
        return marks

    def _slice(self, tree: ast.Module) -> None:
        wanted = {name for source in self.needs.expressions for name in re.findall(r"(?<![.\w])[^\W\d]\w*", source)}
        sites = [site for name, site in self.sites.items() if self.places[name].path == self.driver.entry]
        goals = [statement for site in sites for statement in site.statements]
        if self.driver.how in ("slice", "assumed"):
            slice_module(tree, goals, self.leading, wanted, self.needs.onward, to_the_end=self.needs.onward)
            return
        if self.driver.how == "lone":
            added = _alone(self.sites["at"])
            tree.body += added
        else:
            added = self.sites["at"].statements
            # Config classes are often named nowhere in the class that takes them.
            wanted |= set(re.findall(r"\b[A-Z]\w*(?:Config|Args)\b", self.project.text(self.driver.entry)))
        is_imported = [goal for goal in goals if isinstance(goal, IMPORTS) and goal in tree.body]
        slice_module(tree, [*added, *is_imported], (), wanted, onward=False, to_the_end=True)

    def _force(self, path: str, tree: ast.Module) -> None:
        for name, site in self.sites.items():
            if self.places[name].path == path:
                _take_branches([*site.around, site.statements[0]])
        for statement, around in statements_in(tree, self.leading):
            if not isinstance(statement, IMPORTS) and mentions(header(statement)) & self.leading:
                _take_branches([*around, statement])


def program_for(order: Mapping[str, Any]) -> Program:
    """A forked run finds the program that the server has prepared."""
    driver = Driver(*order["driver"])._replace(recipe=None)
    return _prepared(
        json.dumps([order["base"], order["files"], order["places"], driver, order["needs"], order["trial"]])
    )


@lru_cache(maxsize=4)
def _prepared(description: str) -> Program:
    base, files, places, driver, needs, _ = json.loads(description)
    read = {name: Place.read(place) for name, place in places.items()}
    return Program(Project(base, files), read, Driver(*driver), Needs(*needs))


def _take_branches(chain: Sequence[ast.stmt]) -> None:
    for outer, inner in zip(chain, chain[1:]):
        if isinstance(outer, ast.If) and not isinstance(outer.test, ast.Constant):
            outer.test = ast.copy_location(ast.Constant(inner in outer.body), outer.test)


def _alone(site: Site) -> list[ast.stmt]:
    """Moves the statements into a function of their own, where each local name is a stand-in."""
    statements, scopes = site.statements, [node for node in site.around if isinstance(node, FUNCTIONS)]
    for block in blocks(site.around[-1]):
        block[:] = [ast.copy_location(ast.Pass(), node) if node in statements else node for node in block]
    nodes = [node for scope in scopes for node in ast.walk(scope)]
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    used = sorted(local & mentions(node for statement in statements for node in ast.walk(statement)))
    arguments = ", ".join(f"{RUN}.local({name!r})" for name in used)
    parts: list[Any] = ast.parse(f"def alone({', '.join(used)}):\n for _ in [0]: pass\nalone({arguments})").body
    for node in (node for part in parts for node in ast.walk(part)):
        ast.copy_location(node, statements[0])
    parts[0].body[0].body = [*(node for node in nodes if isinstance(node, IMPORTS)), *statements]
    return parts


def _imports(tree: ast.Module) -> Iterable[tuple[str, int, str]]:
    """Also the attributes that are read from `import transformers`, which imports them only then."""
    aliases = set()
    for node in all_statements(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0, "") for alias in node.names)
            aliases |= {alias.asname or alias.name for alias in node.names if alias.name == "transformers"}
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.module or "", node.level, alias.name.strip("*")) for alias in node.names)
    for part in ast.walk(tree) if aliases else ():
        if isinstance(part, ast.Attribute) and getattr(part.value, "id", None) in aliases:
            yield "transformers", 0, part.attr
