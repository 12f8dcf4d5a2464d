"""A source's ingest threads, which inspect and decimate its channels into their ring buffers."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt

from edgewhale.arrays import Floats
from edgewhale.audio.faults import Inspector, Loss, Rows
from edgewhale.audio.resample import Resampler
from edgewhale.daemon.tape import Tape, share_out

_WIDEST = 256
"""More channels than this in one array operation overflow the processor's cache."""


class Lanes:
    """Each channel has a thread until there are `threads`, and then a thread takes several."""

    def __init__(self, tape: Tape, threads: int, dead_below_dbfs: float | None) -> None:
        self._tape = tape
        self._dead_below_dbfs = dead_below_dbfs
        channels = len(tape.numbers)
        self._shares = share_out(
            channels, max(min(channels, threads), math.ceil(channels / _WIDEST))
        )
        self._lanes: list[_Lane] = []
        self._pool = ThreadPoolExecutor(threads, f"ingest-{tape.source}")
        # A lone channel is served by the source's own thread, which saves two wake-ups a chunk.
        self._map = self._pool.map if len(self._shares) > 1 else map

    def begin(self, rate_hz: int) -> None:
        """Start afresh, on audio that does not follow on from the last."""
        self._lanes = [
            _Lane(self._tape, rows, rate_hz, self._dead_below_dbfs) for rows in self._shares
        ]

    def feed(self, samples: npt.NDArray[Any]) -> tuple[int, list[Loss]]:
        """Takes all the source's channels. Gives how many samples each ring gained."""
        if len(samples) > len(self._tape.numbers):
            samples = samples[np.subtract(self._tape.numbers, 1)]
        return _together(list(self._map(lambda lane: lane.feed(samples), self._lanes)))

    def finish(self) -> tuple[int, list[Loss]]:
        return _together([lane.finish() for lane in self._lanes])

    def codes(self) -> Rows:
        return np.concatenate([lane.inspector.codes for lane in self._lanes])

    def levels_dbfs(self) -> Floats:
        return np.concatenate([lane.inspector.level_dbfs for lane in self._lanes])

    def close(self) -> None:
        self._pool.shutdown()


class _Lane:
    def __init__(self, tape: Tape, rows: slice, rate_hz: int, dead_below: float | None) -> None:
        self.inspector = Inspector(rows.stop - rows.start, rate_hz, dead_below)
        self._resampler = Resampler(rate_hz, tape.rate_hz, rows.stop - rows.start)
        self._tape = tape
        self._rows = rows

    def feed(self, raw: npt.NDArray[Any]) -> tuple[int, list[Loss]]:
        samples, losses = self.inspector.feed(raw[self._rows])
        return self._write(self._resampler.feed(samples), losses)

    def finish(self) -> tuple[int, list[Loss]]:
        return self._write(self._resampler.finish(), self.inspector.finish())

    def _write(self, samples: Floats, losses: list[Loss]) -> tuple[int, list[Loss]]:
        self._tape.ring.write(self._rows, self._tape.head, samples)
        first = self._rows.start
        return samples.shape[1], [
            replace(loss, rows=tuple(first + row for row in loss.rows)) for loss in losses
        ]


def _together(results: list[tuple[int, list[Loss]]]) -> tuple[int, list[Loss]]:
    """A loss that several lanes share is one loss."""
    rows_of: dict[Loss, list[int]] = {}
    for _, losses in results:
        for loss in losses:
            rows_of.setdefault(replace(loss, rows=()), []).extend(loss.rows)
    return results[0][0], [replace(loss, rows=tuple(rows)) for loss, rows in rows_of.items()]
