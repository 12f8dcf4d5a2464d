"""Choosing what goes ashore within an hourly budget, most urgent first."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import BaseModel, Field

from edgewhale.config.mitigation import SatelliteConfig
from edgewhale.messages.base import Origin, StoredMessage
from edgewhale.messages.detection import Detection
from edgewhale.messages.mitigation import Alert, Position, Tally, Verdict
from edgewhale.mitigation.packets import (
    AlertRecord,
    DetectionRecord,
    Packet,
    Record,
    TallyRecord,
    encode,
)
from edgewhale.mitigation.tallies import PERIOD_S
from edgewhale.mitigation.times import utc

URGENT, NOTICE, ROUTINE = range(3)
SHARES = (1.0, 0.85, 0.7)
"""How much of the hour's budget each class may use, so that room is left for the ones above."""

_HOUR_S = 3600
_BEST_OF_EACH_CALL = 16
_DETECTIONS_WITH_AN_ALERT = 3
_MOST_TALLIES = 96
_LEVELS = ("confirmed", "detected", "possible", "expired")


class Outgoing(NamedTuple):
    name: str
    """File names sort in the order in which to send."""
    data: bytes


class UplinkMemory(BaseModel):
    number: int = 0
    sent: list[tuple[float, int]] = Field(default_factory=list)
    alerts: list[AlertRecord] = Field(default_factory=list)
    tallies: list[TallyRecord] = Field(default_factory=list)
    detections: list[DetectionRecord] = Field(default_factory=list)


class Uplink:
    """Alerts leave at once. Tallies take the best detections since the last tally with them."""

    def __init__(
        self, config: SatelliteConfig, node: str, origin: Origin, memory: UplinkMemory | None = None
    ) -> None:
        self.memory = memory or UplinkMemory()
        self._config = config
        self._head = Packet(node=node, origin=origin, number=0, records=[])
        self._blocked_at: float | None = None

    def offer(self, message: StoredMessage) -> None:
        memory = self.memory
        match message:
            case Alert(species=species, level=level):
                kept = [
                    old for old in memory.alerts if (old.species, old.level) != (species, level)
                ]
                memory.alerts = [*kept, _alert(message)]
                memory.alerts.sort(key=lambda alert: _LEVELS.index(alert.level))
                self._blocked_at = None
            case Tally():
                # After a long silence the shore most wants to know about now.
                memory.tallies = [*_tallies(message), *memory.tallies][:_MOST_TALLIES]
                self._blocked_at = None
            case Detection():
                self._consider(message)
            case Verdict(verdict="rejected"):
                memory.detections = [kept for kept in memory.detections if kept.seq != message.of]

    def send(self, now: float) -> list[Outgoing]:
        memory = self.memory
        resting = self._blocked_at is not None and abs(now - self._blocked_at) < 10
        if resting or not (memory.alerts or memory.tallies):
            return []
        memory.sent = [entry for entry in memory.sent if abs(now - entry[0]) < _HOUR_S]
        packets = []
        while memory.alerts:
            first = memory.alerts[0]
            urgency = URGENT if first.level in ("confirmed", "detected") else NOTICE
            evidence = [best for best in self._best() if best.species == first.species]
            evidence = evidence[:_DETECTIONS_WITH_AN_ALERT] if urgency == URGENT else []
            if not (packet := self._pack(now, urgency, [*memory.alerts, *evidence])):
                break
            packets.append(packet)
        # Detections get what the tallies leave of one period's share, so they starve none.
        spare = int(self._config.bytes_per_hour * SHARES[ROUTINE] * PERIOD_S / _HOUR_S)
        tallied = False
        while not memory.alerts and (memory.tallies or tallied):
            packet = self._pack(now, ROUTINE, memory.tallies, self._best(), spare)
            if not packet:
                break
            packets.append(packet)
            spare -= len(packet.data)
            tallied = True
        if tallied and not memory.tallies:
            memory.detections = []
        self._blocked_at = now if memory.alerts or memory.tallies else None
        return packets

    def _pack(
        self,
        now: float,
        urgency: int,
        records: Sequence[Record],
        extras: Sequence[Record] = (),
        spare: int = 0,
    ) -> Outgoing | None:
        """As many of `records` as fit, in order, and then `extras` up to `spare` bytes in all."""
        memory, config = self.memory, self._config
        left = config.bytes_per_hour * SHARES[urgency] - sum(size for _, size in memory.sent)
        room = min(config.packet_bytes, left)
        taken: list[Record] = []
        data = b""
        for record in [*records, *extras]:
            packet = {"number": memory.number, "records": [*taken, record]}
            longer = encode(self._head.model_copy(update=packet))
            if len(longer) > (room if len(taken) < len(records) else min(room, spare)):
                break
            taken.append(record)
            data = longer
        if not taken:
            return None
        memory.alerts = [alert for alert in memory.alerts if alert not in taken]
        memory.tallies = [tally for tally in memory.tallies if tally not in taken]
        memory.detections = [best for best in memory.detections if best not in taken]
        memory.sent.append((now, len(data)))
        memory.number += 1
        return Outgoing(f"{urgency}-{utc(now):%Y%m%dT%H%M%SZ}-{memory.number - 1:06}.sbd", data)

    def _consider(self, detection: Detection) -> None:
        kept = self.memory.detections
        rivals = [old for old in kept if (old.species, old.call) == _kind(detection)]
        same = [old for old in rivals if old.start < detection.end and detection.start < old.end]
        if same or len(rivals) >= _BEST_OF_EACH_CALL:
            weakest = min(same or rivals, key=lambda old: old.score_percent)
            if round(100 * detection.score) <= weakest.score_percent:
                return
            kept.remove(weakest)
        kept.append(_detection(detection))

    def _best(self) -> list[DetectionRecord]:
        """Each call type's best first, then each one's second best, so that song hides nothing."""
        seen: Counter[tuple[str, str]] = Counter()
        ranked = []
        for best in sorted(self.memory.detections, key=lambda best: -best.score_percent):
            seen[_kind(best)] += 1
            ranked.append((seen[_kind(best)], best))
        return [best for _, best in sorted(ranked, key=lambda pair: pair[0])]


