"""Dialogues of token ids."""

import json
from pathlib import Path

dialogues = [[list(range(100 + i + turn, 108 + i + turn)) for turn in range(4)] for i in range(48)]
for folder in (Path("data"), Path("data/gpt2")):
    folder.mkdir(exist_ok=True)
    for split in ("train", "valid"):
        (folder / f"{split}_ids.json").write_text(json.dumps(dialogues))
