"""The tables that calls are written as."""

import csv
import math
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import ClassVar, Literal, TextIO

from edgewhale.annotations.spreadsheet import as_text
from edgewhale.archive.catalogue import Entry
from edgewhale.detection.call import Call
from edgewhale.messages.base import Utc, iso_utc
from edgewhale.messages.detection import Finding


class FileDetection(Finding):
    """The stream's `detection` message, for a call in a file."""

    v: int = 1
    type: Literal["detection"] = "detection"
    file: str
    start: Utc | None
    end: Utc | None

    @classmethod
    def of(cls, entry: Entry, call: Call) -> "FileDetection":
        # From the start, so that a call cut off by a pause doesn't last as long as the pause.
        start = entry.time_at(call.start_s)
        end = start and start + timedelta(seconds=round(call.end_s, 3) - round(call.start_s, 3))
        found = {name: getattr(call, name) for name in Finding.model_fields}
        return cls(file=entry.name, start=start, end=end, **found)


class Format:
    """Writes its header at once, then a line for each call."""

    suffix: ClassVar[str]

    def __init__(self, out: TextIO) -> None:
        self._out = out
        self._begin()

    def write_file(self, entry: Entry, calls: Iterable[Call]) -> None:
        for call in calls:
            self._write(FileDetection.of(entry, call))
            self._out.flush()

    def _begin(self) -> None:
        pass

    def _write(self, found: FileDetection) -> None:
        raise NotImplementedError

    def _row(self, cells: Iterable[object], separator: str) -> None:
        # The csv module quotes a carriage return only if its line ending holds one.
        safe = (cell.replace("\r", " ") if isinstance(cell, str) else cell for cell in cells)
        csv.writer(self._out, delimiter=separator, lineterminator="\n").writerow(safe)


class Table(Format):
    suffix = ".txt"
    _LINE = "{:<24} {:>9} {:>6} {:>3}  {:<15} {:>5} {:>9} {:>6}  {}\n"

    def _begin(self) -> None:
        headings = ("start (UTC)", "at s", "for s", "ch", "call", "score", "Hz", "SNR dB", "file")
        self._out.write(self._LINE.format(*headings))

    def _write(self, found: FileDetection) -> None:
        self._out.write(
            self._LINE.format(
                iso_utc(found.start) if found.start else "-",
                f"{found.start_s:.2f}",
                f"{found.end_s - found.start_s:.2f}",
                found.channel,
                f"{found.species} {found.call}",
                f"{found.score:.3f}",
                f"{found.low_hz:.0f}-{found.high_hz:.0f}",
                f"{found.snr_db:.1f}",
                found.file if found.file.isprintable() else repr(found.file),
            )
        )


class JsonLines(Format):
    suffix = ".jsonl"

    def _write(self, found: FileDetection) -> None:
        self._out.write(found.model_dump_json() + "\n")


class Csv(Format):
    suffix = ".csv"
    _COLUMNS = ("file", "start", "end", *Finding.model_fields)

    def _begin(self) -> None:
        self._row(self._COLUMNS, ",")

    def _write(self, found: FileDetection) -> None:
        fields = found.model_dump(mode="json") | {"file": as_text(found.file, "./")}
        self._row((_cell(fields[column]) for column in self._COLUMNS), ",")


class Raven(Format):
    """Times run on through the files, as they do when Raven opens them as one sequence."""

    suffix = ".selections.txt"

    def _begin(self) -> None:
        self._selections = 0
        self._before_s = 0.0
        self._out.write(
            "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\t"
            "Low Freq (Hz)\tHigh Freq (Hz)\tBegin File\tBegin Path\tFile Offset (s)\t"
            "Start UTC\tScore\tSNR (dB)\tModel\tAnnotation\n"
        )

    def write_file(self, entry: Entry, calls: Iterable[Call]) -> None:
        super().write_file(entry, calls)
        self._before_s += entry.file.seconds

    def _write(self, found: FileDetection) -> None:
        self._selections += 1
        fields, path = found.model_dump(mode="json"), Path(found.file).absolute()
        cells = (
            *(self._selections, "Spectrogram 1", found.channel),
            *(f"{self._before_s + s:.3f}" for s in (found.start_s, found.end_s)),
            *(f"{hz:.1f}" for hz in (found.low_hz, found.high_hz)),
            *(as_text(path.name, "./"), str(path)),
            *(_cell(fields[name]) for name in ("start_s", "start", "score", "snr_db", "model")),
            _cell(f"{found.species}.{found.call}"),
        )
        self._row(cells, "\t")


class Audacity(Format):
    suffix = ".labels.txt"

    def _write(self, found: FileDetection) -> None:
        channel = f" channel {found.channel}" * (found.channel > 1)
        self._out.write(
            f"{found.start_s:.3f}\t{found.end_s:.3f}\t{found.species}.{found.call}{channel}\n"
            f"\\\t{found.low_hz:.1f}\t{found.high_hz:.1f}\n"
        )


FORMATS: dict[str, type[Format]] = {
    "raven": Raven,
    "audacity": Audacity,
    "jsonl": JsonLines,
    "csv": Csv,
    "table": Table,
}


def format_for(out_name: str) -> str:
    """The format that a name's ending asks for."""
    fitting = (name for name, each in FORMATS.items() if out_name.lower().endswith(each.suffix))
    return next(fitting, "table")


def _cell(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return None
    return as_text(value) if isinstance(value, str) else value
