"""Vickers et al.'s noise protocol: four noises, mixed in the time domain at four SNRs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import numpy.typing as npt

from edgewhale.arrays import Floats
from edgewhale.detection.paper.features import VICKERS
from edgewhale.detection.spectrogram import windows
from edgewhale.synthesis.sound import Rng

NOISES = ("white", "tanker", "trawler", "shot")
SNRS_DB = (5, 0, -5, -10)

_STEP = 25


class Condition(NamedTuple):
    noise: str
    snr_db: int

    def __str__(self) -> str:
        return f"{self.noise}{self.snr_db:+d}"


CONDITIONS = tuple(Condition(noise, snr_db) for noise in NOISES for snr_db in SNRS_DB)


@dataclass(frozen=True)
class Blocks:
    """Two-second `samples`, `(n, 2000)`, and the index in `CLASSES` of each; 0 is no whale."""

    samples: Floats
    labels: npt.NDArray[np.int64]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.samples for part in parts]),
            np.concatenate([part.labels for part in parts]),
        )

    def draw(self, rng: Rng, count: int) -> Self:
        chosen = rng.integers(len(self.labels), size=count)
        return type(self)(self.samples[chosen], self.labels[chosen])


class NoiseBank:
    """Every two-second stretch of some recordings, but for their lulls.

    So each stretch of shot noise holds a shot, as the paper's do.
    """

    def __init__(self, recordings: Sequence[Floats]) -> None:
        self._samples = np.concatenate(recordings)
        starts, offset = [], 0
        for recording in recordings:
            if len(recording) >= VICKERS.samples:
                power = windows(recording, VICKERS.samples, _STEP).var(axis=1)
                starts.append(offset + _STEP * np.flatnonzero(power > power.mean() / 4))
            offset += len(recording)
        self._starts = np.concatenate(starts)

    def draw(self, rng: Rng) -> Floats:
        start = self._starts[rng.integers(len(self._starts))]
        return self._samples[start : start + VICKERS.samples]


@dataclass(frozen=True)
class Contaminator:
    """One split's recorded noises, and the power of each of its calls."""

    banks: dict[str, NoiseBank]
    call_powers: Floats

    def __call__(self, rng: Rng, blocks: Blocks, conditions: Sequence[Condition]) -> Floats:
        """Each block plus noise, under one of the conditions; given none, the blocks as they are.

        A block with no whale gets the noise power that a randomly paired call would.
        """
        if not conditions:
            return blocks.samples
        count = len(blocks.labels)
        chosen = [conditions[index] for index in rng.integers(len(conditions), size=count)]
        noise = np.stack([self._noise(rng, condition.noise) for condition in chosen])
        noise -= noise.mean(axis=1, keepdims=True)
        paired = rng.choice(self.call_powers, count)
        signal = np.where(blocks.labels > 0, blocks.samples.var(axis=1), paired)
        wanted = signal / 10 ** (np.array([condition.snr_db for condition in chosen]) / 10)
        gain = np.sqrt(wanted / noise.var(axis=1)).astype(np.float32)
        noisy: Floats = blocks.samples + gain[:, None] * noise
        return noisy

    def _noise(self, rng: Rng, name: str) -> Floats:
        if name == "white":
            return rng.standard_normal(VICKERS.samples, np.float32)
        return self.banks[name].draw(rng)
