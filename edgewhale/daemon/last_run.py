"""How far each source is accounted for, so that the next run can record its downtime as a gap."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal

import structlog
from pydantic import BaseModel, ValidationError

log = structlog.get_logger()


class _Record(BaseModel):
    format: Literal[1] = 1
    until_utc: dict[str, float]


class LastRun:
    """A stale record makes the next downtime longer than it was, never shorter."""

    def __init__(self, state_dir: Path) -> None:
        self.until_utc: dict[str, float] = {}
        self._path = state_dir / "last-run.json"
        self._writer = ThreadPoolExecutor(1, "last-run")
        self._writing: Future[None] | None = None
        try:
            self.until_utc = _Record.model_validate_json(self._path.read_bytes()).until_utc
        except FileNotFoundError:
            pass
        except (OSError, ValidationError):
            log.warning("unreadable, so the downtime is not known", path=str(self._path))

    def save(self, until_utc: dict[str, float]) -> None:
        """Never waits for the disk."""
        if self._writing is None or self._writing.done():
            self._writing = self._writer.submit(self._write, until_utc)

    def close(self, until_utc: dict[str, float]) -> None:
        self._writer.submit(self._write, until_utc)
        self._writer.shutdown()

    def _write(self, until_utc: dict[str, float]) -> None:
        record = _Record(until_utc=self.until_utc | until_utc).model_dump_json().encode()
        # In place and not flushed: that works on a full disk, and spares a memory card.
        with (
            suppress(OSError),
            os.fdopen(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o644), "wb") as file,
        ):
            file.write(record.ljust(os.fstat(file.fileno()).st_size))
