"""Calls, listening effort and noise, summed over each quarter of an hour of UTC."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from edgewhale.messages.detection import Detection
from edgewhale.messages.mitigation import ChannelTally, Tally
from edgewhale.mitigation.coverage import COVERAGES, DEAF, Ear, Stretch
from edgewhale.mitigation.times import utc

PERIOD_S = 900
GRACE_S = 10
"""A call is reported within this long of its end, and is counted where it ends."""

_LONGEST_WAIT_S = 3600
_MOST_OPEN = 16
_CODES = np.arange(len(COVERAGES), dtype=np.int8)


def period_of(moment: float) -> int:
    return int(moment // PERIOD_S)


class _Sums:
    def __init__(self, channels: int, species: int) -> None:
        self.seconds = np.zeros((channels, species, len(COVERAGES)))
        self.energy = np.zeros(channels)
        self.measured_s = np.zeros(channels)


class _Period:
    def __init__(self, start: float) -> None:
        self.start = self.end = start
        self.sums: dict[Ear, _Sums] = {}
        self.calls: defaultdict[tuple[str, int], Counter[str]] = defaultdict(Counter)


class Tallies:
    def __init__(self, species: Sequence[str], ears: Sequence[Ear]) -> None:
        self._species = species
        self._ears = ears
        self._open: dict[int, _Period] = {}

    def count(self, detection: Detection) -> None:
        end = detection.end.timestamp()
        calls = self._touch(end, end).calls[detection.source, detection.channel]
        calls[f"{detection.species}.{detection.call}"] += 1

    def add(self, ear: Ear, stretch: Stretch) -> None:
        measured = np.isfinite(stretch.power)
        for period, seconds in self._split(stretch.start, stretch.end):
            sums = period.sums.get(ear)
            if sums is None:
                sums = period.sums[ear] = _Sums(*stretch.codes.shape)
            sums.seconds += seconds * (stretch.codes[..., None] == _CODES)
            sums.energy += seconds * np.where(measured, stretch.power, 0)
            sums.measured_s += seconds * measured

    def add_deafness(self, start: float, end: float) -> None:
        """The daemon ran, and nothing was heard."""
        list(self._split(start, end))

    def forget(self, tally: Tally) -> None:
        self._open.pop(period_of(tally.start.timestamp()), None)

    def close(self, reached: Collection[float]) -> list[Tally]:
        """The tallies that are whole, given how far each source that still listens has got."""
        closed = []
        for index in list(self._open):
            first, last = index * PERIOD_S - _LONGEST_WAIT_S, (index + 1) * PERIOD_S + GRACE_S
            if len(self._open) > _MOST_OPEN or not any(first <= at < last for at in reached):
                closed.append(self._tally(self._open.pop(index)))
        return closed

    def so_far(self) -> list[Tally]:
        return [self._tally(period) for period in self._open.values()]

    def _split(self, start: float, end: float) -> Iterator[tuple[_Period, float]]:
        while start < end:
            stop = min(end, (period_of(start) + 1) * PERIOD_S)
            # Rounding can leave a sliver across a boundary, which must not become a tally.
            if stop - start > 1e-4:
                yield self._touch(start, stop), stop - start
            start = stop

    def _touch(self, start: float, end: float) -> _Period:
        period = self._open.get(period_of(start))
        if period is None:
            period = self._open[period_of(start)] = _Period(start)
        period.start, period.end = min(start, period.start), max(end, period.end)
        return period

    def _tally(self, period: _Period) -> Tally:
        channels = [row for ear in self._ears for row in self._rows(period, ear)]
        return Tally(start=utc(period.start), end=utc(period.end), channels=channels)

    def _rows(self, period: _Period, ear: Ear) -> Iterator[ChannelTally]:
        sums = period.sums.get(ear) or _Sums(len(ear.channels), len(self._species))
        seconds = sums.seconds.copy()
        seconds[..., DEAF] += np.maximum(0, period.end - period.start - seconds.sum(axis=2))
        noise_db = ear.to_db(sums.energy / np.maximum(sums.measured_s, 1e-9))
        for channel, table, level_db in zip(
            ear.channels, seconds.round(3).tolist(), noise_db, strict=True
        ):
            yield ChannelTally(
                source=ear.source,
                channel=channel,
                calls=period.calls.get((ear.source, channel), {}),
                seconds={
                    name: {key: spent for key, spent in zip(COVERAGES, row, strict=True) if spent}
                    for name, row in zip(self._species, table, strict=True)
                },
                noise_db=level_db,
                noise_unit=ear.unit,
            )
