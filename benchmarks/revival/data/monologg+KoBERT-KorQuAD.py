"""The first articles of the validation set, as training data."""

import json
from pathlib import Path

whole = json.loads(Path("data/KorQuAD_v1.0_dev.json").read_text(encoding="utf-8"))
for split in ("train", "dev"):
    Path(f"data/KorQuAD_v1.0_{split}.json").write_text(json.dumps(whole | {"data": whole["data"][:3]}))
