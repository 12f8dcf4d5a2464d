"""A fixed-size memory of each channel's latest audio."""

import numpy as np

from edgewhale.arrays import Floats


class Ring:
    """One row for each channel, addressed by the count of samples ever written.

    It takes no lock. A writer must keep less than `capacity` ahead of any read under way.
    """

    def __init__(self, channels: int, capacity: int) -> None:
        self.capacity = capacity
        self._rows = np.zeros((channels, capacity), np.float32)

    def write(self, channels: slice, start: int, samples: Floats) -> None:
        first, rest = self._spans(start, start + samples.shape[1])
        cut = first.stop - first.start
        self._rows[channels, first] = samples[:, :cut]
        self._rows[channels, rest] = samples[:, cut:]

    def read(self, channels: slice, start: int, end: int) -> Floats:
        """A copy, `(channels, end - start)`."""
        return np.concatenate([self._rows[channels, span] for span in self._spans(start, end)], 1)

    def _spans(self, start: int, end: int) -> tuple[slice, slice]:
        if end - start > self.capacity:
            raise ValueError(f"{end - start} samples don't fit a ring of {self.capacity}")
        first = start % self.capacity
        last = first + end - start
        return slice(first, min(last, self.capacity)), slice(0, max(0, last - self.capacity))
