"""One module for each kind of probe, named like it, with `judge(case: Case) -> Evidence`."""
