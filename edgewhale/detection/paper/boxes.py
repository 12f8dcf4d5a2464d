"""Measuring a call in a block's power spectrogram, shaped `(frames, bins)`."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import scipy.ndimage

from edgewhale.arrays import Floats
from edgewhale.detection.paper.features import Layout, decibels

# Analysts draw their boxes about this far outside a call's contour.
_MARGIN_S, _MARGIN_HZ = 0.1, 8.0
_SHORTEST_S, _NARROWEST_HZ = 0.9, 60.0
_IMPULSE_HZ_A_SECOND = 380.0


class Box(NamedTuple):
    """Times count from the block's start."""

    start_s: float
    low_hz: float
    end_s: float
    high_hz: float


def loudest_box(layout: Layout, power: Floats, low_hz: float, high_hz: float) -> Box:
    """The box round the greatest patch of sound that rises over the floor within a band.

    Only the peak of a faint call shows, so a box is never smaller than a small call.
    """
    first, last = round(low_hz / layout.bin_hz), round(high_hz / layout.bin_hz)
    band = power[:, first : last + 1]
    over = band / (np.median(band, axis=0) + 1e-30)
    levels = decibels(scipy.ndimage.uniform_filter(over, (5, 3)).clip(1e-3))
    excess = (levels - min(max(4.5, levels.max() - 18), levels.max() - 1)).clip(0)
    # Multipath breaks a contour into beads; growing them joins them up.
    patches, count = scipy.ndimage.label(scipy.ndimage.maximum_filter(excess > 0, (3, 3)))
    weights = np.bincount(patches.ravel(), (excess**2).ravel(), count + 1)
    frames, bins = np.nonzero((patches == weights.argmax()) & (excess > 0))
    edges_s = layout.origin_s + layout.frame_s * np.array([frames.min(), frames.max() + 1])
    edges_hz = layout.bin_hz * (first + np.array([bins.min(), bins.max()]))
    if np.ptp(edges_hz) > _IMPULSE_HZ_A_SECOND * np.ptp(edges_s):
        # A crack shows a little before it happens, and its fainter tail belongs in the box too.
        onset_s = float(edges_s[0]) + _MARGIN_S
        return Box(onset_s, low_hz, max(float(edges_s[1]), onset_s + _SHORTEST_S), high_hz)
    start_s, end_s = _widened(edges_s, _MARGIN_S, _SHORTEST_S)
    bottom_hz, top_hz = _widened(edges_hz, _MARGIN_HZ, _NARROWEST_HZ)
    return Box(start_s, max(bottom_hz, low_hz), end_s, min(top_hz, high_hz))


def noise_floor(power: Floats) -> Floats:
    """The mean power of the noise in each bin."""
    # The median of noise's power is ln 2 of its mean.
    medians = np.median(power, axis=0) / math.log(2) + 1e-30
    # A tonal that fills the block is its own median, so the bins around it are asked too.
    around = scipy.ndimage.median_filter(medians, 11, mode="nearest")
    floor: Floats = np.minimum(medians, 2 * around)
    return floor


def snr_db(layout: Layout, power: Floats, box: Box) -> float:
    """The power in the box over the noise in its band."""
    frames = _within(layout.frames, layout.frame_s, layout.origin_s + layout.frame_s / 2, box[::2])
    bins = _within(layout.bins, layout.bin_hz, 0, box[1::2])
    noise = noise_floor(power[~frames] if frames.mean() < 0.75 else power)[bins].mean()
    return float(10 * np.log10(max(power[frames][:, bins].mean() / noise, 1)))


def _within(count: int, step: float, first: float, edges: Iterable[float]) -> npt.NDArray[np.bool_]:
    """Which frames or bins have their centres between the edges; failing any, the nearest."""
    low, high = edges
    distance = np.abs(first + step * np.arange(count) - (low + high) / 2)
    inside: npt.NDArray[np.bool_] = distance <= max((high - low) / 2, distance.min())
    return inside


def _widened(edges: Iterable[float], margin: float, least: float) -> tuple[float, float]:
    low, high = edges
    margin = max(margin, (least - (high - low)) / 2)
    return float(low - margin), float(high + margin)
