"""The builder, on made-up wheels: it must never call something removed that would work."""

import sys
import textwrap
import zipfile
from pathlib import Path

import pytest
from support.projects import write_files

from autofix.patterns import api as _api
from autofix.patterns.table import Table
from autofix.versions.libraries import Library

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))

from api_table import storage, wheels
from build_api_table import build

OLD = {
    "__init__.py": "from .core import Thing, helper\n",
    "core.py": """
        def helper(size, quiet=False): ...

        class Thing:
            def __init__(self, size, quiet=False):
                self.count = 0

            def __len__(self): ...

            def __repr__(self): ...
    """,
}


@pytest.fixture
def api_after(tmp_path, monkeypatch):
    def built(new, table="", old=OLD):
        paths = {"1.0.0": tmp_path / "old.whl", "1.1.0": tmp_path / "new.whl"}
        for path, files in zip(paths.values(), (old, {**old, **new}), strict=True):
            with zipfile.ZipFile(path, "w") as wheel:
                for name, code in files.items():
                    wheel.writestr(f"made/{name}", textwrap.dedent(code))
        library = Library(write_files(tmp_path / "made", {"library.toml": f"releases = '1.1.0'\n[table]\n{table}"}))
        monkeypatch.setattr(wheels, "download", lambda name, cache: paths)
        storage.write(build(library, tmp_path), library.folder)
        monkeypatch.setattr(_api, "table_of", {"made": Table(library)}.get)
        return _api.Api(lambda library: (1, 2))

    return built


@pytest.mark.parametrize(
    "package",
    [
        "from .core import *",
        "from somewhere_else import *",
        "def __getattr__(name): ...",
        "_import_structure = {'core': ['helper']}",
        "try:\n    from .core import helper\nexcept ImportError:\n    pass",
        "globals().update(load())",
    ],
)
def test_name_that_may_still_be_served_is_kept(api_after, package):
    assert api_after({"__init__.py": package}).removal("made.helper") is None


@pytest.mark.parametrize(("answer", "is_removed"), [("raise AttributeError('private')", True), ("return len", False)])
def test_name_that_getattr_only_refuses_is_removed(api_after, answer, is_removed):
    package = f"def __getattr__(name):\n    if name in ('helper',):\n        {answer}\n    raise AttributeError(name)"
    assert bool(api_after({"__init__.py": package}).removal("made.helper")) == is_removed


def test_a_new_all_narrows_the_star(api_after):
    api = api_after({"core.py": "__all__ = ['Thing']\nclass Thing: ...\ndef helper(): ...\ndef added(): ..."})
    found = [api.left_out_of_star(f"made.core.{name}") for name in ("helper", "Thing", "added", "misspelt")]
    assert list(map(str, found)) == ["made 1.1", "None", "None", "None"]


def test_name_left_out_of_all_is_removed_but_found(api_after):
    api = api_after({"__init__.py": "from .core import *", "core.py": "__all__ = ['Thing']\ndef helper(): ..."})
    assert (str(api.removal("made.helper")), api.new_home("made.helper")) == ("made 1.1", "made.core.helper")


@pytest.mark.parametrize(
    ("core", "is_removed"),
    [
        ("class Thing:\n    def __init__(self, size): ...", True),
        ("class Thing:\n    def __init__(self, size, **rest): ...", False),
        ("class Thing:\n    @unknown\n    def __init__(self, size): ...", False),
        ("class Thing:\n    @deprecate_kwarg('quiet')\n    def __init__(self, size): ...", False),
        ("@dataclass\nclass Base:\n    quiet: bool\n@dataclass\nclass Thing(Base):\n    size: int", False),
        ("@dataclass\nclass Base:\n    loud: bool\n@dataclass\nclass Thing(Base):\n    size: int", True),
        ("from other import Base\nclass Thing(Base): ...", False),
    ],
)
def test_keyword(api_after, core, is_removed):
    assert bool(api_after({"core.py": core}).keyword_removal("made.Thing", "quiet")) == is_removed


@pytest.mark.parametrize(
    ("core", "is_removed"),
    [
        ("class Thing: ...", True),
        ("class Base:\n    count = 0\nclass Thing(Base): ...", False),
        ("class Thing:\n    def __getattr__(self, name): ...", False),
        ("class Thing:\n    def fill(self, name):\n        setattr(self, name, 0)", False),
        ("class Thing: ...\ndef reset(thing):\n    thing.count = 0", False),
    ],
)
def test_attribute(api_after, core, is_removed):
    assert bool(api_after({"core.py": core}).member_removal("made.Thing", "count")) == is_removed


def test_attribute_of_a_dissolved_base_lives_while_other_code_sets_it(api_after):
    old = {**OLD, "core.py": "class Base:\n    count = size = 0\nclass Thing(Base): ..."}
    api = api_after({"core.py": "class Thing: ...\ndef reset(thing):\n    thing.count = 0"}, old=old)
    assert [bool(api.member_removal("made.Thing", name)) for name in ("count", "size")] == [False, True]


def test_special_methods_are_known_unless_every_object_has_them(api_after):
    api = api_after({"core.py": "class Thing: ..."})
    members = ("__len__", "__repr__", "__init__", "__dict__")
    assert [member for member in members if not api.may_have("made.Thing", member)] == ["__len__"]


def test_what_a_stub_imports_for_itself_is_not_offered(api_after):
    stub = "from made.core import Thing as Thing, helper\n"
    api = api_after({"__init__.py": "", "__init__.pyi": stub})
    assert (api.exists("made.Thing"), api.exists("made.helper")) == (True, False)


def test_the_stub_of_a_compiled_module_proves_no_removal(api_after):
    api = api_after({"__init__.py": "from .fast import Thing", "fast.abi3.so": "", "fast.pyi": "class Thing: ..."})
    assert api.may_have("made.Thing", "__len__")


def test_a_library_that_ended_has_nothing_left(api_after):
    api = api_after({}, "ended = '1.2.0'")
    assert [str(api.removal(name)) for name in ("made", "made.core.helper")] == ["made 1.2"] * 2
    assert str(api.old_definitions("made.helper")[0][0]) == "made 1.1"


def test_a_changed_default_is_recorded(api_after):
    api = api_after({"core.py": "def helper(size, quiet=True): ..."})
    assert [(str(since), value) for since, value in api.defaults("made.helper", "quiet")] == [
        ("made 1.0", "False"),
        ("made 1.1", "True"),
    ]
