from types import SimpleNamespace

import numpy as np
import pytest

from edgewhale.audio.sources import timeline
from edgewhale.audio.sources.timeline import Timeline

UTC = 1.8e9
SECOND = np.zeros((1, 1000))


@pytest.fixture
def clocks(monkeypatch):
    clocks = SimpleNamespace(steady_s=50.0, utc_offset_s=UTC - 50)
    monkeypatch.setattr(timeline, "steady_s", lambda: clocks.steady_s)
    wall = SimpleNamespace(time=lambda: clocks.steady_s + clocks.utc_offset_s)
    monkeypatch.setattr(timeline, "time", wall)
    return clocks


def listen(line, clocks, seconds):
    """Gives the last second's own count, and its time from `UTC`."""
    for _ in range(seconds):
        clocks.steady_s += 1
        audio = line.stamp(SECOND, clocks.steady_s)
    return audio.start_s, audio.zero_utc + audio.start_s - UTC


@pytest.mark.parametrize(("counts_gaps", "start_s"), [(True, 17), (False, 10)])
def test_a_cards_seconds_go_on_through_a_gap_and_a_pipes_do_not(clocks, counts_gaps, start_s):
    line = Timeline("bow", 1000, counts_gaps=counts_gaps)
    assert listen(line, clocks, 10) == (9, 9)
    line.interrupt()
    clocks.steady_s += 7
    assert listen(line, clocks, 1) == (start_s, 17)


def test_a_clock_set_after_a_power_cut_moves_the_time_of_day_and_not_the_count(clocks):
    line = Timeline("bow", 1000, counts_gaps=True)
    listen(line, clocks, 10)
    clocks.utc_offset_s += 86_400
    assert listen(line, clocks, 1) == (10, 86_410)


def test_audio_lost_unannounced_is_told_once_and_the_stamps_catch_up(clocks):
    line = Timeline("bow", 1000, counts_gaps=True)
    listen(line, clocks, 10)
    clocks.steady_s += 2
    lost_s = []
    for _ in range(10):
        clocks.steady_s += 1
        lost_s.append(line.stamp(SECOND, clocks.steady_s).lost_s)
    assert sorted(lost_s)[-2:] == [0, 2]
    assert listen(line, clocks, 1) == (22, 22)
