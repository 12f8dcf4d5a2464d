"""Streaming, anti-aliased change of sample rate, as matrix products across channels."""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from edgewhale.arrays import Floats

PASSBAND = 0.42
"""The share of the lower rate that passes unchanged. Above half of it, all is 70 dB down."""

_REJECTION_DB = 80.0


class Resampler:
    """Output sample `i` stands at exactly `i / to_hz` seconds, however the input is cut up.

    It holds back about 50 samples of the lower rate until `finish`.
    """

    def __init__(self, from_hz: int, to_hz: int, channels: int) -> None:
        self._channels = channels
        self._ratio = Fraction(to_hz, from_hz)
        self._owed = Fraction(0)
        self._stages = [_Stage(design) for design in _plan(from_hz, to_hz)]

    def feed(self, samples: Floats) -> Floats:
        """`(channels, n)` in, `(channels, m)` out."""
        self._owed += samples.shape[1] * self._ratio
        for stage in self._stages:
            samples = stage.feed(samples)
        self._owed -= samples.shape[1]
        return samples

    def finish(self) -> Floats:
        samples = np.empty((self._channels, 0), np.float32)
        for stage in self._stages:
            samples = np.concatenate([stage.feed(samples), stage.drain(self._channels)], axis=1)
        return samples[:, : math.ceil(self._owed)]


def resample(samples: Floats, from_hz: int, to_hz: int) -> Floats:
    """A whole sound at once: `(n,)` or `(channels, n)`."""
    rows = np.atleast_2d(samples)
    resampler = Resampler(from_hz, to_hz, len(rows))
    whole = np.concatenate([resampler.feed(rows), resampler.finish()], axis=1)
    return whole if samples.ndim > 1 else whole[0]


class _Design:
    """A Kaiser-windowed low-pass, cut into matrices that each make one tile of output.

    Successive tiles start at different fractions of an input sample, so they take turns through
    `matrices`. When the rates divide evenly there is only one.
    """

    def __init__(self, step: Fraction, pass_share: float, stop_share: float, tile: int) -> None:
        """`step` is input samples an output sample; the band edges are shares of the input rate."""
        self.tile = tile
        self.advance = step * tile
        self.reach = math.ceil((_REJECTION_DB - 7.95) / (28.72 * (stop_share - pass_share)))
        self.span = math.ceil(step * (tile - 1)) + 2 * self.reach + 1
        phases = self.advance.denominator
        self.matrices = [
            self._matrix(float(self.advance * phase % 1), float(step), pass_share + stop_share)
            for phase in range(phases)
        ]

    def _matrix(self, offset: float, step: float, bandwidth: float) -> Floats:
        centres = self.reach + offset + step * np.arange(self.tile)
        distance = np.arange(self.span)[:, None] - centres
        inside = np.clip(1 - (distance / self.reach) ** 2, 0, None)
        window = np.i0(0.1102 * (_REJECTION_DB - 8.7) * np.sqrt(inside)) * (inside > 0)
        taps = np.sinc(bandwidth * distance) * window
        # Each output gets a gain of exactly one at 0 Hz, so that a DC offset makes no tone.
        return np.asarray(taps / taps.sum(axis=0), np.float32)


@lru_cache(maxsize=16)
def _plan(from_hz: int, to_hz: int) -> tuple[_Design, ...]:
    """A short, slack filter takes a high rate most of the way, and a sharp one does the rest."""
    if from_hz == to_hz:
        return ()
    low_hz = min(from_hz, to_hz)
    designs = []
    rate_hz = Fraction(from_hz)
    most = from_hz // (3 * to_hz)
    if most > 1:
        # A factor that leaves a simple ratio keeps the second stage to few matrices.
        factor = min(range(most, most // 2, -1), key=lambda n: (rate_hz / n / to_hz).denominator)
        rate_hz /= factor
        stop_share = float(rate_hz - low_hz / 2) / from_hz
        designs.append(_Design(Fraction(factor), PASSBAND * low_hz / from_hz, stop_share, tile=16))
    share = float(low_hz / rate_hz)
    tile = 32 if to_hz >= 1000 else 16
    designs.append(_Design(rate_hz / to_hz, PASSBAND * share, share / 2, tile))
    return tuple(designs)


class _Stage:
    def __init__(self, design: _Design) -> None:
        self._design = design
        self._held: Floats | None = None
        self._phase = 0

    def feed(self, samples: Floats) -> Floats:
        design = self._design
        if self._held is None:
            if not samples.shape[1]:
                return samples
            # Silence before the first sample would turn a DC offset into a click.
            self._held = np.repeat(samples[:, :1], design.reach, axis=1)
        held = np.concatenate([self._held, samples], axis=1)
        numerator, phases = design.advance.as_integer_ratio()
        spare = held.shape[1] - design.span + 1
        tiles = max(0, -((self._phase * numerator % phases - spare * phases) // numerator))
        out = np.empty((len(held), tiles, design.tile), np.float32)
        for turn in range(min(phases, tiles)):
            share = out[:, turn::phases]
            windows = as_strided(
                held[:, self._start(turn) :],
                (len(held), share.shape[1], design.span),
                (held.strides[0], numerator * held.strides[1], held.strides[1]),
            )
            matrix = design.matrices[(self._phase + turn) % phases]
            rows = np.ascontiguousarray(windows).reshape(-1, design.span)
            share[...] = (rows @ matrix).reshape(share.shape)
        self._held = held[:, self._start(tiles) :].copy()
        self._phase = (self._phase + tiles) % phases
        return out.reshape(len(held), tiles * design.tile)

    def drain(self, channels: int) -> Floats:
        if self._held is None:
            return np.empty((channels, 0), np.float32)
        return self.feed(np.repeat(self._held[:, -1:], self._design.span, axis=1))

    def _start(self, tile: int) -> int:
        """Where in the held samples a tile's input begins."""
        numerator, phases = self._design.advance.as_integer_ratio()
        return (self._phase * numerator % phases + tile * numerator) // phases
