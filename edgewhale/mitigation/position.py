"""Where the node is: fixed in the config, or read from a GNSS receiver's NMEA or from gpsd."""

import json
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import pynmea2
import serial

from edgewhale.config.mitigation import (
    FixedPosition,
    GpsdPosition,
    ReceiverConfig,
    SerialPosition,
    UdpPosition,
)
from edgewhale.messages.mitigation import Position

_LONGEST_LINE = 16384
_PATIENCE_S = 1.0
_RETRY_S = 2.0


class Fix(NamedTuple):
    lat: float
    lon: float
    stamp: str
    """The receiver's own time for the fix, as text."""


def parse_nmea(line: str) -> Fix | None:
    """The fix in a GGA, RMC, GLL or GNS sentence, unless it is estimated, manual or simulated."""
    # A tag block or a logger's time stamp may stand before the sentence.
    sentence = pynmea2.parse(line[max(0, line.rfind("$")) :], check=True)
    match sentence:
        case pynmea2.GGA():
            measured = sentence.is_valid
        # RMC.is_valid would refuse every receiver that leaves the navigational status at V.
        case pynmea2.RMC():
            measured = sentence.status == "A" and sentence.mode_indicator not in set("EMNS")
        case pynmea2.GLL():
            measured = sentence.status == "A" and sentence.faa_mode not in set("EMNS")
        case pynmea2.GNS():
            measured = not set(sentence.mode_indicator).isdisjoint("ADFPR")
        case _:
            return None
    # pynmea2 reads an empty field as zero degrees.
    whole = sentence.lat and sentence.lon and sentence.lat_dir + sentence.lon_dir in _QUADRANTS
    if not (measured and whole):
        return None
    return Fix(sentence.latitude, sentence.longitude, str(sentence.timestamp or ""))


_QUADRANTS = ("NE", "NW", "SE", "SW")


def parse_gpsd(line: str) -> Fix | None:
    match json.loads(line):
        case {"class": "TPV", "mode": 2 | 3, "lat": int() | float(), "lon": int() | float()} as tpv:
            # Statuses 5 and 8 are dead reckoning and simulation.
            if tpv.get("status") not in (5, 8):
                return Fix(tpv["lat"], tpv["lon"], str(tpv.get("time", "")))
    return None


class Track:
    """The last few minutes of fixes, on the monotonic clock, so that a clock step revives none."""

    def __init__(self, max_age_s: float) -> None:
        self._max_age_s = max_age_s
        self._fixes: deque[tuple[float, Fix]] = deque(maxlen=600)

    def add(self, fix: Fix, received_s: float) -> None:
        # A multiplexer may go on repeating the last sentence of a receiver that has died.
        repeated = self._fixes and fix.stamp and fix.stamp == self._fixes[-1][1].stamp
        if not repeated and abs(fix.lat) <= 90 and abs(fix.lon) <= 180:
            self._fixes.append((received_s, fix))

    def at(self, moment_s: float) -> Position | None:
        for received_s, fix in reversed(self._fixes.copy()):
            age_s = moment_s - received_s
            if age_s > self._max_age_s:
                break
            if age_s >= 0:
                return Position(lat=round(fix.lat, 6), lon=round(fix.lon, 6), age_s=round(age_s, 1))
        return None


class Locator:
    """Keeps a receiver open, in a thread of its own, and reopens it for ever."""

    def __init__(self, config: FixedPosition | ReceiverConfig | None) -> None:
        self._fixed: Position | None = None
        self._track: Track | None = None
        self._thread: threading.Thread | None = None
        self._closing = threading.Event()
        self._trouble = ""
        if isinstance(config, FixedPosition):
            self._fixed = Position(lat=config.lat, lon=config.lon, age_s=None)
        elif config is not None:
            self._track = Track(config.max_age_s)
            self._thread = threading.Thread(
                target=self._follow, args=(config, self._track), name="position", daemon=True
            )

    def start(self) -> None:
        if self._thread:
            self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread and self._thread.is_alive():
            self._thread.join(2 * _PATIENCE_S)

    def at(self, moment: float) -> Position | None:
        """The position at a UTC time, or None if the last fix before it was stale by then."""
        if self._track is None:
            return self._fixed
        return self._track.at(moment - time.time() + time.monotonic())

    def fault(self) -> str | None:
        if self._track is None or self._track.at(time.monotonic()):
            return None
        return f"position: {self._trouble or 'no current fix'}"

    def _follow(self, config: ReceiverConfig, track: Track) -> None:
        parse = parse_gpsd if isinstance(config, GpsdPosition) else parse_nmea
        while not self._closing.is_set():
            try:
                for line in self._lines(config):
                    with suppress(ValueError, IndexError):
                        if fix := parse(line):
                            track.add(fix, time.monotonic())
            except OSError as error:
                self._trouble = str(error)
                self._closing.wait(_RETRY_S)

    def _lines(self, config: ReceiverConfig) -> Iterator[str]:
        rest = b""
        for chunk in _chunks(config):
            if self._closing.is_set():
                return
            self._trouble = ""
            *lines, rest = (rest + chunk).replace(b"\r", b"\n").split(b"\n")
            rest = rest[-_LONGEST_LINE:]
            yield from (line.decode("ascii", "replace") for line in lines if line)


def _chunks(config: ReceiverConfig) -> Iterator[bytes]:
    """Bytes as they come, and an empty chunk after each second without any."""
    match config:
        case SerialPosition():
            with serial.Serial(str(config.device), config.baud, timeout=_PATIENCE_S) as port:
                while True:
                    yield port.read(256)
        case UdpPosition():
            with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
                # Other programs on the ship listen to the same broadcast.
                link.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                link.bind((config.host, config.port))
                link.settimeout(_PATIENCE_S)
                while True:
                    yield (_receive(link) or b"") + b"\n"
        case GpsdPosition():
            with socket.create_connection((config.host, config.port), _PATIENCE_S) as link:
                link.sendall(b'?WATCH={"enable":true,"json":true};\n')
                heard_s = time.monotonic()
                while (chunk := _receive(link)) != b"":
                    heard_s = time.monotonic() if chunk else heard_s
                    if time.monotonic() - heard_s > config.max_age_s:
                        raise TimeoutError("gpsd has gone quiet")
                    yield chunk or b""
                raise ConnectionError("gpsd closed the connection")


def _receive(link: socket.socket) -> bytes | None:
    try:
        return link.recv(_LONGEST_LINE)
    except TimeoutError:
        return None
