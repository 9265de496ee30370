"""The posting step trusts nothing in a report."""

import json
import random
from pathlib import Path

import pytest

from autofix.errors import AutofixError
from autofix.github import handover
from autofix.github.comments import COMMENT_LIMIT, Entry, summary_body
from autofix.github.handover import Blob, Handover, Item, Remedy, Suggestion
from autofix.github.hunks import Hunk
from autofix.github.placement import place
from autofix.github.pull import ChangedFile, Diff
from autofix.model import Verdict
from autofix.results import FileProblem, Location, RelatedPlace

PLACE = Location("a.py", None, 2, 1, 2, 2)
FIX = Remedy("Mend it", "-b\n+x\n", suggestion=Suggestion("a.py", 2, ("b",), ("x",)))
ITEM = Item("rule", PLACE, "Fault.", ("b",), ("a.py",), (RelatedPlace(PLACE, "End."),), FIX, Verdict("checked", "Ok."))
GOOD = Handover(1, "a" * 40, 7, (ITEM,), (Blob("a.py", "blob"),), (FileProblem("b.py", "Bad."),), ("Note.",))
DIFF = Diff({"a.py": ChangedFile("blob", [Hunk(1, ["a", "b", "c"])])}, 0)


def suggesting(**changes):
    return GOOD._replace(items=(ITEM._replace(fix=FIX._replace(suggestion=FIX.suggestion._replace(**changes))),))


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "report.json").write_bytes(data)
        return handover.load(tmp_path / "report.json")

    return load


def test_a_report_comes_back_as_it_was(load):
    assert load(handover.dump(GOOD)) == GOOD


def test_a_report_of_the_first_release_opens_and_is_written_alike(load):
    stored = Path(__file__).with_name("report_of_0.1.0.json").read_bytes()
    report = load(stored)
    (item,) = report.items
    assert (item.verdict.status, item.fix.suggestion.new) == ("confirmed", ("        q = q + self.bias",))
    assert json.loads(handover.dump(report)) == json.loads(stored)


def test_findings_beyond_the_limit_are_counted(load):
    loaded = load(handover.dump(GOOD._replace(items=(ITEM,) * 1003)))
    assert (len(loaded.items), loaded.omitted) == (1000, 3)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        pytest.param(b"\xff\x00{", "not valid", id="binary"),
        pytest.param(b"[" * 100_000, "not valid", id="deep"),
        pytest.param(b" " * (handover.MAX_BYTES + 1), "larger than 16 MiB", id="large"),
        pytest.param(GOOD._replace(version=2), "report.version", id="version"),
        pytest.param(GOOD._replace(number=True), "report.number", id="boolean"),
        pytest.param(GOOD._replace(items=(ITEM._replace(rule="@someone"),)), "rule's name", id="rule"),
        pytest.param(GOOD._replace(items=(ITEM._replace(verdict=Verdict("<b>", "")),)), "status", id="status"),
        pytest.param(suggesting(line=-1), r"items\[0\].fix.suggestion.line", id="line"),
        pytest.param(suggesting(new=("a\nb",)), "plain lines", id="newline"),
    ],
)
def test_a_bad_report_is_refused_with_the_cause(load, data, cause):
    with pytest.raises(AutofixError, match=cause):
        load(data if isinstance(data, bytes) else handover.dump(data))


def test_a_link_is_not_followed(tmp_path):
    (tmp_path / "other").write_bytes(handover.dump(GOOD))
    (tmp_path / "report.json").symlink_to("other")
    with pytest.raises(AutofixError, match="not a regular file"):
        handover.load(tmp_path / "report.json")


def test_a_damaged_report_is_refused_or_can_be_posted(load):
    chance, refused = random.Random(0), 0
    for _ in range(400):
        data = parent = json.loads(handover.dump(GOOD))
        while True:
            key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if not isinstance(parent[key], dict | list) or not parent[key] or chance.random() < 0.2:
                break
            parent = parent[key]
        parent[key] = chance.choice([None, 0, 10**30, 1.5, "", "\ud800", [], [[]], {}, {"a": 1}, False])
        try:
            loaded = load(json.dumps(data).encode())
        except AutofixError:
            refused += 1
        else:
            inline, entries = place(loaded, DIFF)
            assert len(inline) + len(entries) == len(loaded.items)
            assert summary_body([Entry(item) for item in loaded.items], loaded, COMMENT_LIMIT).encode()
    assert 0 < refused < 400


@pytest.mark.parametrize(
    ("report", "reason"),
    [
        (suggesting(old=("other",)), "the diff shows other text"),
        (suggesting(line=3, old=("c", "d")), "outside the lines"),
        (suggesting(path="b.py"), "does not change"),
        (suggesting(new=("x" * 70_000,)), "too long"),
        (GOOD._replace(blobs=(Blob("a.py", "other"),)), "differs from the one in the commit"),
    ],
)
def test_a_suggestion_that_does_not_fit_the_diff_goes_to_the_summary(report, reason):
    inline, (entry,) = place(report, DIFF)
    assert inline == []
    assert reason in entry.reason
