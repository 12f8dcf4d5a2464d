"""What the watch keeps in the state folder, so that a restart lowers no alert."""

import math
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Generic, Literal, TypeVar

import structlog
from pydantic import BaseModel, Field

from edgewhale.messages.mitigation import Tally
from edgewhale.mitigation.alerts import AlertMemory
from edgewhale.mitigation.satellite import UplinkMemory
from edgewhale.mitigation.scribe import Scribe, write_whole

log = structlog.get_logger()

ALERTS_FILE = "alerts.json"
TALLIES_FILE = "tallies.json"
NOISE_FILE = "noise.json"

M = TypeVar("M", bound=BaseModel)


class WatchMemory(BaseModel):
    format: Literal[1] = 1
    seq: int = 0
    """The journal's messages up to here are accounted for."""
    alerts: dict[str, AlertMemory] = Field(default_factory=dict)
    uplink: UplinkMemory | None = None


class TallyMemory(BaseModel):
    """Apart, and small, because it is saved often: the journal can't bring back seconds heard."""

    format: Literal[1] = 1
    seq: int = 0
    tallies: list[Tally] = Field(default_factory=list)


class NoiseMemory(BaseModel):
    format: Literal[1] = 1
    usual_dbfs: dict[str, dict[str, float]] = Field(default_factory=dict)
    """By channel, such as `bow/1`, and then by species."""


class Memory:
    def __init__(self, state_dir: Path) -> None:
        self.alerts = MemoryFile(state_dir / ALERTS_FILE, WatchMemory)
        self.tallies = MemoryFile(state_dir / TALLIES_FILE, TallyMemory)
        self.noise = MemoryFile(state_dir / NOISE_FILE, NoiseMemory)
        self.files = self.alerts, self.tallies, self.noise


def open_tallies(state_dir: Path) -> list[Tally]:
    """What a daemon has counted and not yet published."""
    try:
        return TallyMemory.model_validate_json((state_dir / TALLIES_FILE).read_bytes()).tallies
    except (OSError, ValueError):
        return []


class MemoryFile(Generic[M]):
    def __init__(self, path: Path, kind: type[M]) -> None:
        self._path = path
        self._kind = kind
        self._scribe = Scribe(path.name, limit=1)
        self._saved_s = -math.inf

    @property
    def fault(self) -> str | None:
        return self._scribe.fault

    def load(self) -> M:
        """A file that can't be read is set aside."""
        try:
            return self._kind.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            pass
        except (OSError, ValueError):
            log.warning("set aside a file that can't be read", path=str(self._path))
            with suppress(OSError):
                self._path.replace(self._path.with_suffix(".corrupt"))
        return self._kind()

    def older_than(self, seconds: float) -> bool:
        return time.monotonic() > self._saved_s + seconds

    def outdate(self) -> None:
        self._saved_s = -math.inf

    def save(self, memory: M) -> None:
        self._saved_s = time.monotonic()
        self._scribe.put(partial(write_whole, self._path, memory.model_dump_json().encode()))

    def close(self) -> None:
        self._scribe.close()
