from dataclasses import astuple, replace

import numpy as np
import pytest

from edgewhale.audio.resample import resample
from edgewhale.detection import GRID_S, HISTORY_S
from edgewhale.detection.analyser import Analyser
from edgewhale.detection.cascade.denoiser import denoise
from edgewhale.detection.files import calls_in
from edgewhale.detection.models import DEFAULT_MODELS, load_model
from edgewhale.synthesis.sea import SimulatedSea
from tests.support.recordings import near, sea

RATE_HZ = 2000
MODELS = [load_model(name) for name in DEFAULT_MODELS]
T = np.arange(90 * RATE_HZ) / RATE_HZ


def detect(samples, rate_hz=RATE_HZ, min_score=None, models=MODELS):
    rows = np.atleast_2d(samples).astype(np.float32)
    return calls_in([rows], models, rate_hz, len(rows), min_score)


def assert_same(found, expected):
    assert expected
    assert [astuple(call) for call in found] == [
        pytest.approx(astuple(call), abs=0.01) for call in expected
    ]


def tone(hz):
    return np.sin(2 * np.pi * hz * T)


def with_drop_outs(samples):
    for at_s, seconds in [(5, 0.02), (12, 0.3), (20, 1), (31, 3), (50, 12), (70, 0.1)]:
        samples[at_s * RATE_HZ :][: round(seconds * RATE_HZ)] = 0
    return samples


@pytest.mark.parametrize("seed", range(4))
def test_the_calls_are_the_same_however_the_audio_is_cut(seed):
    rng = np.random.default_rng(seed)
    samples = SimulatedSea(4, seed).read(40_000)
    chunks = np.split(samples, np.sort(rng.integers(40_000, size=rng.integers(5, 300))), axis=1)
    assert_same(calls_in(chunks, MODELS, 1000, 4), detect(samples, 1000))


def test_a_channel_gives_the_same_calls_alone_as_among_others():
    samples = SimulatedSea(4, seed=7).read(40_000)
    third = [replace(call, channel=1) for call in detect(samples, 1000) if call.channel == 3]
    assert_same(third, detect(samples[2], 1000))


def test_no_call_depends_on_audio_older_than_the_stated_history():
    samples = SimulatedSea(4, seed=3).read((GRID_S + HISTORY_S + 40) * 1000)
    whole = [call for call in detect(samples, 1000) if call.start_s > GRID_S + HISTORY_S]
    shard = [
        replace(call, start_s=call.start_s + GRID_S, end_s=call.end_s + GRID_S)
        for call in detect(samples[:, GRID_S * 1000 :], 1000)
        if call.start_s > HISTORY_S
    ]
    assert_same(shard, whole)


def test_a_lower_min_score_only_adds_calls():
    samples = SimulatedSea(4, seed=5).read(60_000)
    thresholds = {c.kind: c.threshold for model in MODELS for c in model.manifest.calls}
    every = detect(samples, 1000, min_score=0)
    passing = [call for call in every if call.score >= thresholds[call.kind]]
    assert len(every) > len(passing)
    assert_same(passing, detect(samples, 1000))


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: 0 * T, id="silence"),
        pytest.param(lambda: 0 * T + 0.3, id="an offset"),
        pytest.param(lambda: sea(90) + 0.3, id="noise on an offset"),
        pytest.param(lambda: 0.5 * tone(50), id="bare hum"),
        pytest.param(lambda: sea(90) + 0.1 * tone(60) + 0.03 * tone(180), id="hum in noise"),
        pytest.param(lambda: 0.5 * tone(18), id="a bare shaft line"),
        pytest.param(lambda: sea(90) + 0.003 * tone(18), id="a faint shaft line"),
        pytest.param(lambda: sea(90) + 0.05 * tone(18), id="a loud shaft line"),
        pytest.param(lambda: (300 * sea(90)).clip(-1, 1), id="clipping"),
        pytest.param(lambda: with_drop_outs(sea(90)), id="drop-outs"),
        pytest.param(lambda: with_drop_outs(sea(90) + 0.1), id="drop-outs on an offset"),
        pytest.param(lambda: sea(90) * (T > 20), id="a late start"),
        pytest.param(lambda: sea(90) * np.where((T > 30) & (T < 60), 10, 0.1), id="gain steps"),
    ],
)
def test_faults_and_steady_sounds_give_no_call(make):
    assert detect(make()) == []


