"""Time as a count of samples, tied to UTC and checked against the system's clocks."""

import time
from collections import deque
from dataclasses import dataclass

WINDOW_S = 4.0
"""Arrivals are judged by the promptest in a window this long, since delays only ever add."""

TOLERANCE_S = 0.05
"""Stamps stay an exact count of samples until they are this far from the system's clock."""

_OFF_RATE = 0.015
_OFF_RATE_WINDOWS = 3
_UNPACED = 0.15

# Unlike the monotonic clock, Linux's boot clock goes on counting while the machine sleeps.
_STEADY_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def steady_s() -> float:
    """A clock that never steps, and reads the same in every process."""
    return time.clock_gettime(_STEADY_CLOCK)


@dataclass(frozen=True, slots=True)
class Correction:
    """How far the stamps were just moved: by the audio's own pace, and by a step of UTC."""

    slip_s: float = 0.0
    step_s: float = 0.0


class SampleClock:
    """The time of one unbroken stretch of audio: sample `n` is at `start_utc + n / rate_hz`.

    `start_steady_s` is when the first sample was taken, and `utc_offset_s` is UTC minus the
    steady clock.
    """

    def __init__(self, rate_hz: int, start_steady_s: float, utc_offset_s: float) -> None:
        self.rate_hz = rate_hz
        self.frames = 0
        self.measured_rate_hz: float | None = None
        """Set while the audio steadily comes at another rate than `rate_hz`."""
        self._start_steady_s = start_steady_s
        self.utc_offset_s = utc_offset_s
        self._window_end_s: float | None = None
        self._promptest: tuple[float, int] | None = None
        self._marks: deque[tuple[float, int]] = deque(maxlen=_OFF_RATE_WINDOWS + 1)

    @property
    def start_utc(self) -> float:
        return self._start_steady_s + self.utc_offset_s

    @property
    def end_steady_s(self) -> float:
        return self._start_steady_s + self.frames / self.rate_hz

    def advance(self, frames: int, arrived_s: float | None, utc_offset_s: float) -> Correction:
        """Count samples in. `arrived_s` is None if they had been waiting for an unknown time."""
        self.frames += frames
        step_s = utc_offset_s - self.utc_offset_s
        if abs(step_s) < TOLERANCE_S:
            step_s = 0.0
        self.utc_offset_s += step_s
        slip_s = 0.0 if arrived_s is None else self._slip(arrived_s)
        self._start_steady_s += slip_s
        return Correction(slip_s, step_s)

    def _slip(self, arrived_s: float) -> float:
        mark = (arrived_s, self.frames)
        self._promptest = min(self._promptest or mark, mark, key=self._lateness)
        if self._window_end_s is None:
            self._window_end_s = arrived_s + WINDOW_S
            self._marks.append(mark)
        if arrived_s < self._window_end_s:
            return 0.0
        late_s = self._lateness(self._promptest)
        self._window_end_s, self._promptest = arrived_s + WINDOW_S, None
        self._marks.append(mark)
        paces = [
            (frames - earlier_frames) / self.rate_hz / (at_s - earlier_s)
            for (earlier_s, earlier_frames), (at_s, frames) in zip(
                self._marks, list(self._marks)[1:], strict=False
            )
        ]
        self._measure(paces)
        # A recording poured down a pipe has no clock to follow but its own. Audio that is far
        # ahead is taken for a live backlog only once it has kept real time in every window.
        live = len(paces) == _OFF_RATE_WINDOWS and all(abs(pace - 1) < 0.05 for pace in paces)
        poured = paces[-1] > 1 + _UNPACED or (late_s < -WINDOW_S and not live)
        return 0.0 if poured or abs(late_s) < TOLERANCE_S else late_s

    def _lateness(self, mark: tuple[float, int]) -> float:
        arrived_s, frames = mark
        return arrived_s - frames / self.rate_hz - self._start_steady_s

    def _measure(self, paces: list[float]) -> None:
        """Lost audio slows one window. A wrong rate changes them all alike."""
        slowest, fastest = min(paces), max(paces)
        off = slowest > 1 + _OFF_RATE or fastest < 1 - _OFF_RATE
        steady = len(paces) == _OFF_RATE_WINDOWS and fastest < slowest * 1.05
        self.measured_rate_hz = self.rate_hz * sum(paces) / len(paces) if off and steady else None
