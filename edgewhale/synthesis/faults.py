"""What recorders and their cables do to audio."""

from edgewhale.arrays import Floats
from edgewhale.synthesis.sound import Rng, log_uniform


def record_badly(rng: Rng, sound: Floats, rate_hz: int) -> tuple[Floats, list[tuple[float, float]]]:
    """Now and then: a change of gain, an offset, clipping, drop-outs.

    Also gives the stretches, in seconds, that were lost.
    """
    samples, size = sound.copy(), float(sound.std())
    if rng.random() < 0.05:
        samples[rng.integers(len(samples)) :] *= log_uniform(rng, 0.01, 100)
    if rng.random() < 0.1:
        samples += size * log_uniform(rng, 0.1, 100)
    if rng.random() < 0.04:
        limit = size * log_uniform(rng, 0.7, 3)
        samples = samples.clip(samples.mean() - limit, samples.mean() + limit)
    lost_s = []
    if rng.random() < 0.08:
        stuck = rng.random() < 0.3
        for first in rng.integers(len(samples), size=rng.integers(1, 6)):
            last = first + round(log_uniform(rng, 0.01, 6) * rate_hz)
            samples[first:last] = samples[first] if stuck else 0
            lost_s.append((first / rate_hz, last / rate_hz))
    return samples, lost_s
