"""One source's decimated audio, on its way from the ingest threads to the workers."""

from dataclasses import dataclass
from threading import Condition

from edgewhale.audio.ring import Ring

BACKLOG_S = 8.0
"""The most audio that may wait to be analysed."""

_RING_S = 40
"""The backlog, the longest call and the audio before it that its evidence clip takes."""


@dataclass(slots=True)
class Stretch:
    """Unbroken audio, from `start` up to `end` in the ring.

    It begins at `start_s` on the source's own count, whose zero is at `zero_utc`. Both are kept at
    the sample clock's latest estimate.
    """

    start: int
    end: int
    start_s: float
    zero_utc: float
    closed: bool = False


class Tape:
    """`turn` guards every stretch, and every reader's place."""

    def __init__(self, source: str, numbers: tuple[int, ...], rate_hz: int) -> None:
        self.source = source
        self.numbers = numbers
        """The source's own number for the channel in each row."""
        self.rate_hz = rate_hz
        self.ring = Ring(len(numbers), _RING_S * rate_hz)
        self.head = 0
        self.backlog = round(BACKLOG_S * rate_hz)
        self.turn = Condition()

    def seconds(self, stretch: Stretch, position: int) -> float:
        return stretch.start_s + (position - stretch.start) / self.rate_hz

    def utc(self, stretch: Stretch, position: int) -> float:
        return stretch.zero_utc + self.seconds(stretch, position)


def share_out(channels: int, parts: int) -> list[slice]:
    return [slice(channels * n // parts, channels * (n + 1) // parts) for n in range(parts)]
