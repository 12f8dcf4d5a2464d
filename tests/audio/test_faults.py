import numpy as np
import pytest

from edgewhale.audio.faults import REASONS, Inspector, Loss

RATE_HZ = 1000


def sea(channels, seconds):
    return 0.01 * np.random.default_rng(0).standard_normal((channels, seconds * RATE_HZ))


def inspect(audio, chunk=250, **options):
    inspector = Inspector(len(audio), RATE_HZ, **options)
    fed = [inspector.feed(audio[:, at : at + chunk]) for at in range(0, audio.shape[1], chunk)]
    reasons = [REASONS[code] for code in inspector.codes]
    losses = [loss for _, losses in fed for loss in losses] + inspector.finish()
    return np.concatenate([samples for samples, _ in fed], axis=1), losses, reasons


@pytest.mark.parametrize("chunk", [5, 37, 250, 2000])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
def test_samples_that_are_not_finite_are_an_exact_loss_on_their_own_channel(value, chunk):
    audio = sea(3, 3)
    audio[1, 1234:1801] = value
    samples, losses, _ = inspect(audio, chunk)
    assert losses == [Loss((1,), 1234, 1801, "invalid_samples")]
    audio[1, 1234:1801] = 0
    np.testing.assert_array_equal(samples, audio.astype(np.float32))


def test_a_spatter_of_invalid_samples_is_one_loss_and_not_a_flood():
    audio = sea(2, 10)
    audio[:, 1000::7] = np.nan
    _, losses, reasons = inspect(audio)
    assert [(loss.rows, loss.start) for loss in losses] == [((0, 1), 1000)]
    assert reasons == ["invalid_samples"] * 2


@pytest.mark.parametrize("constant", [0, 0.3, 1])
def test_a_constant_channel_is_dead(constant):
    audio = sea(2, 6)
    audio[0, 2000:] = constant
    _, losses, reasons = inspect(audio)
    assert reasons == ["dead", None]
    assert losses == [Loss((0,), 2000, 6000, "dead")]


def test_a_channel_comes_back_to_life_and_a_short_silence_is_nothing():
    audio = sea(2, 6)
    audio[0, 1000:5000] = audio[1, 1000:2000] = 0
    _, losses, reasons = inspect(audio)
    assert reasons == [None, None]
    assert losses == [Loss((0,), 1000, 5000, "dead")]


def test_the_converters_own_noise_is_dead_below_a_given_level():
    audio = sea(2, 4) * [[1e-3], [1]]
    assert inspect(audio)[2] == [None, None]
    assert inspect(audio, dead_below_dbfs=-80)[2] == ["dead", None]


def test_clipping_is_sitting_on_the_rail_and_not_being_loud():
    loud = 100 * sea(1, 4)[0]
    one_click = sea(1, 4)[0]
    one_click[3500] = 1
    _, losses, reasons = inspect(np.stack([loud.clip(-1, 1), loud, one_click]))
    assert reasons == ["clipped", None, None]
    assert losses == []


@pytest.mark.parametrize("dtype", ["<i2", ">i2", "<i4"])
def test_the_level_of_integers_is_against_full_scale_and_leaves_out_an_offset(dtype):
    tone = 0.2 + 0.1 * np.sqrt(2) * np.sin(np.arange(RATE_HZ) * 0.7)
    inspector = Inspector(1, RATE_HZ)
    inspector.feed((tone[None] * np.iinfo(dtype).max).astype(dtype))
    assert inspector.level_dbfs[0] == pytest.approx(-20, abs=0.05)
