import numpy as np
import pytest

from edgewhale.audio.resample import resample
from edgewhale.synthesis.scenes import band_power
from edgewhale.training.paper.lsa import denoise_lsa
from edgewhale.training.paper.material import held_out_material, planted, training_material
from edgewhale.training.paper.networks import CLASSES
from edgewhale.training.paper.protocol import CONDITIONS, Condition, NoiseBank
from edgewhale.training.paper.recipe import CONFIGURATIONS, TABLE_I
from tests.support.papers import markers_in


@pytest.fixture(scope="module")
def material(small_corpus):
    return training_material(small_corpus)


@pytest.mark.parametrize("condition", CONDITIONS, ids=str)
def test_a_call_gets_its_snr_and_an_empty_block_the_noise_of_some_call(material, condition):
    clear = material.clear
    noise = material.contaminate(np.random.default_rng(0), clear, [condition]) - clear.samples
    implied = noise.var(axis=1) * 10 ** (condition.snr_db / 10)
    calls = clear.samples[clear.labels > 0].var(axis=1)
    np.testing.assert_allclose(implied[clear.labels > 0], calls, rtol=1e-3)
    assert np.isclose(implied[clear.labels == 0, None], calls, rtol=1e-3).any(axis=1).all()


def test_no_noise_is_shared_between_splits(small_corpus, material):
    rng = np.random.default_rng(0)
    for split, each in {
        "train": material,
        "test": held_out_material(small_corpus, "test", 4),
    }.items():
        for bank in each.contaminate.banks.values():
            assert all(markers_in(bank.draw(rng), 1000) == {split} for _ in range(10))


def test_a_partly_labelled_recording_is_never_a_block_without_a_whale(material):
    blocks = np.concatenate([material.clear.samples, material.natural.samples])
    assert set().union(*(markers_in(block, 1000) for block in blocks)) == {"train"}


def test_every_stretch_of_shot_noise_holds_a_shot():
    rng = np.random.default_rng(0)
    shots = 0.001 * rng.standard_normal(60_000, np.float32)
    shots[5000::9000] = 1
    bank = NoiseBank([shots])
    assert all(bank.draw(rng).max() == 1 for _ in range(200))


def test_table_i_has_its_twelve_rows():
    denoised = ["MATCH-CLEAN", "MATCH-VES", "GENERIC-VES", "UNSEEN-VES"]
    assert [row.name for row in TABLE_I] == [
        *("CLEAN", "MATCH", "GENERIC", "UNSEEN"),
        *(f"{denoiser}-{row}" for denoiser in ("DAE", "DNCNN") for row in denoised),
    ]


def test_each_row_trains_on_the_noises_that_its_name_says():
    shot = Condition("shot", -5)
    heard = {name: row.conditions(shot) for name, row in CONFIGURATIONS.items()}
    assert heard["CLEAN"] == ()
    assert heard["DAE-MATCH-CLEAN"] == (shot,)
    assert len(set(heard["GENERIC"])) == 16
    assert set(heard["DNCNN-UNSEEN-VES"]) == {each for each in CONDITIONS if each.noise != "shot"}


def test_lsa_brings_a_noisy_sweep_nearer_to_the_clean_one():
    t = np.arange(2000) / 1000
    sweep = 2 * np.sin(2 * np.pi * (60 * t + 40 * t**2)) * (abs(t - 1) < 0.5)
    noisy = (sweep + np.random.default_rng(0).standard_normal((3, 2000))).astype(np.float32)
    assert np.var(denoise_lsa(noisy) - sweep) < 0.25 * np.var(noisy - sweep)


def test_a_simulated_gunshot_holds_nothing_that_a_resampled_recording_lacks():
    recorded = resample(np.random.default_rng(0).standard_normal((8, 4000), np.float32), 2000, 1000)
    gunshots = planted(np.random.default_rng(0), recorded, CLASSES.index("right.gunshot"), True)
    for block in gunshots.samples:
        assert band_power(block, 1000, 485, 500) < 1e-2 * band_power(block, 1000, 385, 400)
