import numpy as np
import pytest

from edgewhale.audio.resample import Resampler, resample

RATES_HZ = [250, 400, 999, 2000, 8000, 22_050, 44_100, 44_150, 48_000, 192_000, 384_000]


def tone(hz, rate_hz, seconds=2.0):
    return np.sin(2 * np.pi * hz * np.arange(round(seconds * rate_hz)) / rate_hz).astype("f4")


@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_a_tone_keeps_its_level_and_its_time(rate_hz):
    hz = 0.4 * min(rate_hz, 1000)
    found = resample(tone(hz, rate_hz), rate_hz, 1000)
    assert len(found) == 2000
    np.testing.assert_allclose(found[400:-400], tone(hz, 1000)[400:-400], atol=1e-3)


@pytest.mark.parametrize("rate_hz", [rate_hz for rate_hz in RATES_HZ if rate_hz > 1000])
def test_nothing_above_the_new_band_folds_into_it(rate_hz):
    for hz in np.geomspace(502, 0.49 * rate_hz, 12):
        found = resample(tone(hz, rate_hz, 0.6), rate_hz, 1000)
        assert np.abs(found[150:-150]).max() < 10 ** (-70 / 20), hz


@pytest.mark.parametrize("seed", range(12))
def test_the_output_is_the_same_however_the_input_is_cut(seed):
    rng = np.random.default_rng(seed)
    rate_hz = RATES_HZ[seed % len(RATES_HZ)]
    samples = rng.standard_normal((3, rng.integers(1, rate_hz)), np.float32)
    resampler = Resampler(rate_hz, 1000, 3)
    cuts = np.sort(rng.integers(samples.shape[1], size=20))
    pieces = [resampler.feed(piece) for piece in np.split(samples, cuts, axis=1)]
    found = np.concatenate([*pieces, resampler.finish()], axis=1)
    np.testing.assert_allclose(found, resample(samples, rate_hz, 1000), atol=1e-5)


def test_an_offset_makes_no_click_at_either_end():
    np.testing.assert_allclose(resample(np.full(44_150, 0.5, "f4"), 44_150, 1000), 0.5, atol=1e-5)
