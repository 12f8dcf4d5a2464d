"""The audio that costs most to analyse, and what it would cost this machine."""

import time
from collections.abc import Sequence

import numpy as np

from edgewhale.arrays import Floats
from edgewhale.audio.faults import Inspector
from edgewhale.audio.resample import resample
from edgewhale.audio.sources.events import STEP_S
from edgewhale.daemon.daemon import GROUP_CHANNELS
from edgewhale.detection.analyser import Analyser
from edgewhale.detection.models import Model
from edgewhale.synthesis import noise
from edgewhale.synthesis.scenes import scatter_calls
from edgewhale.synthesis.sound import RATE_HZ

_CHORUSES = (("right.upcall",), ("fin.pulse", "sei.downsweep", "blue.downsweep"))
_TIMED_S = 12
_MOST_TIMED_SAMPLES = 1 << 20


def crowded_sea(seconds: int) -> Floats:
    """`(n,)` at 1 kHz: simulated calls end to end, in the right whales' band and in the others'."""
    rng = np.random.default_rng(0)
    background = 0.01 * noise.ambient(rng, seconds * RATE_HZ)
    sea = background.copy()
    for kinds in _CHORUSES:
        sea += scatter_calls(rng, background, RATE_HZ, kinds, (8, 12), (0, 0.3))[0] - background
    return sea


def worst_case_cores(models: Sequence[Model], rate_hz: int, channels: int) -> float:
    """The cores that a source takes when every channel is crowded, timed on one group of them."""
    timed = max(1, min(channels, GROUP_CHANNELS, _MOST_TIMED_SAMPLES // rate_hz))
    sea = resample(crowded_sea(_TIMED_S), RATE_HZ, rate_hz)
    Analyser(models, rate_hz, 1).feed(sea[None])  # Loads the networks, which is not to be timed.
    inspector, analyser = Inspector(timed, rate_hz), Analyser(models, rate_hz, timed)
    step = round(STEP_S * rate_hz)
    began_s = time.thread_time()
    for at in range(0, len(sea) - step + 1, step):
        samples, _ = inspector.feed(np.broadcast_to(sea[at : at + step], (timed, step)))
        analyser.feed(samples)
    return (time.thread_time() - began_s) / _TIMED_S * channels / timed
