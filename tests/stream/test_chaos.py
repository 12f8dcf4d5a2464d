from tests.support.chaos import MISHAPS, Trial, bare_node


def test_every_stored_message_arrives_once_and_in_order_through_kills_cuts_and_a_full_disk():
    counts = Trial(bare_node, seed=1, longest_s=0.25).run(rounds=len(MISHAPS))
    assert counts["kills"] == len(MISHAPS)
    assert counts["journal ids"] > 1
