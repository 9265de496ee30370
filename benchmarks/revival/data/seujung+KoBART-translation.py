"""Korean sentences with their translations."""

from pathlib import Path

Path("data").mkdir(exist_ok=True)
for split in ("train", "test"):
    rows = [f"사과가 {i}개 있다.\tThere are {i} apples.\n" for i in range(64)]
    Path(f"data/{split}.tsv").write_text("kr\ten\n" + "".join(rows), encoding="utf-8")
