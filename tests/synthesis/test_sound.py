import numpy as np
import pytest

from edgewhale.synthesis.sound import transpose


@pytest.mark.parametrize("seed", range(5))
def test_transposing_moves_a_tone_and_keeps_the_level_of_noise(seed):
    rng = np.random.default_rng(seed)
    length, cycles = int(rng.integers(1600, 2400)), int(rng.integers(-40, 40))
    tone = np.sin(2 * np.pi * 300 * np.arange(4000) / 4000).astype(np.float32)
    moved = transpose(tone, length, cycles)
    assert (len(moved), np.abs(np.fft.rfft(moved)).argmax()) == (length, 300 + cycles)
    hiss = rng.standard_normal(4000).astype(np.float32)
    assert transpose(hiss, length, cycles).var() == pytest.approx(1, abs=0.12)
