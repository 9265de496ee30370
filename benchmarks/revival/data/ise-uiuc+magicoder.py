"""Instructions with their answers."""

import json
from pathlib import Path

rows = [{"instruction": f"Add 3 to {i}.", "response": f"print({i} + 3)"} for i in range(600)]
Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
