from dataclasses import replace

import pytest

from edgewhale.benchmark import live
from tests.support.recordings import sea

HELD = live.Trial(1, 2000, 60, 0.1, 130, 1, 9, 1.5, 4, 0.2, gaps=0, shed=())


@pytest.mark.parametrize(
    "flaw",
    [{"gaps": 1}, {"shed": ("console",)}, {"latency_s": 2.1}, {"tonal_latency_s": 5.1}],
    ids=str,
)
def test_a_gap_shed_work_or_a_late_call_means_that_the_channels_were_not_held(flaw):
    assert HELD.held
    assert not replace(HELD, **flaw).held


@pytest.mark.parametrize("limit", [700, 2500, 4000])
def test_the_search_closes_in_on_the_capacity_from_below(monkeypatch, limit):
    def trial(sound, rate_hz, channels, seconds):
        return replace(HELD, channels=channels, cores=channels / 2500, gaps=channels > limit)

    monkeypatch.setattr(live, "pipe_trial", trial)
    monkeypatch.setattr(live, "cores", lambda: 2)
    assert 0.8 * limit < live.most_held(live.capacity(sea(1), 2000)).channels <= limit


def test_a_trial_times_the_real_daemons_calls(monkeypatch):
    monkeypatch.setattr(live, "_SETTLE_S", 0.5)
    trial = live.pipe_trial(sea(4, [1]), 2000, channels=4, seconds=4)
    assert min(trial.cores, trial.memory_mb, trial.start_s) > 0
    assert (trial.latency_s is None) == (trial.calls == 0)
