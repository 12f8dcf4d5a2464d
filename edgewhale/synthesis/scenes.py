"""Simulated calls laid over noise, at a known level and with exact boxes."""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from edgewhale.annotations.labels import Label
from edgewhale.arrays import Floats
from edgewhale.synthesis.calls import simulate_call
from edgewhale.synthesis.sound import RATE_HZ, Rng, Sound, add_at, one_of


def band_power(samples: Floats, rate_hz: int, low_hz: float, high_hz: float) -> float:
    """The mean power between two frequencies."""
    window = np.hanning(len(samples))
    power = np.abs(scipy.fft.rfft((samples - samples.mean()) * window)) ** 2
    hz = scipy.fft.rfftfreq(len(samples), 1 / rate_hz)
    inside = power[(hz >= low_hz) & (hz <= high_hz)]
    return float(2 * inside.sum() / (len(samples) * np.sum(window**2)))


def add_sound(
    scene: Floats, rate_hz: int, sound: Sound, kind: str, at_s: float, snr_db: float
) -> Label:
    """Add a sound in place, `snr_db` over what the scene holds in its band around that time."""
    start_s, end_s = at_s + sound.start_s, at_s + sound.end_s
    around = scene[max(0, round((start_s - 2) * rate_hz)) : round((end_s + 2) * rate_hz)]
    noise = band_power(around, rate_hz, sound.low_hz, sound.high_hz)
    boxed = sound.samples[round(sound.start_s * RATE_HZ) : round(sound.end_s * RATE_HZ)]
    gain = np.sqrt(10 ** (snr_db / 10) * noise / np.mean(boxed**2))
    samples = sound.samples
    if rate_hz != RATE_HZ:
        # Slow to import, and the daemon's simulated sea never needs it.
        from scipy.signal import resample_poly

        samples = resample_poly(samples, rate_hz, RATE_HZ, window=("kaiser", 8))
    add_at(scene, gain * samples, round(at_s * rate_hz))
    species, call = kind.split(".")
    return Label(species, call, start_s, end_s, sound.low_hz, sound.high_hz)


def scatter_calls(
    rng: Rng,
    noise: Floats,
    rate_hz: int,
    kinds: Sequence[str],
    snr_db: tuple[float, float],
    pause_s: tuple[float, float] = (3, 12),
) -> tuple[Floats, list[Label]]:
    """A copy of the noise with calls of random kinds one after another, all of them whole.

    Levels and the pauses between calls are drawn evenly from their ranges.
    """
    scene, labels = noise.copy(), []
    at_s = rng.uniform(0, pause_s[1])
    while at_s < len(scene) / rate_hz:
        kind = one_of(rng, kinds)
        sound = simulate_call(rng, kind)
        if at_s + sound.end_s <= len(scene) / rate_hz:
            labels.append(add_sound(scene, rate_hz, sound, kind, at_s, rng.uniform(*snr_db)))
            at_s += sound.end_s
        at_s += rng.uniform(*pause_s)
    return scene, labels
