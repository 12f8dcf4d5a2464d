"""Calls laid over real noise, where too few real ones are labelled to judge by."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.fft

from edgewhale.annotations.labels import Label, Recording
from edgewhale.arrays import Floats
from edgewhale.audio.files import read_audio
from edgewhale.detection.call import Call
from edgewhale.detection.files import calls_in
from edgewhale.detection.models import Model
from edgewhale.evaluation.coco import BoxPrecision, box_precision
from edgewhale.evaluation.scores import LOWEST_SCORE, Trial
from edgewhale.synthesis.calls import KINDS
from edgewhale.synthesis.scenes import add_sound, scatter_calls
from edgewhale.synthesis.sound import RATE_HZ, Sound

SCENE_SNR_DB = (5.0, 20.0)
OVERLAY_SNR_DB = 10.0

_SCENE = 60 * RATE_HZ
_SHORTEST_NOISE_S = 30
_LEAD_IN_S = 8
_FADE_S = 0.4


def backgrounds(recordings: Sequence[Recording], *contents: str) -> list[Recording]:
    """Those with one of these contents that hold no target call and are long enough for a scene."""
    return [
        recording
        for recording in recordings
        if recording.content in contents
        and recording.seconds >= _SHORTEST_NOISE_S
        and not recording.calls
        and all(recording.lists_every(kind) for kind in KINDS)
    ]


def score_scenes(
    model: Model, noises: Sequence[Recording], minutes: float
) -> dict[str, BoxPrecision]:
    """Simulated calls of the model's types, over a random minute of each noise in turn."""
    kinds = [each.kind for each in model.manifest.calls if each.kind in KINDS]
    rng = np.random.default_rng(0)
    scenes, made = [], 0
    for noise in itertools.cycle([read_audio(each.path, RATE_HZ)[0] for each in noises]):
        if not kinds or made >= minutes * 60 * RATE_HZ:
            break
        at = rng.integers(max(1, len(noise) - _SCENE))
        scene, labels = scatter_calls(rng, noise[at : at + _SCENE], RATE_HZ, kinds, SCENE_SNR_DB)
        scenes.append((labels, _calls(model, scene)))
        made += len(scene)
    return box_precision(scenes)


def overlay_trials(
    model: Model, recordings: Sequence[Recording], kind: str, noises: Sequence[Recording]
) -> list[Trial]:
    """Each recording's real calls of a kind, at their own pace, over each of the noises.

    Times are those of the calls' own recording.
    """
    trials = []
    for recording in recordings:
        labels = tuple(label for label in recording.calls if label.kind == kind and label.sure)
        if not labels:
            continue
        samples = read_audio(recording.path, RATE_HZ)[0]
        length = len(samples) + 2 * _LEAD_IN_S * RATE_HZ
        for noise in noises:
            scene = np.pad(read_audio(noise.path, RATE_HZ)[0], (0, length), "reflect")[:length]
            for label in labels:
                sound, outside_db = _cut_out(samples, label)
                at_s = _LEAD_IN_S + label.start_s - sound.start_s
                add_sound(scene, RATE_HZ, sound, kind, at_s, OVERLAY_SNR_DB + outside_db)
            calls = [
                replace(call, start_s=call.start_s - _LEAD_IN_S, end_s=call.end_s - _LEAD_IN_S)
                for call in _calls(model, scene)
            ]
            trials.append(Trial(replace(recording, calls=labels, complete_for=frozenset()), calls))
    return trials


def _calls(model: Model, scene: Floats) -> list[Call]:
    return calls_in([scene[None]], [model], RATE_HZ, 1, LOWEST_SCORE)


def _cut_out(samples: Floats, label: Label) -> tuple[Sound, float]:
    """A call faded in and out, and how far its whole power stands over that in its band."""
    start, end, fade = (round(s * RATE_HZ) for s in (label.start_s, label.end_s, _FADE_S))
    cut = np.pad(samples - samples.mean(), fade)[start : end + 2 * fade]
    ramp = np.sin(np.linspace(0, np.pi / 2, fade)) ** 2
    cut[:fade] *= ramp
    cut[-fade:] *= ramp[::-1]
    power = np.abs(scipy.fft.rfft(cut[fade:-fade])) ** 2
    hz = scipy.fft.rfftfreq(len(cut) - 2 * fade, 1 / RATE_HZ)
    inside = power[(hz >= label.low_hz) & (hz <= label.high_hz)]
    sound = Sound(cut, _FADE_S, _FADE_S + (end - start) / RATE_HZ, label.low_hz, label.high_hz)
    return sound, float(10 * np.log10(power.sum() / inside.sum()))
