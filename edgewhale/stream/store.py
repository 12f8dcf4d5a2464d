"""The journal's SQLite file.

Rows go in and come out in one statement each way. Python gives up the GIL for every step of a
statement, and in a busy daemon a step a row would take so long as to look like a stalled disk.
"""

import json
import os
import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TypeVar, get_args

from edgewhale.errors import EdgewhaleError, UsageError
from edgewhale.messages.base import Origin, Place, StoredMessage

FILE_NAME = "journal.sqlite"
FORMAT_VERSION = 1

S = TypeVar("S", bound=StoredMessage)

_SCHEMA = (
    "CREATE TABLE about (journal TEXT NOT NULL, origin TEXT NOT NULL, ballast BLOB)",
    "CREATE TABLE messages ("
    " seq INTEGER PRIMARY KEY, journal TEXT NOT NULL, type TEXT NOT NULL, body TEXT NOT NULL )",
    "CREATE INDEX messages_by_type ON messages (type)",
)

_INSERT = """
INSERT OR REPLACE INTO messages
SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'),
       json_extract(value, '$[2]'), json_extract(value, '$[3]')
FROM json_each(?)
"""

_READ_RUN = """
WITH RECURSIVE run (seq, journal, body, size) AS (
    SELECT seq, journal, body, length(body) FROM messages
    WHERE seq = (SELECT min(seq) FROM messages WHERE seq > :since) AND seq <= :until
    UNION ALL
    SELECT next.seq, next.journal, next.body, size + length(next.body)
    FROM run JOIN messages AS next ON next.seq = run.seq + 1
    WHERE size < :size AND next.seq <= :until
    LIMIT :count
)
SELECT count(*), journal, max(seq), CAST(group_concat(body, char(10)) AS BLOB) FROM run
"""

_READ_LATEST = """
SELECT CAST(group_concat(body, char(10)) AS BLOB)
FROM (SELECT body FROM messages WHERE type = ? AND seq <= ? ORDER BY seq DESC LIMIT ?)
"""


class Row(NamedTuple):
    seq: int
    journal: str
    type: str
    body: str


class Run(NamedTuple):
    """Messages with no hole in their numbers, one a line."""

    first_seq: int
    last: Place
    lines: bytes


def type_name(kind: type[StoredMessage]) -> str:
    return str(kind.model_fields["type"].default)


