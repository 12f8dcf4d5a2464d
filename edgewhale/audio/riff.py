"""What a WAV file's chunks say that libsndfile passes over."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple

_MOST_PADDING = 4096

_HARP_HEADER_BYTES = 56
_HARP_STAMP = struct.Struct("<6BHI20x")
"""Year of the century down to second, milliseconds, and where in the file that audio starts."""
_HARP_JITTER_S = 0.05


class Pause(NamedTuple):
    """The recorder stopped before `frame`. `total_s` is how long this and earlier pauses took."""

    frame: int
    total_s: float


class Riff(NamedTuple):
    overrun_offset: int | None
    """Where the audio starts, if what follows its stated end is more audio."""
    pauses: tuple[Pause, ...]


class _Chunk(NamedTuple):
    name: bytes
    start: int
    end: int


def read_riff(path: Path, rate_hz: int, channels: int) -> Riff:
    size = path.stat().st_size
    with path.open("rb") as file:
        chunks = {chunk.name: chunk for chunk in _up_to_data(file, size)}
        if not {b"fmt ", b"data"} <= chunks.keys():
            return Riff(None, ())
        data = chunks[b"data"]
        pauses: tuple[Pause, ...] = ()
        if harp := chunks.get(b"harp"):
            frame_bytes = int.from_bytes(_content(file, chunks[b"fmt "])[12:14], "little")
            stamps = _harp_stamps(_content(file, harp), channels)
            frames = [((at - data.start) // max(frame_bytes, 1), utc) for at, utc in stamps]
            pauses = _pauses(frames, rate_hz)
        return Riff(data.start if _overruns(file, data, size) else None, pauses)


def _chunk_at(file: BinaryIO, at: int) -> _Chunk:
    file.seek(at)
    name, length = file.read(4), int.from_bytes(file.read(4), "little")
    return _Chunk(name, at + 8, at + 8 + length + length % 2)


def _content(file: BinaryIO, chunk: _Chunk) -> bytes:
    file.seek(chunk.start)
    return file.read(chunk.end - chunk.start)


def _up_to_data(file: BinaryIO, size: int) -> Iterator[_Chunk]:
    chunk = _Chunk(b"RIFF", 0, 12)
    while chunk.name != b"data" and chunk.end < size:
        yield (chunk := _chunk_at(file, chunk.end))


def _overruns(file: BinaryIO, data: _Chunk, size: int) -> bool:
    """A recorder that loses power never writes the final length, and one past 4 GB can't."""
    following = _chunk_at(file, data.end)
    is_chunk = re.fullmatch(rb"[\w ]{4}", following.name) and following.end <= size + 1
    is_padding = size - data.end <= (_MOST_PADDING if data.end > data.start else 0)
    return not (is_chunk or is_padding or following.name.startswith(b"ID3"))


def _harp_stamps(content: bytes, channels: int) -> Iterator[tuple[int, float]]:
    """A HARP stamps each buffer that it writes. Version 2 adds a float a channel to each part."""
    extra = 4 * channels * content.startswith(b"\x02")
    last = len(content) - _HARP_STAMP.size
    for at in range(_HARP_HEADER_BYTES + extra, last + 1, _HARP_STAMP.size + extra):
        year, month, day, hour, minute, second, ms, offset = _HARP_STAMP.unpack_from(content, at)
        with suppress(ValueError):
            time = datetime(2000 + year, month, day, hour, minute, second, tzinfo=UTC)
            yield offset, time.timestamp() + ms / 1000


def _pauses(stamps: list[tuple[int, float]], rate_hz: int) -> tuple[Pause, ...]:
    """Wherever the stamps, each a frame and its time, part from the count of samples."""
    pauses = [Pause(0, 0.0)]
    zeros_utc = [utc - frame / rate_hz for frame, utc in stamps]
    for (frame, _), zero_utc in zip(stamps, zeros_utc, strict=True):
        total_s = round(zero_utc - zeros_utc[0], 3)
        if frame > pauses[-1].frame and abs(total_s - pauses[-1].total_s) > _HARP_JITTER_S:
            pauses.append(Pause(frame, total_s))
    return tuple(pauses[1:])
