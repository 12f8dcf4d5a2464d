"""From bytes on the wire to typed messages."""

from typing import Annotated

from pydantic import Field, TypeAdapter

from edgewhale.messages.base import Message, StoredMessage
from edgewhale.messages.detection import Detection
from edgewhale.messages.health import Gap, Status
from edgewhale.messages.mitigation import Alert, Spectrogram, Tally, Verdict


class _Numbered(StoredMessage):
    seq: int


_Known = Annotated[
    Detection | Status | Gap | Alert | Tally | Verdict | Spectrogram, Field(discriminator="type")
]
_ADAPTER: TypeAdapter[Message] = TypeAdapter(
    Annotated[_Known | _Numbered | Message, Field(union_mode="left_to_right")]
)


def parse_message(raw: bytes | str) -> Message:
    """A type that this release doesn't know gives a bare `Message` or `StoredMessage`.

    Raises `ValueError` for anything that is not a message.
    """
    return _ADAPTER.validate_json(raw)
