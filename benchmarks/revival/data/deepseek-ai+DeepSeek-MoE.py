"""Instructions with their answers."""

import pandas as pd

rows = [{"instruction": f"Add 3 to {i}.", "output": f"The sum is {i + 3}."} for i in range(256)]
pd.DataFrame(rows).to_parquet("finetune/rows.parquet")
