"""The papers' models, as shipped, behind the streaming detector."""

from dataclasses import astuple, replace
from functools import cache

import numpy as np
import pytest

from edgewhale.audio.resample import resample
from edgewhale.detection import GRID_S
from edgewhale.detection.files import calls_in
from edgewhale.detection.models import load_model
from edgewhale.detection.paper.boxes import loudest_box
from edgewhale.detection.paper.features import THOMAS, VICKERS, unit_log
from edgewhale.synthesis.calls import simulate_call
from edgewhale.synthesis.sound import add_at
from tests.support.papers import sea_with

model = cache(load_model)
PAIRS = [("paper-dae", "right.upcall"), ("paper-rcnn", "fin.pulse")]
each_pair = pytest.mark.parametrize(("name", "kind"), PAIRS)


def detect(name, samples, rate_hz=1000, min_score=None):
    rows = np.atleast_2d(samples).astype(np.float32)
    return calls_in([rows], [model(name)], rate_hz, len(rows), min_score)


def kinds(calls):
    return [call.kind for call in calls]


def assert_same(calls, expected):
    assert expected
    assert [astuple(call) for call in calls] == [
        pytest.approx(astuple(call), abs=2e-3) for call in expected
    ]


def test_the_features_are_as_published():
    t = np.arange(2000, dtype=np.float32) / 1000
    [features] = unit_log(VICKERS.power(np.sin(2 * np.pi * 125 * t)[None]))
    assert features.shape == (55, 128)
    assert (features.min(), features.max()) == (0, 1)
    assert set(features.argmax(axis=1)) == {32}
    assert THOMAS.power(np.ones((1, 10_000), np.float32)).shape == (1, 75, 132)
    assert (THOMAS.bin_hz, THOMAS.frame_s) == (3.90625, 0.064)


@pytest.mark.parametrize(
    ("name", "kind", "length_s", "band_hz"),
    [
        ("paper-cnn", "right.upcall", 1, (95, 195)),
        ("paper-dae", "right.upcall", 1, (95, 195)),
        ("paper-dncnn", "right.upcall", 1, (95, 195)),
        ("paper-rcnn", "fin.pulse", 1, (18, 25)),
        ("paper-rcnn", "sei.downsweep", 1.4, (33, 83)),
    ],
)
def test_a_call_that_many_blocks_see_is_one_event_with_its_box(name, kind, length_s, band_hz):
    calls = detect(name, sea_with(7, (kind, 3.2)))
    assert kinds(calls) == [kind]
    assert (calls[0].start_s, calls[0].end_s) == pytest.approx((3.2, 3.2 + length_s), abs=0.35)
    assert (calls[0].low_hz, calls[0].high_hz) == pytest.approx(band_hz, rel=0.25)
    # The call's power is 0.94, and the noise's is 1 over 500 Hz.
    area = (calls[0].end_s - calls[0].start_s) * (calls[0].high_hz - calls[0].low_hz)
    assert calls[0].snr_db == pytest.approx(10 * np.log10(0.94 * length_s * 500 / area), abs=2.5)


def test_a_blue_whales_tonal_outlasts_the_block_and_is_one_event():
    calls = detect("paper-rcnn", sea_with(30, ("blue.tonal", 6)))
    assert kinds(calls) == ["blue.tonal"]
    assert (calls[0].start_s, calls[0].end_s) == pytest.approx((6, 22), abs=2)


@each_pair
def test_chunks_and_batch_mates_change_nothing(name, kind):
    seas = np.stack([sea_with(12.3, (kind, 2 + 3 * row), seed=row) for row in range(3)])
    whole = detect(name, seas)
    assert [call.channel for call in whole] == [1, 2, 3]
    cuts = np.sort(np.random.default_rng(0).integers(0, seas.shape[1], 40))
    assert_same(calls_in(np.split(seas, [0, 1, *cuts], axis=1), [model(name)], 1000, 3), whole)
    assert_same([replace(call, channel=2) for call in detect(name, seas[1])], whole[1:2])


@each_pair
def test_a_shard_that_starts_on_the_grid_gives_the_same_calls(name, kind):
    sea = sea_with(GRID_S + 12, (kind, GRID_S + 6))
    sea[: (GRID_S - 6) * 1000] = 0
    shard = [
        replace(call, start_s=call.start_s + GRID_S, end_s=call.end_s + GRID_S)
        for call in detect(name, sea[GRID_S * 1000 :])
    ]
    assert_same(shard, detect(name, sea))


@each_pair
@pytest.mark.parametrize(("seconds", "start_s"), [(1.6, 0.3), (2, 0.5), (9, 0.05), (9.3, 8.2)])
def test_a_call_in_a_short_clip_or_at_either_end_is_found(name, kind, seconds, start_s):
    calls = detect(name, sea_with(seconds, (kind, start_s)))
    assert kinds(calls) == [kind]
    assert 0 <= calls[0].start_s < start_s + 0.5 < calls[0].end_s <= seconds


@each_pair
@pytest.mark.parametrize("start_s", [6, 6.25, 6.5, 6.75])
def test_a_call_is_told_within_two_seconds_of_its_end(name, kind, start_s):
    sea = sea_with(start_s + 3, (kind, start_s))
    assert kinds(model(name).detector(1000, 1).feed(sea[None])) == [kind]


@each_pair
def test_gain_and_a_dc_offset_change_nothing(name, kind):
    sea = sea_with(7, (kind, 3))
    assert_same(detect(name, 100 * sea + 0.5), detect(name, sea))


@pytest.mark.parametrize("name", ["paper-cnn", "paper-dae", "paper-rcnn"])
def test_silence_a_stuck_level_and_drop_outs_give_no_call(name):
    dropping = sea_with(12) + 0.2
    dropping[2000:2300] = dropping[5000:8500] = 0
    assert detect(name, np.stack([np.zeros(12_000), np.full(12_000, 0.3), dropping])) == []
    assert detect(name, np.zeros(0)) == detect(name, sea_with(0.1)) == []


def test_the_rcnn_runs_on_a_250_hz_source():
    sea = resample(sea_with(12, ("fin.pulse", 2), ("sei.downsweep", 7)), 1000, 250)
    assert kinds(detect("paper-rcnn", sea, 250)) == ["fin.pulse", "sei.downsweep"]


@each_pair
def test_a_lower_min_score_only_adds_calls(name, kind):
    sea = sea_with(14, (kind, 2), (kind, 8))
    usual, every = detect(name, sea), detect(name, sea, min_score=0)
    assert len(every) > len(usual) == 2
    assert set(usual) <= set(every)
    assert detect(name, sea, min_score=1) == []


def test_an_impulse_is_boxed_from_its_onset_across_the_band():
    block = sea_with(2)
    block[600:620] *= 30
    box = loudest_box(VICKERS, VICKERS.power(block), 40, 420)
    assert box == pytest.approx((0.55, 40, 1.45, 420), abs=0.15)


@pytest.mark.parametrize("name", ["paper-cnn", "paper-dae", "paper-dncnn"])
def test_gunshots_are_found_in_resampled_audio(name):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((4, 3500)).astype(np.float32)
    for row in rows:
        add_at(row, 4 * simulate_call(rng, "right.gunshot").samples, 1200)
    assert kinds(detect(name, resample(rows, 1000, 2000), 2000)) == ["right.gunshot"] * 4
