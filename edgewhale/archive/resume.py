"""Finished shards, kept on disk so that an interrupted run need not do them again."""

import contextlib
import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import astuple
from pathlib import Path

from edgewhale.archive.shards import Shard
from edgewhale.archive.work import Outcome, Settings
from edgewhale.detection.call import Call
from edgewhale.errors import EdgewhaleError

_FORMAT = 1


class Ledger:
    """A shard's key covers the models, the threshold and its files' sizes and times of change."""

    def __init__(self, database: sqlite3.Connection | None, settings: Settings) -> None:
        self._database = database
        self._settings = settings

    def key(self, shard: Shard) -> bytes:
        if self._database is None:
            return b""
        versions = [_version(span.file.path) for span in shard.spans]
        return hashlib.sha256(repr((_FORMAT, self._settings, shard, versions)).encode()).digest()

    def recall(self, key: bytes) -> Outcome | None:
        if self._database is None:
            return None
        row = self._database.execute("SELECT calls FROM shards WHERE key = ?", [key]).fetchone()
        return Outcome([Call(*fields) for fields in json.loads(row[0])]) if row else None

    def record(self, finished: Iterable[tuple[bytes, Outcome]]) -> None:
        """A shard whose audio failed is left out, to be tried again."""
        if self._database is None:
            return
        rows = [
            (key, json.dumps([astuple(call) for call in outcome.calls]))
            for key, outcome in finished
            if not outcome.failures
        ]
        with self._database:
            self._database.executemany("REPLACE INTO shards VALUES (?, ?)", rows)


@contextlib.contextmanager
def open_ledger(path: Path | None, settings: Settings) -> Iterator[Ledger]:
    """Holds the file locked against a second run, and removes it when the run ends well."""
    if path is None:
        yield Ledger(None, settings)
        return
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=0)) as database:
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS shards (key BLOB PRIMARY KEY, calls TEXT); COMMIT"
            )
            yield Ledger(database, settings)
    except sqlite3.Error as error:
        remedy = {
            sqlite3.SQLITE_BUSY: "another run is writing the same output",
            sqlite3.SQLITE_CORRUPT: "delete it to start again",
            sqlite3.SQLITE_NOTADB: "delete it to start again",
        }.get(error.sqlite_errorcode, "give --out a place with room, where you can write")
        raise EdgewhaleError(f"{path}: {error}; {remedy}") from error
    path.unlink()


def _version(path: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None
