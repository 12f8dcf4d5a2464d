"""Stamping live audio with its time, across outages, drift and steps of the clock."""

import time
from typing import Any

import numpy.typing as npt
import structlog

from edgewhale.audio.clock import SampleClock, steady_s
from edgewhale.audio.sources.events import Audio

_LOST_S = 0.25
"""No crystal drifts this far in one of the clock's windows, so audio must be missing."""

log = structlog.get_logger()


class Timeline:
    """With `counts_gaps`, the source's own seconds go on while no audio comes."""

    def __init__(self, name: str, rate_hz: int, *, counts_gaps: bool) -> None:
        self.rate_hz = rate_hz
        self._name = name
        self._counts_gaps = counts_gaps
        self._clock: SampleClock | None = None
        self._broken = True
        self._base_s = 0.0
        self._ahead_s = 0.0

    @property
    def measured_rate_hz(self) -> float | None:
        return None if self._broken or self._clock is None else self._clock.measured_rate_hz

    def interrupt(self) -> None:
        """The next samples won't follow on from the last, and `rate_hz` may be changed."""
        self._broken = True

    def stamp(self, samples: npt.NDArray[Any], arrived_s: float | None) -> Audio:
        """`arrived_s` is when the last sample came, on the steady clock, if that is known."""
        frames, now_s = samples.shape[1], steady_s()
        utc_offset_s = time.time() - now_s
        if steady_s() - now_s > 0.01 and self._clock is not None:
            utc_offset_s = self._clock.utc_offset_s  # We were held up between the two readings.
        if self._broken or self._clock is None:
            self._clock = self._restart((arrived_s or now_s) - frames / self.rate_hz, utc_offset_s)
        clock = self._clock
        within_s = clock.frames / clock.rate_hz
        correction = clock.advance(frames, arrived_s, utc_offset_s)
        self._ahead_s = max(0.0, clock.end_steady_s - now_s)
        if correction.step_s:
            log.warning("clock stepped", source=self._name, by_s=round(correction.step_s, 3))
        if correction.slip_s:
            log.info("time re-anchored", source=self._name, by_s=round(correction.slip_s, 3))
        lost_s = correction.slip_s if correction.slip_s > _LOST_S else 0.0
        if self._counts_gaps:
            self._base_s += lost_s
        zero_utc = clock.start_utc - self._base_s
        return Audio(samples, clock.rate_hz, self._base_s + within_s, zero_utc, lost_s)

    def _restart(self, start_s: float, utc_offset_s: float) -> SampleClock:
        if last := self._clock:
            # A pipe fed faster than real time is ahead of the clock, and must not turn back.
            start_s = max(start_s + self._ahead_s, last.end_steady_s)
            self._base_s += last.frames / last.rate_hz
            if self._counts_gaps:
                self._base_s += start_s - last.end_steady_s
        self._broken = False
        return SampleClock(self.rate_hz, start_s, utc_offset_s)
