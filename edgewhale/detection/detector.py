"""What every model's streaming detector does."""

from typing import Protocol

from edgewhale.arrays import Floats
from edgewhale.detection.call import Call


class Detector(Protocol):
    def feed(self, samples: Floats) -> list[Call]:
        """Take the next `(channels, n)` samples, and give the calls that are now settled."""

    def finish(self) -> list[Call]:
        """End the stream, and give the calls that were still waiting for more of it."""
