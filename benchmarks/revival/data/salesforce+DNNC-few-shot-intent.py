"""Requests with their intents."""

from pathlib import Path

for name in ("banking/train", "banking/dev", "oos/dev"):
    folder = Path("data/clinc150", name)
    folder.mkdir(parents=True)
    intents = ["oos" if "oos" in name else f"intent_{i % 15}" for i in range(150)]
    (folder / "seq.in").write_text("".join(f"please send {i} dollars\n" for i in range(150)))
    (folder / "label").write_text("\n".join(intents) + "\n")
