"""Five-second scenes for the R-CNN: simulated calls over one split's real noise."""

from dataclasses import dataclass, replace

import numpy as np

from edgewhale.annotations.corpus import Corpus
from edgewhale.annotations.labels import Label
from edgewhale.arrays import Floats
from edgewhale.audio.files import read_audio
from edgewhale.audio.resample import resample
from edgewhale.detection.paper.features import THOMAS
from edgewhale.errors import UsageError
from edgewhale.synthesis import confusers, noise
from edgewhale.synthesis.calls import simulate_call
from edgewhale.synthesis.scenes import add_sound, band_power
from edgewhale.synthesis.sound import RATE_HZ, Rng

KINDS = ("fin.pulse", "fin.downsweep", "sei.downsweep", "blue.tonal", "blue.downsweep")
TEST_SNR_DB = (3.0, 20.0)

_KIND_SHARES = (0.26, 0.12, 0.24, 0.18, 0.2)
_NUISANCES = (
    *(noise.white, noise.ambient, noise.ship, noise.tow, noise.strum, noise.hum),
    *(confusers.song, confusers.pulse_train, confusers.piling, confusers.airguns, confusers.bumps),
)


@dataclass(frozen=True)
class Scene:
    """Boxes are cut to the picture. A call that barely shows in it is not `sure`."""

    samples: Floats
    labels: list[Label]


class Scenes:
    """Only recordings known to hold none of the calls serve as noise: a partly labelled one would
    teach that a call is no call."""

    def __init__(self, corpus: Corpus, split: str) -> None:
        recordings = [
            recording
            for recording in corpus.recordings(split)
            if all(recording.lists_every(kind) for kind in KINDS)
            and not any(call.kind in KINDS for call in recording.calls)
            and recording.seconds > THOMAS.block_s - 0.001
        ]
        if not recordings:
            raise UsageError(
                f"{corpus.path}: no {split} recording is free of fin, sei and blue calls"
            )
        self.sources = tuple(sorted({recording.source for recording in recordings}))
        self._noises = [read_audio(each.path, THOMAS.rate_hz)[0] for each in recordings]
        # Long recordings count for more, but not so much that a few sites are all there is.
        weights = np.sqrt([recording.seconds for recording in recordings])
        self._shares = weights / weights.sum()

    def for_testing(self, rng: Rng) -> Scene:
        return _with_calls(rng, self._noise(rng), int(rng.integers(4)), TEST_SNR_DB)

    def for_training(self, rng: Rng) -> Scene:
        """Fainter and louder calls than in testing, and more kinds of noise."""
        samples = self._noise(rng)
        if rng.random() < 0.3:
            samples += self._level_with(rng, self._noise(rng), samples)
        if rng.random() < 0.3:
            nuisance = _NUISANCES[rng.integers(len(_NUISANCES))](rng, THOMAS.block_s * RATE_HZ)
            samples += self._level_with(rng, resample(nuisance, RATE_HZ, THOMAS.rate_hz), samples)
        snr_db = (-1.0, 14.0 if rng.random() < 0.6 else 32.0)
        return _with_calls(rng, samples, rng.choice(4, p=(0.15, 0.3, 0.35, 0.2)), snr_db)

    def _noise(self, rng: Rng) -> Floats:
        recording = self._noises[rng.choice(len(self._noises), p=self._shares)]
        start = rng.integers(max(1, len(recording) - THOMAS.samples))
        return np.resize(recording[start : start + THOMAS.samples], THOMAS.samples)

    @staticmethod
    def _level_with(rng: Rng, added: Floats, scene: Floats) -> Floats:
        wanted = band_power(scene, THOMAS.rate_hz, 15, 150) * 10 ** rng.uniform(-1, 2)
        return added * np.float32(np.sqrt(wanted / (added.var() + 1e-30)))


def _with_calls(rng: Rng, samples: Floats, count: int, snr_db: tuple[float, float]) -> Scene:
    labels: list[Label] = []
    for kind in rng.choice(KINDS, count, p=_KIND_SHARES).tolist():
        sound = simulate_call(rng, kind)
        if rng.random() < 0.7:
            at_s = rng.random() * (THOMAS.block_s - sound.end_s)
        else:
            at_s = rng.uniform(-sound.end_s - 1, THOMAS.block_s - 0.2)
        hidden = any(
            min(other.end_s, at_s + sound.end_s) > max(other.start_s, at_s + sound.start_s)
            and min(other.high_hz, sound.high_hz) - max(other.low_hz, sound.low_hz) > 2
            for other in labels
        )
        if not hidden:
            labels.append(
                add_sound(samples, THOMAS.rate_hz, sound, kind, at_s, rng.uniform(*snr_db))
            )
    return Scene(samples, cut_to(labels, THOMAS.block_s))


def cut_to(labels: list[Label], seconds: float) -> list[Label]:
    """The part of each box that shows in the picture of a block's first `seconds`."""
    cut = []
    for label in labels:
        start_s = max(label.start_s, THOMAS.origin_s)
        end_s = min(label.end_s, seconds - THOMAS.origin_s)
        enough_s = min(0.55 * (label.end_s - label.start_s), 2.0)
        if end_s > start_s:
            sure = label.sure and end_s - start_s >= enough_s
            cut.append(replace(label, start_s=start_s, end_s=end_s, sure=sure))
    return cut