def _kind(detection: Detection | DetectionRecord) -> tuple[str, str]:
    return detection.species, detection.call


def _where(position: Position | None) -> dict[str, float]:
    return {"lat": position.lat, "lon": position.lon} if position else {}


def _whole(value: float) -> int | None:
    return round(value) if math.isfinite(value) else None


def _alert(alert: Alert) -> AlertRecord:
    fields = dict(alert) | _where(alert.position) | {"call_count": len(alert.calls)}
    return AlertRecord.model_validate(fields)


def _detection(detection: Detection) -> DetectionRecord:
    fields = dict(detection) | _where(detection.position)
    fields |= {name: _whole(fields[name]) for name in ("low_hz", "high_hz", "snr_db")}
    return DetectionRecord.model_validate(fields | {"score_percent": round(100 * detection.score)})


def _tallies(tally: Tally) -> Iterator[TallyRecord]:
    levels_db = [row.noise_db for row in tally.channels if row.noise_db is not None]
    busiest: Counter[str] = Counter()
    for row in tally.channels:
        busiest |= Counter(row.calls)
    for species in tally.channels[0].seconds if tally.channels else ():
        listened_s = [row.seconds[species].get("ok", 0) for row in tally.channels]
        calls = {
            kind.removeprefix(f"{species}."): count
            for kind, count in busiest.items()
            if kind.startswith(f"{species}.")
        }
        fields = {
            "species": species,
            "listened_s": int(max(listened_s)),
            "channels_listening": sum(seconds > 0 for seconds in listened_s),
            "noise_db": _whole(statistics.median(levels_db)) if levels_db else None,
            "calls": calls,
        }
        yield TallyRecord.model_validate(dict(tally) | _where(tally.position) | fields)
