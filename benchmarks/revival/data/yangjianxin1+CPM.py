"""Windows of token ids."""

import pickle
from pathlib import Path

Path("data/train.pkl").write_bytes(pickle.dumps([list(range(10 + i, 74 + i)) for i in range(256)]))
