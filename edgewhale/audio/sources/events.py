"""What every source gives the daemon."""

from collections.abc import Generator
from dataclasses import dataclass
from threading import Event
from typing import Any, Protocol, TypeAlias

import numpy.typing as npt

STALL_S = 3.0
"""A source that gives nothing for this long is not listening."""

POLL_S = 0.5
"""No source waits longer than this without yielding and looking at `stop`."""

STEP_S = 0.2
"""The least audio worth waking the workers for. It adds to the latency."""

_LONGEST_S = 2.048
_MOST_SAMPLES = 1 << 20


@dataclass(frozen=True, slots=True)
class Audio:
    """Samples that follow the last ones without a break, unless an `Outage` came between.

    `samples` is `(channels, n)`, as floats or as integers that span their type. The first is at
    `start_s` on the source's own count, whose zero is at `zero_utc`, in seconds since 1970.
    """

    samples: npt.NDArray[Any]
    rate_hz: int
    start_s: float
    zero_utc: float
    lost_s: float = 0.0
    """Audio that the clock shows to have gone missing, unannounced, in the last few seconds."""
    doubt: str | None = None
    """A reason to put in the status, though the audio is still analysed."""


@dataclass(frozen=True, slots=True)
class Outage:
    """Audio has stopped, or has not begun. It is repeated for as long as that lasts."""

    reason: str
    detail: str = ""


SourceEvent: TypeAlias = Audio | Outage | None
"""None only shows that the source is still waiting, and not stuck."""

SourceEvents: TypeAlias = Generator[SourceEvent, None, None]


class Source(Protocol):
    rate_hz: int
    channels: int
    waits: bool
    """Whether it can be kept waiting without losing audio."""

    def events(self, stop: Event) -> SourceEvents:
        """Ends with the input, or soon after `stop` is set."""
        ...


def longest_chunk(rate_hz: int, channels: int) -> int:
    """The frames to take at once when there are plenty: few enough to bound memory."""
    return max(round(STEP_S * rate_hz), min(round(_LONGEST_S * rate_hz), _MOST_SAMPLES // channels))


def pause(stop: Event, seconds: float, outage: Outage) -> SourceEvents:
    for _ in range(round(seconds / POLL_S)):
        yield outage
        if stop.wait(POLL_S):
            return
