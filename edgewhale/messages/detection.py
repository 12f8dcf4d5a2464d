"""A call that was heard."""

from typing import Annotated, Literal

from edgewhale.messages.base import Measured, Part, Seconds, StoredMessage, Utc, rounded
from edgewhale.messages.mitigation import Position


class Finding(Part):
    """What a detector says of a call, live or in a file. Channels count from 1."""

    channel: int
    species: str
    call: str
    score: Annotated[float, rounded(6)]
    start_s: Seconds
    end_s: Seconds
    low_hz: Measured
    high_hz: Measured
    snr_db: Measured
    model: str


class Detection(Finding, StoredMessage):
    type: Literal["detection"] = "detection"
    source: str
    start: Utc
    end: Utc
    position: Position | None = None

    @property
    def topic(self) -> str:
        return f"detection.{self.species}.{self.call}"
