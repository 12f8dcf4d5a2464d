"""The kind of detector that Thomas et al. compare with: find contours, then match templates."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.ndimage
import scipy.special
import scipy.stats

from edgewhale.annotations.labels import Label
from edgewhale.arrays import Floats
from edgewhale.detection.paper.boxes import Box, noise_floor
from edgewhale.detection.paper.features import THOMAS, decibels
from edgewhale.training.paper.scenes import KINDS, Scene

_FIRST_BIN, _LAST_BIN = 3, 30
_OVER_FLOOR_DB = 5.0
_FEWEST_FRAMES = 4


@dataclass(frozen=True)
class _Contour:
    box: Floats
    traits: Floats


class ContourDetector:
    """A template is a Gaussian over a contour's pitch, sweep, bend, length and level.

    Each kind of call gets one, and so does noise, from the contours in labelled scenes.
    """

    def __init__(self, scenes: Iterable[Scene]) -> None:
        traits: dict[str | None, list[Floats]] = {kind: [] for kind in (*KINDS, None)}
        margins: dict[str, list[Floats]] = {kind: [] for kind in KINDS}
        for scene in scenes:
            for contour in _contours(scene.samples):
                label = next((each for each in scene.labels if _traces(contour, each)), None)
                traits[label.kind if label else None].append(contour.traits)
                if label:
                    margins[label.kind].append(_box(label) - contour.box)
        self._margins = [np.median(margins[kind], axis=0) for kind in KINDS]
        self._log_counts = np.log([len(seen) for seen in traits.values()])
        self._templates = [
            scipy.stats.multivariate_normal(
                np.mean(seen, axis=0), np.cov(seen, rowvar=False) + 1e-4 * np.eye(len(seen[0]))
            )
            for seen in traits.values()
        ]

    def __call__(self, samples: Floats) -> Iterator[tuple[str, float, Box]]:
        """The kind, score and box of each contour in a five-second block."""
        for contour in _contours(samples):
            fits = [template.logpdf(contour.traits) for template in self._templates]
            scores = scipy.special.softmax(fits + self._log_counts)[: len(KINDS)]
            best = int(scores.argmax())
            yield KINDS[best], float(scores[best]), Box(*(contour.box + self._margins[best]))


def _contours(samples: Floats) -> Iterator[_Contour]:
    power = THOMAS.power(samples)
    over = (power / noise_floor(power))[:, _FIRST_BIN : _LAST_BIN + 1]
    levels = decibels(scipy.ndimage.uniform_filter1d(over, 3, axis=0).clip(0))
    # Keeping only the crest parts a loud call from its own echoes.
    crest = levels > scipy.ndimage.maximum_filter(levels, (21, 5)) - 12
    patches, _ = scipy.ndimage.label(crest & (levels > _OVER_FLOOR_DB), np.ones((3, 3)))
    for number, (frames, bins) in enumerate(scipy.ndimage.find_objects(patches), 1):
        if frames.stop - frames.start < _FEWEST_FRAMES:
            continue
        weights = over[frames, bins] * (patches[frames, bins] == number)
        hz = (_FIRST_BIN + np.arange(bins.start, bins.stop)) * THOMAS.bin_hz
        pitch_hz = weights @ hz / weights.sum(axis=1)
        start_s, end_s = THOMAS.origin_s + THOMAS.frame_s * np.array([frames.start, frames.stop])
        shape = np.polyfit(np.linspace(-1, 1, len(pitch_hz)), np.log(pitch_hz), 2)
        traits = [*shape, np.log(end_s - start_s), np.log(decibels(weights.max()).clip(1))]
        yield _Contour(np.array([start_s, pitch_hz.min(), end_s, pitch_hz.max()]), np.array(traits))


def _traces(contour: _Contour, label: Label) -> bool:
    """Whether the contour lies in the label's band and shares a good part of its time."""
    start_s, low_hz, end_s, high_hz = contour.box.tolist()
    shared_s = min(end_s, label.end_s) - max(start_s, label.start_s)
    either_s = max(end_s, label.end_s) - min(start_s, label.start_s)
    return bool(label.low_hz < (low_hz + high_hz) / 2 < label.high_hz and shared_s > 0.4 * either_s)


def _box(label: Label) -> Floats:
    return np.array([label.start_s, label.low_hz, label.end_s, label.high_hz], np.float32)
