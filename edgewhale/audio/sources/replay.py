"""Audio that is not live, played at a chosen speed: a recording, or a simulated sea."""

import math
import time
from collections.abc import Iterable, Iterator
from itertools import count, pairwise
from threading import Event

import structlog

from edgewhale.arrays import Floats
from edgewhale.audio.clock import steady_s
from edgewhale.audio.file_times import FileTimes
from edgewhale.audio.files import open_audio
from edgewhale.audio.riff import Pause
from edgewhale.audio.sources.events import (
    POLL_S,
    STEP_S,
    Audio,
    Outage,
    SourceEvents,
    longest_chunk,
)
from edgewhale.config.source import FileConfig, SimulatedConfig
from edgewhale.synthesis.sea import SimulatedSea

log = structlog.get_logger()


class FileSource:
    """Times are the recording's own if it has one, and otherwise count from now."""

    waits = True

    def __init__(self, config: FileConfig) -> None:
        self._file = open_audio(config.path)
        self._start = FileTimes().of(config.path).start
        self._speed = config.speed or math.inf
        self.rate_hz = self._file.rate_hz
        self.channels = self._file.channels
        if self._file.cut_short:
            log.warning("the file is cut short; playing what is there", path=str(config.path))

    def events(self, stop: Event) -> SourceEvents:
        file, step = self._file, _chunk_frames(self.rate_hz, self.channels, self._speed)
        zero_utc = self._start.timestamp() if self._start else time.time()
        edges = [Pause(0, 0), *file.pauses, Pause(file.frames, 0)]
        for (first, paused_s), (last, _) in pairwise(edges):
            if stop.is_set():
                return
            if first:
                yield Outage("paused")
            chunks = file.chunks(step, first, last)
            yield from _paced(chunks, self.rate_hz, self._speed, zero_utc + paused_s, stop, first)


class SimulatedSource:
    waits = True

    def __init__(self, config: SimulatedConfig) -> None:
        self.sea = SimulatedSea(config.channels, config.seed)
        self.rate_hz = self.sea.rate_hz
        self.channels = config.channels
        self._speed = config.speed or math.inf
        self._frames = (config.seconds or math.inf) * self.rate_hz

    def events(self, stop: Event) -> SourceEvents:
        return _paced(self._chunks(), self.rate_hz, self._speed, time.time(), stop)

    def _chunks(self) -> Iterator[Floats]:
        step = _chunk_frames(self.rate_hz, self.channels, self._speed)
        for done in count(0, step):
            if done >= self._frames:
                return
            yield self.sea.read(math.ceil(min(step, self._frames - done)))


def _chunk_frames(rate_hz: int, channels: int, speed: float) -> int:
    return round(min(STEP_S * max(speed, 1) * rate_hz, longest_chunk(rate_hz, channels)))


def _paced(
    chunks: Iterable[Floats],
    rate_hz: int,
    speed: float,
    zero_utc: float,
    stop: Event,
    first: int = 0,
) -> SourceEvents:
    """`first` is the source's count of frames at the first chunk."""
    began_s, frames = steady_s(), first
    for chunk in chunks:
        due_s = began_s + (frames - first + chunk.shape[1]) / rate_hz / speed
        while (wait_s := due_s - steady_s()) > 0 and not stop.wait(min(wait_s, POLL_S)):
            yield None
        if stop.is_set():
            return
        yield Audio(chunk, rate_hz, frames / rate_hz, zero_utc)
        frames += chunk.shape[1]
