"""Whether a node is listening, and when it was not."""

from typing import Literal

from pydantic import Field

from edgewhale.messages.base import Measured, Message, Part, Seconds, StoredMessage, Utc
from edgewhale.messages.mitigation import AlertState, Coverage, Position


class ChannelStatus(Part):
    source: str
    channel: int
    listening: bool
    reason: str | None = None
    level_dbfs: Measured | None = None
    noise_db: Measured | None = None
    lag_s: Seconds | None = None
    coverage: dict[str, Coverage | str] = Field(default_factory=dict)


class Status(Message):
    """The heartbeat. The publisher stamps `last_seq` and `durable`."""

    type: Literal["status"] = "status"
    time: Utc | None = None
    last_seq: int = 0
    durable: bool = False
    clock_synced: bool
    faults: list[str] = Field(default_factory=list)
    position: Position | None = None
    channels: list[ChannelStatus]
    alerts: dict[str, AlertState] = Field(default_factory=dict)


class Gap(StoredMessage):
    """A stretch of time in which these channels were not heard."""

    type: Literal["gap"] = "gap"
    source: str
    channels: list[int]
    start: Utc
    end: Utc
    reason: str
