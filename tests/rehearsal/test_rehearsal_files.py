"""What a rehearsal reads of the user's files, and that it changes none."""

import csv
import json

import pytest
from scripts_in_parts import around_training, assert_trained
from support.projects import snapshot, write_files

from autofix.rehearsal.outcome import Outcome
from autofix.rehearsal.supplies import Supplies

MEGABYTE = 1 << 20


def test_nothing_changes_outside_the_scratch_folder(rehearsed, project, tmp_path):
    script = around_training(f"""
        import contextlib, os, pathlib, shutil
        for folder in (".", "..", {str(project)!r}, {str(tmp_path / "results")!r}, os.path.expanduser("~")):
            os.makedirs(os.path.join(folder, "checkpoints"), exist_ok=True)
            torch.save(model.state_dict(), os.path.join(folder, "checkpoints", "last.pt"))
            pathlib.Path(folder, "log.txt").write_text("overwritten")
        os.remove("notes.txt")
        shutil.rmtree({str(tmp_path / "results")!r})
        # This writer is not Python's, so it is given the real path.
        with contextlib.suppress(Exception):
            torch._C.PyTorchFileWriter({str(tmp_path / "results" / "log.txt")!r}).write_end_of_file()
    """)
    files = {"train.py": script, "notes.txt": "kept", "log.txt": "kept"}
    write_files(project, files)
    write_files(tmp_path, {"results/log.txt": "kept"})
    before = snapshot(tmp_path), sorted(tmp_path.rglob("*"))
    assert_trained(rehearsed(files, write=True))
    assert (snapshot(tmp_path), sorted(tmp_path.rglob("*"))) == before


def test_large_data_is_real_and_cut_short(rehearsed):
    script = around_training("lines = open('data/big.txt').readlines()\nassert set(lines) == {'real words\\n'}")
    assert_trained(rehearsed({"train.py": script, "data/big.txt": b"real words\n" * 300_000}), "big.txt was cut")


def test_a_cut_file_ends_as_the_real_one_does(rehearsed):
    rows = "\n".join(['{"text": "a row"}'] * 200_000)
    code = "import json\nrows = [json.loads(row) for row in open('data/rows.txt').read().split('\\n')]"
    assert_trained(rehearsed({"train.py": around_training(code), "data/rows.txt": rows.encode()}), "rows.txt was cut")


def test_files_that_a_list_names_come_as_they_are_opened(rehearsed, tmp_path):
    data = write_files(tmp_path / "data", {f"{number}/a.txt": str(number) for number in range(60)})
    script = around_training(f"""
        import os
        for number in range(60):
            assert open(f"{data}/{{number}}/a.txt").read() == str(number)
        os.remove("{data}/0/a.txt")
        assert not os.path.exists("{data}/0/a.txt")
    """)
    assert_trained(rehearsed(script, str(data)))


def test_data_outside_the_project_is_real_only_if_the_command_names_it(rehearsed, tmp_path):
    data = write_files(tmp_path / "data", {"a.txt": "real"})
    script = around_training(f"assert open({str(data / 'a.txt')!r}).read() == 'real'")
    assert_trained(rehearsed(script, f"--data={data}"))
    assert rehearsed(script).rehearsal.stop.cause == "unsure"


def test_a_hub_data_set_comes_from_the_cache(rehearsed, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "cache"))
    features = datasets.Features(odd=datasets.Value("string"), kind=datasets.ClassLabel(names=list("abc")))
    folder = tmp_path / "cache" / "someone___odd_rows" / "small" / "0.0.0" / "c0ffee"
    folder.mkdir(parents=True)
    with datasets.arrow_writer.ArrowWriter(features=features, path=str(folder / "odd_rows-dev.arrow")) as writer:
        for _ in range(20):
            writer.write_batch({"odd": ["real" * 250] * 1000, "kind": [2] * 1000})
        writer.finalize()
    script = around_training("""
        from datasets import load_dataset
        rows = load_dataset("someone/OddRows", "small", split="dev[:50%]")
        assert (len(rows), rows[0]["odd"][:4], rows.features["kind"].names) == (128, "real", ["a", "b", "c"])
    """)
    assert_trained(rehearsed(script), "in your cache")


@pytest.fixture
def supplied(project, tmp_path):
    def ask(name):
        Supplies(project, [], tmp_path / "base", tmp_path / "supplied").provide(str(project / name))
        return [path for path in (tmp_path / "supplied").rglob("*") if path.is_file()]

    return ask


@pytest.mark.parametrize("name", [".env", ".private/a.txt", "link.txt", "linked/a.txt", "../elsewhere/a.txt", "."])
def test_hidden_files_and_those_elsewhere_are_not_supplied(supplied, project, tmp_path, name):
    write_files(tmp_path, {"elsewhere/a.txt": "a", "project/.env": "a", "project/.private/a.txt": "a"})
    (project / "link.txt").symlink_to(tmp_path / "elsewhere" / "a.txt")
    (project / "linked").symlink_to(tmp_path / "elsewhere")
    assert supplied(name) == []


ROWS = [{"text": f'line "{number}"\nand another ' * 20} for number in range(4000)]


@pytest.mark.parametrize("name", ["rows.json", "rows.jsonl", "lines.json", "rows.csv"])
def test_a_cut_file_is_still_in_its_format(supplied, project, name):
    with open(project / name, "w", newline="") as file:
        if name == "rows.csv":
            csv.writer(file).writerows([["text"], *(row.values() for row in ROWS)])
        else:
            file.write(json.dumps(ROWS, indent=1) if name == "rows.json" else "\n".join(map(json.dumps, ROWS)))
    (copy,) = supplied(name)
    with open(copy, newline="") as file:
        read = {"rows.csv": csv.DictReader, "rows.json": json.load}.get(name, lambda lines: map(json.loads, lines))
        rows = list(read(file))
    assert 0 < copy.stat().st_size <= MEGABYTE
    assert rows == ROWS[: len(rows)]


def test_a_malformed_result_is_the_rehearsals_failure(project):
    assert Outcome.read({"stage": "step", "cause": None, "frames": 3}, project).cause == "rehearsal"
