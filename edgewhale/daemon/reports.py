"""What the other threads tell the reporter, which alone publishes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from edgewhale.detection.call import Call
from edgewhale.messages.health import Gap
from edgewhale.mitigation.coverage import Heard
from edgewhale.mitigation.evidence import Excerpt
from edgewhale.mitigation.times import utc


@dataclass(frozen=True, slots=True)
class Found:
    """A call in its source's own channel numbers and seconds, whose zero is at `zero_utc`."""

    source: str
    call: Call
    zero_utc: float
    excerpt: Excerpt | None


@dataclass(frozen=True, slots=True)
class Analysed:
    found: list[Found]
    heard: Heard | None


@dataclass(frozen=True, slots=True)
class Changed:
    """Something in the status is different."""


@dataclass(frozen=True, slots=True)
class Finished:
    """A source's last report. The status says so only after its last calls have been told."""

    conclude: Callable[[], None]


@dataclass(frozen=True, slots=True)
class Crashed:
    error: Exception


Report: TypeAlias = Analysed | Gap | Changed | Finished | Crashed
Tell: TypeAlias = Callable[[Report], None]


def gap(source: str, channels: Sequence[int], start_utc: float, end_utc: float, why: str) -> Gap:
    """If the clock was set back meanwhile, its length is unknown and given as nothing."""
    start, end = utc(min(start_utc, end_utc)), utc(end_utc)
    return Gap(source=source, channels=list(channels), start=start, end=end, reason=why)
