"""The satellite packet: what it carries, and its bytes. `docs/mitigation.md` has the layout."""

from binascii import crc_hqx
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field

from edgewhale.messages.base import Origin, Part, Utc
from edgewhale.messages.mitigation import Level
from edgewhale.mitigation.times import utc

VERSION = 1
MOST_BYTES = 340
NAME_BYTES = 32

_PER_DEGREE = 10_000

# Values are rounded as a record is made, so that what is decoded is equal to what was encoded.
Name = Annotated[str, AfterValidator(lambda s: s.encode()[:NAME_BYTES].decode(errors="ignore"))]
Time = Annotated[Utc, AfterValidator(lambda time: utc(round(time.timestamp() * 10) / 10))]
Degrees = Annotated[float, AfterValidator(lambda angle: round(angle * _PER_DEGREE) / _PER_DEGREE)]


class _Record(Part):
    seq: int
    species: Name
    lat: Degrees | None = None
    lon: Degrees | None = None


class AlertRecord(_Record):
    type: Literal["alert"] = "alert"
    level: Level
    since: Time
    last_call: Time
    call_count: int


class TallyRecord(_Record):
    """One species over a whole node: the best channel's seconds, and the busiest one's calls."""

    type: Literal["tally"] = "tally"
    start: Time
    end: Time
    listened_s: int
    channels_listening: int
    noise_db: int | None
    calls: dict[Name, int]


class DetectionRecord(_Record):
    type: Literal["detection"] = "detection"
    call: Name
    source: Name
    channel: int
    start: Time
    end: Time
    score_percent: int
    low_hz: int | None
    high_hz: int | None
    snr_db: int | None


Record = Annotated[AlertRecord | TallyRecord | DetectionRecord, Field(discriminator="type")]


class Packet(Part):
    node: Name
    origin: Origin
    number: int
    """Rises by one for each packet, so that the shore can tell when one is lost."""
    records: list[Record]


_LAYOUTS = {
    "alert": "level:level since:time last_call:time call_count:number",
    "tally": "start:time end:time listened_s:number channels_listening:number noise_db:optional "
    "calls:counts",
    "detection": "call:name source:name channel:number start:time end:time score_percent:number "
    "low_hz:optional high_hz:optional snr_db:optional",
}
_FIELDS = {
    kind: [field.split(":") for field in f"seq:seq species:name lat:lat lon:lon {layout}".split()]
    for kind, layout in _LAYOUTS.items()
}
_CHOICES = {"type": tuple(_LAYOUTS), "origin": get_args(Origin), "level": get_args(Level)}
_SCALES = {"seq": 1, "time": 10, "lat": _PER_DEGREE, "lon": _PER_DEGREE}
"""These travel as the change since the last value of their kind in the packet."""


def encode(packet: Packet) -> bytes:
    out = _Writer()
    out.put("name", packet.node)
    out.put("origin", packet.origin)
    out.put("number", packet.number)
    for record in packet.records:
        out.put("type", record.type)
        for field, kind in _FIELDS[record.type]:
            out.put(kind, getattr(record, field))
    return bytes(out.data) + _checksum(out.data)


def decode(data: bytes) -> Packet:
    """Raises `ValueError`, saying why, for anything but a whole packet."""
    if len(data) < 3 or _checksum(data[:-2]) != data[-2:]:
        raise ValueError("its checksum is wrong, so it is damaged or is no edgewhale packet")
    if data[0] != VERSION:
        raise ValueError(f"it has format {data[0]}; upgrade edgewhale to read it")
    source = _Reader(data[1:-2])
    try:
        head = {"node": source.get("name"), "origin": source.get("origin")}
        head["number"] = source.get("number")
        records = []
        while source.left:
            kind = source.get("type")
            records.append({"type": kind} | {name: source.get(how) for name, how in _FIELDS[kind]})
        return Packet.model_validate(head | {"records": records})
    except (IndexError, OverflowError, OSError, TypeError, ValueError) as error:
        raise ValueError("it is malformed") from error


def _checksum(data: bytes | bytearray) -> bytes:
    return crc_hqx(data, 0xFFFF).to_bytes(2)


class _Writer:
    def __init__(self) -> None:
        self.data = bytearray([VERSION])
        self._names: list[str] = []
        self._last = dict.fromkeys(_SCALES, 0)

    def put(self, kind: str, value: Any) -> None:
        if kind in _CHOICES:
            self._number(_CHOICES[kind].index(value))
        elif kind in _SCALES:
            self._change(kind, value.timestamp() if isinstance(value, datetime) else value)
        else:
            getattr(self, f"_{kind}")(value)

    def _number(self, value: int) -> None:
        while value > 127:
            self.data.append(128 | value & 127)
            value >>= 7
        self.data.append(value)

    def _optional(self, value: int | None) -> None:
        self._number(0 if value is None else 2 * value + 1 if value >= 0 else -2 * value)

    def _change(self, kind: str, value: float | None) -> None:
        if value is None:
            return self._optional(None)
        last, self._last[kind] = self._last[kind], round(value * _SCALES[kind])
        return self._optional(self._last[kind] - last)

    def _name(self, name: str) -> None:
        if name in self._names:
            self._number(NAME_BYTES + 1 + self._names.index(name))
        else:
            self._names.append(name)
            self._number(len(name.encode()))
            self.data += name.encode()

    def _counts(self, counts: dict[str, int]) -> None:
        self._number(len(counts))
        for name, count in counts.items():
            self._name(name)
            self._number(count)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.left = bytearray(data)
        self._names: list[str] = []
        self._last = dict.fromkeys(_SCALES, 0)

    def get(self, kind: str) -> Any:
        if kind in _CHOICES:
            return _CHOICES[kind][self._number()]
        if kind not in _SCALES:
            read: Callable[[], Any] = getattr(self, f"_{kind}")
            return read()
        if (change := self._optional()) is None:
            return None
        self._last[kind] += change
        value = self._last[kind] if kind == "seq" else self._last[kind] / _SCALES[kind]
        return utc(value) if kind == "time" else value

    def _number(self) -> int:
        value = shift = 0
        while (byte := self.left.pop(0)) > 127:
            value |= (byte & 127) << shift
            shift += 7
        return value | byte << shift

    def _optional(self) -> int | None:
        half, odd = divmod(self._number(), 2)
        return half if odd else -half or None

    def _name(self) -> str:
        length = self._number()
        if length > NAME_BYTES:
            return self._names[length - NAME_BYTES - 1]
        self._names.append(bytes(self.left.pop(0) for _ in range(length)).decode())
        return self._names[-1]

    def _counts(self) -> dict[str, int]:
        return {self._name(): self._number() for _ in range(self._number())}
