"""Counting calls, as against detections, so that more channels don't mean more false alerts."""

import math
from collections.abc import Iterable, Sequence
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

    The rule's own count is enough for calls that most channels agree on. One of `channels` alone
    needs one more call for each doubling of the array.
    """
    calls = sorted(calls, key=lambda call: call.centre)
    if run := _run(rule, [call for call in calls if 2 * len(call.seqs) > call.among], alone=False):
        return run
    for channel in channels:
        if run := _run(rule, [call for call in calls if channel in call.seqs], not each_channel):
            return run
    return []


def _run(rule: Rule, calls: list[HeardCall], alone: bool) -> list[HeardCall]:
    for stop, last in enumerate(calls, 1):
        first = stop - rule.calls - alone * math.ceil(math.log2(last.among))
        if first >= 0 and last.centre - calls[first].centre <= rule.window_s:
            return calls[first:stop]
    return []
