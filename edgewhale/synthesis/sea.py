"""An endless simulated sea, for trying the daemon out with no hydrophone."""

import itertools
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from edgewhale.annotations.labels import Label
from edgewhale.arrays import Floats
from edgewhale.synthesis import noise
from edgewhale.synthesis.calls import simulate_call
from edgewhale.synthesis.scenes import add_sound
from edgewhale.synthesis.sound import RATE_HZ

_STRETCH_S = 32
_LEVEL = 0.02
_CALLERS = (
    ("right.upcall",),
    ("fin.pulse",),
    ("right.upcall", "sei.downsweep"),
    ("blue.downsweep", "blue.tonal"),
)
"""What each channel hears, in turn."""


@dataclass(frozen=True, slots=True)
class Planted:
    """Channels count from 1."""

    channel: int
    label: Label


class SimulatedSea:
    """Ship noise and calls. One seed gives the same audio however it is read.

    `planted` holds the latest calls that have begun in the audio read so far.
    """

    rate_hz = RATE_HZ

    def __init__(self, channels: int, seed: int = 0) -> None:
        self.planted: deque[Planted] = deque(maxlen=10_000)
        self._rng = np.random.default_rng(seed)
        length = _STRETCH_S * RATE_HZ
        hiss, ship = noise.ambient(self._rng, length), noise.ship(self._rng, length)
        self._noise = np.asarray(_LEVEL * (hiss + 0.5 * ship), np.float32)
        self._shifts = self._rng.integers(length, size=channels)
        self._callers = [itertools.cycle(_CALLERS[n % len(_CALLERS)]) for n in range(channels)]
        self._held = np.empty((channels, 0), np.float32)
        self._coming: list[Planted] = []
        self._read = 0

    def read(self, count: int) -> Floats:
        """The next `(channels, count)` samples."""
        while self._held.shape[1] < count:
            start_s = (self._read + self._held.shape[1]) / RATE_HZ
            stretch = [self._stretch(row, start_s) for row in range(len(self._held))]
            self._held = np.concatenate([self._held, stretch], axis=1)
            self._coming.sort(key=lambda call: -call.label.start_s)
        samples, self._held = self._held[:, :count], self._held[:, count:]
        self._read += count
        while self._coming and self._coming[-1].label.start_s * RATE_HZ < self._read:
            self.planted.append(self._coming.pop())
        return samples

    def _stretch(self, row: int, start_s: float) -> Floats:
        rng = self._rng
        samples = np.roll(self._noise, self._shifts[row])
        samples += 0.3 * _LEVEL * noise.white(rng, len(samples))
        at_s = rng.uniform(2, 5)
        while True:
            kind = next(self._callers[row])
            sound = simulate_call(rng, kind)
            if at_s + len(sound.samples) / RATE_HZ > _STRETCH_S:
                return samples
            snr_db = rng.uniform(3, 10) + (8 if kind == "fin.pulse" else 0)
            label = add_sound(samples, RATE_HZ, sound, kind, at_s, snr_db)
            moved = replace(label, start_s=start_s + label.start_s, end_s=start_s + label.end_s)
            self._coming.append(Planted(row + 1, moved))
            at_s += sound.end_s + rng.uniform(5, 9)