def is_corruption(error: BaseException) -> bool:
    """Whether the file is at fault, and not the disk. Our SQL fails on no sound file."""
    if not isinstance(error, sqlite3.DatabaseError) or isinstance(error, sqlite3.ProgrammingError):
        return False
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Store:
    """For one thread. Failures of the disk or the file are raised as `sqlite3.Error`."""

    _db: sqlite3.Connection

    def __init__(self, folder: Path, origin: Origin, quota_bytes: int) -> None:
        self._path = folder / FILE_NAME
        self._origin = origin
        self._quota_bytes = quota_bytes
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self.cramped = False
        """True while the file is held in the one way that works on a full disk: exclusively."""

    def open(self) -> Place:
        """Open the file afresh, making it if need be, and say where it ends."""
        try:
            return self._open(cramped=False)
        except UnicodeDecodeError as error:
            raise sqlite3.DatabaseError("its schema is damaged") from error
        except sqlite3.Error as error:
            if is_corruption(error):
                raise
        try:
            return self._open(cramped=True)
        except sqlite3.Error:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def set_aside(self) -> Path:
        """Rename a corrupt file, with its write-ahead log, so that a new one can be made."""
        name = f"corrupt-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}.sqlite"
        # Renamed before it is closed, since closing would fold the log in and delete it.
        for suffix in ("-shm", "-wal", ""):
            with suppress(FileNotFoundError):
                Path(f"{self._path}{suffix}").rename(self._path.with_name(name + suffix))
        self.close()
        return self._path.with_name(name)

    def write(self, rows: Sequence[Row]) -> None:
        with self._db:
            self._db.execute(_INSERT, [json.dumps(rows)])
            self._prune()

    def rehearse(self, saved_seq: int, size: int) -> None:
        """Prove that `size` bytes can be written, and undo any write that was given up on."""
        with self._db:
            # Never down to no rows, which would start the numbers again.
            self._db.execute(
                "DELETE FROM messages WHERE seq > :seq AND :seq >= (SELECT min(seq) FROM messages)",
                {"seq": saved_seq},
            )
            self._db.execute("UPDATE about SET ballast = randomblob(?)", [size])
        with self._db:
            self._db.execute("UPDATE about SET ballast = NULL")

    def run(self, since: int, until: int, count: int, size: int) -> Run | None:
        """The first run above `since`. It ends at `count` messages, or on passing `size` bytes."""
        limits = {"since": since, "until": until, "count": count, "size": size}
        found, journal, seq, lines = self._db.execute(_READ_RUN, limits).fetchone()
        return Run(seq - found + 1, Place(journal, seq), lines) if found else None

    def latest(self, type_: str, until: int, count: int) -> list[bytes]:
        (lines,) = self._db.execute(_READ_LATEST, [type_, until, count]).fetchone()
        return list((lines or b"").splitlines())

    def _open(self, cramped: bool) -> Place:
        self.close()
        self.cramped = cramped
        self._db = db = sqlite3.connect(self._path, timeout=1.0, check_same_thread=False)
        if cramped:
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
        version = _format_version(db, self._path)
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "PRAGMA wal_autocheckpoint = 128; PRAGMA journal_size_limit = 524288;"
        )
        if version == 0:
            with db:
                db.executescript(
                    ";".join(
                        ["BEGIN IMMEDIATE", *_SCHEMA, f"PRAGMA user_version = {FORMAT_VERSION}"]
                    )
                )
                about = [secrets.token_hex(4), self._origin]
                db.execute("INSERT INTO about VALUES (?, ?, NULL)", about)
        schema = {
            " ".join(str(sql).split()) for (sql,) in db.execute("SELECT sql FROM sqlite_master")
        }
        journal, origin = db.execute("SELECT journal, origin FROM about").fetchone() or ("", "")
        if not schema.issuperset(_SCHEMA) or origin not in get_args(Origin):
            raise sqlite3.DatabaseError("its schema is damaged")
        _refuse_other_origin(self._path.parent, origin, self._origin)
        last = db.execute("SELECT journal, seq FROM messages ORDER BY seq DESC LIMIT 1").fetchone()
        journal, seq = last or (journal, 0)
        return Place(str(journal), seq)

    def _prune(self) -> None:
        """Drop the oldest, a hundredth at a time. The newest stays: it says where to go on from."""
        while self._used_bytes() > self._quota_bytes:
            self._db.execute(
                """
                WITH ends (first, last) AS (
                    VALUES ((SELECT min(seq) FROM messages), (SELECT max(seq) FROM messages))
                )
                DELETE FROM messages WHERE seq < (
                    SELECT min(last, first + 1 + min(2000, (last - first) / 100)) FROM ends
                )
                """
            )
            if not self._db.execute("SELECT changes()").fetchone()[0]:
                return

    def _used_bytes(self) -> int:
        (used,) = self._db.execute(
            "SELECT (page_count - freelist_count) * page_size"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        ).fetchone()
        return int(used)


def read_journal(state_dir: Path, *kinds: type[S], after: int = 0) -> Iterator[S]:
    """The stored messages of these classes, oldest first. A running daemon is not disturbed."""
    by_name = {type_name(kind): kind for kind in kinds}
    marks = ", ".join("?" * len(by_name))
    # Short reads, because the write-ahead log grows for as long as one lasts.
    query = f"""
        SELECT seq, type, CAST(body AS BLOB) FROM messages
        WHERE seq > ? AND +type IN ({marks}) ORDER BY seq LIMIT 500
    """
    with _reading(state_dir) as db:
        seq = after
        while rows := db.execute(query, [seq, *by_name]).fetchall():
            seq = rows[-1][0]
            yield from (by_name[name].model_validate_json(body) for _, name, body in rows)


def check_origin(state_dir: Path, origin: Origin) -> None:
    """Raises what a daemon would, if the folder's journal is of another origin."""
    with _reading(state_dir) as db:
        for (stored,) in db.execute("SELECT origin FROM about"):
            _refuse_other_origin(state_dir, stored, origin)


def _refuse_other_origin(state_dir: Path, stored: str, origin: Origin) -> None:
    if stored != origin:
        raise UsageError(
            f"{state_dir} holds a journal of {stored} audio, and these sources are "
            f"{origin}; give them a state_dir of their own"
        )


@contextmanager
def _reading(state_dir: Path) -> Iterator[sqlite3.Connection]:
    path = state_dir / FILE_NAME
    # With no daemon running there is no log, and SQLite would want to make one.
    at_rest = not (os.access(f"{path}-wal", os.F_OK) or os.access(state_dir, os.W_OK))
    uri = f"{path.resolve().as_uri()}?mode=ro&immutable={int(at_rest)}"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as db:
            _format_version(db, path)
            yield db
    except (sqlite3.Error, ValueError) as error:
        cause = error if isinstance(error, sqlite3.Error) else "a message in it is damaged"
        raise EdgewhaleError(
            f"can't read {path} ({cause}); give a daemon's state_dir that you may read"
        ) from error


def _format_version(db: sqlite3.Connection, path: Path) -> int:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade edgewhale, or use another state_dir"
        )
    return int(version)
