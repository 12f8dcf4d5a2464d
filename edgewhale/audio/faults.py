"""Channels that deliver samples but not sound: invalid, dead or clipped."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from edgewhale.arrays import Floats

REASONS = (None, "clipped", "dead", "invalid_samples")
"""What each of `Inspector.codes` means."""
CLIPPED = REASONS.index("clipped")

LASTING_S = 3.0
"""A fault that goes on this long becomes the channel's state."""

_FULL_SCALE = 0.999
_CLIPPED_SHARE = 0.01
_SILENCE_DBFS = -200.0

Rows: TypeAlias = npt.NDArray[np.intp]
Flags: TypeAlias = npt.NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Loss:
    """These rows held no sound from one frame up to another."""

    rows: tuple[int, ...]
    start: int
    end: int
    reason: str


class Inspector:
    """Turns some channels' raw samples into finite floats, and keeps account of their faults."""

    def __init__(self, channels: int, rate_hz: int, dead_below_dbfs: float | None = None) -> None:
        self.codes = np.zeros(channels, np.intp)
        self.level_dbfs: Floats = np.full(channels, np.nan, np.float32)
        self._rate_hz = rate_hz
        self._dead_span = 2 * 10 ** (dead_below_dbfs / 20) if dead_below_dbfs else 0.0
        self._frames = self._next_level = 0
        self._lasting = round(LASTING_S * rate_hz)
        self._clipped = _Runs(channels, "clipped", hold=2 * rate_hz, shortest=None)
        self._dead = _Runs(channels, "dead", hold=0, shortest=self._lasting)
        self._invalid = _Runs(channels, "invalid_samples", hold=rate_hz // 2, shortest=1)
        self._runs = (self._clipped, self._dead, self._invalid)

    def feed(self, raw: npt.NDArray[Any]) -> tuple[Floats, list[Loss]]:
        """`(channels, n)` in and out, with the losses that have now come to an end."""
        samples = _as_floats(raw)
        start, self._frames = self._frames, self._frames + samples.shape[1]
        top, bottom = samples.max(axis=1), samples.min(axis=1)
        peak = np.maximum(top, -bottom)
        losses = []
        # NaN fails both comparisons, so a healthy chunk costs only these.
        healthy = (peak < _FULL_SCALE) & (bottom + self._dead_span < top)
        if not healthy.all() or any(runs.any_open for runs in self._runs):
            losses = self._note_faults(samples, start, top, bottom)
        if self._frames >= self._next_level:
            self._next_level = self._frames + self._rate_hz
            power = samples.var(axis=1, dtype=np.float64)
            self.level_dbfs = 10 * np.log10(power + 10 ** (_SILENCE_DBFS / 10)).astype(np.float32)
        return samples, losses

    def finish(self) -> list[Loss]:
        return [loss for runs in self._runs for loss in runs.close(runs.open)]

    def _note_faults(self, samples: Floats, start: int, top: Floats, bottom: Floats) -> list[Loss]:
        end = self._frames
        invalid = ~(np.isfinite(top) & np.isfinite(bottom))
        holes = ~np.isfinite(samples[invalid])
        samples[invalid] = np.where(holes, 0, samples[invalid])
        first, last = start + holes.argmax(axis=1), end - holes[:, ::-1].argmax(axis=1)
        dead = ~invalid & (top <= bottom + self._dead_span)
        clipped = np.maximum(top, -bottom) >= _FULL_SCALE
        # Floats may go past full scale unharmed. It is sitting on the rail that shows clipping.
        on_rail = np.abs(np.abs(samples[clipped]) - 1) <= 1 - _FULL_SCALE
        clipped[clipped] = on_rail.mean(axis=1) > _CLIPPED_SHARE
        losses = [
            *self._invalid.update(invalid, first, last, end),
            *self._dead.update(dead, start, end, end),
            *self._clipped.update(clipped, start, end, end),
        ]
        codes = np.zeros_like(self.codes)
        for runs in self._runs:
            codes[runs.open & (runs.end - runs.start >= self._lasting)] = REASONS.index(runs.reason)
        self.codes = codes
        return losses


def _as_floats(raw: npt.NDArray[Any]) -> Floats:
    with np.errstate(over="ignore"):  # What float32 can't hold becomes infinite, and so a gap.
        samples: Floats = raw.astype(np.float32, order="C")
    if raw.dtype.kind == "i":
        samples *= 2.0 ** (1 - 8 * raw.dtype.itemsize)
    return samples


class _Runs:
    """Each channel's present run of one fault, which ends after `hold` good frames.

    A run of at least `shortest` frames is a loss.
    """

    def __init__(self, channels: int, reason: str, hold: int, shortest: int | None) -> None:
        self.reason = reason
        self.open: Flags = np.zeros(channels, np.bool_)
        self.any_open = False
        self.start = np.zeros(channels, np.int64)
        self.end = np.zeros(channels, np.int64)
        self._hold = hold
        self._shortest = shortest

    def update(self, faulty: Flags, first: Rows | int, last: Rows | int, now: int) -> list[Loss]:
        """The `faulty` rows were so from `first` up to `last`, and all are known up to `now`."""
        good_until = np.full(len(faulty), now)
        good_until[faulty] = first
        losses = self.close(self.open & (good_until - self.end > self._hold))
        self.start = np.where(self.open, self.start, good_until)
        self.end[faulty] = last
        self.open = self.open | faulty
        self.any_open = bool(self.open.any())
        return losses

    def close(self, ending: Flags) -> list[Loss]:
        self.open = self.open & ~ending
        if self._shortest is None:
            return []
        rows_of: dict[tuple[int, int], list[int]] = {}
        for row in np.flatnonzero(ending & (self.end - self.start >= self._shortest)).tolist():
            rows_of.setdefault((int(self.start[row]), int(self.end[row])), []).append(row)
        return [Loss(tuple(rows), *span, self.reason) for span, rows in rows_of.items()]
