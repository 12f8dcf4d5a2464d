"""Counting calls, as against detections, so that more channels don't mean more false alerts."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from pydantic import BaseModel


class Rule(NamedTuple):
    calls: int
    window_s: float


class HeardCall(BaseModel):
    """One call, however many channels detected it."""

    call: str
    start: float
    end: float
    seqs: dict[str, int]
    """The detection on each channel, keyed like `bow/1`."""
    among: int
    """How many channels could have heard it."""
    listened_s: float
    """What the count of seconds listened stood at."""
    current: bool = True
    """False once the alert that it belonged to has expired in quiet."""
    verdict: Literal["confirmed", "rejected"] | None = None

    @property
    def centre(self) -> float:
        return (self.start + self.end) / 2


def find_same(calls: Sequence[HeardCall], new: HeardCall, crossing_s: float) -> HeardCall | None:
    """The call that `new` is another channel's view of, if any."""
    latest, earliest = new.end + crossing_s, new.start - crossing_s
    near = [
        known
        for known in calls
        if known.start <= latest
        and known.end >= earliest
        and known.call == new.call
        and new.seqs.keys().isdisjoint(known.seqs.keys())
    ]
    return min(near, key=lambda known: abs(known.centre - new.centre), default=None)


def meeting(
    rule: Rule, calls: Iterable[HeardCall], channels: Iterable[str], each_channel: bool
) -> list[HeardCall]:
    """Calls that meet the rule, or none.

    Calls that most channels agree on count wherever they were heard. The others count only on one
    of `channels`, each for its share of the array. So one channel of N needs N times the calls,
    and raises at most one Nth of the false alerts that it would alone, however they are bunched.
    """
    calls = sorted(calls, key=lambda call: call.centre)
    if run := _run(rule, [call for call in calls if _share(call) == 1], _share):
        return run
    worth = (lambda _: 1.0) if each_channel else _share
    for channel in channels:
        if run := _run(rule, [call for call in calls if channel in call.seqs], worth):
            return run
    return []


def _share(call: HeardCall) -> float:
    return 1 if 2 * len(call.seqs) > call.among else len(call.seqs) / call.among


def _run(
    rule: Rule, calls: list[HeardCall], worth: Callable[[HeardCall], float]
) -> list[HeardCall]:
    first, total = 0, 0.0
    for stop, last in enumerate(calls, 1):
        total += worth(last)
        while last.centre - calls[first].centre > rule.window_s:
            total -= worth(calls[first])
            first += 1
        if round(total, 6) >= rule.calls:
            return calls[first:stop]
    return []
