"""Spectrograms for people: one logarithmic axis, on which a 20-Hz pulse and an upcall both show."""

from functools import lru_cache

import numpy as np
import numpy.typing as npt

from edgewhale.arrays import Floats
from edgewhale.detection.spectrogram import hann, power_frames

LOW_HZ = 10.0
HIGH_HZ = 420.0
FLOOR_DB = -190.0
STEP_DB = 0.75

# Low notes need long windows to tell their pitch, and quick sweeps need short ones.
_WINDOWS_S = (1.024, 0.512, 0.256)
_BEST_AT_HZ = (20.0, 45.0, 100.0)
REACH_S = _WINDOWS_S[0] / 2
"""A column needs this much audio on each side of it."""


def columns(samples: Floats, rate_hz: int, hop: int, rows: int) -> Floats:
    """`(..., samples)` to `(..., columns, rows)` in dBFS per hertz, lowest frequency first.

    Column `i` stands `REACH_S` after sample `i * hop`.
    """
    samples = np.nan_to_num(samples, nan=0, posinf=0, neginf=0).clip(-1e6, 1e6)
    reach = round(REACH_S * rate_hz)
    density = np.zeros((), np.float32)
    for window, weights in _filters(rate_hz, rows):
        spare = reach - len(window) // 2
        middle = samples[..., spare : samples.shape[-1] - spare]
        density = density + power_frames(middle, window, hop) @ weights
    levels: Floats = 10 * np.log10(density + 1e-30)
    return levels


def row_hz(rows: int) -> npt.NDArray[np.float64]:
    """The middle of each row."""
    return np.asarray(np.geomspace(LOW_HZ, HIGH_HZ, 2 * rows + 1)[1::2], np.float64)


def to_bytes(levels_db: Floats) -> npt.NDArray[np.uint8]:
    return np.clip(np.rint((levels_db - FLOOR_DB) / STEP_DB), 0, 255).astype(np.uint8)


@lru_cache(maxsize=8)
def _filters(rate_hz: int, rows: int) -> list[tuple[Floats, Floats]]:
    """Each window, and the share of each of its bins in each row."""
    centres_hz = row_hz(rows)
    filters = []
    for window_s, choice in zip(_WINDOWS_S, np.eye(len(_WINDOWS_S)), strict=True):
        window = hann(2 * round(window_s * rate_hz / 2))
        bin_hz = np.fft.rfftfreq(len(window), 1 / rate_hz)
        width_hz = np.maximum(np.gradient(centres_hz), bin_hz[1])
        weights = np.clip(1 - np.abs(bin_hz[:, None] - centres_hz) / width_hz, 0, None)
        weights /= np.maximum(weights.sum(axis=0), 1e-9)
        weights *= np.interp(np.log(centres_hz), np.log(_BEST_AT_HZ), choice)
        weights *= 2 / rate_hz / np.square(window).sum()
        filters.append((window, weights.astype(np.float32)))
    return filters
