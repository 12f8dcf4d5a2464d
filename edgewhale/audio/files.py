"""Audio files as recorders leave them, read in chunks and as far as they go."""

import bisect
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from edgewhale.arrays import Floats
from edgewhale.audio.resample import resample
from edgewhale.audio.riff import Pause, read_riff
from edgewhale.errors import EdgewhaleError

AUDIO_SUFFIXES = frozenset({".wav", ".rf64", ".w64", ".bwf", ".flac", ".aif", ".aiff", ".aifc"})
MAX_RATE_HZ = 4_000_000
MAX_CHANNELS = 1024  # libsndfile's own limit.

_CHUNK_SAMPLES = 2**18
_EVERY_CHANNEL = slice(None)
# libsndfile mends a wrong length silently, and says so only in its log.
_WRONG_LENGTH = re.compile(r"^ *(?:data|SSND|Riff size) : (\d+) \(should be (\d+)\)", re.MULTILINE)


class UnreadableAudioError(EdgewhaleError):
    pass


class Overrun(NamedTuple):
    """How to read a WAV's audio as bare samples, when it runs on past its stated length."""

    offset: int
    rate_hz: int
    channels: int
    subtype: str


@dataclass(frozen=True, slots=True)
class AudioFile:
    """What a file holds. `frames` counts what can be read, whatever its header claims."""

    path: Path
    rate_hz: int
    channels: int
    frames: int
    cut_short: bool = False
    overrun: Overrun | None = None
    pauses: tuple[Pause, ...] = ()
    """Where a recorder on a duty cycle stopped and later went on, within this one file."""

    @property
    def seconds(self) -> float:
        return self.frames / self.rate_hz

    def paused_s(self, at_s: float) -> float:
        """How far the recorder's clock has run ahead of the audio, this far into the file."""
        count = bisect.bisect(self.pauses, at_s * self.rate_hz, key=lambda pause: pause.frame)
        return self.pauses[count - 1].total_s if count else 0.0

    def chunks(
        self,
        chunk_frames: int | None = None,
        start: int = 0,
        stop: int | None = None,
        rows: slice = _EVERY_CHANNEL,
    ) -> Iterator[Floats]:
        """`(channels, n)[rows]` from frame `start` up to `stop`, by default 1 MB at a time."""
        step = chunk_frames or _CHUNK_SAMPLES // self.channels
        stop = self.frames if stop is None else min(stop, self.frames)
        if start >= stop:
            return
        with _opened(self.path, self.overrun) as sound:
            if start:
                sound.seek(start)
            for at in range(start, stop, step):
                wanted = min(step, stop - at)
                chunk = _read(sound, wanted, rows)
                if chunk.shape[1] < wanted:
                    raise UnreadableAudioError(
                        f"{self.path}: the audio breaks off after {at / self.rate_hz:.1f} s; "
                        "copy the file again"
                    )
                yield chunk

    def read(self, start: int = 0, stop: int | None = None) -> Floats:
        """`(channels, n)` in one piece."""
        nothing = np.empty((self.channels, 0), np.float32)
        return np.concatenate([nothing, *self.chunks(None, start, stop)], axis=1)


def open_audio(path: Path) -> AudioFile:
    """Reads the header. No file stays open."""
    with _opened(path) as sound:
        rate_hz, channels, frames = sound.samplerate, sound.channels, sound.frames
        lengths = _WRONG_LENGTH.findall(sound.extra_info)
        container, subtype = sound.format, sound.subtype
    if rate_hz > MAX_RATE_HZ:
        raise UnreadableAudioError(
            f"{path}: its header says {rate_hz:,} Hz and the limit is {MAX_RATE_HZ:,}; resample it"
        )
    if container == "FLAC" and not _reaches(path, frames - 1):
        beyond = bisect.bisect(range(frames), False, key=lambda frame: not _reaches(path, frame))
        return AudioFile(path, rate_hz, channels, max(beyond - 1, 0), cut_short=True)
    cut_short = any(int(claimed) > int(real) for claimed, real in lengths)
    if container not in ("WAV", "WAVEX") or not subtype.startswith(("PCM", "FLOAT", "DOUBLE")):
        return AudioFile(path, rate_hz, channels, frames, cut_short)
    riff, overrun = read_riff(path, rate_hz, channels), None
    if riff.overrun_offset:
        overrun = Overrun(riff.overrun_offset, rate_hz, channels, subtype)
        with _opened(path, overrun) as sound:
            frames, cut_short = sound.frames, False
    pauses = tuple(pause for pause in riff.pauses if pause.frame < frames)
    return AudioFile(path, rate_hz, channels, frames, cut_short, overrun, pauses)


def read_audio(path: Path, rate_hz: int | None = None) -> Floats:
    """A whole file as `(channels, n)`, at `rate_hz` if that is given."""
    file = open_audio(path)
    return resample(file.read(), file.rate_hz, rate_hz or file.rate_hz)


def _read(sound: soundfile.SoundFile, frames: int, rows: slice) -> Floats:
    if sound.subtype == "PCM_16":
        # numpy converts several times faster than libsndfile does.
        whole = sound.read(frames, dtype="int16", always_2d=True)
        scaled: Floats = np.multiply(whole.T[rows], np.float32(2**-15), order="C")
        return scaled
    return np.ascontiguousarray(sound.read(frames, dtype="float32", always_2d=True).T[rows])


@contextmanager
def _opened(path: Path, overrun: Overrun | None = None) -> Iterator[soundfile.SoundFile]:
    try:
        if path.is_fifo() or path.is_char_device():
            raise UnreadableAudioError(f"{path}: not a file; read a pipe with edgewhale run")
        with _Tail(path, overrun.offset if overrun else 0) as file:
            if overrun:
                opened = soundfile.SoundFile(file, "r", *overrun[1:], "LITTLE", "RAW")
            else:
                # Given a name, libsndfile would guess a format from it, and not say why it failed.
                opened = soundfile.SoundFile(os.dup(file.fileno()))
            with opened as sound:
                yield sound
    except OSError as error:
        raise UnreadableAudioError(
            f"{path}: {error.strerror}; give a WAV, FLAC or AIFF file that you can read"
        ) from error
    except soundfile.LibsndfileError as error:
        cause = error.error_string.removeprefix("Error : ").rstrip(".")
        raise UnreadableAudioError(
            f"{path}: not readable as audio ({cause}); "
            f"give an intact WAV, FLAC or AIFF file of up to {MAX_CHANNELS:,} channels"
        ) from error


def _reaches(path: Path, frame: int) -> bool:
    """A failed seek leaves the FLAC decoder useless, so each try opens the file again."""
    with _opened(path) as sound:
        try:
            sound.seek(frame)
        except soundfile.LibsndfileError:
            return False
    return True


class _Tail(io.FileIO):
    """A file that seems to start at `offset`."""

    def __init__(self, path: Path, offset: int) -> None:
        super().__init__(path)
        self._offset = offset
        self.seek(0)

    def seek(self, at: int, whence: int = os.SEEK_SET, /) -> int:
        return super().seek(at + self._offset * (whence == os.SEEK_SET), whence) - self._offset

    def tell(self) -> int:
        return super().tell() - self._offset
