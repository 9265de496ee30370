"""Records what examples of removed behaviour gave on the last releases of torch that had it.

Run it with the interpreter of each release that `tests/pytorch/old_torch.json` names. It needs only torch, and fills in
`gives` for that release's examples. An example sets `result`, and makes its inputs with `numbers`.
"""

import json
import warnings
from pathlib import Path
from typing import Any

import torch

RECORDS = Path(__file__).resolve().parents[1] / "tests" / "pytorch" / "old_torch.json"


def described(value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return [described(member) for member in value]
    kind = "float" if value.is_floating_point() else "integer"
    return {"kind": kind, "shape": list(value.shape), "values": [round(each, 4) for each in value.flatten().tolist()]}


def main() -> None:
    warnings.simplefilter("ignore")
    records = json.loads(RECORDS.read_text())
    for example in records["examples"]:
        if torch.__version__.startswith(example["release"]):
            variables = {}
            exec(records["prelude"] + example["code"], variables)
            example["gives"] = described(variables["result"])
    examples = ",\n".join(map(json.dumps, records["examples"]))
    RECORDS.write_text(f'{{"prelude": {json.dumps(records["prelude"])},\n"examples": [\n{examples}\n]}}\n')


if __name__ == "__main__":
    main()
