"""Two runs of the same code have the same digest."""

from autofix.verify.worker.running.digests import Digester


def test_entries_that_are_kept_by_address_are_left_out():
    one, other = object(), object()
    digests = [Digester().digest("table", {id(each): 0, 7: "seven"}) for each in (one, other)]
    assert digests[0] == digests[1] == {"table.keys()": "7", "table[7]": "seven"}
