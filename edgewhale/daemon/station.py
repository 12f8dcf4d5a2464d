"""One source within the daemon: its thread, whether it is listening, and the gaps in its audio."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from threading import Event

import numpy as np
import structlog

from edgewhale.audio.clock import steady_s
from edgewhale.audio.faults import REASONS, Loss, Rows
from edgewhale.audio.sources.events import POLL_S, Audio, Outage, Source
from edgewhale.daemon.group import Group
from edgewhale.daemon.lanes import Lanes
from edgewhale.daemon.reports import Changed, Finished, Tell, gap
from edgewhale.daemon.tape import Stretch, Tape
from edgewhale.errors import EdgewhaleError

STARTING = Outage("starting")


class Station:
    """Its own thread writes its attributes, for as long as it runs. The reporter reads them."""

    def __init__(
        self,
        source: Source,
        tape: Tape,
        lanes: Lanes,
        groups: Sequence[Group],
        tell: Tell,
        last_run_end_utc: float | None,
    ) -> None:
        self.name = tape.source
        self.source = source
        self.tape = tape
        self.lanes = lanes
        self.groups = groups
        self.outage: Outage | None = STARTING
        self.doubt: str | None = None
        self.codes: Rows = np.zeros(len(tape.numbers), np.intp)
        self.failure: EdgewhaleError | None = None
        self.finished = False
        self.alive_at_s = steady_s()
        self._started_utc = time.time()
        self.gapped_until_utc = last_run_end_utc or self._started_utc
        """The end of the last gap that has been told for the whole source."""
        self._tell = tell
        self._log = structlog.get_logger().bind(source=self.name)
        self._stretch: Stretch | None = None
        self._rate_hz = source.rate_hz
        self._frames = 0
        self._gap = None if last_run_end_utc is None else (last_run_end_utc, "downtime")
        """When and why the gap now open began."""

    @property
    def backlog(self) -> int:
        return self.tape.head - min(group.done for group in self.groups)

    @property
    def idle(self) -> bool:
        return not any(group.busy for group in self.groups)

    def run(self, stop: Event) -> None:
        try:
            with closing(self.source.events(stop)) as events:
                for event in events:
                    self.alive_at_s = steady_s()
                    if isinstance(event, Audio):
                        self._take(event)
                    elif event is not None:
                        self._lose(event)
        except EdgewhaleError as error:
            self.failure = error
        if self._stretch is None and self.outage != STARTING:
            self._close_gap(time.time())
        self._end_stretch()
        self.lanes.close()
        with self.tape.turn:
            while not self.idle:
                self._wait()
        self._tell(Finished(partial(self._conclude, "stopped" if stop.is_set() else "ended")))

    def _conclude(self, reason: str) -> None:
        self.outage = Outage("failed" if self.failure else reason)
        self.finished = True
        self._log.info(self.outage.reason)

    def _take(self, audio: Audio) -> None:
        stretch = self._stretch or self._begin_stretch(audio)
        frames = audio.samples.shape[1]
        if audio.lost_s:
            end_utc = audio.zero_utc + audio.start_s
            self._tell(
                gap(self.name, self.tape.numbers, end_utc - audio.lost_s, end_utc, "slipped")
            )
        gained, losses = self.lanes.feed(audio.samples)
        with self.tape.turn:
            stretch.start_s = audio.start_s - self._frames / self._rate_hz
            stretch.zero_utc = audio.zero_utc
            self._extend(stretch, gained)
        self._frames += frames
        self._tell_losses(stretch, losses)
        self._note_health(audio.doubt)
        if self.source.waits:
            with self.tape.turn:
                while self.backlog > self.tape.backlog:
                    self._wait()

    def _lose(self, outage: Outage) -> None:
        if self._stretch is not None:
            self._gap = self._end_utc(self._stretch), outage.reason
            self._end_stretch()
        elif self.outage == STARTING:
            self._close_gap(self._started_utc)
            self._gap = self._started_utc, outage.reason
        self._become(outage)

    def _begin_stretch(self, audio: Audio) -> Stretch:
        self._close_gap(audio.zero_utc + audio.start_s)
        self._rate_hz, self._frames = audio.rate_hz, 0
        self.lanes.begin(audio.rate_hz)
        stretch = Stretch(self.tape.head, self.tape.head, audio.start_s, audio.zero_utc)
        with self.tape.turn:
            for group in self.groups:
                group.follow(stretch)
        self._stretch = stretch
        return stretch

    def _end_stretch(self) -> None:
        """Flushes the decimator and the detectors, so that a call just before a gap is told."""
        stretch, self._stretch = self._stretch, None
        if stretch is not None:
            gained, losses = self.lanes.finish()
            with self.tape.turn:
                stretch.closed = True
                self._extend(stretch, gained)
            self._tell_losses(stretch, losses)

    def _extend(self, stretch: Stretch, gained: int) -> None:
        stretch.end = self.tape.head = stretch.end + gained
        for group in self.groups:
            group.nudge()

    def _wait(self) -> None:
        self.alive_at_s = steady_s()
        self.tape.turn.wait(POLL_S)

    def _end_utc(self, stretch: Stretch) -> float:
        return stretch.zero_utc + stretch.start_s + self._frames / self._rate_hz

    def _close_gap(self, end_utc: float) -> None:
        if self._gap is not None:
            (start_utc, reason), self._gap = self._gap, None
            self._tell(gap(self.name, self.tape.numbers, start_utc, end_utc, reason))
            self.gapped_until_utc = end_utc

    def _tell_losses(self, stretch: Stretch, losses: list[Loss]) -> None:
        for loss in losses:
            numbers = [self.tape.numbers[row] for row in loss.rows]
            start_utc, end_utc = (
                stretch.zero_utc + stretch.start_s + frame / self._rate_hz
                for frame in (loss.start, loss.end)
            )
            self._tell(gap(self.name, numbers, start_utc, end_utc, loss.reason))

    def _note_health(self, doubt: str | None) -> None:
        codes = self.lanes.codes()
        if doubt != self.doubt or not np.array_equal(codes, self.codes):
            self.doubt, self.codes = doubt, codes
            for group in self.groups:
                # At a wrong rate every call is at a wrong pitch, so no channel counts as listening.
                group.faulty = (codes[group.rows] > 0) | bool(doubt)
            faults = Counter(filter(None, [REASONS[code] or doubt for code in codes.tolist()]))
            say = self._log.warning if faults else self._log.info
            say("channels changed", sound=len(codes) - faults.total(), **faults)
            self._tell(Changed())
        self._become(None)

    def _become(self, outage: Outage | None) -> None:
        if outage == self.outage:
            return
        self.outage = outage
        if outage is None:
            self._log.info("listening", rate_hz=self._rate_hz, channels=len(self.codes))
        else:
            detail = {"detail": outage.detail} if outage.detail else {}
            self._log.warning("not listening", reason=outage.reason, **detail)
        self._tell(Changed())
