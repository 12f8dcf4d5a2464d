"""Real audio made ready for mixing: at several speeds, and with its noise made white.

Whitened sounds can be cross-faded and added without a seam, and a level means the same in all of
them. Each keeps its own colour, so that a finished scene can be given it back.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter, uniform_filter
from scipy.signal import istft, stft

from edgewhale.annotations.corpus import Clip
from edgewhale.annotations.labels import Label, Recording
from edgewhale.arrays import Floats
from edgewhale.audio.files import read_audio
from edgewhale.audio.resample import resample
from edgewhale.detection.call import Call
from edgewhale.detection.spectrogram import hann, power_frames
from edgewhale.synthesis.sound import colour
from edgewhale.training.cascade.recipes import Recipe

CLIP_RATE_HZ = 2000
SHORTEST_S = 1.5
_CALL_SPEEDS = (0.92, 1.0, 1.08)
_NOISE_SPEEDS = (0.8, 0.9, 1.0, 1.1, 1.25)
_DEEP_SPEEDS = (0.45, 0.52, 0.66, 0.73)
_STEADY = {"ambient", "ship"}
_WINDOW = hann(256)
_CLIP_WINDOW = hann(512)
_STRONG = 9


@dataclass(frozen=True, slots=True)
class Track:
    """`known` holds the kinds of call that `labels` has all of.

    `lures` are the sounds in it that a model under repair takes for calls, or nearly.
    """

    samples: Floats
    colour_db: Floats
    labels: tuple[Label, ...]
    known: frozenset[str]
    steady: bool
    source: str
    weight: float
    lures: tuple[Call, ...] = ()


@dataclass(frozen=True, slots=True)
class Snippet:
    """A short clip at `CLIP_RATE_HZ`. `strength` is its clearest tone's power over the noise.

    A strong one also comes `bare`, with its noise masked out, so that it can be made louder.
    """

    samples: Floats
    colour_db: Floats
    upcall: bool
    strength: float
    bare: Floats | None


def prepare_tracks(recordings: Iterable[Recording], recipe: Recipe) -> list[Track]:
    kinds, rate_hz = recipe.kinds, recipe.design.front_end.rate_hz
    tracks = []
    for recording in recordings:
        known = frozenset(kind for kind in kinds if recording.lists_every(kind))
        labels = tuple(label for label in recording.calls if label.kind in kinds)
        if recording.seconds < SHORTEST_S or not (known or any(label.sure for label in labels)):
            continue
        source_hz = min(2 * rate_hz, recording.rate_hz)
        samples = read_audio(recording.path, source_hz)[recording.channel - 1]
        speeds: tuple[float, ...] = _CALL_SPEEDS if labels else _NOISE_SPEEDS
        steady = recording.content in _STEADY or bool(labels)
        # Long recordings count for more, but not so much that the variety of the short is lost.
        weight = recording.seconds**0.7 / len(speeds)
        if recipe.low_band and recording.content == "humpback":
            speeds += _DEEP_SPEEDS
        for speed in speeds:
            white, colour_db = _whiten(resample(samples, round(source_hz * speed), rate_hz))
            moved = tuple(_at_speed(label, speed) for label in labels)
            tracks.append(Track(white, colour_db, moved, known, steady, recording.source, weight))
    return tracks


def prepare_snippets(clips: Iterable[Clip], rate_hz: int) -> list[Snippet]:
    snippets: list[Snippet] = []
    for clip in clips:
        white, colour_db = _whiten(read_audio(clip.path, CLIP_RATE_HZ)[0], _CLIP_WINDOW)
        in_band = colour_db[: 1 + (len(colour_db) - 1) * rate_hz // CLIP_RATE_HZ]
        strength = _strength(white)
        bare = _bare(white) if strength > _STRONG else None
        snippets.append(Snippet(white, in_band, clip.upcall, strength, bare))
    return snippets


def _at_speed(label: Label, speed: float) -> Label:
    return replace(
        label,
        start_s=label.start_s / speed,
        end_s=label.end_s / speed,
        low_hz=label.low_hz * speed,
        high_hz=label.high_hz * speed,
    )


def _whiten(samples: Floats, window: Floats = _WINDOW) -> tuple[Floats, Floats]:
    """Noise of unit power, and the smooth spectrum in decibels that was taken out."""
    samples = samples - samples.mean()
    hop = max(len(window) // 4, len(samples) // 2000)
    power = np.median(power_frames(samples, window, hop), axis=0) / (np.log(2) * np.sum(window**2))
    power_db = 10 * np.log10(np.maximum(power, 1e-7 * power.max() + 1e-30))
    smooth_db = gaussian_filter1d(median_filter(power_db, 7, mode="nearest"), 2, mode="nearest")
    # The resampler leaves nothing near half the rate, and nothing must not be made loud.
    edge = round(0.84 * len(smooth_db))
    smooth_db[edge:] = np.maximum(smooth_db[edge:], smooth_db[edge - 1])
    margin = len(window)
    white = colour(np.pad(samples, margin, "reflect"), -smooth_db)[margin:-margin]
    return white, smooth_db.astype(np.float32)


def _bare(white: Floats) -> Floats:
    _, _, spectra = stft(white, nperseg=256, noverlap=192, scaling="psd")
    power = uniform_filter(np.abs(spectra) ** 2, 3)
    _, bare = istft(
        spectra * ((power - 2.5) / 3).clip(0, 1), nperseg=256, noverlap=192, scaling="psd"
    )
    return np.asarray(bare[: len(white)], np.float32)


def _strength(white: Floats) -> float:
    power = power_frames(white, _CLIP_WINDOW, 128, slice(16, 70)) / np.sum(_CLIP_WINDOW**2)
    ridge = uniform_filter(power, (2, 3)).max(axis=1)
    return float(np.median(np.sort(ridge[4:-4])[-12:]))
