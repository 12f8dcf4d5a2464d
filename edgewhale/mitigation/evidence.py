"""The audio around each detection, kept under a quota, and the verdicts given on it."""

import io
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Literal

import soundfile

from edgewhale.arrays import Floats
from edgewhale.errors import EdgewhaleError
from edgewhale.messages.base import Part, Place, Utc
from edgewhale.messages.detection import Detection
from edgewhale.messages.mitigation import Clip, Verdict
from edgewhale.mitigation.scribe import Scribe, write_whole
from edgewhale.mitigation.times import utc

BEFORE_S = 10.0
AFTER_S = 2.0

BURST = 256
CLIPS_A_SECOND = 10
"""Past a burst, this many clips are kept a second, so that piling can't wear out the disk."""

_BLOCK_BYTES = 4096


@dataclass(frozen=True, slots=True)
class Excerpt:
    samples: Floats
    """`(n,)`"""
    rate_hz: int
    start: float


class _Note(Part):
    """The WAV file's comment."""

    format: Literal[1] = 1
    start: Utc


class _Ruling(Part):
    format: Literal[1] = 1
    detection: Detection
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class JudgedClip:
    """`start_s` and `end_s` place the detection in the mono WAV file at `path`."""

    path: Path
    start_s: float
    end_s: float
    detection: Detection
    verdict: Verdict


def judged_clips(state_dir: Path) -> list[JudgedClip]:
    """Every clip that has a verdict, with its latest one, oldest call first."""
    clips = []
    for path in (state_dir / "clips" / "judged").glob("*.json"):
        try:
            ruling = _Ruling.model_validate_json(path.read_bytes())
            start, _ = _describe(path.with_suffix(".wav").read_bytes())
        except FileNotFoundError:
            continue
        except ValueError as error:
            raise EdgewhaleError(f"{path} or its WAV file is damaged; remove both") from error
        call = ruling.detection
        start_s, end_s = ((time - start).total_seconds() for time in (call.start, call.end))
        clips.append(JudgedClip(path.with_suffix(".wav"), start_s, end_s, call, ruling.verdict))
    return sorted(clips, key=lambda clip: clip.detection.start)


class ClipStore:
    """The oldest clips go first. Judged ones are spared while they fill under half the quota."""

    def __init__(self, state_dir: Path, quota_bytes: int) -> None:
        self._recent = _Shelf(state_dir / "clips" / "recent")
        self._judged = _Shelf(state_dir / "clips" / "judged")
        self._quota_bytes = quota_bytes
        self._scribe = Scribe("clips", 2 * BURST)
        self._lock = threading.Lock()
        self._waiting: dict[str, Excerpt] = {}
        self._allowance = float(BURST)
        self._last_end = 0.0

    @property
    def fault(self) -> str | None:
        return self._scribe.fault

    def keep(self, detection: Detection, excerpt: Excerpt) -> None:
        end = detection.end.timestamp()
        # Channels report a little out of order; a long way back is a step of the clock.
        if not -60 < end - self._last_end <= 0:
            earned = abs(end - self._last_end) * CLIPS_A_SECOND
            self._allowance, self._last_end = min(BURST, self._allowance + earned), end
        with self._lock:
            if self._allowance < 1 or len(self._waiting) >= BURST or not self._quota_bytes:
                return
            self._allowance -= 1
            self._waiting[_name(detection.place)] = excerpt
        self._scribe.put(self._write_waiting)

    def judge(self, detection: Detection, verdict: Verdict) -> None:
        self._scribe.put(partial(self._file_ruling, _Ruling(detection=detection, verdict=verdict)))

    def fetch(self, place: Place) -> Clip | None:
        name = _name(place)
        with self._lock:
            excerpt = self._waiting.get(name)
        try:
            wav = _encode(excerpt) if excerpt else self._recent.read(name)
            wav = wav or self._judged.read(name)
            start, rate_hz = _describe(wav)
        except ValueError:
            return None
        return Clip(journal=place.journal, of=place.seq, start=start, rate_hz=rate_hz, wav=wav)

    def close(self) -> None:
        self._scribe.close()

    def _write_waiting(self) -> None:
        with self._lock:
            waiting = list(self._waiting.items())
        try:
            for name, excerpt in waiting:
                self._put(self._recent, name, _encode(excerpt))
        finally:
            with self._lock:
                for name, _ in waiting:
                    del self._waiting[name]

    def _file_ruling(self, ruling: _Ruling) -> None:
        name = _name(ruling.detection.place)
        if wav := self._recent.read(name) or self._judged.read(name):
            self._put(self._judged, name, wav, ruling.model_dump_json().encode())
            self._recent.remove(name)

    def _put(self, shelf: "_Shelf", name: str, wav: bytes, ruling: bytes = b"") -> None:
        room = self._quota_bytes - _on_disk(len(wav)) - _on_disk(len(ruling))
        if room < 0:
            return
        while self._recent.size() + self._judged.size() > room:
            spared = self._recent.size() and self._judged.size() <= self._quota_bytes / 2
            (self._recent if spared or not self._judged.size() else self._judged).remove_oldest()
        shelf.write(name, wav, ruling)


class _Shelf:
    """A folder of clips, each perhaps with a ruling beside it. It is listed once, on first use."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sizes: dict[str, int] = {}
        self._total = -1

    def size(self) -> int:
        if self._total < 0:
            files = [(path.stat(), path.stem) for path in self._folder.glob("[!.]*")]
            for stat, name in sorted(files, key=lambda file: file[0].st_mtime_ns):
                self._sizes[name] = self._sizes.get(name, 0) + _on_disk(stat.st_size)
            self._total = sum(self._sizes.values())
        return self._total

    def read(self, name: str) -> bytes:
        with suppress(OSError):
            return (self._folder / f"{name}.wav").read_bytes()
        return b""

    def write(self, name: str, wav: bytes, ruling: bytes) -> None:
        write_whole(self._folder / f"{name}.wav", wav, durable=bool(ruling))
        size = _on_disk(len(wav)) + _on_disk(len(ruling))
        self._total = self.size() + size - self._sizes.pop(name, 0)
        self._sizes[name] = size
        if ruling:
            write_whole(self._folder / f"{name}.json", ruling)

    def remove_oldest(self) -> None:
        self.remove(next(iter(self._sizes)))

    def remove(self, name: str) -> None:
        for suffix in ("json", "wav"):
            (self._folder / f"{name}.{suffix}").unlink(missing_ok=True)
        self._total = self.size() - self._sizes.pop(name, 0)


def _name(place: Place) -> str:
    return f"{place.journal}-{place.seq}"


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES


def _encode(excerpt: Excerpt) -> bytes:
    wav = io.BytesIO()
    with soundfile.SoundFile(wav, "w", excerpt.rate_hz, 1, "FLOAT", format="WAV") as file:
        file.comment = _Note(start=utc(excerpt.start)).model_dump_json()
        file.write(excerpt.samples)
    return wav.getvalue()


def _describe(wav: bytes) -> tuple[datetime, int]:
    """A clip's start and rate. Raises `ValueError` if it is no clip."""
    try:
        with soundfile.SoundFile(io.BytesIO(wav)) as file:
            return _Note.model_validate_json(file.comment).start, file.samplerate
    except soundfile.SoundFileError as error:
        raise ValueError(str(error)) from error
