"""Keeping a fine-tuned model as keen as its base.

Learning to pass over a site's sounds lowers every score, and a site with no calls would never show
it. Real calls lose about as much as simulated ones do, so those are the measure. Half lie over the
site's audio and half over plain noise, since either alone can hide a loss in the other.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import logit

from edgewhale.annotations.labels import Label
from edgewhale.arrays import Floats
from edgewhale.audio.resample import resample
from edgewhale.detection.files import calls_in
from edgewhale.detection.models import Model
from edgewhale.evaluation.matching import match
from edgewhale.evaluation.scores import LOWEST_SCORE
from edgewhale.synthesis import noise
from edgewhale.synthesis.scenes import scatter_calls
from edgewhale.synthesis.sound import RATE_HZ, Rng, one_of
from edgewhale.training.cascade.library import Track

SEAS = 30
"""Of each background, for each type of call. A sea holds about 25 calls."""

_SEA_S = 360
_SNR_DB = (-8, 8)
_PAUSE_S = (6, 20)


def lost_odds(rng: Rng, base: Model, tuned: Model, tracks: Sequence[Track], seas: int) -> Floats:
    """For each type of call, what the tuned model's logit lacks to find as many as the base."""
    rate_hz, lost = base.manifest.rate_hz, []
    for call_type in base.manifest.calls:
        before, after = [], []
        for background in _backgrounds(rng, tracks, rate_hz, seas):
            kinds = [call_type.kind]
            sea, labels = scatter_calls(rng, background, rate_hz, kinds, _SNR_DB, _PAUSE_S)
            before += _scores(base, sea, labels)
            after += _scores(tuned, sea, labels)
        # A threshold of 1, which turns a type off, has no logit.
        threshold = min(call_type.threshold, 0.9999)
        found = sum(score >= threshold for score in before)
        weakest = sorted(after)[-found] if found else threshold
        lost.append(max(0, logit(threshold) - logit(weakest)))
    return np.array(lost, np.float32)


def _backgrounds(rng: Rng, tracks: Sequence[Track], rate_hz: int, seas: int) -> Iterator[Floats]:
    for _ in range(seas):
        yield _stretch(rng, tracks, _SEA_S * rate_hz)
        yield resample(noise.ambient(rng, _SEA_S * RATE_HZ), RATE_HZ, rate_hz)


def _stretch(rng: Rng, tracks: Sequence[Track], length: int) -> Floats:
    """Tracks are whitened, so they join without a seam."""
    pieces: list[Floats] = []
    while (missing := length - sum(map(len, pieces))) > 0:
        samples = one_of(rng, tracks).samples
        pieces.append(samples[rng.integers(max(1, len(samples) - missing)) :][:missing])
    return np.concatenate(pieces)


def _scores(model: Model, sea: Floats, labels: list[Label]) -> list[float]:
    calls = calls_in([sea[None]], [model], model.manifest.rate_hz, 1, LOWEST_SCORE)
    pairs, _ = match(labels, [call for call in calls if call.kind == labels[0].kind])
    return [call.score if call else LOWEST_SCORE for _, call in pairs]
