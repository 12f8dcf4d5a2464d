"""Several models over one stream."""

from collections.abc import Sequence

import numpy as np

from edgewhale.arrays import Floats
from edgewhale.audio.resample import Resampler
from edgewhale.detection.call import Call
from edgewhale.detection.models import Model


def analysis_rate(models: Sequence[Model]) -> int:
    """The lowest rate that serves all of these models."""
    return max(model.manifest.rate_hz for model in models)


class Analyser:
    """Resamples once, and runs each model that the source's rate can serve.

    Samples that are not finite count as no audio. A `step` holds audio back so that the detectors
    get that many samples at a time, which suits a file.
    """

    def __init__(
        self,
        models: Sequence[Model],
        rate_hz: int,
        channels: int,
        min_score: float | None = None,
        step: int | None = None,
    ) -> None:
        usable = [model for model in models if model.supports(rate_hz)]
        shared_hz = min(rate_hz, analysis_rate(usable)) if usable else rate_hz
        self._resampler = Resampler(rate_hz, shared_hz, channels)
        self._detectors = [model.detector(shared_hz, channels, min_score) for model in usable]
        self._step = step
        self._held = np.empty((channels, 0), np.float32)

    def feed(self, samples: Floats) -> list[Call]:
        """Take the next `(channels, n)` samples, and give the calls that are now settled."""
        finite = np.isfinite(samples)
        if not finite.all():
            samples = np.where(finite, samples, np.float32(0))
        held = np.concatenate([self._held, self._resampler.feed(samples)], axis=1)
        step = self._step or max(1, held.shape[1])
        whole = held.shape[1] // step * step
        self._held = held[:, whole:].copy()
        return [call for at in range(0, whole, step) for call in self._run(held[:, at : at + step])]

    def finish(self) -> list[Call]:
        calls = self._run(np.concatenate([self._held, self._resampler.finish()], axis=1))
        return calls + [call for detector in self._detectors for call in detector.finish()]

    def _run(self, samples: Floats) -> list[Call]:
        return [call for detector in self._detectors for call in detector.feed(samples)]
