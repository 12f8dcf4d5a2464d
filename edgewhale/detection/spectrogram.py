"""The short-time power spectrum that every model, in training and at sea, is fed from."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import as_strided

from edgewhale.arrays import Floats


def hann(length: int) -> Floats:
    """The periodic window, which keeps a DC offset within the first two bins."""
    return np.hanning(length + 1)[:-1].astype(np.float32)


def windows(values: Floats, length: int, hop: int = 1) -> Floats:
    """A view of every whole window along the last axis: `(..., n)` to `(..., count, length)`."""
    *outer, size = values.shape
    *outer_strides, stride = values.strides
    count = max(0, (size - length) // hop + 1)
    return as_strided(values, (*outer, count, length), (*outer_strides, hop * stride, stride))


def power_frames(samples: Floats, window: Floats, hop: int, bins: slice = slice(None)) -> Floats:
    """`(..., samples)` to `(..., frames, bins)`, whole frames only."""
    spectra = scipy.fft.rfft(windows(samples, len(window), hop) * window, overwrite_x=True)
    power: Floats = np.abs(spectra[..., bins])
    return np.square(power, out=power)
