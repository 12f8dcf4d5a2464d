"""The default models' front end: a spectrogram of levels over a running noise floor.

A level is `log(1 + power / floor)`, so no gain or filter in the recorder changes it, and zero
stands for no audio. The floor is a low quantile of recent blocks. It has two parts: the shape of
the spectrum, which changes slowly, and its overall height, which follows a change of gain quickly.
"""

from functools import lru_cache

import numpy as np

from edgewhale.arrays import Floats
from edgewhale.detection import BLOCK_S, WARM_UP_BLOCKS
from edgewhale.detection.manifest import FrontEnd
from edgewhale.detection.spectrogram import hann, power_frames, windows

MAX_LEVEL = 12.0

_QUANTILE = 0.3
_HEIGHT_BLOCKS = 5
_LOG_RANGE = 16.0  # 70 dB. Further below the loudest bin lie only leakage and rounding.
_SILENT = 1e-24
_UNHEARD = np.float32(1e6)  # Sorts after every real value, and unlike infinity makes no NaN.


class Levels:
    """Frame `i` covers the window that starts at sample `i * hop`. Output comes in whole blocks."""

    def __init__(self, front_end: FrontEnd, channels: int) -> None:
        self._front_end = front_end
        self._window = hann(front_end.window)
        self._block_frames = round(BLOCK_S / front_end.hop_s)
        self._samples = np.empty((channels, 0), np.float32)
        self._floor = _Floor(front_end, channels)
        self._started = False

    def feed(self, samples: Floats) -> Floats:
        """`(channels, n)` in, `(channels, frames, bins)` out."""
        hop, window = self._front_end.hop, self._front_end.window
        held = np.concatenate([self._samples, samples], axis=1)
        blocks = (held.shape[1] - window + hop) // (hop * self._block_frames)
        if blocks < (1 if self._started else WARM_UP_BLOCKS):
            self._samples = held
            return np.empty((len(held), 0, self._front_end.bins), np.float32)
        used = blocks * self._block_frames * hop
        self._samples = held[:, used:].copy()
        return self._over_floor(self._power(held[:, : used + window - hop]))

    def finish(self) -> Floats:
        power = self._power(self._samples)
        if not power.shape[1]:
            return power
        missing = -power.shape[1] % self._block_frames
        return self._over_floor(np.pad(power, [(0, 0), (0, missing), (0, 0)]))

    def _power(self, samples: Floats) -> Floats:
        return power_frames(samples, self._window, self._front_end.hop, self._front_end.kept_bins)

    def _over_floor(self, power: Floats) -> Floats:
        channels, frames, bins = power.shape
        blocks = power.reshape(channels, -1, self._block_frames, bins)
        floor = self._floor.update(blocks)
        if not self._started:
            # One block says little about the noise, so the first few wait and share a floor.
            last = min(WARM_UP_BLOCKS, floor.shape[1]) - 1
            floor[:, :last] = floor[:, last : last + 1]
            self._started = True
        blocks *= np.exp(-floor)[:, :, None]
        blocks += 1
        np.log(blocks, out=blocks)
        return np.minimum(blocks, MAX_LEVEL, out=blocks).reshape(channels, frames, bins)


def whole_levels(front_end: FrontEnd, samples: Floats) -> Floats:
    """A whole sound at once, at the front end's rate: `(n,)` to `(frames, bins)`."""
    levels = Levels(front_end, 1)
    return np.concatenate([levels.feed(samples[None])[0], levels.finish()[0]])


class _Floor:
    def __init__(self, front_end: FrontEnd, channels: int) -> None:
        self._detail = front_end.floor_detail
        self._shapes = _RunningQuantile(channels, front_end.bins, front_end.floor_blocks)
        self._heights = _RunningQuantile(channels, 1, _HEIGHT_BLOCKS)

    def update(self, power: Floats) -> Floats:
        """Power `(channels, blocks, frames, bins)` to log power `(channels, blocks, bins)`."""
        bins = power.shape[3]
        frames_heard = (power[..., bins // 3] > _SILENT).sum(axis=2, dtype=np.float32)[..., None]
        logs = np.log(power.sum(axis=2) / np.maximum(frames_heard, 1) + _SILENT)
        height = logs.mean(axis=2, keepdims=True)
        shape, blocks_heard = self._shapes.update(np.where(frames_heard, logs - height, _UNHEARD))
        height, _ = self._heights.update(np.where(frames_heard, height, _UNHEARD))
        # A bin's own history is trusted as it grows. Until then its neighbours stand in for it.
        troughs = shape.copy()
        for apart in (1, 2):
            np.minimum(troughs[..., apart:], shape[..., :-apart], out=troughs[..., apart:])
            np.minimum(troughs[..., :-apart], shape[..., apart:], out=troughs[..., :-apart])
        smooth = (troughs.reshape(-1, bins) @ _smoothing(bins)).reshape(shape.shape)
        trust = self._detail * np.minimum(1, (blocks_heard + 4) / self._shapes.length)
        floor: Floats = smooth + trust * (shape - smooth) + height
        np.maximum(floor, floor.max(axis=2, keepdims=True) - _LOG_RANGE, out=floor)
        return floor


class _RunningQuantile:
    """Over the latest `length` blocks, leaving out those that were not heard."""

    def __init__(self, channels: int, bins: int, length: int) -> None:
        self.length = length
        self._past = np.full((channels, bins, length - 1), _UNHEARD)

    def update(self, values: Floats) -> tuple[Floats, Floats]:
        """`(channels, blocks, bins)` to the same, and the count behind each."""
        history = np.concatenate([self._past, values.transpose(0, 2, 1)], axis=2)
        self._past = history[..., values.shape[1] :].copy()
        ranked = windows(history, self.length).copy()
        ranked.sort(axis=3)
        counts = (ranked[:, 0] < _UNHEARD).sum(axis=2)
        channels, blocks = np.indices(counts.shape, sparse=True)
        quantiles = ranked[channels, :, blocks, (counts * _QUANTILE).astype(int)]
        return quantiles, counts.astype(np.float32)[..., None]


@lru_cache
def _smoothing(bins: int) -> Floats:
    weights = (4 - np.abs(np.arange(bins)[:, None] - np.arange(bins))).clip(0)
    return np.asarray(weights / weights.sum(axis=0), np.float32)
