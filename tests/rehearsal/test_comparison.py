"""`--as-of`: the original on old releases against the fixed script on today's."""

import http.server
import json
import os
import sysconfig
import threading

import pytest
from support.projects import autofix, inside, write_files

from autofix.past import uv
from autofix.past.differences import differences, explained
from autofix.rehearsal.stage import LIMITS, Stage

SCRIPT = """
import numpy as np
import torch

inputs = torch.tensor(np.arange(24, dtype=np.int).reshape(6, 4) % 5)
model = torch.nn.Sequential(torch.nn.Embedding(5, 3), torch.nn.Dropout(0.1), torch.nn.Linear(3, 5))
model[2].weight = model[0].weight
optimizer = torch.optim.AdamW(model.parameters(), lr=0.1, weight_decay=0.0)
schedule = torch.optim.lr_scheduler.StepLR(optimizer, 50)
for batch in torch.utils.data.DataLoader(inputs, batch_size=2, shuffle=True):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(batch).flatten(0, 1), batch.flatten(), ignore_index=0)
    loss.backward()
    optimizer.step()
    schedule.step()
"""
LOADING = """
import torch, transformers

precision = "float32"
config = transformers.BertConfig(vocab_size=9, hidden_size=4, num_attention_heads=1, num_hidden_layers=1)
transformers.BertModel(config).save_pretrained("made")
open("made/model.safetensors", "w").close()
model = transformers.AutoModel.from_pretrained("made", dtype=precision)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
model(torch.tensor([[1, 2]]))[1].sum().backward()
optimizer.step()
"""


@pytest.fixture
def trap():
    """An index that nothing may ask."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/simple", asked
        server.shutdown()


def compared(project, *flags):
    result = autofix(project, "run", "train.py", "--no-verify", "--until", "step", "--format", "json", *flags)
    return json.loads(result.stdout)


def test_fixed_script_matches_the_past_and_the_tree_chooses_no_download(project, sandbox, trap, monkeypatch):
    address, asked = trap
    files = {
        "train.py": SCRIPT + "if False:\n    import only_in_the_tree\n",
        "requirements.txt": f"--index-url {address}\nnumpy==1.23.5\nonly-in-the-tree==1.0\n",
        "uv.toml": f'index-url = "{address}"\n',
        "pyproject.toml": f'[tool.uv]\nindex-url = "{address}"\n',
        "pip.conf": f"[global]\nindex-url = {address}\n",
    }
    write_files(project, files)
    questions, compile_ = [], uv._compile
    monkeypatch.setattr(uv, "_compile", lambda *given: questions.append(given) or compile_(*given))
    installed = sorted(os.listdir(sysconfig.get_path("purelib")))

    report = compared(project, "--as-of", "auto", "--write-pins", "pins.txt")
    comparison = report["rehearsal"]["comparison"]
    assert (comparison["status"], comparison["versions"]) == ("same", {"numpy": "1.23.5"}), comparison
    assert [each["verdict"]["evidence"]["oracle"] for each in report["findings"]] == ["old-release"]
    assert "\nnumpy==1.23.5\n" in (project / "pins.txt").read_text()
    assert asked == []
    assert questions
    assert "tree" not in str(questions)
    assert sorted(os.listdir(sysconfig.get_path("purelib"))) == installed

    monkeypatch.setattr(uv, "_run", lambda *arguments: pytest.fail(f"uv ran again: {arguments}"))
    (project / "train.py").write_text((project / "train.py").read_text().replace(", weight_decay=0.0", ""))
    comparison = compared(project, "--as-of", "auto")["rehearsal"]["comparison"]
    assert comparison["status"] == "differs"
    assert "weight_decay was 0.0 and is now 0.01" in comparison["differences"][0]


@pytest.mark.parametrize(
    ("variable", "reason"), [("UV_OFFLINE", "cannot be reached|registry"), ("UV_DEFAULT_INDEX", "registry|no wheel")]
)
def test_without_network_or_wheel_it_is_unavailable(project, sandbox, trap, tmp_path, monkeypatch, variable, reason):
    write_files(project, {"train.py": SCRIPT})
    monkeypatch.setenv("AUTOFIX_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setenv(variable, "1" if variable == "UV_OFFLINE" else trap[0])
    rehearsal = compared(project, "--as-of", "2022-12", "--write-pins", "pins.txt")["rehearsal"]
    assert (rehearsal["trained"], rehearsal["comparison"]["status"]) == (True, "unavailable")
    assert any(words in rehearsal["comparison"]["reason"] for words in reason.split("|"))
    assert not (project / "pins.txt").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("model[2].weight = model[0].weight", "", "is no longer tied"),
        (", ignore_index=0", "", "The loss of step 1"),
        ("optimizer, 50", "optimizer, 60", "step_size=50"),
        ("model[2].weight = ", "model.double()[2].weight = ", "was torch.float32 and is now torch.float64"),
        ("optimizer.zero_grad()", "model.eval().zero_grad()", "Dropout was 0.1 and is now off"),
        ("import torch\n", "import torch\ntorch.manual_seed(7)\n", None),
    ],
)
def test_a_silent_change_is_named(project, sandbox, old, new, cause):
    found = differences_after(project, sandbox, SCRIPT.replace("np.int", "int"), old, new)
    assert cause in found[0] if cause else found == []


def test_a_loading_dtype_counts_although_the_rehearsal_widens_it(project, sandbox):
    found = differences_after(project, sandbox, LOADING, '"float32"', '"bfloat16"')
    assert "was torch.float32 and is now torch.bfloat16" in found[0]


def test_a_layer_that_only_one_side_makes_anew_has_no_other_dtype(project, sandbox):
    anew = "new = torch.nn.Linear(4, 4)\nnew.load_state_dict(model.pooler.dense.state_dict())\nmodel.pooler.dense = new"
    text = LOADING.replace('"float32"', '"bfloat16"')
    found = differences_after(project, sandbox, text, "optimizer = ", f"{anew}\noptimizer = ")
    assert [each for each in found if "dtype" in each] == []


def test_a_known_change_is_named_only_across_its_release():
    seen = "Model (train.py:9) now also gets num_items_in_batch."
    assert "set model_accepts_loss_kwargs = False" in explained(seen, {"transformers": "4.30.2"})
    assert explained(seen, {"transformers": "4.46.3"}) == explained(seen, {"numpy": "1.23.5"}) == seen


def test_another_optimizer_is_named(project, sandbox):
    text = SCRIPT.replace("np.int", "int")
    found = differences_after(project, sandbox, text, "optim.AdamW", "optim.RMSprop")
    assert "It was torch.optim.adamw.AdamW." in found[-1]


def differences_after(project, sandbox, text, old, new):
    script = write_files(project, {"train.py": text}) / "train.py"
    with inside(project):
        stage = Stage(sandbox, script, (), LIMITS, lambda attempt, reached: None)
        before = stage.recorded({}, (), {"parameters": [], "files": []}).record
        wishes = {"parameters": before["listed"], "files": [], "cuts": before["cuts"]}
        now = stage.recorded({script: text.replace(old, new).encode()}, (), wishes).record
    return differences(before, now)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--as-of", "yesterday"], "takes a date"),
        (["--write-pins", "pins.txt"], "needs --as-of"),
        (["--as-of", "auto", "--write-pins", "train.py"], "was not written by autofix"),
    ],
)
def test_bad_options_are_refused(project, flags, complaint):
    result = autofix(write_files(project, {"train.py": SCRIPT}), "run", "train.py", *flags)
    assert (result.exit_code, complaint in result.stderr) == (2, True)
    assert "np.int" in (project / "train.py").read_text()
