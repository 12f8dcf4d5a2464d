"""The text of a table, as Raven, Audacity or a spreadsheet saved it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from edgewhale.errors import EdgewhaleError

MAX_TABLE_MB = 100
SEPARATORS = "\t;,|"
BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "-"})

Row = tuple[int, list[str]]
"""A line's number and its cells."""

_NUMBER = r"[-+]?(?=[.,]?\d)(?:\d*|[1-9]\d{0,2}(?:[%s'\s]\d{3})+)(?:[%s]\d*)?(?:[eE][-+]?\d\d?)?"
_SPELLING = {
    mark: re.compile(_NUMBER % (thousands, mark)) for mark, thousands in [(".", ","), (",", ".")]
}


class TableError(EdgewhaleError):
    pass


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TABLE_MB * 10**6:
            raise TableError(f"{path}: over the limit of {MAX_TABLE_MB} MB for a table; split it")
        data = path.read_bytes()
    except OSError as error:
        raise TableError(f"{path}: {error.strerror}; give a table that you can read") from error
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None or "\0" in str(text):
        raise TableError(f"{path}: not a text table; save it as CSV or as tab-separated text")
    return str(text).rstrip("\x1a")


def split_rows(path: Path, text: str, separator: str, quoted: bool = True) -> Iterator[Row]:
    """The rows that hold anything, with their cells trimmed."""
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=True,
    )
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise TableError(f"{path}, line {reader.line_num}: {error}; check its quotes") from error


class Numbers:
    """Reads a table's numbers by the one decimal mark that its cells bear out."""

    def __init__(self, path: Path, cells: Iterable[str]) -> None:
        self._path = path
        self._marks = set()
        for cell in set(cells):
            fits = [mark for mark in _SPELLING if _SPELLING[mark].fullmatch(_last_part(cell))]
            if len(fits) == 1:
                self._marks.add(fits[0])

    def read(self, cell: str, line: int, column: str) -> float:
        """A plain number, or a time as `m:ss` or `h:mm:ss`."""
        where = f'{self._path}, line {line}: {column} is "{cell}"'
        last = _last_part(cell)
        readings = {
            mark: float(re.sub(rf"[^-+\deE{mark}]", "", last).replace(",", "."))
            for mark, spelling in _SPELLING.items()
            if spelling.fullmatch(last)
        }
        if not readings:
            raise TableError(f"{where}; give a number")
        if len(set(readings.values())) > 1:
            # Raven and Audacity write points, so a table that shows no comma is taken at its word.
            marks = self._marks or ({"."} if "." in last else set())
            if len(marks) != 1:
                raise TableError(f"{where}, which reads two ways; save it with decimal points only")
            readings = {mark: readings[mark] for mark in marks}
        larger_units = reversed(cell.split(":")[:-1])
        return readings.popitem()[1] + sum(int(n) * 60**at for at, n in enumerate(larger_units, 1))


def _last_part(cell: str) -> str:
    return re.sub(r"^(?:\d{1,4}:){1,2}", "", cell)
