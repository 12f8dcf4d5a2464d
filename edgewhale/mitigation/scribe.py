"""Writing files off the path of detection, so that a slow or full disk delays nothing."""

import os
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path

_RETRY_S = 5.0
_CLOSING_S = 3.0


def write_whole(path: Path, content: bytes, durable: bool = True) -> None:
    """A reader sees all of the file or none of it; if `durable`, after a power cut too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.part")
    try:
        with part.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


class Scribe:
    """Runs jobs in order on one thread. Past `limit` jobs waiting, the oldest is dropped."""

    def __init__(self, name: str, limit: int, retry: bool = False) -> None:
        self.fault: str | None = None
        self._name = name
        self._retry = retry
        self._jobs: deque[Callable[[], None]] = deque(maxlen=limit)
        self._wake = threading.Condition()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)

    def put(self, job: Callable[[], None]) -> None:
        with self._wake:
            if self._thread.ident is None:
                self._thread.start()
            self._jobs.append(job)
            self._wake.notify()

    def close(self) -> None:
        with self._wake:
            self._closing.set()
            self._wake.notify()
        if self._thread.is_alive():
            self._thread.join(_CLOSING_S)

    def _work(self) -> None:
        while True:
            with self._wake:
                self._wake.wait_for(lambda: self._jobs or self._closing.is_set())
                if not self._jobs:
                    return
                job = self._jobs.popleft()
            while not self._try(job) and self._retry and not self._closing.wait(_RETRY_S):
                pass

    def _try(self, job: Callable[[], None]) -> bool:
        try:
            job()
        except OSError as error:
            self.fault = f"{self._name}: {error.strerror}"
        else:
            self.fault = None
        return self.fault is None
