"""Where tables go. A file takes its name only once it is whole."""

import contextlib
import filecmp
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from edgewhale.annotations.names import OWN_OUTPUT
from edgewhale.archive.catalogue import Entry
from edgewhale.archive.formats import Audacity, Format
from edgewhale.audio.files import AUDIO_SUFFIXES
from edgewhale.detection.call import Call
from edgewhale.errors import UsageError

_WORKBOOKS = (".xlsx", ".xls", ".ods")


class Destination:
    """Standard output, one file, or a folder with a table for each recording."""

    def __init__(self, out: str | None, format: type[Format], inputs: Sequence[Path]) -> None:
        self._format = format
        self._path = None if out in (None, "-") else Path(out or ".")
        self._is_folder = bool(self._path and (self._path.is_dir() or str(out).endswith(os.sep)))
        self._root = common_folder(inputs)
        if format is Audacity and len(inputs) > 1 and not self._is_folder:
            raise UsageError("Audacity labels belong to one file; give --out a folder, as tables/")
        if self._path and not self._is_folder:
            refuse_to_overwrite(self._path, inputs)
            if self._path.suffix.lower() in _WORKBOOKS:
                raise UsageError(f"--out {out}: workbooks are not written; end the name in .csv")

    def prepare(self) -> Path | None:
        """Makes the folder, and says where to keep the record that lets a run resume."""
        if self._path is None or _is_stream(self._path):
            return None
        (self._path if self._is_folder else self._path.parent).mkdir(parents=True, exist_ok=True)
        return self._path / "edgewhale.resume" if self._is_folder else _beside(self._path, "resume")

    def write(self, files: Iterable[tuple[Entry, Iterable[Call]]]) -> None:
        if self._path and self._is_folder:
            for entry, calls in files:
                ending = OWN_OUTPUT.rstrip(".") + self._format.suffix
                with _whole(mirrored(entry, self._root, self._path, ending)) as out:
                    self._format(out).write_file(entry, calls)
            return
        with _whole(self._path) if self._path else contextlib.nullcontext(sys.stdout) as out:
            table = self._format(out)
            for entry, calls in files:
                table.write_file(entry, calls)


def common_folder(paths: Sequence[Path]) -> Path:
    return Path(os.path.commonpath([_plain(path).parent for path in paths] or [Path.cwd()]))


def mirrored(entry: Entry, root: Path, folder: Path, ending: str) -> Path:
    """A recording's place under `root`, under `folder`, so that like names don't collide."""
    path = folder / f"{_plain(entry.file.path).relative_to(root)}{ending}"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def refuse_to_overwrite(path: Path, inputs: Sequence[Path]) -> None:
    # `--out *.wav` makes the first recording the output, so it is not among the inputs.
    is_audio = path.resolve().suffix.lower() in AUDIO_SUFFIXES
    if is_audio or (
        path.is_file() and any(each.exists() and path.samefile(each) for each in inputs)
    ):
        raise UsageError(f"--out {path} would overwrite a recording; give another name")


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _is_stream(path: Path) -> bool:
    """Renaming onto /dev/stdout or a pipe would replace it."""
    return path.is_char_device() or path.is_fifo() or str(path.parent) in ("/dev", "/dev/fd")


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(f"{path.name}.{ending}")


@contextlib.contextmanager
def _whole(path: Path) -> Iterator[TextIO]:
    if _is_stream(path):
        with path.open("w", encoding="utf-8") as out:
            yield out
        return
    path = path.resolve()
    partial = _beside(path, "partial")
    try:
        with partial.open("w", encoding="utf-8") as out:
            yield out
            out.flush()
            os.fsync(out.fileno())
        # It may be an analyst's own table, or one of ours that they have corrected.
        if path.is_file() and path.stat().st_size and not filecmp.cmp(path, partial, shallow=False):
            path.replace(_beside(path, "bak"))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
