"""Overlapping blocks each see the same call. This makes one event of their sightings."""

import math
from dataclasses import dataclass, replace

from edgewhale.detection.call import Call

# A sound that has gone on this long is told in parts, at moments fixed from the stream's start.
_LONG_S = 25.0
_PART_S = 16


@dataclass(frozen=True, slots=True)
class Sighting:
    """A call as one block saw it: `whole` unless it runs off the block's edge, and `strong` if it
    reaches the model's own threshold."""

    call: Call
    whole: bool
    strong: bool


class _Track:
    def __init__(self, first: Sighting) -> None:
        self.strong = first.strong
        self.told_to_s = 0.0
        self.closed = False
        self._whole: Call | None = None
        self._cut: Call | None = None
        self.call = first.call
        self.whole = first.whole
        self.add(first)

    def add(self, sighting: Sighting) -> None:
        call = sighting.call
        if not sighting.whole:
            self._cut = _spanning(self._cut or call, call)
        elif not self.closed and (self._whole is None or call.score > self._whole.score):
            self._whole = call
        span = _spanning(self._whole or self._cut or call, self._cut or self._whole or call)
        if self._whole and _seconds(self._whole) >= 0.6 * _seconds(span):
            self.call, self.whole = self._whole, True
        else:
            self.call, self.whole = span, False

    def is_of(self, call: Call) -> bool:
        known = self.call
        shared_s = min(known.end_s, call.end_s) - max(known.start_s, call.start_s)
        shared_hz = min(known.high_hz, call.high_hz) - max(known.low_hz, call.low_hz)
        if shared_s <= 0.3 * min(_seconds(known), _seconds(call)):
            return False
        if (known.species, known.call) == (call.species, call.call):
            return True
        # Two species may call at once: another name is the same sound only in much the same band.
        return shared_hz > 0.5 * max(known.high_hz - known.low_hz, call.high_hz - call.low_hz)

    def tell(self) -> list[Call]:
        """What has not been told yet."""
        start_s = max(self.call.start_s, self.told_to_s)
        scrap = self.told_to_s > 0 and self.call.end_s - start_s < 1
        self.told_to_s = self.call.end_s
        if self._cut:
            # The next part is scored afresh.
            self._cut = replace(self._cut, score=0.0)
        return [] if scrap else [replace(self.call, start_s=start_s)]


class Merger:
    """A call that fits a block is told as its best sighting; a longer one, as their whole span.

    It is told once the blocks reach `wait_s` past its end, and later sightings of it are dropped.
    Weak sightings never touch strong ones, so asking for lower scores only adds calls.
    """

    def __init__(self, block_s: float, wait_s: float) -> None:
        self._block_s, self._wait_s = block_s, wait_s
        self._tracks: dict[int, list[_Track]] = {}
        self._end_s = math.inf

    def advance(self, sightings: list[Sighting], reached_s: float) -> list[Call]:
        """Take every channel's sightings in the block that ends at `reached_s`."""
        for sighting in sorted(sightings, key=lambda each: -each.call.score):
            tracks = self._tracks.setdefault(sighting.call.channel, [])
            alike = (track for track in tracks if track.strong == sighting.strong)
            if track := next((each for each in alike if each.is_of(sighting.call)), None):
                track.add(sighting)
            else:
                tracks.append(_Track(sighting))
        return self._settle(reached_s)

    def finish(self, end_s: float) -> list[Call]:
        self._end_s = end_s
        return self._settle(math.inf)

    def _settle(self, reached_s: float) -> list[Call]:
        calls = []
        for channel, tracks in sorted(self._tracks.items()):
            for track in tracks:
                if track.closed or self._is_glimpse(track):
                    continue
                # A long call may fade for a while, so it stays open while any block could join it.
                wait_s = self._wait_s if track.whole else self._block_s - 1
                track.closed = reached_s >= track.call.end_s + wait_s
                due = track.closed or (_seconds(track.call) > _LONG_S and reached_s % _PART_S == 0)
                if due and (track.strong or not self._is_outshone(track, tracks)):
                    calls += track.tell()
            tracks[:] = [each for each in tracks if each.call.end_s > reached_s - self._block_s]
            if not tracks:
                del self._tracks[channel]
        return calls

    def _is_glimpse(self, track: _Track) -> bool:
        """Short, yet never seen whole. Only at a stream's two ends can a real call be so."""
        at_an_end = track.call.start_s < 0.5 or track.call.end_s > self._end_s - 0.5
        return not (track.whole or at_an_end or _seconds(track.call) >= self._block_s / 2)

    def _is_outshone(self, weak: _Track, tracks: list[_Track]) -> bool:
        rivals = (each for each in tracks if each.strong and not self._is_glimpse(each))
        return any(rival.is_of(weak.call) for rival in rivals)


def _seconds(call: Call) -> float:
    return call.end_s - call.start_s


def _spanning(a: Call, b: Call) -> Call:
    """The better of the two, lasting as long as both."""
    best = a if a.score >= b.score else b
    return replace(best, start_s=min(a.start_s, b.start_s), end_s=max(a.end_s, b.end_s))
