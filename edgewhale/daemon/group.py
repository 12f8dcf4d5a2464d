"""Channels that are analysed together, as one array, by one worker at a time."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from edgewhale.audio.clock import steady_s
from edgewhale.audio.faults import Flags
from edgewhale.daemon.reports import Analysed, Changed, Found, Tell, gap
from edgewhale.daemon.shedding import Shed
from edgewhale.daemon.tape import Stretch, Tape
from edgewhale.detection.call import Call
from edgewhale.detection.detector import Detector
from edgewhale.detection.models import Model
from edgewhale.mitigation.coverage import Ear, Heard
from edgewhale.mitigation.evidence import AFTER_S, BEFORE_S, Excerpt

_LONGEST_JOB_S = 4
_HEAR_S = 1
"""Coverage needs no more than this, and each time wakes the reporter. A console gets every job."""
_WRITER_ROOM_S = 4
"""The oldest audio in the ring may be overwritten while we read it."""


@dataclass(frozen=True, slots=True)
class Crew:
    """What all the groups share."""

    submit: Callable[[Callable[[], None]], object]
    tell: Tell
    shed: Callable[[], Shed]


class Group:
    """The ingest thread calls `follow` and `nudge` while it holds the tape's `turn`."""

    def __init__(
        self, tape: Tape, rows: slice, models: Sequence[Model], ear: Ear, crew: Crew, *, waits: bool
    ) -> None:
        self.rows = rows
        self.ear = ear
        self.done = 0
        """The place in the ring up to which the audio has been analysed, or given up."""
        self.done_utc: float | None = None
        self.busy = False
        """Whether a job is queued or running."""
        self.running_since_s = math.inf
        self.faulty: Flags | None = None
        self._tape = tape
        self._numbers = tape.numbers[rows]
        self._models = models
        self._crew = crew
        self._waits = waits
        self._stretches: deque[Stretch] = deque()
        self._detectors: dict[str, tuple[Detector, int]] = {}
        """Each running model's detector, and the place of its first sample."""
        self._heard = 0
        self._fresh = self._watched = False

    def follow(self, stretch: Stretch) -> None:
        self._stretches.append(stretch)

    def nudge(self) -> None:
        """Start a job if none is in flight, and there is something to do."""
        if not self.busy and self._stretches:
            stretch = self._stretches[0]
            if stretch.closed or stretch.end > self.done:
                self.busy = True
                self._crew.submit(self._work)

    def _work(self) -> None:
        tape, self.running_since_s = self._tape, steady_s()
        with tape.turn:
            stretch, head = replace(self._stretches[0]), tape.head
        if not self._waits and head - self.done > tape.backlog:
            end = stretch.end
            self._give_up(stretch, end)
        else:
            end = min(stretch.end, self.done + _LONGEST_JOB_S * tape.rate_hz)
            self._analyse(stretch, end)
        with tape.turn:
            if stretch.closed and end == stretch.end:
                self._stretches.popleft()
            self.done, self.done_utc = end, tape.utc(stretch, end)
            self.busy, self.running_since_s = False, math.inf
            self.nudge()
            tape.turn.notify()

    def _analyse(self, stretch: Stretch, end: int) -> None:
        tape, shed = self._tape, self._crew.shed()
        dropped = frozenset() if self._waits else shed.models
        last = stretch.closed and end == stretch.end
        found = self._finish(stretch, self.done, dropped)
        if end > self.done:
            for model in self._models:
                if model.name not in self._detectors and model.name not in dropped:
                    detector = model.detector(tape.rate_hz, len(self._numbers))
                    self._detectors[model.name], self._fresh = (detector, self.done), True
            samples = tape.ring.read(self.rows, self.done, end)
            for detector, origin in self._detectors.values():
                found += [
                    self._found(call, origin, stretch, end) for call in detector.feed(samples)
                ]
        heard = None
        due = last or self._fresh or self._watched or end - self._heard >= _HEAR_S * tape.rate_hz
        if due and end > self._heard:
            heard = self._hear(stretch, end, pictures=not shed.console)
        if last:
            found += self._finish(stretch, end, frozenset(self._detectors))
        if found or heard:
            self._crew.tell(Analysed(sorted(found, key=lambda one: one.call.end_s), heard))

    def _hear(self, stretch: Stretch, end: int, *, pictures: bool) -> Heard:
        running = [model for model in self._models if model.name in self._detectors]
        heard = self.ear.hear(
            self._tape.ring.read(self.rows, self._heard, end),
            self._tape.utc(stretch, self._heard),
            fresh=self._fresh,
            shed=_species(self._models) - _species(running),
            faulty=self.faulty,
            pictures=pictures,
        )
        self._heard, self._fresh, self._watched = end, False, bool(heard.spectrograms)
        return heard

    def _give_up(self, stretch: Stretch, end: int) -> None:
        """Drop the backlog, so as to hear the present."""
        tape, tell = self._tape, self._crew.tell
        tell(Analysed(self._finish(stretch, self.done, frozenset(self._detectors)), None))
        start_utc, end_utc = tape.utc(stretch, self.done), tape.utc(stretch, end)
        tell(gap(tape.source, self._numbers, start_utc, end_utc, "overload"))
        tell(Changed())
        self._heard = end

    def _finish(self, stretch: Stretch, end: int, models: frozenset[str]) -> list[Found]:
        ending = [self._detectors.pop(name) for name in sorted(models & self._detectors.keys())]
        return [
            self._found(call, origin, stretch, end)
            for detector, origin in ending
            for call in detector.finish()
        ]

    def _found(self, call: Call, origin: int, stretch: Stretch, end: int) -> Found:
        tape, rate_hz = self._tape, self._tape.rate_hz
        oldest = tape.head - tape.ring.capacity + _WRITER_ROOM_S * rate_hz
        first = max(origin + round((call.start_s - BEFORE_S) * rate_hz), stretch.start, oldest)
        last = min(origin + round((call.end_s + AFTER_S) * rate_hz), end)
        excerpt = None
        if first < last:
            row = self.rows.start + call.channel - 1
            (samples,) = tape.ring.read(slice(row, row + 1), first, last)
            excerpt = Excerpt(samples, rate_hz, tape.utc(stretch, first))
        origin_s = tape.seconds(stretch, origin)
        placed = replace(
            call,
            channel=self._numbers[call.channel - 1],
            start_s=origin_s + call.start_s,
            end_s=origin_s + call.end_s,
        )
        return Found(tape.source, placed, stretch.zero_utc, excerpt)


def _species(models: Sequence[Model]) -> set[str]:
    return {species for model in models for species in model.species}
