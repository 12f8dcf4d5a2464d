"""What an archive holds: its files, their times, and which of them run on from one another."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from edgewhale.archive.notices import Notices
from edgewhale.audio.file_times import FileTimes
from edgewhale.audio.files import AudioFile, UnreadableAudioError, open_audio
from edgewhale.detection.models import Model

_DATED_FOLDER = re.compile(r"(?<!\d)(?:19|20)\d\d(?:[-_/]?\d\d){0,2}(?!\d)")


@dataclass(frozen=True, slots=True)
class Entry:
    file: AudioFile
    start: datetime | None

    @property
    def name(self) -> str:
        """The path as the user gave it, with any bytes that are not text spelt out."""
        return os.fsencode(self.file.path).decode(errors="backslashreplace")

    def time_at(self, at_s: float) -> datetime | None:
        """When the audio this far into the file was recorded."""
        since_s = round(at_s + self.file.paused_s(at_s), 3)
        return self.start and self.start + timedelta(seconds=since_s)


Stream = list[Entry]
"""Files that are one stretch of audio, in order."""


def catalogue(
    paths: Iterable[Path], times: FileTimes, models: Sequence[Model], notices: Notices
) -> list[Stream]:
    """The streams that some model can analyse, in the order of their first files in `paths`."""
    places: dict[Entry, int] = {}
    streams = []
    series: dict[object, list[Entry]] = defaultdict(list)
    for path in paths:
        file = _usable(path, models, notices)
        if file is None:
            continue
        time = times.of(path)
        entry = Entry(file, time.start)
        places[entry] = len(places)
        if time.doubt:
            notices.gather(entry.name, f"no start time, as {time.doubt}")
            streams.append([entry])
        else:
            folder = _DATED_FOLDER.sub("", str(path.absolute().parent))
            series[folder, time.series, path.suffix, file.rate_hz, file.channels].append(entry)
    for entries in series.values():
        streams += _join(entries)
    notices.flush()
    return sorted(streams, key=lambda stream: places[stream[0]])


def _usable(path: Path, models: Sequence[Model], notices: Notices) -> AudioFile | None:
    try:
        file = open_audio(path)
    except UnreadableAudioError as error:
        notices.fail(str(error))
        return None
    if file.overrun:
        notices.warn(f"{path}: longer than its header says; reading all {file.seconds:.1f} s")
    elif file.cut_short:
        notices.warn(f"{path}: cut short; reading the {file.seconds:.1f} s that it holds")
    elif not file.frames:
        notices.warn(f"{path}: holds no audio")
    skipped = [model for model in models if not model.supports(file.rate_hz)]
    for model in skipped:
        needs = f"{model.name}, which needs {model.manifest.min_rate_hz} Hz"
        notices.gather(str(path), f"sampled at {file.rate_hz} Hz, so skipping {needs}")
    return file if len(skipped) < len(models) else None


def _join(entries: list[Entry]) -> list[Stream]:
    """Recorders that name their files alike may overlap in time, so several streams stay open."""
    streams: list[Stream] = []
    unfinished: list[Stream] = []
    # A name gives its time to the second, unless the recorder writes fractions.
    slack_s = 0.05 if any(_start_s(entry) % 1 for entry in entries) else 0.999
    for entry in sorted(entries, key=_start_s):
        unfinished = [each for each in unfinished if _gap_s(each[-1], entry) < slack_s]
        before = [
            each
            for each in unfinished
            if _gap_s(each[-1], entry) > -slack_s and _start_s(each[-1]) < _start_s(entry)
        ]
        beside = [each for each in before if each[-1].file.path.parent == entry.file.path.parent]
        match beside or before:
            case [only]:
                only.append(entry)
            case _:
                streams.append([entry])
                unfinished.append(streams[-1])
    return streams


def _start_s(entry: Entry) -> float:
    assert entry.start is not None
    return entry.start.timestamp()


def _gap_s(earlier: Entry, later: Entry) -> float:
    seconds = earlier.file.seconds
    return _start_s(later) - _start_s(earlier) - seconds - earlier.file.paused_s(seconds)
