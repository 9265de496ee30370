"""Most real scripts cannot run in the verifier. Their fixes are still judged, from the statement alone."""

import pytest
from support.projects import write_files

from autofix import Options
from autofix.engine.run import run

HEAD = "import absent_package\nimport transformers\n\n\n"
TRAINER = "class T(transformers.Trainer):\n    def f(self, b):\n"
PARSER = (
    "def main():\n    transformers.HfArgumentParser(transformers.TrainingArguments).parse_args_into_dataclasses()\n"
)


@pytest.mark.parametrize(
    ("code", "status"),
    [
        (
            "def f(a):\n    transformers.TrainingArguments(a.out, seed=a.seed + 1, evaluation_strategy='epoch')\n",
            "confirmed",
        ),
        ("def f(a):\n    transformers.TrainingArguments(a.out, evaluation_strategy=a.when)\n", "checked"),
        (
            "def f(m, r, tokenizer):\n    transformers.Trainer(m, eval_dataset=r + 1, tokenizer=tokenizer)\n",
            "confirmed",
        ),
        ("def f(a):\n    transformers.AutoConfig.from_pretrained(a.name, use_auth_token=a.token)\n", "checked"),
        ("class T(transformers.Trainer):\n    def f(self):\n        return self.tokenizer\n", "checked"),
        (
            "class M(transformers.PreTrainedModel):\n    def f(self, m):\n        self.get_head_mask(m, m.n)\n",
            "checked",
        ),
        ("def f(a):\n    transformers.AutoModel.from_pretrained(a.name, use_auth_token=a.token)\n", "checked"),
        ("from transformers import LogitsWarper\ndef f(a):\n    return isinstance(a, LogitsWarper)\n", "confirmed"),
        (TRAINER + "        if self.use_apex:\n            b.scale()\n        else:\n            b.go()\n", "checked"),
        (TRAINER + "        return not self.args.group_by_length\n", "checked"),
        (PARSER, "checked"),
    ],
)
def test_verdict(code, status, tmp_path, verifier):
    launcher = "python train.py --no_cuda --colour red\n"
    write_files(tmp_path, {"train.py": HEAD + code, "run.sh": launcher})
    options = Options(select=["migration"], verify=True, cache=False, offline=True)
    (result,) = run([tmp_path], options, verifier=verifier).findings
    assert result.verdict.status in (status, "confirmed"), result.verdict
