"""Running the models over audio that has an end."""

from collections.abc import Iterable, Sequence

from edgewhale.arrays import Floats
from edgewhale.detection.analyser import Analyser
from edgewhale.detection.call import Call
from edgewhale.detection.models import Model

_SAMPLES_A_FEED = 2**16
"""Small feeds waste their fixed cost, and large ones waste memory."""


def calls_in(
    chunks: Iterable[Floats],
    models: Sequence[Model],
    rate_hz: int,
    channels: int,
    min_score: float | None = None,
) -> list[Call]:
    """Every call in successive `(channels, n)` chunks, in order of their starts."""
    step = max(_SAMPLES_A_FEED // channels, 2048)
    analyser = Analyser(models, rate_hz, channels, min_score, step)
    calls = [call for chunk in chunks for call in analyser.feed(chunk)] + analyser.finish()
    return sorted(calls, key=lambda call: (call.start_s, call.channel, call.species, call.call))
