import numpy as np
import pytest

from edgewhale.annotations.labels import Label
from edgewhale.training.paper.contours import ContourDetector
from edgewhale.training.paper.scenes import Scenes, cut_to
from tests.support.papers import markers_in


def test_scenes_take_noise_only_from_their_split_and_never_from_partly_labelled_audio(small_corpus):
    rng = np.random.default_rng(0)
    for split in ("train", "test"):
        scenes = Scenes(small_corpus, split)
        heard = [markers_in(scenes.for_testing(rng).samples, 2000) for _ in range(40)]
        assert set().union(*heard) == {split}


def test_a_box_is_cut_to_the_picture_and_a_sliver_is_unsure():
    tonal, sliver = cut_to(
        [
            Label("blue", "tonal", -6, 9, 15, 20),
            Label("fin", "pulse", 4.7, 5.9, 16, 27),
            Label("fin", "pulse", -2, -1, 16, 27),
        ],
        seconds=5,
    )
    assert (tonal.start_s, tonal.end_s, tonal.sure) == (0.096, 4.904, True)
    assert not sliver.sure


def test_the_contour_detector_finds_a_clear_fin_pulse(small_corpus):
    rng, scenes = np.random.default_rng(0), Scenes(small_corpus, "train")
    detect = ContourDetector(scenes.for_testing(rng) for _ in range(200))
    t = np.arange(2000) / 2000
    samples = rng.standard_normal(10_000, np.float32)
    samples[4000:6000] += 1.2 * np.sin(2 * np.pi * (25 * t - 4 * t**2)) * np.sin(np.pi * t)
    kind, _, box = max(detect(samples), key=lambda found: found[1])
    assert kind == "fin.pulse"
    assert (box.start_s, box.end_s) == pytest.approx((1.9, 3.1), abs=0.4)
    assert box.low_hz < 21 < box.high_hz
