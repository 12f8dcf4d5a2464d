"""What the second socket can be asked."""

from typing import Annotated, Literal

from pydantic import Field

from edgewhale.messages.base import Part

Seq = Annotated[int, Field(ge=0, lt=2**63)]

PAGE_MESSAGES = 1000


class Request(Part):
    request: str


class ReplayRequest(Request):
    """Without `since` the page is empty, and says only where the journal now ends."""

    request: Literal["replay"] = "replay"
    journal: str | None = None
    since: Seq | None = None
    limit: int = Field(PAGE_MESSAGES, ge=1)


class StatusRequest(Request):
    request: Literal["status"] = "status"


class ClipRequest(Request):
    """Without `journal`, `of` is a `seq` in the journal as it now stands."""

    request: Literal["clip"] = "clip"
    journal: str | None = None
    of: Seq


class VerdictRequest(Request):
    request: Literal["verdict"] = "verdict"
    journal: str | None = None
    of: Seq
    verdict: Literal["confirmed", "rejected"]
    by: str = Field(min_length=1, max_length=80, pattern=r"\S")


class SpectrogramRequest(Request):
    request: Literal["spectrogram"] = "spectrogram"
    source: str
    channels: list[int]


class Page(Part):
    """The head of a reply to `replay`. Ask next from `journal` and `seq`."""

    node: str
    journal: str
    seq: int
    more: bool
    known: bool
    """False when the place asked from is not in this node's history."""
    pruned: int
    """How many messages between that place and this page are no longer held."""


class Refusal(Part):
    error: str
    detail: str
