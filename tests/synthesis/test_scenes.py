import numpy as np
import pytest

from edgewhale.synthesis import confusers, noise
from edgewhale.synthesis.calls import KINDS, simulate_call
from edgewhale.synthesis.scenes import add_sound, band_power
from edgewhale.synthesis.sea import SimulatedSea


@pytest.mark.parametrize("kind", KINDS)
def test_most_of_a_calls_energy_is_in_its_box(kind):
    rng, shares = np.random.default_rng(0), []
    for _ in range(30):
        sound = simulate_call(rng, kind)
        power = np.abs(np.fft.rfft(sound.samples[: round(sound.end_s * 1000)], 32_000)) ** 2
        inside = power[round(32 * sound.low_hz) : round(32 * sound.high_hz)].sum() / 16_000
        shares.append(inside / np.sum(sound.samples**2))
    assert np.median(shares) > 0.7


@pytest.mark.parametrize("rate_hz", [250, 2000])
def test_a_sound_is_added_at_the_level_asked_for(rate_hz):
    rng = np.random.default_rng(1)
    before = noise.white(rng, 30 * rate_hz)
    scene = before.copy()
    label = add_sound(scene, rate_hz, simulate_call(rng, "sei.downsweep"), "sei.downsweep", 9, 10)
    added = (scene - before)[round(label.start_s * rate_hz) : round(label.end_s * rate_hz)]
    in_band = (label.high_hz - label.low_hz) / (rate_hz / 2)
    assert band_power(before, rate_hz, label.low_hz, label.high_hz) == pytest.approx(in_band, 0.15)
    assert 10 * np.log10(np.mean(added**2) / in_band) == pytest.approx(10, abs=1)


@pytest.mark.parametrize(
    "make",
    [
        *(noise.ambient, noise.ship, noise.tow, noise.strum, noise.hum, noise.shaft_line),
        *(
            confusers.song,
            confusers.deep_song,
            confusers.clutter,
            confusers.pulse_train,
            confusers.swell,
        ),
        *(confusers.piling, confusers.airguns, confusers.bumps),
    ],
)
def test_noise_has_the_length_asked_for_and_unit_power(make):
    for seed in range(5):
        samples = make(np.random.default_rng(seed), 30_001)
        assert samples.shape == (30_001,)
        assert np.mean(samples**2) == pytest.approx(1, abs=0.01)


def test_the_sea_is_the_same_however_it_is_read():
    whole, pieces = SimulatedSea(3, seed=4), SimulatedSea(3, seed=4)
    read = [pieces.read(count) for count in (1, 40_000, 0, 999, 29_000)]
    np.testing.assert_array_equal(np.concatenate(read, axis=1), whole.read(70_000))
    assert list(pieces.planted) == list(whole.planted)
    assert {call.channel for call in whole.planted} == {1, 2, 3}
    assert max(call.label.start_s for call in whole.planted) < 70
