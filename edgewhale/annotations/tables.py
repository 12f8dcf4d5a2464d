"""Reading an analyst's labels: Raven selection tables, Audacity labels and CSV."""

import contextlib
import itertools
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

from edgewhale.annotations.cells import (
    BLANKS,
    SEPARATORS,
    Numbers,
    Row,
    TableError,
    read_text,
    split_rows,
)

# Headings are compared by their letters alone. The first of a field's that a table has is used.
_HEADINGS = {
    "start": ("begintimes", "starts", "starttimes", "begintime", "starttime", "begin", "start"),
    "end": ("endtimes", "ends", "endtime", "stoptime", "end", "stop"),
    "low": ("lowfreqhz", "lowhz", "lowfreq", "minfreq", "freqmin", "fmin"),
    "high": ("highfreqhz", "highhz", "highfreq", "maxfreq", "freqmax", "fmax"),
    "offset": ("fileoffsets", "fileoffset"),
    "channel": ("channel",),
    "file": ("beginpath", "beginfile", "file", "filename", "path", "soundfile", "recording"),
    "selection": ("selection",),
    "status": ("status",),
}
_NUMERIC = ("start", "end", "low", "high", "offset", "channel")
_NAME_HEADINGS = {"label", "class", "species", "call", "calltype", "soundtype", "type", "kind"}
_NOT_NAMES = re.compile(r"view|(begin|end|delta).*|.*(hz|contour)|notes?|comments?")
_TITLE_ROWS = 30


@dataclass(frozen=True, slots=True)
class Selection:
    """A row under its table's own name for the sound. Times count from the start of `file`."""

    line: int
    name: str
    start_s: float
    end_s: float
    low_hz: float = math.nan
    high_hz: float = math.nan
    channel: int = 1
    file: str | None = None
    sure: bool = True


class NotATableError(TableError):
    """Some other text, such as a recorder's log."""


def read_table(path: Path, name_column: str | None = None) -> list[Selection]:
    """`name_column` is needed only when several columns could name the sound."""
    text = read_text(path)
    if not text.strip():
        return []  # Audacity saves an empty track as an empty file.
    if headed := _find_header(path, text):
        return _read_headed(path, *headed, name_column)
    for separator in SEPARATORS:
        with contextlib.suppress(TableError):
            _, first = next(split_rows(path, text, separator), (0, []))
            if first[1:] and all(re.fullmatch(r"\d[-+\d.,eE]*", cell) for cell in first[:2]):
                break
    else:
        raise NotATableError(
            f'{path}: no "Begin Time (s)" and "End Time (s)" (or start_s and end_s) headings, '
            "and not Audacity labels; add those headings"
        )
    return _read_audacity(path, _all_rows(path, text, separator))


def _all_rows(path: Path, text: str, separator: str) -> list[Row]:
    """Raven and Audacity quote nothing, so in their tables a lone quote is part of the text."""
    if separator != "\t":
        return list(split_rows(path, text, separator))
    with contextlib.suppress(TableError):
        rows = list(split_rows(path, text, separator))
        if not any("\t" in cell for _, cells in rows for cell in cells):
            return rows
    return list(split_rows(path, text, separator, quoted=False))


def _letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _columns(header: list[str]) -> dict[str, int]:
    keys = [_letters(heading) for heading in header]
    found = {field: [key for key in each if key in keys] for field, each in _HEADINGS.items()}
    return {field: keys.index(each[0]) for field, each in found.items() if each}


def _find_header(path: Path, text: str) -> tuple[list[str], list[Row]] | None:
    for separator in SEPARATORS:
        top = split_rows(path, text[: 2**16], separator, quoted=False)
        for line, cells in itertools.islice(top, _TITLE_ROWS):
            if {"start", "end"} <= _columns(cells).keys():
                (_, header), *rows = (r for r in _all_rows(path, text, separator) if r[0] >= line)
                # Tables that were pasted together repeat their header.
                return header, [row for row in rows if row[1] != header]
    return None


