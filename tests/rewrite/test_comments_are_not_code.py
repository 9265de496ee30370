"""Whatever a comment holds, and wherever it stands, no fix takes it for code."""

import io
import tokenize

import pytest
from support.fixtures import all_cases
from support.projects import edited, load_module

from autofix import Options
from autofix.engine.run import run
from autofix.rules import add_keywords, add_parameter, fix, remove_items, remove_statement, replace

COMMENT = "  # old {} :( ) , = @ [ ' \" ("
CASES = [case for case in all_cases() if case.expect == "fixed" and not case.needs_crash]


def with_comments(code):
    """A numbered comment after every bracket and comma that a line may break at."""
    lines, places, depth = code.split("\n"), [], 0
    in_string = 0
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        in_string += {"FSTRING_START": 1, "FSTRING_END": -1}.get(tokenize.tok_name[token.type], 0)
        if token.type == tokenize.OP and not in_string:
            places += [token.start] if token.string in ")]}" else []
            depth += (token.string in "([{") - (token.string in ")]}")
            places += [token.end] if depth and token.string in "([{," else []
    for number, (row, column) in enumerate(sorted(set(places), reverse=True)):
        line = lines[row - 1]
        lines[row - 1] = f"{line[:column]}{COMMENT.format(f'<{number}>')}\n{' ' * 24}{line[column:]}"
    return "\n".join(lines)


def comments_in(data):
    tokens = tokenize.tokenize(io.BytesIO(data).readline)
    return {token.string.rstrip() for token in tokens if token.type == tokenize.COMMENT and "# old <" in token.string}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_fix_among_comments_is_python_and_keeps_them_or_says_so(case, tmp_path):
    for path in case.write(tmp_path).rglob("*.py"):
        path.write_text(with_comments(path.read_text(encoding="utf-8")), encoding="utf-8")
    options = Options(select=case.select, targets=case.target, unsafe_fixes=True, verify=False, cache=False)
    report = run([tmp_path], options)
    fixes = [result.fix for result in report.findings if result.fix]
    assert report.errors == []
    assert [fix.diff for fix in fixes if "would not parse" in (fix.withheld or "")] == []
    for change in (change for change in report.changes if change.path.suffix == ".py"):
        before, after = comments_in(change.before), comments_in(change.after)
        assert after <= before, "code went into a comment"
        assert after == before or any("is lost" in (fix.risk or "") for fix in fixes)


def call(module):
    return module.calls("f")[0]


@pytest.mark.parametrize(
    ("code", "rewrite", "expected"),
    [
        ("f((  # old :(\n  a), b)\n", lambda m: [remove_items(call(m).args[0])], "f(b)\n"),
        ("f({('a'): 1, **b})\n", lambda m: [remove_items(call(m).args[0].keys[0])], "f({**b})\n"),
        (
            "(2 *  # (\n  a)\n",
            lambda m: [replace(m.names("a")[0], "b + c")],
            "(2 *  # (\n  (b + c))\n",
        ),
        (
            "def g(a=(  # :( =\n  1)): ...\n",
            lambda m: [add_parameter(m.functions("g")[0], "b=2")],
            "def g(a=(  # :( =\n  1), b=2): ...\n",
        ),
        ("@(  # a@b\n  f)\ndef g(): ...\nx\n", lambda m: [remove_statement(m.functions("g")[0])], "x\n"),
        (
            "f(\n  a,\n  b=1\n)\n",
            lambda m: [remove_items(*call(m).keywords), add_keywords(call(m), {"c": "2"})],
            "f(\n  a,\n  c=2\n)\n",
        ),
    ],
)
def test_a_rewrite_finds_its_bounds_in_the_code(code, rewrite, expected, tmp_path):
    module = load_module(tmp_path, code.encode())
    assert edited(module, fix("Rewrite.", *rewrite(module)).edits) == expected
