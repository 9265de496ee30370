"""Instructions in Alpaca's format."""

import json
from pathlib import Path

rows = [{"instruction": "Add 3.", "input": str(i), "output": f"The sum is {i + 3}."} for i in range(2600)]
Path("data").mkdir(exist_ok=True)
Path("data/alpaca-tw.json").write_text(json.dumps(rows))