def _read_headed(
    path: Path, header: list[str], rows: list[Row], name_column: str | None
) -> list[Selection]:
    columns = _columns(header)
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise TableError(
                f"{path}, line {line}: more cells than headings; quote cells that hold a separator"
            )
        cells += [""] * (len(header) - len(cells))
    if not rows:
        return []
    naming = _name_columns(path, header, rows, set(columns.values()), name_column)
    numeric = {field: columns[field] for field in _NUMERIC if field in columns}
    numbers = Numbers(path, (cells[at] for _, cells in rows for at in numeric.values()))
    selections: dict[object, Selection] = {}
    for line, cells in rows:
        text = {field: cells[at] for field, at in columns.items()}
        value = {
            field: numbers.read(cells[at], line, header[at])
            for field, at in numeric.items()
            if field in ("start", "end") or cells[at].casefold() not in BLANKS
        }
        start_s = value.get("offset", value["start"])
        if not text.get("file") and ("file" in text or abs(start_s - value["start"]) > 0.01):
            raise TableError(f'{path}, line {line}: no file is named; fill in "Begin File"')
        if value.get("channel", 1) < 1 or value.get("channel", 1) % 1:
            raise TableError(f'{path}, line {line}: channel "{text["channel"]}"; count from 1')
        selection = Selection(
            line=line,
            name=".".join(cells[at] for at in naming if cells[at].casefold() not in BLANKS),
            start_s=start_s,
            end_s=start_s + value["end"] - value["start"],
            low_hz=value.get("low", math.nan),
            high_hz=value.get("high", math.nan),
            channel=int(value.get("channel", 1)),
            file=text.get("file"),
            sure=text.get("status", "").casefold() != "unsure",
        )
        # Raven lists a selection once for each view.
        key = (text.get("selection") or line, selection.channel, selection.file, start_s)
        selections.setdefault(key, _checked(path, selection))
    if "offset" not in columns and _letters(header[columns["start"]]) == "begintimes":
        _refuse_running_times(path, header, list(selections.values()))
    return list(selections.values())


def _refuse_running_times(path: Path, header: list[str], selections: list[Selection]) -> None:
    ravens = {"beginfile", "beginpath"} & {_letters(heading) for heading in header}
    if ravens and len({selection.file for selection in selections}) > 1:
        raise TableError(
            f'{path}: its times run on across several files; add "File Offset (s)" in Raven'
        )


def _name_columns(
    path: Path, header: list[str], rows: list[Row], used: set[int], chosen: str | None
) -> list[int]:
    """The column that names the sound, or the pair of species and call; none if there is none."""
    keys = [_letters(heading) for heading in header]
    values = {
        at: {cells[at].casefold() for _, cells in rows} - BLANKS
        for at, key in enumerate(keys)
        if key and at not in used
    }
    if chosen is not None and _letters(chosen) in keys:
        return [keys.index(_letters(chosen))]
    free = [at for at in values if values[at] and not _NOT_NAMES.fullmatch(keys[at])]
    if chosen is None:
        worded = [at for at in free if any(re.search(r"[^\d\s.,+e-]", v) for v in values[at])]
        usual = [at for at in worded if keys[at] in _NAME_HEADINGS]
        best = [at for at in free if keys[at] == "annotation"] or usual or worded or free
        if sorted(keys[at] for at in best) in (["call", "species"], ["calltype", "species"]):
            return sorted(best, key=lambda at: keys[at] != "species")
        if len(best) <= 1:
            return best
    cause = f'no column "{chosen}"' if chosen else "several columns could name the sound"
    choices = ", ".join(f'"{header[at]}"' for at in free or values)
    raise TableError(f"{path}: {cause}; give --label-column as one of {choices}")


def _read_audacity(path: Path, rows: list[Row]) -> list[Selection]:
    numbers = Numbers(path, (c for _, row in rows for c in row[: 3 if row[0] == "\\" else 2]))
    selections: list[Selection] = []
    for line, cells in rows:
        first, second, third = [*cells, "", ""][:3]
        if first == "\\":
            band = (numbers.read(cell, line, "a frequency") for cell in (second, third))
            # Audacity writes -1 for an edge that was not set.
            low_hz, high_hz = (hz if hz >= 0 else math.nan for hz in band)
            selections[-1] = replace(selections[-1], low_hz=low_hz, high_hz=high_hz)
        elif any(cells[3:]):
            raise TableError(f"{path}, line {line}: more than start, end and label; add headings")
        else:
            start_s, end_s = (numbers.read(cell, line, "a time") for cell in (first, second))
            selections.append(_checked(path, Selection(line, third, start_s, end_s)))
    return selections


def _checked(path: Path, selection: Selection) -> Selection:
    if not 0 <= selection.start_s <= selection.end_s:
        raise TableError(
            f"{path}, line {selection.line}: it runs from {selection.start_s:g} to "
            f"{selection.end_s:g} s; give a start and an end in seconds from the file's start"
        )
    return selection
