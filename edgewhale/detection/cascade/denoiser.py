"""A cleaned picture of a sound, for the person who must confirm it."""

from dataclasses import dataclass

import numpy as np

from edgewhale.arrays import Floats
from edgewhale.audio.resample import resample
from edgewhale.detection.cascade.levels import whole_levels
from edgewhale.detection.manifest import Cascade
from edgewhale.detection.models import Model


@dataclass(frozen=True, slots=True)
class Picture:
    """`levels` is `(bins, frames)` of `log(1 + power / noise floor)`, lowest frequency first."""

    levels: Floats
    low_hz: float
    high_hz: float
    start_s: float
    end_s: float


def denoise(model: Model, samples: Floats, rate_hz: int) -> Picture | None:
    """The whole sound, `(n,)`, with its noise taken out. None if the model has no denoiser."""
    design = model.manifest.design
    if not isinstance(design, Cascade) or "denoiser" not in model.networks:
        return None
    front_end = design.front_end
    levels = whole_levels(front_end, resample(np.nan_to_num(samples), rate_hz, front_end.rate_hz))
    if not len(levels):
        return None
    [clean] = model.networks["denoiser"](levels[None])
    start_s = (front_end.window - front_end.hop) / 2 / front_end.rate_hz
    end_s = start_s + len(levels) * front_end.hop_s
    return Picture(clean[0].T, *front_end.band_hz, start_s, end_s)
