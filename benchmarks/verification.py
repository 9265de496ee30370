"""Time to verify the first finding and each further one, against importing a model class in the same run.

Usage: python benchmarks/verification.py [ROUNDS]
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from support.trials import Bench
from support.wheels import unpacked_wheel

from autofix.model import Verdict
from autofix.options import Options
from autofix.rules import probes
from autofix.verify.verifier import Verifier

PEER = "from transformers import GPT2LMHeadModel"
MOST_TIMES_THE_PEER, MOST_SECONDS_FURTHER = 1.5, 1.0
FROM_SCRATCH = """
from transformers import GPT2Config, GPT2LMHeadModel, GPT2Tokenizer, TextDataset, Trainer
tokenizer = GPT2Tokenizer.from_pretrained("gpt2")
model = GPT2LMHeadModel(GPT2Config(vocab_size=10000, n_positions=256, n_embd=512, n_layer=12, n_head=8))
stories = TextDataset(tokenizer=tokenizer, file_path="stories.txt", block_size=256)
Trainer(model=model, train_dataset=stories).train()
"""


def vocabulary(bench: Bench) -> Verdict:
    bench.write(FROM_SCRATCH)
    probe = probes.accepts_tokens(tokenizer=bench.span('GPT2Tokenizer.from_pretrained("gpt2")'))
    return bench.judge("10000", "len(tokenizer)", probe)


def split_view(bench: Bench) -> Verdict:
    source = unpacked_wheel("transformers==3.4.0") / "transformers" / "modeling_deberta.py"
    (bench.root / source.name).write_bytes(source.read_bytes())
    other = bench.finding("value_layer += ", "value_layer = value_layer + ")
    return bench.judge("query_layer += ", "query_layer = query_layer + ", probes.same_results(), others=(other,))


def keyword(bench: Bench) -> Verdict:
    strategy = "TrainingArguments('out', evaluation_strategy='epoch').eval_strategy"
    bench.write(f"from transformers import TrainingArguments\n{strategy}")
    probe = probes.works("unexpected keyword", at=bench.span(strategy), equals="'epoch'")
    return bench.judge("evaluation_strategy", "eval_strategy", probe)


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def measure(trial: Callable[[Bench], Verdict]) -> tuple[float, float, float]:
    """The peer's time, the first finding's with the worker's start, and a further one's."""
    peer = seconds(lambda: subprocess.run([sys.executable, "-c", PEER], check=True))
    with tempfile.TemporaryDirectory() as folder, Verifier(Options()) as verifier:

        def verify() -> None:
            verdict = trial(Bench(verifier, Path(folder)))
            if verdict.status != "confirmed":
                sys.exit(f"{trial.__name__}: {verdict.detail}")

        return peer, seconds(verify), statistics.median(seconds(verify) for _ in range(3))


def main() -> int:
    rounds, missed = int(sys.argv[1]) if len(sys.argv) > 1 else 3, False
    print("| Finding | Import | First | Ratio | Each further |\n|---|---|---|---|---|")
    for trial in (split_view, vocabulary, keyword):
        peer, first, further = map(statistics.median, zip(*(measure(trial) for _ in range(rounds)), strict=True))
        print(f"| {trial.__name__} | {peer:.1f} s | {first:.1f} s | {first / peer:.2f} | {further:.2f} s |", flush=True)
        missed |= first > MOST_TIMES_THE_PEER * peer or further > MOST_SECONDS_FURTHER
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
