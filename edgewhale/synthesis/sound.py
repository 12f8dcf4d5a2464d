"""The parts that simulated sounds are made of: a voice, a filter and the sea between."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt
import scipy.fft

from edgewhale.arrays import Floats

RATE_HZ = 1000
"""Every simulated sound is made at this rate."""

T = TypeVar("T")
Curve: TypeAlias = npt.NDArray[np.float64]
Rng: TypeAlias = np.random.Generator


@dataclass(frozen=True, slots=True)
class Sound:
    """A sound with its box. Times count from its first sample, and its echoes outlast the box."""

    samples: Floats
    start_s: float
    end_s: float
    low_hz: float
    high_hz: float


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def one_of(rng: Rng, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def progress(seconds: float) -> Curve:
    """Runs from 0 to 1, one value a sample."""
    return np.linspace(0, 1, max(8, round(seconds * RATE_HZ)))


def wander(rng: Rng, length: int, knots: int) -> Curve:
    """A slow random curve of about unit size."""
    return np.interp(np.linspace(0, knots - 1, length), range(knots), rng.standard_normal(knots))


def envelope(rng: Rng, length: int, ripple_db: float = 3.0, tilt_db: float = 8.0) -> Curve:
    """A swell and a fade, with an uneven level between them."""
    x = np.linspace(0, 1, length)
    edges = np.minimum(x / rng.uniform(0.04, 0.3), (1 - x) / rng.uniform(0.04, 0.3)).clip(0, 1)
    level_db = ripple_db * wander(rng, length, 6) + rng.uniform(-tilt_db, tilt_db) * x
    return np.asarray(np.sin(edges * np.pi / 2) ** 2 * 10 ** (level_db / 20))


def voice(
    rng: Rng, contour_hz: Curve, harmonics_db: Sequence[float] = (0,), rough_hz: float = 0.0
) -> Curve:
    """A tone that follows the contour, with harmonics at these levels and a jitter in pitch."""
    length = len(contour_hz)
    pitch_hz = contour_hz + rough_hz * wander(rng, length, 2 + length // 25)
    phase = np.cumsum(pitch_hz) * (2 * np.pi / RATE_HZ)
    samples = np.zeros(length)
    for number, level_db in enumerate(harmonics_db, 1):
        below_nyquist = ((0.48 * RATE_HZ - number * contour_hz) / 20).clip(0, 1)
        if below_nyquist.any():
            wave = np.sin((number * phase + rng.uniform(0, 2 * np.pi)).astype(np.float32))
            samples += 10 ** (level_db / 20) * below_nyquist * wave
    return samples


def colour(samples: Floats | Curve, gains_db: Floats | Curve) -> Floats:
    """Filter by gains spaced evenly from 0 Hz to half the rate. The ends wrap round."""
    length = samples.shape[-1]
    size = scipy.fft.next_fast_len(length, real=True)
    spectrum = scipy.fft.rfft(samples.astype(np.float32, copy=False), size)
    at = np.linspace(0, 1, len(spectrum))
    spectrum *= np.interp(at, np.linspace(0, 1, len(gains_db)), 10 ** (gains_db / 20))
    return np.asarray(scipy.fft.irfft(spectrum, size)[:length], np.float32)


def transpose(samples: Floats, length: int, cycles: int) -> Floats:
    """The sound stretched to `length` samples, with every tone making this many more cycles.

    What no longer fits under half the rate is dropped, and white noise keeps its power.
    """
    spectrum = np.roll(scipy.fft.rfft(samples), cycles)[: length // 2 + 1]
    spectrum *= np.sqrt(length / len(samples))
    return np.asarray(scipy.fft.irfft(spectrum, length), np.float32)


def hump_db(centre_hz: float, octaves: float) -> Curve:
    """Gains for `colour` that have fallen by 6 dB this many octaves from the centre."""
    hz = np.linspace(1, RATE_HZ / 2, 257)
    return np.maximum(-6 * (np.log2(hz / centre_hz) / octaves) ** 2, -80)


def sea_response(rng: Rng, spread_s: float, tail_s: float) -> Curve:
    """One path from a source to a hydrophone: a direct arrival, echoes, and reverberation."""
    spread, tail = round(spread_s * RATE_HZ), round(tail_s * RATE_HZ)
    response = np.zeros(spread + 2 * tail + 2)
    reverberation = rng.standard_normal(len(response))
    reverberation *= np.exp(-3 * np.arange(len(response)) / (tail + 1))
    response += reverberation * log_uniform(rng, 0.08, 1.5) / np.linalg.norm(reverberation)
    response[0] += 1
    for delay in rng.integers(1, spread + 2, rng.integers(0, 5)):
        response[delay] += rng.uniform(-0.9, 0.9) * np.exp(-delay / (spread + 1))
    return response


def convolve(samples: Curve, response: Curve) -> Curve:
    length = len(samples) + len(response) - 1
    size = scipy.fft.next_fast_len(length, real=True)
    spectrum = scipy.fft.rfft(samples, size) * scipy.fft.rfft(response, size)
    return np.asarray(scipy.fft.irfft(spectrum, size)[:length])


def disperse(rng: Rng, samples: Curve, delay_s: float) -> Curve:
    """Shallow water: each mode arrives as a copy in which the low frequencies lag."""
    size = scipy.fft.next_fast_len(len(samples) + round(2 * delay_s * RATE_HZ), real=True)
    hz = scipy.fft.rfftfreq(size, 1 / RATE_HZ)
    first_hz = rng.uniform(10, 35)
    transfer = np.zeros(len(hz), complex)
    for mode in range(1, rng.integers(2, 6)):
        cutoff_hz = first_hz * mode
        lag_s = delay_s * (1.5 * cutoff_hz / np.maximum(hz, 1.2 * cutoff_hz)) ** 2
        above_cutoff = (hz / cutoff_hz - 1.2).clip(0, 0.6)
        phase = 2 * np.pi * (np.cumsum(lag_s) * hz[1] + rng.random())
        transfer += rng.uniform(0.3, 1) * above_cutoff * np.exp(-1j * phase)
    return np.asarray(scipy.fft.irfft(scipy.fft.rfft(samples, size) * transfer, size))


def unit_power(samples: Floats | Curve) -> Floats:
    return np.asarray(samples / np.sqrt(np.mean(np.square(samples)) + 1e-30), np.float32)


def add_at(track: Floats, samples: Floats | Curve, at: int) -> None:
    """Add in place from sample `at`, leaving out whatever falls off either end."""
    first, last = max(at, 0), min(at + len(samples), len(track))
    if first < last:
        track[first:last] += samples[first - at : last - at]
