"""The daemon's one door to mitigation: calls and coverage go in; alerts and tallies come out."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from edgewhale.config.mitigation import MitigationConfig
from edgewhale.detection.models import Model
from edgewhale.messages.base import Origin, Place, StoredMessage
from edgewhale.messages.detection import Detection
from edgewhale.messages.mitigation import Alert, AlertState, Clip, Lease, Position, Verdict
from edgewhale.messages.requests import ClipRequest, SpectrogramRequest, VerdictRequest
from edgewhale.mitigation.alerts import SpeciesAlert
from edgewhale.mitigation.coverage import OK, Ear, Heard
from edgewhale.mitigation.evidence import ClipStore, Excerpt
from edgewhale.mitigation.memory import Memory, NoiseMemory, TallyMemory, WatchMemory
from edgewhale.mitigation.position import Locator
from edgewhale.mitigation.recovery import recover_alerts, recover_tallies
from edgewhale.mitigation.satellite import Uplink
from edgewhale.mitigation.scribe import Scribe, write_whole
from edgewhale.mitigation.species import list_species
from edgewhale.mitigation.spectrograms import LEASE_S, Leases
from edgewhale.mitigation.tallies import Tallies
from edgewhale.mitigation.times import utc
from edgewhale.stream.publisher import Publisher
from edgewhale.stream.requests import RefusedError

S = TypeVar("S", bound=StoredMessage)

_SAVE_S = 60.0
_SAVE_TALLIES_S = 1.0
_SAVE_S_A_CHANNEL = 0.02
_LONGEST_TICK_S = 60.0


class Watch:
    """Make every ear, then `start`. Any thread may call the rest, and only `publish` can wait."""

    def __init__(
        self,
        config: MitigationConfig,
        node: str,
        origin: Origin,
        state_dir: Path,
        models: Sequence[Model],
        publish: Callable[[Sequence[Any]], list[Any]],
    ) -> None:
        self._config = config
        self._node = node
        self._origin: Origin = origin
        self._state_dir = state_dir
        self._publish = publish
        self._species = list_species(models, config)
        self._names = [each.name for each in self._species]
        self._ears: list[Ear] = []
        self._able = np.zeros(len(self._names), np.intp)
        self._alerts: dict[str, SpeciesAlert] = {}
        self._tallies = Tallies(self._names, self._ears)
        self._uplink: Uplink | None = None
        self._leases = Leases()
        self._locator = Locator(config.position)
        self._clips = ClipStore(state_dir, round(config.evidence.quota_mb * 1e6))
        self._outbox = Scribe("outbox", limit=1000, retry=True)
        self._memory = Memory(state_dir)
        self._lock = threading.Condition()
        self._seq = self._detected_seq = 0
        self._changed = False
        self._ticked = -math.inf

    def ear(
        self,
        source: str,
        channels: Sequence[int],
        source_rate_hz: int,
        rate_hz: int,
        sensitivity_db: float | None = None,
    ) -> Ear:
        shared = self._species, self._config.masking, self._leases
        self._ears.append(Ear(source, channels, source_rate_hz, rate_hz, sensitivity_db, *shared))
        return self._ears[-1]

    def start(self) -> None:
        memory, counted = self._memory.alerts.load(), self._memory.tallies.load()
        usual_dbfs = self._memory.noise.load().usual_dbfs
        for ear in self._ears:
            ear.recall(usual_dbfs)
        for name, species in zip(self._names, self._species, strict=True):
            known = memory.alerts.get(name)
            self._alerts[name] = SpeciesAlert(name, species.rules, self._config.alerts, known)
        if self._config.satellite:
            self._uplink = Uplink(self._config.satellite, self._node, self._origin, memory.uplink)
        self._count_able()
        among = dict(zip(self._names, self._able.tolist(), strict=True))
        owed: list[StoredMessage] = [
            *recover_alerts(self._state_dir, memory, self._alerts, among, self._uplink),
            *recover_tallies(self._state_dir, counted, self._tallies),
        ]
        self._seq = self._detected_seq = max(memory.seq, counted.seq)
        self._store(owed)
        self._save()
        self._locator.start()

    def close(self) -> None:
        with self._lock:
            tallies = self._tallies.close(())
            self._store(tallies)
            if tallies:
                self._send(max(tally.end for tally in tallies).timestamp())
            self._save_all()
        for part in (*self._memory.files, self._clips, self._outbox, self._locator):
            part.close()

    def serve(self, publisher: Publisher) -> None:
        def clip(request: ClipRequest) -> Clip:
            if found := self.clip(publisher.detection(request.journal, request.of).place):
                return found
            raise RefusedError("not_found", f"no clip is kept of detection {request.of}")

        def verdict(request: VerdictRequest) -> Verdict:
            detection = publisher.detection(request.journal, request.of)
            return self.verdict(detection, request.verdict, request.by)

        # A journal that has been replaced starts its numbers again.
        self._seq = self._detected_seq = publisher.place.seq
        self._save_all()
        publisher.serve(ClipRequest, clip)
        publisher.serve(VerdictRequest, verdict)
        publisher.serve(SpectrogramRequest, lambda ask: self.lease(ask.source, ask.channels))

    def detected(self, detection: Detection, excerpt: Excerpt | None = None) -> None:
        """Give a block's detections, once they are numbered, before what was `heard` in it."""
        with self._lock:
            if excerpt:
                self._clips.keep(detection, excerpt)
            self._seq = max(self._seq, detection.seq)
            self._detected_seq = detection.seq
            self._tallies.count(detection)
            if self._uplink:
                self._uplink.offer(detection)
            among = int(self._able[self._names.index(detection.species)])
            self._store([self._alerts[detection.species].detect(detection, among)])
            self._lock.notify_all()

    def heard(self, heard: Heard) -> bool:
        """Whether coverage or an alert has changed, so that a status is due."""
        ear = heard.ear
        if heard.spectrograms:
            self._publish(heard.spectrograms)
        with self._lock:
            for stretch in heard.stretches:
                if stretch.start < ear.latest.end - 1:
                    for alert in self._alerts.values():
                        alert.clock_stepped_back()
                if ear.note(stretch):
                    self._changed = True
                    self._count_able()
                self._tallies.add(ear, stretch)
                listening = (stretch.codes == OK).any(axis=0).tolist()
                self._store(
                    alert.listen(stretch.start, stretch.end)
                    for alert, ok in zip(self._alerts.values(), listening, strict=True)
                    if ok
                )
            self._advance()
            changed, self._changed = self._changed, False
            return changed

    def silent(self, source: str) -> None:
        with self._lock:
            for ear in self._ears:
                if ear.source == source:
                    ear.fall_silent()
            self._count_able()

    def tick(self, now: float | None) -> None:
        """`now` is the time of day if the audio is live. It stands in while nothing is heard."""
        with self._lock:
            if now is not None:
                if all(ear.reached is None for ear in self._ears):
                    if 0 < now - self._ticked < _LONGEST_TICK_S:
                        self._tallies.add_deafness(self._ticked, now)
                    self._store(self._tallies.close([now]))
                    self._send(now)
                self._ticked = now
            self._save()

    def verdict(
        self, detection: Detection, verdict: Literal["confirmed", "rejected"], by: str
    ) -> Verdict:
        with self._lock:
            self._await(detection.seq)
            of = {"of": detection.seq, "of_journal": detection.journal, "time": utc(time.time())}
            [stored] = self._store([Verdict.model_validate(of | {"verdict": verdict, "by": by})])
            self._clips.judge(detection, stored)
            if alert := self._alerts.get(detection.species):
                self._store([alert.rule_on(stored)])
            self._changed = True
            return stored

    def clip(self, place: Place) -> Clip | None:
        with self._lock:
            self._await(place.seq)
        return self._clips.fetch(place)

    def lease(self, source: str, channels: Sequence[int]) -> Lease:
        known = {channel for ear in self._ears if ear.source == source for channel in ear.channels}
        if not known.issuperset(channels):
            raise RefusedError("not_found", "no such source or channel; the status lists them")
        return Lease(source=source, channels=self._leases.grant(source, channels), lease_s=LEASE_S)

    def alerts(self) -> dict[str, AlertState]:
        with self._lock:
            listening = np.any([(ear.latest.codes == OK).any(axis=0) for ear in self._ears], axis=0)
            pairs = zip(self._alerts.items(), listening.tolist(), strict=True)
            return {name: alert.state(ok) for (name, alert), ok in pairs}

    def position(self, moment: float) -> Position | None:
        return self._locator.at(moment)

    def faults(self) -> list[str]:
        parts = (self._memory.tallies, self._clips, self._outbox)
        return list(filter(None, [*(part.fault for part in parts), self._locator.fault()]))

    def _await(self, seq: int) -> None:
        """A quick subscriber can ask about a detection before the watch has been told of it."""
        self._lock.wait_for(lambda: self._detected_seq >= seq, timeout=0.5)

    def _count_able(self) -> None:
        self._able = np.sum([ear.able() for ear in self._ears], axis=0)

    def _advance(self) -> None:
        reached = [ear.reached for ear in self._ears if ear.reached is not None]
        if reached:
            if not any(ear.awaited for ear in self._ears):
                self._store(self._tallies.close(reached))
            self._send(max(reached))

    def _store(self, messages: Iterable[S | None]) -> list[S]:
        located = [self._locate(message) for message in messages if message]
        stored: list[S] = self._publish(located) if located else []
        for message in stored:
            self._seq = max(self._seq, message.seq)
            self._memory.alerts.outdate()
            self._changed |= isinstance(message, Alert)
            if self._uplink:
                self._uplink.offer(message)
        return stored

    def _locate(self, message: S) -> S:
        """An alert is placed at its last call, and a tally at its end."""
        when = getattr(message, "last_call", None) or getattr(message, "end", None)
        position = self.position(when.timestamp()) if when else None
        return message.model_copy(update={"position": position}) if position else message

    def _send(self, now: float) -> None:
        if self._uplink and (satellite := self._config.satellite):
            for name, data in self._uplink.send(now):
                self._outbox.put(partial(write_whole, satellite.outbox / name, data))
                self._memory.alerts.outdate()

    def _save(self) -> None:
        """Whatever is due."""
        memory = self._memory
        channels = sum(len(ear.channels) for ear in self._ears)
        if memory.tallies.older_than(max(_SAVE_TALLIES_S, _SAVE_S_A_CHANNEL * channels)):
            stamp = {"node": self._node, "origin": self._origin}
            tallies = [tally.model_copy(update=stamp) for tally in self._tallies.so_far()]
            memory.tallies.save(TallyMemory(seq=self._seq, tallies=tallies))
        if memory.alerts.older_than(_SAVE_S):
            alerts = {name: alert.memory for name, alert in self._alerts.items()}
            uplink = self._uplink.memory if self._uplink else None
            memory.alerts.save(WatchMemory(seq=self._seq, alerts=alerts, uplink=uplink))
        if memory.noise.older_than(_SAVE_S):
            usual = {key: row for ear in self._ears for key, row in ear.usual_dbfs().items()}
            memory.noise.save(NoiseMemory(usual_dbfs=usual))

    def _save_all(self) -> None:
        for file in self._memory.files:
            file.outdate()
        self._save()
