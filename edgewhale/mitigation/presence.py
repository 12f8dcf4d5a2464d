"""Presence and effort by the hour or the day, read from a state folder."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from edgewhale.errors import EdgewhaleError, UsageError
from edgewhale.messages.detection import Detection
from edgewhale.messages.mitigation import Alert, Tally, Verdict
from edgewhale.mitigation.memory import open_tallies
from edgewhale.mitigation.times import utc
from edgewhale.stream.store import read_journal

Presence = Literal[
    "confirmed", "detected", "possible", "none heard", "partly listening", "not listening"
]
Channel: TypeAlias = tuple[str, int]

ENOUGH = 0.9
"""The share of a period that must have been listened to before it can be `none heard`."""

MOST_PERIODS = 100_000

_HEARD: tuple[Presence, ...] = ("possible", "detected", "confirmed")


class Row(NamedTuple):
    """`channel` is None for a whole node, and `calls` is None where nobody was listening."""

    start: float
    end: float
    node: str
    origin: str
    channel: Channel | None
    species: str
    presence: Presence
    calls: int | None
    confirmed: int
    rejected: int
    listened_s: float
    masked_s: float
    not_listening_s: float
    noise_db: float | None
    noise_unit: str


@dataclass(slots=True)
class _Cell:
    listened_s: float = 0.0
    masked_s: float = 0.0
    energy: float = 0
    measured_s: float = 0
    unit: str = ""
    heard: int = -1
    calls: Counter[Channel] = field(default_factory=Counter)
    verdicts: Counter[str] = field(default_factory=Counter)


class Report:
    """A node's effort is its best channel's in each tally, and its calls are its busiest one's."""

    def __init__(self, state_dir: Path, period_s: int, each_channel: bool = False) -> None:
        self._period_s = period_s
        self._each_channel = each_channel
        self._cells: defaultdict[tuple[int, Channel | None, str], _Cell] = defaultdict(_Cell)
        self._node, self._origin = "", ""
        # Read first, so that a tally that closes meanwhile is in one of the two.
        unfinished = {tally.start: tally for tally in open_tallies(state_dir)}
        verdicts: dict[int, str] = {}
        alerts: dict[str, list[Alert]] = defaultdict(list)
        for message in read_journal(state_dir, Tally, Verdict, Alert):
            self._node, self._origin = message.node, message.origin
            if isinstance(message, Tally):
                unfinished.pop(message.start, None)
                self._add_effort(message)
            elif isinstance(message, Verdict):
                verdicts[message.of] = message.verdict
            elif isinstance(message, Alert):
                alerts[message.id].append(message)
        for tally in unfinished.values():
            self._node, self._origin = tally.node, tally.origin
            self._add_effort(tally)
        self._add_calls(state_dir, verdicts, _Spans(alerts))
        if not self._cells:
            raise EdgewhaleError(f"{state_dir} holds no tallies yet; let the daemon run first")

    def rows(self, since: float | None = None, until: float | None = None) -> list[Row]:
        """Every period from the first to the last, whether or not the daemon ran in it."""
        periods = [period for period, _, _ in self._cells]
        first = min(periods) if since is None else int(since // self._period_s)
        stop = max(periods) + 1 if until is None else math.ceil(until / self._period_s)
        begin, end = (f"{utc(at * self._period_s):%Y-%m-%d %H:%M}" for at in (first, stop))
        if not 0 < stop - first <= MOST_PERIODS:
            fault = f"is over {MOST_PERIODS:,} periods" if stop > first else "holds no time"
            raise UsageError(f"{begin} to {end} {fault}; give another --since or --until")
        series = dict.fromkeys(key[1:] for key in self._cells)
        return [self._row(period, *each) for period in range(first, stop) for each in series]

    def _add_effort(self, tally: Tally) -> None:
        period = int(tally.start.timestamp() // self._period_s)
        best: dict[tuple[Channel | None, str], tuple[float, float, float | None, str]] = {}
        for row in tally.channels:
            channel = (row.source, row.channel) if self._each_channel else None
            for species, seconds in row.seconds.items():
                effort = seconds.get("ok", 0), seconds.get("masked", 0)
                if (channel, species) not in best or effort > best[channel, species][:2]:
                    best[channel, species] = (*effort, row.noise_db, row.noise_unit)
        for (channel, species), (listened_s, masked_s, noise_db, unit) in best.items():
            cell = self._cells[period, channel, species]
            cell.listened_s += listened_s
            cell.masked_s += masked_s
            if noise_db is not None and cell.unit in ("", unit):
                cell.unit = unit
                cell.energy += 10 ** (noise_db / 10) * (listened_s + masked_s)
                cell.measured_s += listened_s + masked_s

    def _add_calls(self, state_dir: Path, verdicts: dict[int, str], spans: "_Spans") -> None:
        rejected: defaultdict[int, list[Detection]] = defaultdict(list)
        if "rejected" in verdicts.values():
            for call in read_journal(state_dir, Detection, after=min(verdicts) - 1):
                if verdicts.get(call.seq) == "rejected":
                    for minute in {_minute(call) - 1, _minute(call), _minute(call) + 1}:
                        rejected[minute].append(call)
        for call in read_journal(state_dir, Detection):
            channel = call.source, call.channel
            period = int(call.end.timestamp() // self._period_s)
            cell = self._cells[period, channel if self._each_channel else None, call.species]
            verdict = verdicts.get(call.seq, "")
            cell.verdicts[verdict] += 1
            if verdict == "rejected" or (
                not verdict and any(_same(call, other) for other in rejected.get(_minute(call), ()))
            ):
                continue
            cell.calls[channel] += 1
            cell.heard = max(cell.heard, 2 if verdict else int(spans.hold(call)))

    def _row(self, period: int, channel: Channel | None, species: str) -> Row:
        cell = self._cells.get((period, channel, species)) or _Cell()
        presence: Presence = "not listening"
        if cell.heard >= 0:
            presence = _HEARD[cell.heard]
        elif cell.listened_s:
            enough = cell.listened_s >= ENOUGH * self._period_s
            presence = "none heard" if enough else "partly listening"
        return Row(
            period * self._period_s,
            (period + 1) * self._period_s,
            self._node,
            self._origin,
            channel,
            species,
            presence,
            None if presence == "not listening" else max(cell.calls.values(), default=0),
            cell.verdicts["confirmed"],
            cell.verdicts["rejected"],
            round(cell.listened_s, 1),
            round(cell.masked_s, 1),
            round(max(0.0, self._period_s - cell.listened_s - cell.masked_s), 1),
            round(10 * math.log10(cell.energy / cell.measured_s), 1) if cell.energy else None,
            cell.unit,
        )


class _Spans:
    """When each species was `detected` or better, by alerts that nobody rejected back down."""

    def __init__(self, alerts: dict[str, list[Alert]]) -> None:
        self._spans: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
        for history in alerts.values():
            last = history[-1]
            standing = [alert.level for alert in history if alert.level != "expired"][-1:]
            if last.calls and standing in (["detected"], ["confirmed"]):
                end = last.last_call.timestamp() if last.level == "expired" else math.inf
                self._spans[last.species].append((last.since.timestamp(), end))

    def hold(self, call: Detection) -> bool:
        end = call.end.timestamp()
        return any(since <= end <= until + 1 for since, until in self._spans[call.species])


def _minute(call: Detection) -> int:
    return int(call.end.timestamp() // 60)


def _same(one: Detection, other: Detection) -> bool:
    """Whether these are two channels' detections of one call."""
    alike = (one.species, one.call) == (other.species, other.call)
    elsewhere = (one.source, one.channel) != (other.source, other.channel)
    return alike and elsewhere and one.start <= other.end and other.start <= one.end


def table(rows: list[Row]) -> Iterator[dict[str, object]]:
    """The rows as a CSV file has them."""
    for row in rows:
        cells: dict[str, object] = {}
        for name, value in row._asdict().items():
            if name in ("start", "end"):
                cells[name] = f"{utc(value):%Y-%m-%dT%H:%M:%SZ}"
            elif name != "channel":
                cells[name] = value
            elif row.channel:
                cells["source"], cells["channel"] = row.channel
        yield cells
