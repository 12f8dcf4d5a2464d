import numpy as np
import pytest

from edgewhale.audio.clock import TOLERANCE_S, SampleClock

RATE_HZ, BLOCK = 48_000, 12_288
UTC = 1.8e9


def deliver(clock, seconds, true_hz=RATE_HZ, jitter_s=0.03, late_s=0.0):
    """Blocks from a card that really runs at `true_hz`. Gives every slip that was corrected."""
    rng = np.random.default_rng(0)
    slips = []
    for _ in range(round(seconds * true_hz / BLOCK)):
        arrived_s = (clock.frames + BLOCK) / true_hz + late_s + rng.exponential(jitter_s)
        slips.append(clock.advance(BLOCK, arrived_s, UTC).slip_s)
    return [slip for slip in slips if slip]


def test_late_arrivals_never_move_the_stamps():
    clock = SampleClock(RATE_HZ, 0, UTC)
    assert deliver(clock, 3600) == []
    assert clock.start_utc == UTC
    assert clock.measured_rate_hz is None


@pytest.mark.parametrize("ppm", [50, -50])
def test_a_drifting_card_stays_on_time(ppm):
    clock, true_hz = SampleClock(RATE_HZ, 0, UTC), RATE_HZ * (1 + ppm * 1e-6)
    slips = deliver(clock, 4 * 3600, true_hz)
    assert sum(slips) == pytest.approx(-ppm * 1e-6 * 4 * 3600, abs=2 * TOLERANCE_S)
    assert clock.end_steady_s == pytest.approx(clock.frames / true_hz, abs=2 * TOLERANCE_S)
    assert clock.measured_rate_hz is None


@pytest.mark.parametrize("step_s", [86_400 * 365.0, -3600.0])
def test_a_step_of_the_clock_is_followed_at_once_and_is_not_lost_audio(step_s):
    clock = SampleClock(RATE_HZ, 0, UTC)
    correction = clock.advance(BLOCK, BLOCK / RATE_HZ, UTC + step_s)
    assert (correction.step_s, correction.slip_s) == (step_s, 0)
    assert clock.start_utc == UTC + step_s


@pytest.mark.parametrize(("said_hz", "true_hz"), [(48_000, 44_100), (44_100, 48_000)])
def test_a_card_at_another_rate_is_measured(said_hz, true_hz):
    clock = SampleClock(said_hz, 0, UTC)
    deliver(clock, 14, true_hz, jitter_s=0.01)
    assert clock.measured_rate_hz == pytest.approx(true_hz, rel=0.005)


def test_a_second_lost_unannounced_is_a_slip_and_not_a_change_of_rate():
    clock = SampleClock(RATE_HZ, 0, UTC)
    deliver(clock, 10)
    assert deliver(clock, 8, late_s=1) == [pytest.approx(1, abs=TOLERANCE_S)]
    assert clock.measured_rate_hz is None


def test_a_live_backlog_is_put_back_in_its_place_once_the_audio_keeps_real_time():
    clock = SampleClock(RATE_HZ, 0, UTC)
    clock.advance(30 * RATE_HZ, 0, UTC)
    assert deliver(clock, 9, late_s=-30) == []
    assert deliver(clock, 5, late_s=-30) == [pytest.approx(-30, abs=TOLERANCE_S)]


def test_audio_poured_in_faster_than_real_time_keeps_its_own_count():
    clock = SampleClock(RATE_HZ, 0, UTC)
    assert deliver(clock, 30, true_hz=20 * RATE_HZ) == []
    assert clock.start_utc == UTC
