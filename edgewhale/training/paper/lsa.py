"""The log-spectral amplitude estimator of Ephraim and Malah: the classical denoiser."""

import numpy as np
import scipy.signal
import scipy.special

from edgewhale.arrays import Floats

_MEMORY = 0.98
_LEAST_SNR = 10 ** (-25 / 10)


def denoise_lsa(samples: Floats) -> Floats:
    """`(n, samples)` in and out.

    A block has no lead-in known to be free of calls, so each bin's noise comes from its median.
    """
    transform = scipy.signal.ShortTimeFFT(scipy.signal.get_window("hann", 128), hop=32, fs=1)
    spectra = transform.stft(samples)
    power = np.abs(spectra) ** 2
    observed = (power * np.log(2) / (np.median(power, axis=-1, keepdims=True) + 1e-30)).clip(1e-6)
    previous = np.ones(power.shape[:-1])
    for frame in range(power.shape[-1]):
        now = observed[..., frame]
        prior = np.maximum(_MEMORY * previous + (1 - _MEMORY) * (now - 1).clip(0), _LEAST_SNR)
        wiener = prior / (1 + prior)
        gain = wiener * np.exp(scipy.special.exp1(wiener * now) / 2)
        spectra[..., frame] *= gain
        previous = gain**2 * now
    return np.asarray(transform.istft(spectra, k1=samples.shape[-1]), np.float32)
