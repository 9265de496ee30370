"""A damaged entry is refused with its cause, or else applied without an internal error."""

import random
import re

import pytest
from support.examples import program_of
from support.projects import write_files

from autofix import Options
from autofix.engine.run import run
from autofix.errors import AutofixError
from autofix.patterns.catalogue import index_of
from autofix.patterns.schema import Migration
from autofix.patterns.team import parsed

MARKS = r'$x $*x $**x $x? $_ $self $value NAME * ** . , ( ) [ ] { } {a,b} | = : ; ? \\ \n \u0000 é 1 None "" () lambda'
PIECES = [*MARKS.split(), "not ", " if $x else ", "yield ", "return ", "import ", "9" * 5000, "(" * 300, "a." * 2000]
TYPED = r'"";" ";"#";"$x";"a.b";"1.0";true;1;["a"];{ match = "str" };{ "" = "\\9" };[{}]'
VALUES = TYPED.split(";")


def shipped_entries():
    """Each as a project might have written it, with its example."""
    indexes = map(index_of, ("numpy", "pandas", "sklearn", "python", "setuptools"))
    listed = {
        written: None for index in indexes for words in index.values() for each in words.values() for written in each
    }
    own = r"(?ms)^(gives = '''.*?^'''|(gives|recorded) = [^\n]*)\n"
    return [(re.sub(own, "", each.text + "\n"), each.migrations[0]) for each in listed]


def damaged(text, chance):
    for _ in range(chance.randint(1, 3)):
        tokens = re.findall(r"\$?\w+|\s+|.", text)
        at = chance.choice([at for at, token in enumerate(tokens) if token not in ('"', "=", "\n", " ")])
        lines = text.split("\n")
        line = chance.randrange(2, len(lines))
        text = chance.choice(
            [
                "".join([*tokens[:at], chance.choice(PIECES), *tokens[at + chance.randint(0, 1) :]]),
                "".join([*tokens[:at], *tokens[at + 1 :]]),
                "\n".join(
                    [*lines[:line], f"{chance.choice(Migration._fields)} = {chance.choice(VALUES)}", *lines[line:]]
                ),
                "\n".join(
                    [*lines[:line], f"{lines[line].partition(' ')[0]} = {chance.choice(VALUES)}", *lines[line + 1 :]]
                ),
            ]
        )
    return text


def is_accepted(text):
    try:
        return bool(parsed(text))
    except AutofixError as error:
        assert str(error).startswith("autofix-migrations.toml"), text
        return False


def check_applied(text, migration, folder):
    code = program_of(migration) if migration.example or migration.is_about_it else "import numpy"
    write_files(folder, {"pyproject.toml": "", "train.py": code})
    (folder / "autofix-migrations.toml").write_text(text)
    options = Options(select=["migration"], verify=False, cache=False, unsafe_fixes=True)
    assert run([folder], options).errors == [], text


def test_damaged_entries_are_refused_or_applied(tmp_path):
    chance, entries = random.Random(0), shipped_entries()
    tried = [(damaged(text, chance), migration) for text, migration in chance.choices(entries, k=400)]
    accepted = [(text, migration) for text, migration in tried if is_accepted(text)]
    assert 20 < len(accepted) < 380
    for text, migration in accepted[:8]:
        check_applied(text, migration, tmp_path)


@pytest.mark.parametrize(
    "fields", ['match = "$rows.sum()"\nwhere = { rows = "DOTTED" }', 'name = "ours.Table"\nreplace = "DOTTED"']
)
def test_a_dotted_name_has_no_empty_part(fields):
    entry = f"[title]\n{fields}\n"
    assert is_accepted(entry.replace("DOTTED", "pandas.DataFrame"))
    assert not any(is_accepted(entry.replace("DOTTED", name)) for name in ("pandas.", "pandas..DataFrame"))


def test_an_endless_name_is_refused():
    assert not is_accepted(f'[title]\nmatch = "$rows.sum()"\nreplace = "{"a." * 2000}sum($rows)"\n')