def test_starting_up_gives_no_call():
    assert detect(sea(1200).reshape(200, -1)) == []


@pytest.mark.parametrize("gain", [0.01, 100])
def test_a_gain_of_40_db_changes_nothing(gain):
    samples = SimulatedSea(4, seed=1).read(40_000)
    assert_same(detect(samples * gain, 1000), detect(samples, 1000))


@pytest.mark.parametrize("gain", [0.01, 100])
def test_a_call_soon_after_a_step_in_gain_is_found(gain):
    samples = sea(40, [24]) * np.where(T[: 40 * RATE_HZ] > 20, gain, 1)
    assert [call.start_s for call in detect(samples)] == near([24])


@pytest.mark.parametrize("first_s", [10, 10.1, 10.2, 10.3, 10.4])
def test_two_upcalls_a_second_apart_are_two(first_s):
    starts_s = [first_s, first_s + 1]
    assert [call.start_s for call in detect(sea(20, starts_s))] == near(starts_s)


@pytest.mark.parametrize(("seconds", "at_s"), [(2, 0.5), (20, 0), (20, 19), (1.2, 0.1)])
def test_a_call_at_the_edge_of_a_file_is_found(seconds, at_s):
    [call] = detect(sea(seconds, [at_s]))
    assert 0 <= call.start_s < at_s + 0.3
    assert at_s + 0.7 < call.end_s <= seconds


def test_an_upcalls_box_and_level_are_measured():
    [call] = detect(sea(30, [20]))
    assert (call.start_s, call.end_s) == pytest.approx((19.9, 21.1), abs=0.2)
    assert (call.low_hz, call.high_hz) == pytest.approx((88, 212), abs=20)
    # The call has a power of 3.7e-5 over its box, and the noise 1.24e-5 in that band.
    assert call.snr_db == pytest.approx(10 * np.log10(1 + 3.7 / 1.24), abs=1.5)


@pytest.mark.parametrize("at_s", [3, 40])
def test_a_blue_whale_tone_of_20_seconds_is_one_call(at_s):
    swell = np.minimum(T - at_s, at_s + 20 - T).clip(0, 1)
    [call] = detect(sea(90) + 0.004 * swell * tone(17.5))
    assert (call.species, call.call) == ("blue", "tonal")
    assert (call.start_s, call.end_s) == pytest.approx((at_s, at_s + 20), abs=4)
    assert call.low_hz < 17.5 < call.high_hz < 25


def test_a_call_is_settled_within_a_second_and_a_half_of_its_end():
    samples = sea(60, [10, 20.1, 30.2, 40.3, 50.4])[None]
    analyser, waits_s = Analyser(MODELS, RATE_HZ, 1), []
    for at in range(0, samples.shape[1], 100):
        calls = analyser.feed(samples[:, at : at + 100])
        waits_s += [(at + 100) / RATE_HZ - call.end_s for call in calls]
    assert len(waits_s) == 5
    assert max(waits_s) < 1.5


def test_a_slow_source_runs_the_models_that_it_can():
    samples = resample(SimulatedSea(2, seed=2).read(40_000), 1000, 250)
    assert {call.species for call in detect(samples, 250)} == {"fin"}


def test_detection_goes_on_after_samples_that_are_not_numbers():
    samples = sea(40, [30])
    samples[10_000:10_050], samples[30_000] = np.nan, np.inf
    assert [call.start_s for call in detect(samples)] == near([30])


def test_the_denoised_picture_keeps_the_call_and_drops_the_noise():
    picture = denoise(MODELS[0], sea(12, [9]), RATE_HZ)
    times_s = np.linspace(picture.start_s, picture.end_s, picture.levels.shape[1])
    brightest = picture.levels.max(axis=0)
    assert brightest[(times_s > 9.2) & (times_s < 9.8)].min() > 2
    assert brightest[times_s < 8].mean() < 0.5


def test_a_faint_upcall_is_judged_alike_with_and_without_history():
    rows = np.stack([sea(34, seed=seed) for seed in range(100)])
    rows += 0.26 * (sea(34, [31]) - sea(34))
    warm, cold = (len(detect(rows[:, at_s * RATE_HZ :], models=MODELS[:1])) for at_s in (0, 30))
    assert 20 < warm < 90
    assert cold - warm <= 5
