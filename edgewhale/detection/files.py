"""Running the models over audio that has an end."""

from collections.abc import Iterable, Sequence

import numpy as np

from edgewhale.arrays import Floats
from edgewhale.detection.analyser import Analyser
from edgewhale.detection.call import Call
from edgewhale.detection.models import Model

_SAMPLES_A_FEED = 2**16


class _SteadyAnalyser(Analyser):
    """Feeds the detectors evenly, whatever a chunk comes to once it is resampled.

    Small feeds waste their fixed cost, and large ones waste memory. A file can wait for the rest.
    """

    _held: Floats | None = None

    def finish(self) -> list[Call]:
        calls = self._run(self._resampler.finish())
        assert self._held is not None
        calls += super()._run(self._held)
        return calls + [call for detector in self._detectors for call in detector.finish()]

    def _run(self, samples: Floats) -> list[Call]:
        held = samples if self._held is None else np.concatenate([self._held, samples], axis=1)
        step = max(_SAMPLES_A_FEED // len(held), 2048)
        whole = held.shape[1] // step * step
        self._held = held[:, whole:].copy()
        run = super()._run
        return [call for at in range(0, whole, step) for call in run(held[:, at : at + step])]


def calls_in(
    chunks: Iterable[Floats],
    models: Sequence[Model],
    rate_hz: int,
    channels: int,
    min_score: float | None = None,
) -> list[Call]:
    """Every call in successive `(channels, n)` chunks, in order of their starts."""
    analyser = _SteadyAnalyser(models, rate_hz, channels, min_score)
    calls = [call for chunk in chunks for call in analyser.feed(chunk)] + analyser.finish()
    return sorted(calls, key=lambda call: (call.start_s, call.channel, call.species, call.call))
