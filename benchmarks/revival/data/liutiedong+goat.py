"""Sums with their answers."""

import json
from pathlib import Path

rows = [
    {"instruction": f"{i} + 3", "input": f"{i} + 3", "output": str(i + 3), "answer": str(i + 3)} for i in range(2600)
]
Path("dataset.json").write_text(json.dumps(rows))
