"""A stretch of training audio, and what is known to be in it."""

from dataclasses import dataclass, field

from edgewhale.annotations.labels import Label
from edgewhale.arrays import Floats
from edgewhale.synthesis.scenes import band_power


@dataclass(frozen=True, slots=True)
class Target:
    """`doubt_s` is how far the call may be from where its label says."""

    label: Label
    doubt_s: float = 0.0


@dataclass(slots=True)
class Scene:
    """`known` holds the kinds of call that `targets` has all of."""

    samples: Floats
    colour_db: Floats
    known: frozenset[str]
    targets: list[Target] = field(default_factory=list)
    clips_at_s: list[float] = field(default_factory=list)
    """The middles of the clips in it, whose labels are sometimes wrong."""

    def has_call_near(self, at_s: float, within_s: float) -> bool:
        labels = (target.label for target in self.targets)
        return any(abs((call.start_s + call.end_s) / 2 - at_s) < within_s for call in labels)


def crowding(
    samples: Floats, rate_hz: int, span_s: tuple[float, float], band_hz: tuple[float, float]
) -> float:
    """The power in a box, over what white noise of unit power would put there."""
    first, last = (max(0, round(at_s * rate_hz)) for at_s in span_s)
    if len(under := samples[first:last]) < 16:
        return 0
    return band_power(under, rate_hz, *band_hz) * (rate_hz / 2) / (band_hz[1] - band_hz[0])
