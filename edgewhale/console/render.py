"""A clip made fit for eyes and ears."""

import io
from base64 import b64encode
from datetime import datetime

import numpy as np
import scipy.fft
import soundfile

from edgewhale.arrays import Floats
from edgewhale.audio.resample import resample
from edgewhale.detection.cascade.denoiser import denoise
from edgewhale.detection.models import Model
from edgewhale.messages.mitigation import Clip
from edgewhale.mitigation import pictures

ROWS = 256
STEP_S = 0.032
PLAYBACK_HZ = 16_000

_UNDER_DB = 6


def picture(clip: Clip) -> dict[str, object]:
    """The clip's spectrogram, in decibels over each row's noise."""
    reach = round(pictures.REACH_S * clip.rate_hz)
    hop = round(STEP_S * clip.rate_hz)
    samples = np.pad(_samples(clip), reach, "reflect")
    levels_db = pictures.columns(samples, clip.rate_hz, hop, ROWS)
    # A tonal call can fill most of its rows, so the rows around have a say in the floor.
    own_db = np.quantile(levels_db, 0.35, axis=0)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(own_db, 40, "edge"), 81)
    floor_db = np.minimum(own_db, np.median(around, axis=1) + 3) + 2
    return _as_json(levels_db - floor_db, clip.start, hop / clip.rate_hz)


def denoised(clip: Clip, model: Model) -> dict[str, object] | None:
    """What the model's denoiser leaves of the clip, on the same axes as `picture`."""
    clean = denoise(model, _samples(clip), clip.rate_hz)
    if clean is None:
        return None
    bins, frames = clean.levels.shape
    bin_hz = clean.low_hz + (np.arange(bins) + 0.5) * (clean.high_hz - clean.low_hz) / bins
    rows = [np.interp(pictures.row_hz(ROWS), bin_hz, frame, 0, 0) for frame in clean.levels.T]
    step_s = (clean.end_s - clean.start_s) / frames
    levels_db = np.asarray(rows, np.float32) * 10 / np.log(10)
    # The model gives signal plus noise over noise, and the noise is not wanted here.
    levels_db = 10 * np.log10(np.maximum(10 ** (levels_db / 10) - 1, 1e-3))
    return _as_json(levels_db, clip.start, step_s, clean.start_s + step_s / 2)


def sound(clip: Clip, speed: int, low_hz: float, high_hz: float) -> bytes:
    """A WAV file of the clip sped up, with the rumble and hiss far from the call turned down."""
    samples = _samples(clip)
    hz = scipy.fft.rfftfreq(len(samples), 1 / clip.rate_hz)
    gain = hz**4 / (hz**4 + (low_hz / 1.5) ** 4) / (1 + (hz / (2.5 * high_hz)) ** 4)
    samples = scipy.fft.irfft(scipy.fft.rfft(samples) * gain, len(samples)).astype(np.float32)
    samples = resample(samples, clip.rate_hz * speed, PLAYBACK_HZ)
    from_an_end = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1])
    samples *= np.minimum(1, from_an_end / (0.02 * PLAYBACK_HZ))
    samples *= 0.7 / max(np.abs(samples).max(), 1e-20)
    wav = io.BytesIO()
    soundfile.write(wav, samples, PLAYBACK_HZ, "PCM_16", format="WAV")
    return wav.getvalue()


def _samples(clip: Clip) -> Floats:
    samples: Floats = soundfile.read(io.BytesIO(clip.wav), dtype="float32")[0]
    samples = np.nan_to_num(samples, nan=0, posinf=0, neginf=0)
    return samples - np.float32(samples.mean())


def _as_json(
    levels_db: Floats, start: datetime, step_s: float, offset_s: float = 0
) -> dict[str, object]:
    """`(columns, ROWS)`, in steps of a quarter of a decibel."""
    levels = np.clip(4 * (levels_db + _UNDER_DB), 0, 255).astype(np.uint8)
    return {
        "start": start.timestamp() + offset_s,
        "step_s": step_s,
        "rows": ROWS,
        "low_hz": pictures.LOW_HZ,
        "high_hz": pictures.HIGH_HZ,
        "floor_db": -_UNDER_DB,
        "step_db": 0.25,
        "levels": b64encode(levels.tobytes()).decode(),
    }
