"""Reviews in the layout of the IMDB data set."""

from pathlib import Path

for split in ("train", "test"):
    for mood, word in {"pos": "good", "neg": "dull"}.items():
        folder = Path("data/aclImdb", split, mood)
        folder.mkdir(parents=True)
        for i in range(40):
            (folder / f"{i}_5.txt").write_text(f"A {word} film in {i} parts.")
