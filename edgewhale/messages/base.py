"""What every message carries, and the types of its fields."""

import math
from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, PlainSerializer

Origin = Literal["live", "file", "simulated"]


def iso_utc(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def rounded(digits: int) -> PlainSerializer:
    """Marks a float that is written to this many decimal places."""
    return PlainSerializer(lambda value: round(value, digits), float)


Utc = Annotated[AwareDatetime, PlainSerializer(iso_utc, when_used="json")]
Seconds = Annotated[float, rounded(3)]
Measured = Annotated[
    float, BeforeValidator(lambda value: math.nan if value is None else value), rounded(1)
]
"""Hertz or decibels. JSON has no NaN, so one that could not be measured travels as null."""


class Part(BaseModel):
    """A message or a piece of one. Fields that a later release adds are ignored."""

    model_config = ConfigDict(frozen=True, extra="ignore")


class Place(NamedTuple):
    """How far a reader has got. No pair is ever used for two messages."""

    journal: str
    seq: int


class Message(Part):
    """Whoever builds one leaves out `node`, `origin` and `journal`: the publisher stamps them."""

    v: int = 1
    type: str
    node: str = ""
    origin: Origin = "simulated"
    journal: str = ""

    @property
    def topic(self) -> str:
        return self.type


class StoredMessage(Message):
    """A message that is numbered and written to the journal before it is published."""

    seq: int = 0

    @property
    def place(self) -> Place:
        return Place(self.journal, self.seq)
