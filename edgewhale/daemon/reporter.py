"""The one thread that turns what the others tell it into messages."""

import time
from collections.abc import Sequence
from dataclasses import fields
from queue import Empty, Queue

import structlog

from edgewhale.audio.clock import steady_s
from edgewhale.daemon.host import clock_synced
from edgewhale.daemon.reports import Analysed, Changed, Crashed, Finished, Found, Report
from edgewhale.daemon.shedding import BEHIND_S, Shedder
from edgewhale.daemon.station import Station
from edgewhale.daemon.status import channel_statuses
from edgewhale.detection.call import Call
from edgewhale.messages.detection import Detection
from edgewhale.messages.health import Gap, Status
from edgewhale.mitigation.times import utc
from edgewhale.mitigation.watch import Watch
from edgewhale.stream.publisher import Publisher

STATUS_S = 5.0

_CALL_FIELDS = [field.name for field in fields(Call)]  # `asdict` would deep-copy each.
_BEHIND_POLL_S = 0.25
_REST_S_A_CHANNEL = 0.0005
"""A large array is always changing somewhere, and its status is costly, so changes wait a bit."""

log = structlog.get_logger()


class Reporter:
    def __init__(
        self,
        inbox: Queue[Report],
        stations: Sequence[Station],
        publisher: Publisher,
        watch: Watch,
        shedder: Shedder,
        *,
        live: bool,
    ) -> None:
        self._inbox = inbox
        self._stations = stations
        self._publisher = publisher
        self._watch = watch
        self._shedder = shedder
        self._live = live
        self._rest_s = _REST_S_A_CHANNEL * sum(len(each.tape.numbers) for each in stations)
        self._status_at_s = -STATUS_S
        self._changed = False
        self._faults: list[str] = []
        self._backlog_s = 0.0

    def step(self, longest_s: float) -> None:
        """Wait for reports, but no longer than this or the next status, and act on them all."""
        reports = []
        if self._backlog_s > BEHIND_S / 2:
            longest_s = min(longest_s, _BEHIND_POLL_S)  # Workers that are behind report seldom.
        try:
            reports.append(self._inbox.get(timeout=max(0, min(longest_s, self._until_status_s()))))
            reports += [self._inbox.get_nowait() for _ in range(self._inbox.qsize())]
        except Empty:
            pass
        self._act_on(reports)
        self._shed_if_behind()
        if self._until_status_s() <= 0:
            self._send_status()

    def flush(self) -> None:
        if self._changed:
            self._send_status()

    def _send_status(self) -> None:
        self._status_at_s, self._changed = steady_s(), False
        now_utc = time.time()
        live_utc = now_utc if self._live else None
        for station in self._stations:
            if station.outage and station.idle:
                self._watch.silent(station.name)
        self._watch.tick(live_utc)
        shed = self._shedder.shed
        shed_work = ["console"] * shed.console + sorted(shed.models)
        faults = self._watch.faults()
        if faults != self._faults:
            self._faults = faults
            (log.warning if faults else log.info)("faults changed", faults=faults)
        status = Status(
            time=utc(now_utc),
            clock_synced=clock_synced(),
            faults=[*faults, *(f"shed:{work}" for work in shed_work)],
            position=self._watch.position(now_utc),
            channels=[
                channel for each in self._stations for channel in channel_statuses(each, live_utc)
            ],
            alerts=self._watch.alerts(),
        )
        self._publisher.publish([status])

    def _until_status_s(self) -> float:
        period_s = min(self._rest_s, STATUS_S) if self._changed else STATUS_S
        return self._status_at_s + period_s - steady_s()

    def _act_on(self, reports: list[Report]) -> None:
        """Everything that is stored goes in one commit, since each costs a flush of the disk."""
        messages: list[Detection | Gap] = []
        for report in reports:
            if isinstance(report, Analysed):
                messages += map(self._detection, report.found)
            elif isinstance(report, Gap):
                messages.append(report)
        numbered = self._publisher.publish(messages) if messages else []
        detections = (message for message in numbered if isinstance(message, Detection))
        for report in reports:
            if isinstance(report, Crashed):
                raise report.error
            if isinstance(report, Finished):
                report.conclude()
            if isinstance(report, Changed | Finished):
                self._changed = True
            elif isinstance(report, Analysed):
                for found in report.found:
                    self._watch.detected(next(detections), found.excerpt)
                if report.heard and self._watch.heard(report.heard):
                    self._changed = True

    def _detection(self, found: Found) -> Detection:
        start_utc, end_utc = found.zero_utc + found.call.start_s, found.zero_utc + found.call.end_s
        return Detection(
            **{name: getattr(found.call, name) for name in _CALL_FIELDS},
            source=found.source,
            start=utc(start_utc),
            end=utc(end_utc),
            position=self._watch.position(end_utc),
        )

    def _shed_if_behind(self) -> None:
        backlogs_s = [
            station.backlog / station.tape.rate_hz
            for station in self._stations
            if not station.source.waits
        ]
        self._backlog_s = max(backlogs_s, default=0.0)
        if self._shedder.update(self._backlog_s, steady_s()):
            shed = self._shedder.shed
            log.warning("shedding changed", console=shed.console, models=sorted(shed.models))
            self._changed = True
