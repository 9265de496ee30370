"""Sentences, and scored pairs of them."""

import json
from pathlib import Path

for folder in ("cnsd-snli", "STS-B"):
    Path("datasets", folder).mkdir(parents=True, exist_ok=True)
rows = [json.dumps({"origin": f"有{i}个人在跑步"}) + "\n" for i in range(10_000)]
Path("datasets/cnsd-snli/train.txt").write_text("".join(rows))
for split in ("train", "dev", "test"):
    pairs = [f"{i}||有{i}个人在跑步||{i}个人在走路||{i % 6}\n" for i in range(128)]
    Path(f"datasets/STS-B/cnsd-sts-{split}.txt").write_text("".join(pairs), encoding="utf-8")
