"""Numbers messages and keeps them: on disk, or in memory while the disk won't have them.

A pair (journal, seq) is never used twice, by one rule: once a write under some id has been tried,
nothing more is published under that id unless it is on disk. So the id of the file's last row can
always be taken up again, and a failed write starts a new id. `seq` runs on regardless.

A new id is `<the file's id>-<the last seq on disk>-<random>`. If its messages die with the process,
the id alone still says where its readers should go on from.
"""

import re
import secrets
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import structlog

from edgewhale.messages.base import Origin, Place, StoredMessage
from edgewhale.stream.store import Row, Run, Store, is_corruption, type_name

Fault = Literal["disk_full", "disk_stalled", "disk_error", "journal_corrupt"]

PAGE_BYTES = 256 * 1024
MEMORY_BYTES = 8 * 1024 * 1024

_KEPT_WHILE_DURABLE = 100
_BRANCH = re.compile(r"\w+-([0-9]{1,18})-\w+")
_DISK_ERRORS = (sqlite3.Error, OSError)

S = TypeVar("S", bound=StoredMessage)
T = TypeVar("T")

log = structlog.get_logger()


class BusyError(Exception):
    """The disk is not answering just now."""


class Patience(NamedTuple):
    """How long a write may take, how often a failed disk is tried, and when readers pass it by."""

    stall_s: float = 1.5
    retry_s: float = 4.0
    busy_s: float = 10.0


PATIENCE = Patience()


