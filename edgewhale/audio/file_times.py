"""When a recording began, from its file's name in the recorders' conventions."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from edgewhale.errors import UsageError

_FIELDS = {
    "Y": r"(?P<Y>19[5-9]\d|20\d\d)",
    "f": r"(?P<f>\d{1,6})",
    **{letter: rf"(?P<{letter}>\d\d)" for letter in "ymdHMS"},
    "j": r"(?P<j>\d{3})",
}
_CONVENTIONS = (
    "%Y%m%d[-_T .]?%H%M%S",
    "%Y[-_.]%m[-_.]%d[-_T ]%H[-_:.h]?%M[-_:.m]?%S",
    "%y%m%d[-_T]?%H%M%S",
)
_FRACTION = r"(?:[._](?P<f>\d{6}|\d{3})(?![\dA-Ya-z]))?"
_SUFFIX = re.compile(r"(Z|[+-](?:0\d|1[0-4]):?(?:00|30|45))(?![\dA-Za-z])")
_OFFSET = re.compile(r"(?:UTC|GMT)?([-+mp])(\d\d?):?(00|30|45)?")
_HOURS_EAST = {
    "Z": 0,
    "UTC": 0,
    "GMT": 0,
    "EST": -5,
    "EDT": -4,
    "ADT": -3,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "AKST": -9,
    "AKDT": -8,
    "HST": -10,
    "CET": 1,
    "CEST": 2,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
}
_SHARED_ABBREVIATIONS = ("AST", "BST", "CST", "CDT", "IST")
_ZONE_WORD = re.compile(
    rf"(?<![A-Za-z\d])((?:UTC|GMT)[-+mp](?:0?\d|1[0-4])(?:00|30|45)?"
    rf"|{'|'.join([*_HOURS_EAST.keys() - {'Z'}, *_SHARED_ABBREVIATIONS])})(?![A-Za-z\d])"
)
_SOUNDTRAP_UTC = re.compile(rb'SamplingStartTimeUTC="(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)')


@dataclass(frozen=True, slots=True)
class FileTime:
    """A start in UTC, or else why there is none. `series` is the name without its times."""

    start: datetime | None
    doubt: str | None = None
    series: tuple[str, str] | None = None


class FileTimes:
    """`pattern` replaces the conventions; `zone` is for names that don't state their own."""

    def __init__(self, pattern: str | None = None, zone: str | None = None) -> None:
        self._zone = _parse_zone(zone) if zone else None
        self._by_convention = pattern is None
        if pattern is None:
            self._patterns = [_compile(each + _FRACTION) for each in _CONVENTIONS]
            return
        letters = re.findall("%(.?)", pattern)
        fields = set(letters)
        whole = fields & {"Y", "y"} and (fields >= {"m", "d"} or "j" in fields)
        if not whole or fields - _FIELDS.keys() or len(fields) < len(letters):
            raise UsageError(
                f'time pattern "{pattern}": give a whole date, with each of %Y (or %y) %m %d '
                "(or %j) %H %M %S %f at most once, as in %d%m%Y_%H%M%S"
            )
        self._patterns = [_compile(re.escape(pattern))]

    def of(self, path: Path) -> FileTime:
        for pattern in self._patterns:
            found = [(m, time) for m in pattern.finditer(path.stem) if (time := _wall_time(m))]
            if found:
                break
        else:
            if not self._by_convention:
                return FileTime(None, "the name holds no time that fits --time-pattern")
            return FileTime(None, "the name holds no certain date and time; give --time-pattern")
        (match, wall), *others = found
        # A second time that follows the first closely is the recording's end.
        if any(
            other.start() < match.end("all") or not wall <= time <= wall + timedelta(days=1)
            for other, time in others
        ) or (self._by_convention and _reads_two_ways(match, wall)):
            return FileTime(None, "the name can be read as two times; give --time-pattern")
        stated = _SUFFIX.match(path.stem, match.end("all")) or _ZONE_WORD.search(path.stem)
        if stated and stated[1] not in _SHARED_ABBREVIATIONS:
            zone = _parse_zone(stated[1])
        elif stated and not self._zone:
            return FileTime(None, f"{stated[1]} names several time zones; give --time-zone")
        else:
            zone = self._zone or _logged_zone(path, wall) or UTC
        start, twin = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
        if start != twin:
            return FileTime(None, "the clocks changed in that hour; give --time-zone as an offset")
        before, after = path.stem[: match.start()], path.stem[found[-1][0].end("all") :]
        return FileTime(start, series=(before, after))


def _compile(pattern: str) -> re.Pattern[str]:
    """Matches are found by looking ahead, so that readings which overlap are all seen."""
    fields = re.sub("%(.)", lambda letter: _FIELDS[letter[1]], pattern)
    return re.compile(rf"(?<!\d)(?=(?P<all>{fields})(?!\d))")


def _wall_time(match: re.Match[str]) -> datetime | None:
    """What the recorder's clock showed, marked as UTC until its zone is known."""
    fields = {name: text for name, text in match.groupdict().items() if text and name != "all"}
    try:
        layout = " ".join(f"%{name}" for name in fields)
        return datetime.strptime(" ".join(fields.values()), layout).replace(tzinfo=UTC)
    except ValueError:
        return None


def _reads_two_ways(match: re.Match[str], wall: datetime) -> bool:
    if "y" not in match.groupdict():
        return False
    if wall > datetime.now(UTC) + timedelta(days=1):
        return True  # The day came first.
    after_serial = re.search(r"\d[._]$", match.string[: match.start()])
    without_seconds = _compile("%Y%m%d%H%M").match(match["all"])
    return bool(not after_serial and without_seconds and _wall_time(without_seconds))


def _logged_zone(path: Path, wall: datetime) -> tzinfo | None:
    """A SoundTrap may name its files in local time, but the log beside each holds UTC."""
    log = path.with_suffix(".log.xml")
    logged = log.is_file() and _SOUNDTRAP_UTC.search(log.read_bytes())
    if not logged:
        return None
    quarter = timedelta(minutes=15)
    quarters = round((wall - datetime.fromisoformat(logged[1].decode() + "Z")) / quarter)
    return timezone(quarters * quarter) if abs(quarters) <= 14 * 4 else None


def _parse_zone(name: str) -> tzinfo:
    if name.upper() in _HOURS_EAST:
        return timezone(timedelta(hours=_HOURS_EAST[name.upper()]))
    try:
        if offset := _OFFSET.fullmatch(name):
            east = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(east if offset[1] in "+p" else -east)
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise UsageError(
            f'unknown time zone "{name}"; give a name such as America/Halifax, or an offset '
            "such as UTC-4"
        ) from error
