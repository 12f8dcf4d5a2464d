"""Simulated sounds for training. Making one costs more than mixing it, so each is used again."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from edgewhale.arrays import Floats
from edgewhale.audio.resample import resample
from edgewhale.synthesis.calls import simulate_call
from edgewhale.synthesis.sound import RATE_HZ, Rng, Sound, one_of

T = TypeVar("T")

_SHELF = 300
_FRESH_SHARE = 0.12


class Stock:
    def __init__(self, rng: Rng, rate_hz: int, longest_s: float) -> None:
        self._rng = rng
        self._rate_hz = rate_hz
        self._length = round((longest_s + 4) * RATE_HZ)
        self._calls: defaultdict[str, list[Sound]] = defaultdict(list)
        self._intruders: defaultdict[object, list[Floats]] = defaultdict(list)

    def call(self, kind: str) -> Sound:
        """Its samples are at the stock's rate."""

        def make() -> Sound:
            sound = simulate_call(self._rng, kind)
            return replace(sound, samples=resample(sound.samples, RATE_HZ, self._rate_hz))

        return self._draw(self._calls[kind], make)

    def intruder(self, maker: Callable[[Rng, int], Floats], length: int) -> Floats:
        """It stands as far over white noise of unit power as it would at 1 kHz."""

        def make() -> Floats:
            samples = resample(maker(self._rng, self._length), RATE_HZ, self._rate_hz)
            samples *= (RATE_HZ / self._rate_hz) ** 0.5
            return samples

        samples = self._draw(self._intruders[maker], make)
        return samples[self._rng.integers(len(samples) - length) :][:length]

    def _draw(self, shelf: list[T], make: Callable[[], T]) -> T:
        if len(shelf) < 4 or self._rng.random() < _FRESH_SHARE:
            shelf[:] = [*shelf[1 - _SHELF :], make()]
        return one_of(self._rng, shelf)
