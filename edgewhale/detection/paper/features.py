"""The spectrograms that the two papers' networks look at, one for each block of audio."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from edgewhale.arrays import Floats
from edgewhale.detection.spectrogram import hann, power_frames, windows

_TINY = np.float32(1e-30)
_FLAT_S = 0.05
_FEWEST_FRAMES = 8


@dataclass(frozen=True, eq=False)
class Layout:
    """How a block of audio is cut into frames and bins."""

    rate_hz: int
    block_s: int
    window: Floats
    hop: int
    bins: int

    @property
    def samples(self) -> int:
        return self.rate_hz * self.block_s

    @property
    def frames(self) -> int:
        return (self.samples - len(self.window)) // self.hop + 1

    @property
    def frame_s(self) -> float:
        return self.hop / self.rate_hz

    @property
    def bin_hz(self) -> float:
        return self.rate_hz / len(self.window)

    @property
    def origin_s(self) -> float:
        """Where the picture's left edge lies in the block, each frame being one hop wide."""
        return (len(self.window) - self.hop) / 2 / self.rate_hz

    def power(self, blocks: Floats) -> Floats:
        """`(n, samples)` to `(n, frames, bins)`."""
        centred = blocks - blocks.mean(axis=-1, keepdims=True)
        return power_frames(centred, self.window, self.hop)[..., : self.bins]

    def mended_power(self, blocks: Floats) -> tuple[Floats, npt.NDArray[np.bool_]]:
        """`power`, and which blocks hold enough audio to judge.

        Where a block is flat there was no audio. Its edges would pass for clicks, so the frames
        that touch it are given the median of the others.
        """
        cell = round(_FLAT_S * self.rate_hz)
        cells = blocks.reshape(len(blocks), -1, cell)
        highest = cells.max(axis=2)
        flat = highest - cells.min(axis=2) <= 1e-5 * np.abs(highest)
        power, usable = self.power(blocks), np.ones(len(blocks), bool)
        for n in np.flatnonzero(flat.any(axis=1)):
            near = np.convolve(flat[n], np.ones(3, np.float32), "same").repeat(cell)
            lost = windows(near, len(self.window), self.hop).any(axis=1)
            usable[n] = np.sum(~lost) >= _FEWEST_FRAMES
            if usable[n]:
                centred = blocks[n] - blocks[n, near == 0].mean()
                power[n] = power_frames(centred, self.window, self.hop)[:, : self.bins]
                power[n, lost] = np.median(power[n, ~lost], axis=0)
        return power, usable


VICKERS = Layout(1000, 2, np.hamming(256).astype(np.float32), hop=32, bins=128)
THOMAS = Layout(2000, 5, hann(512), hop=128, bins=132)


def decibels(power: Floats) -> Floats:
    levels: Floats = 10 * np.log10(power + _TINY)
    return levels


def unit_log(power: Floats) -> Floats:
    """Vickers et al.'s feature: log power, scaled so that each block runs from 0 to 1."""
    levels = decibels(power)
    levels -= levels.min(axis=(-2, -1), keepdims=True)
    levels /= levels.max(axis=(-2, -1), keepdims=True) + _TINY
    return levels


def unit_linear(power: Floats) -> Floats:
    """The linear DNCNN's input: power over the block's greatest."""
    scaled: Floats = power / (power.max(axis=(-2, -1), keepdims=True) + _TINY)
    return scaled


ROWS = 64
"""The height of the R-CNN's picture.

A fin pulse spans two of the 132 bins and nothing of interest lies in the top hundred, so the resize
that begins every R-CNN here stretches the low bins and squeezes the high ones.
"""

_KNEE_HZ = 40.0
_ROWS_PER_NEPER = ROWS / float(np.log1p(512 / _KNEE_HZ))


def _hz_of(row: Floats) -> Floats:
    hz: Floats = _KNEE_HZ * np.expm1(row / _ROWS_PER_NEPER)
    return hz


def to_picture(boxes: Floats) -> Floats:
    """`(..., 4)` boxes from (start_s, low_hz, end_s, high_hz) to frames and rows of the picture."""
    placed = (boxes - THOMAS.origin_s) / THOMAS.frame_s
    placed[..., 1::2] = _ROWS_PER_NEPER * np.log1p(boxes[..., 1::2] / _KNEE_HZ)
    return placed


def from_picture(placed: Floats) -> Floats:
    boxes = placed * THOMAS.frame_s + THOMAS.origin_s
    boxes[..., 1::2] = _hz_of(placed[..., 1::2])
    return boxes


def _row_weights() -> Floats:
    """`(ROWS, bins)`: interpolation where rows are finer than bins, and averaging elsewhere."""
    edges = _hz_of(np.arange(ROWS + 1, dtype=np.float32)) / THOMAS.bin_hz
    centres, widths = (edges[1:] + edges[:-1]) / 2, np.maximum(np.diff(edges), 1)
    distance = np.abs(np.arange(THOMAS.bins) - centres[:, None])
    weights = np.clip(1 - distance / widths[:, None], 0, None)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


_ROW_WEIGHTS = _row_weights()


def rcnn_picture(power: Floats) -> Floats:
    """`(n, frames, bins)` to `(n, ROWS, frames)`, in units of 20 dB about the block's own level.

    The level is one number for the block: a floor for each row would erase a blue whale's tonal.
    """
    levels = _ROW_WEIGHTS @ decibels(power).swapaxes(-2, -1)
    # Rows 6 to 30 span 11 to 100 Hz, which every usable source holds.
    levels -= levels[..., 6:30, :].mean(axis=(-2, -1), keepdims=True)
    return np.clip(levels / 20, -2, 3)