class Journal:
    """`append` and `close` are for one thread at a time. Any thread may read."""

    def __init__(
        self, folder: Path, origin: Origin, quota_bytes: int, patience: Patience = PATIENCE
    ) -> None:
        self._store = Store(folder, origin, quota_bytes)
        self._patience = patience
        self._disk = ThreadPoolExecutor(1, "journal")
        self._lock = threading.RLock()
        self._recent: deque[Row] = deque()
        self._recent_bytes = 0
        self._saved_seq = 0
        self._tried_at = 0.0
        self._unreadable_since: float | None = None
        self._corrupt = False
        self._pending: Future[Any] | None = None
        self._rehearsal: Future[None] | None = None
        self.place = Place(secrets.token_hex(4), 0)
        self.fault: Fault | None = None
        self.was_replaced = False
        try:
            self.place = self._disk.submit(self._open).result(patience.busy_s)
            self._saved_seq = self.place.seq
            if self._store.cramped:
                self._fail(OSError("no room for the write-ahead log"), "disk_full")
        except _DISK_ERRORS as error:
            self._fail(error)
        except BaseException:
            self.close()
            raise

    @property
    def durable(self) -> bool:
        return self.fault is None

    def append(self, messages: Sequence[S], **stamp: str) -> list[tuple[S, str]]:
        """Each message with its place and `stamp` filled in, and its JSON.

        Call it every few seconds, even with nothing: that is when a failed disk is tried again.
        """
        with self._lock:
            recovering = self._disk_is_back()
            stamped, rows = self._number(messages, stamp)
            if recovering or (self.durable and rows):
                try:
                    self._on_disk(self._store.write, [*self._recent, *rows] if recovering else rows)
                except _DISK_ERRORS as error:
                    self._fail(error)
                    stamped, rows = self._number(messages, stamp)
                else:
                    self._saved_seq = self.place.seq + len(rows)
                    if recovering:
                        self.fault = self._unreadable_since = None
                        log.info("the journal is on disk again", journal=self.place.journal)
            self._remember(rows)
            return [(message, row.body) for message, row in zip(stamped, rows, strict=True)]

    def locate(self, place: Place) -> int | None:
        """The `seq` that a place stands for, or None if it is not in this journal's history."""
        head = self.place
        if place.journal == head.journal and place.seq <= head.seq:
            return place.seq
        if _family(place.journal) != _family(head.journal):
            return None
        found = self.run(place.seq - 1, 1)
        if found is None:
            return None
        pruned = found.first_seq > place.seq and not _BRANCH.fullmatch(place.journal)
        return place.seq if pruned or found.last.journal == place.journal else None

    def parted_at(self, place: Place) -> int:
        """The last `seq` that this journal shares with a place that it can't locate."""
        branch = _BRANCH.fullmatch(place.journal)
        related = _family(place.journal) == _family(self.place.journal)
        return min(int(branch[1]), self.place.seq) if branch and related else 0

    def run(self, since: int, count: int) -> Run | None:
        """The first messages above `since`, up to `count` and about `PAGE_BYTES`."""
        recent, on_disk_until = self._snapshot()
        if max(0, since) < on_disk_until and (
            found := self._read(self._store.run, since, on_disk_until, count, PAGE_BYTES)
        ):
            return found
        rows: list[Row] = []
        size = 0
        start = max(0, since + 1 - recent[0].seq) if recent else 0
        for row in islice(recent, min(start, len(recent)), None):
            rows.append(row)
            size += len(row.body)
            if len(rows) == count or size >= PAGE_BYTES:
                break
        if not rows:
            return None
        lines = "\n".join(row.body for row in rows).encode()
        return Run(rows[0].seq, Place(rows[-1].journal, rows[-1].seq), lines)

    def latest(self, kind: type[S], count: int) -> list[S]:
        """The newest messages of a class, oldest first."""
        name = type_name(kind)
        recent, on_disk_until = self._snapshot()
        bodies: list[str | bytes] = [row.body for row in recent if row.type == name]
        if on_disk_until:
            with suppress(BusyError):
                bodies += self._read(self._store.latest, name, on_disk_until, count) or []
        messages = []
        for body in bodies:
            with suppress(ValueError):
                messages.append(kind.model_validate_json(body))
        return sorted(messages, key=lambda message: message.seq)[-count:]

    def close(self) -> None:
        """Give the disk a last chance to take what is in memory."""
        if not self.durable and self._recent:
            self._start_rehearsal()
            wait([self._rehearsal] if self._rehearsal else [], self._patience.stall_s)
            self.append([])
        wait([self._disk.submit(self._store.close)], self._patience.stall_s)
        self._disk.shutdown(wait=False)

    def _number(self, messages: Sequence[S], stamp: dict[str, str]) -> tuple[list[S], list[Row]]:
        journal, last_seq = self.place
        stamped = [
            message.model_copy(update={**stamp, "journal": journal, "seq": seq})
            for seq, message in enumerate(messages, last_seq + 1)
        ]
        return stamped, [Row(m.seq, journal, m.type, m.model_dump_json()) for m in stamped]

    def _remember(self, rows: list[Row]) -> None:
        self.place = Place(self.place.journal, self.place.seq + len(rows))
        self._recent += rows
        self._recent_bytes += sum(len(row.body) for row in rows)
        while self._recent_bytes > MEMORY_BYTES or (
            self.durable and len(self._recent) > _KEPT_WHILE_DURABLE
        ):
            self._recent_bytes -= len(self._recent.popleft().body)

    def _snapshot(self) -> tuple[tuple[Row, ...], int]:
        """What memory holds, and the last `seq` that must come from the disk."""
        with self._lock:
            before = self._recent[0].seq - 1 if self._recent else self.place.seq
            return tuple(self._recent), min(before, self._saved_seq)

    def _on_disk(self, work: Callable[..., T], *arguments: object) -> T:
        if self._pending and not self._pending.done():
            raise TimeoutError("the disk has not finished an earlier task")
        future = self._disk.submit(work, *arguments)
        try:
            return future.result(self._patience.stall_s)
        except TimeoutError:
            self._pending = future
            raise

    def _read(self, work: Callable[..., T], *arguments: object) -> T | None:
        """None once the disk is past waiting for, so that readers go on with what memory holds."""
        try:
            found = self._on_disk(work, *arguments)
        except _DISK_ERRORS as error:
            with self._lock:
                if self.durable or (is_corruption(error) and not self._corrupt):
                    self._fail(error)
                now = time.monotonic()
                self._unreadable_since = self._unreadable_since or now
                if self._corrupt or now > self._unreadable_since + self._patience.busy_s:
                    return None
            raise BusyError from error
        self._unreadable_since = None
        return found

    def _fail(self, error: Exception, fault: Fault | None = None) -> None:
        self._corrupt |= is_corruption(error)
        self._tried_at = time.monotonic()
        self.fault = fault or _fault_of(error)
        journal = f"{_family(self.place.journal)}-{self._saved_seq}-{secrets.token_hex(4)}"
        self.place = Place(journal, self.place.seq)
        log.error(
            "the journal goes on in memory", fault=self.fault, cause=str(error), journal=journal
        )

    def _disk_is_back(self) -> bool:
        if self._rehearsal and self._rehearsal.done():
            rehearsal, self._rehearsal = self._rehearsal, None
            return rehearsal.exception() is None
        if not self.durable and time.monotonic() >= self._tried_at + self._patience.retry_s:
            self._start_rehearsal()
        return False

    def _start_rehearsal(self) -> None:
        if self._rehearsal is None or self._rehearsal.done():
            self._tried_at = time.monotonic()
            self._rehearsal = self._disk.submit(self._rehearse)

    def _rehearse(self) -> None:
        """On the disk's thread: is there now a sound file with room for what memory holds?"""
        head = self._open()
        if head.seq and _family(head.journal) != _family(self.place.journal):
            raise OSError("the file could not be read at the start, so its numbers are not ours")
        try:
            self._store.rehearse(self._saved_seq, 2 * self._recent_bytes + PAGE_BYTES)
        except sqlite3.Error as error:
            self._corrupt |= is_corruption(error)
            raise
        if self._store.cramped:
            raise OSError("the file can't be shared with readers yet")

    def _open(self) -> Place:
        if not self._corrupt:
            try:
                return self._store.open()
            except sqlite3.Error as error:
                if not is_corruption(error):
                    raise
        log.error("the journal is corrupt", set_aside_as=str(self._store.set_aside()))
        self._corrupt = False
        self.was_replaced = True
        return self._store.open()


def _family(journal: str) -> str:
    return journal.partition("-")[0]


def _fault_of(error: Exception) -> Fault:
    name = getattr(error, "sqlite_errorname", "")
    if is_corruption(error):
        return "journal_corrupt"
    if isinstance(error, TimeoutError) or name.startswith("SQLITE_BUSY"):
        return "disk_stalled"
    return "disk_full" if name in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE") else "disk_error"
