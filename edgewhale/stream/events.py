"""What a subscriber hands to its caller."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from edgewhale.messages.base import Message, Place
from edgewhale.stream.node import Node


@dataclass(slots=True)
class Received:
    node: Node
    message: Message
    raw: bytes
    """The JSON exactly as it was published."""
    catch_up: bool
    """True if it was replayed or lay waiting, and so may be old: go by its own times."""
    place: Place | None
    """Save this, and give it as `since` to go on from here after a restart."""


@dataclass(frozen=True, slots=True)
class Heard:
    """The node is publishing: at first contact, and after each `Quiet`."""

    node: Node


@dataclass(frozen=True, slots=True)
class Quiet:
    """Nothing is coming from the node, so what it hears is unknown."""

    node: Node
    reason: Literal["silent", "refused"]


@dataclass(frozen=True, slots=True)
class Missed:
    """Stored messages can't be had. `count` is None when nobody can know how many, if any."""

    node: Node
    reason: Literal["pruned", "unknown_place", "no_replay", "damaged"]
    count: int | None


Event: TypeAlias = Received | Heard | Quiet | Missed
