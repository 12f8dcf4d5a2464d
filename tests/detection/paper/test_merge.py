import itertools

from edgewhale.detection.call import Call
from edgewhale.detection.paper.merge import Merger, Sighting


def seen(start_s, end_s, score=0.95, kind="fin.pulse", band_hz=(16, 26), whole=True, channel=1):
    call = Call(channel, *kind.split("."), score, start_s, end_s, *band_hz, 10, "model")
    return Sighting(call, whole, strong=score >= 0.9)


def merged(blocks, last_s=30):
    """`blocks` gives the sightings in the five-second block that ends at each second."""
    merger = Merger(block_s=5, wait_s=0.6)
    told = [call for s in range(5, last_s + 1) for call in merger.advance(blocks.get(s, []), s)]
    return told + merger.finish(last_s)


def test_the_best_sighting_stands_for_a_call():
    best = seen(7.6, 8.6, 0.99)
    assert merged({9: [seen(7.5, 8.7)], 10: [best], 11: [seen(7.4, 8.4)]}) == [best.call]


def test_two_species_at_once_are_two_calls_but_two_names_for_one_sound_are_one():
    sei = seen(7, 8, 0.99, "sei.downsweep", (30, 85))
    rival = seen(7, 8.2, 0.92, "blue.downsweep", (33, 80))
    pulse, elsewhere = seen(7, 8), seen(7, 8, channel=2)
    assert merged({9: [rival, sei, pulse, elsewhere]}) == [sei.call, pulse.call, elsewhere.call]


def test_a_fragment_at_a_blocks_edge_needs_confirming():
    assert merged({9: [seen(8.3, 9, whole=False)]}) == []


def test_a_weak_sighting_neither_changes_nor_repeats_a_strong_one():
    strong = seen(7.6, 8.6)
    assert merged({9: [seen(7.2, 8.6, 0.3)], 10: [strong], 11: [seen(7, 9, 0.5)]}) == [strong.call]


def test_a_sound_that_never_stops_is_told_in_parts_that_tile_it():
    blocks = {s: [seen(s - 5, s, kind="blue.tonal", whole=False)] for s in range(5, 200)}
    parts = merged(blocks, last_s=199)
    assert (parts[0].start_s, parts[-1].end_s) == (0, 199)
    assert all(a.end_s == b.start_s for a, b in itertools.pairwise(parts))
    assert all(part.end_s - part.start_s <= 41 and part.score == 0.95 for part in parts)
