"""Cutting streams into pieces of work that give the same calls wherever they are done."""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from edgewhale.audio.files import AudioFile
from edgewhale.detection import GRID_S, HISTORY_S

SHARD_S = 56 * GRID_S
"""About an hour, which makes the audio that neighbouring shards both read 4% of the work."""

SHARD_CHANNELS = 16
"""A wider file is cut by channel too, which bounds the memory that a worker needs."""

_AFTER_S = 8


@dataclass(frozen=True, slots=True)
class Span:
    file: AudioFile
    start: int
    stop: int


@dataclass(frozen=True, slots=True)
class Shard:
    """Reads `spans`, which begin at `origin_s`, and answers for the calls that end in its time.

    Times count from the start of the stream, and `rows` from 0.
    """

    spans: tuple[Span, ...]
    rows: range
    origin_s: int
    start_s: int
    stop_s: float
    """Infinite for a stream's last shards."""

    @property
    def rate_hz(self) -> int:
        return self.spans[0].file.rate_hz

    @property
    def frames(self) -> int:
        return sum(span.stop - span.start for span in self.spans)

    @property
    def seconds(self) -> float:
        """Of its own time, without what it reads on either side."""
        return min(self.origin_s + self.frames / self.rate_hz, self.stop_s) - self.start_s

    @property
    def is_last_of_its_time(self) -> bool:
        return self.rows.stop == self.spans[0].file.channels


def cut(files: Sequence[AudioFile], shard_s: int = SHARD_S) -> Iterator[Shard]:
    """A stream's shards, by time and then by channel. `shard_s` is a multiple of `GRID_S`."""
    rate_hz, channels = files[0].rate_hz, files[0].channels
    edges = [0, *itertools.accumulate(file.frames for file in files)]
    # Workers may stand in another folder.
    files = [replace(file, path=file.path.absolute()) for file in files]
    count = max(1, round(edges[-1] / rate_hz / shard_s))
    length_s = math.ceil(edges[-1] / rate_hz / count / GRID_S) * GRID_S
    starts = [s for s in range(0, count * length_s, length_s or 1) if s * rate_hz < edges[-1]]
    for start_s, stop_s in itertools.pairwise([*(starts or [0]), math.inf]):
        origin_s = max(0, int(start_s) - HISTORY_S)
        first, last = origin_s * rate_hz, int(min((stop_s + _AFTER_S) * rate_hz, edges[-1]))
        first_file = min(bisect.bisect_right(edges, first), len(files)) - 1
        spans = tuple(
            Span(files[at], max(first - edges[at], 0), min(last, edges[at + 1]) - edges[at])
            for at in range(first_file, max(bisect.bisect_left(edges, last), first_file + 1))
        )
        for row in range(0, channels, SHARD_CHANNELS):
            rows = range(row, min(row + SHARD_CHANNELS, channels))
            yield Shard(spans, rows, origin_s, int(start_s), stop_s)
