"""Live spectrograms, which are computed only while somebody holds a lease on them."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from edgewhale.arrays import Floats
from edgewhale.messages.mitigation import Spectrogram
from edgewhale.mitigation import pictures
from edgewhale.mitigation.times import utc

LEASE_S = 10.0
MOST_CHANNELS = 32
ROWS = 160
STEP_S = 0.064


class Leases:
    """One thread grants and any thread reads: the table is replaced, never changed."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._until: dict[tuple[str, int], float] = {}

    def grant(self, source: str, channels: Sequence[int]) -> list[int]:
        now = self._clock()
        until = {key: end for key, end in self._until.items() if end > now}
        granted = []
        for channel in dict.fromkeys(channels):
            if (source, channel) in until or len(until) < MOST_CHANNELS:
                until[source, channel] = now + LEASE_S
                granted.append(channel)
        self._until = until
        return granted

    def held(self, source: str) -> list[int]:
        now = self._clock()
        return [key[1] for key, end in self._until.items() if key[0] == source and end > now]


class Painter:
    def __init__(self, source: str, channels: Sequence[int], rate_hz: int, leases: Leases) -> None:
        self._source = source
        self._row_of = {channel: row for row, channel in enumerate(channels)}
        self._rate_hz = rate_hz
        self._leases = leases
        self._held: dict[int, Floats] = {}

    def feed(self, samples: Floats, start: float, fresh: bool, allowed: bool) -> list[Spectrogram]:
        leased = self._leases.held(self._source) if allowed else []
        before, self._held = {} if fresh else self._held, {}
        hop = round(STEP_S * self._rate_hz)
        messages = []
        for channel in sorted(self._row_of.keys() & leased) if leased else ():
            held = before.get(channel, samples[0, :0])
            sound = np.concatenate([held, samples[self._row_of[channel]]])
            levels_db = pictures.columns(sound, self._rate_hz, hop, ROWS)
            self._held[channel] = sound[len(levels_db) * hop :]
            if len(levels_db):
                messages.append(
                    Spectrogram(
                        source=self._source,
                        channel=channel,
                        start=utc(start - len(held) / self._rate_hz + pictures.REACH_S),
                        step_s=hop / self._rate_hz,
                        rows=ROWS,
                        low_hz=pictures.LOW_HZ,
                        high_hz=pictures.HIGH_HZ,
                        floor_db=pictures.FLOOR_DB,
                        step_db=pictures.STEP_DB,
                        levels=pictures.to_bytes(levels_db).tobytes(),
                    )
                )
        return messages
