"""The default models' detector: propose, then verify.

A tiny proposer sees every frame, describes each step with an embedding, and gives each call type
a heat. Where a heat peaks, the verifier gets a patch of the spectrogram and the trail of
embeddings before it, and gives a score and a box.
"""

from typing import TYPE_CHECKING

import numpy as np

from edgewhale.arrays import Floats
from edgewhale.audio.resample import Resampler
from edgewhale.detection.call import Call
from edgewhale.detection.cascade.levels import Levels
from edgewhale.detection.cascade.merge import Merger
from edgewhale.detection.manifest import Cascade
from edgewhale.detection.spectrogram import windows

if TYPE_CHECKING:
    from edgewhale.detection.models import Model

STEP_FRAMES = 4
OVERLAP_FRAMES = 8
"""How many frames before a step its embedding also sees."""

_SAMPLES_AT_ONCE = 2**17  # Keeps the working arrays within the processor's cache.
_PATCHES_AT_ONCE = 8


def step_time_s(design: Cascade, step: float) -> float:
    """The moment that a proposal verified at the end of this step describes."""
    front_end = design.front_end
    frame = (step - design.delay_steps + 0.5) * STEP_FRAMES - 0.5
    return (frame * front_end.hop + front_end.window / 2) / front_end.rate_hz


class CascadeDetector:
    def __init__(
        self, model: "Model", design: Cascade, rate_hz: int, channels: int, min_score: float | None
    ) -> None:
        self._model = model
        self._design = design
        self._rate_hz = rate_hz
        self._resampler = Resampler(rate_hz, design.front_end.rate_hz, channels)
        self._levels = Levels(design.front_end, channels)
        self._propose, self._verify = model.networks["proposer"], model.networks["verifier"]
        types = model.manifest.calls
        self._merger = Merger({(t.species, t.call): t.threshold for t in types})
        self._reported = [t.threshold if min_score is None else min_score for t in types]
        self._least = np.minimum(self._reported, [t.threshold for t in types])
        self._frames = np.zeros((channels, design.patch_frames, design.front_end.bins), np.float32)
        self._trail = np.zeros((channels, design.trail_steps, design.embedding), np.float32)
        self._heat = np.zeros((channels, 2, len(types)), np.float32)
        self._steps = 0
        self._samples = 0

    def feed(self, samples: Floats) -> list[Call]:
        channels, count = samples.shape
        self._samples += count
        most = max(_SAMPLES_AT_ONCE // channels, 2 * self._rate_hz)
        pieces = (self._resampler.feed(samples[:, at : at + most]) for at in range(0, count, most))
        return [call for piece in pieces for call in self._advance(self._levels.feed(piece))]

    def finish(self) -> list[Call]:
        channels, _, bins = self._frames.shape
        silence = np.zeros((channels, self._design.flush_steps * STEP_FRAMES, bins), np.float32)
        last = [self._levels.feed(self._resampler.finish()), self._levels.finish(), silence]
        return self._advance(np.concatenate(last, axis=1))

    def _advance(self, levels: Floats) -> list[Call]:
        design = self._design
        steps = levels.shape[1] // STEP_FRAMES
        if not steps:
            return []
        frames = np.concatenate([self._frames, levels], axis=1)
        embeddings, new_heat = self._propose(
            frames[:, design.patch_frames - OVERLAP_FRAMES :],
            self._trail[:, 1 - design.proposer_steps :],
        )
        trail = np.concatenate([self._trail, embeddings], axis=1)
        heat = np.concatenate([self._heat, new_heat], axis=1)
        peaks = heat[:, 1:-1] * ((heat[:, 1:-1] > heat[:, :-2]) & (heat[:, 1:-1] >= heat[:, 2:]))
        # No score can pass its cap, so a proposal capped below the threshold needs no verifying.
        caps = np.minimum(peaks / design.gate, 1)
        calls = self._verified(caps * (caps >= self._least), frames, trail)
        self._frames = frames[:, steps * STEP_FRAMES :].copy()
        self._trail, self._heat = trail[:, steps:].copy(), heat[:, steps:]
        self._steps += steps
        return calls

    def _verified(self, caps: Floats, frames: Floats, trail: Floats) -> list[Call]:
        """`caps` is `(channels, steps, call types)`, and zero where nothing is proposed."""
        proposals = np.argwhere(caps.any(axis=2))
        if not len(proposals):
            return []
        patches = windows(frames.swapaxes(1, 2), self._design.patch_frames, STEP_FRAMES)
        trails = windows(trail.swapaxes(1, 2), self._design.trail_steps)
        calls = []
        for first in range(0, len(proposals), _PATCHES_AT_ONCE):
            rows, steps = proposals[first : first + _PATCHES_AT_ONCE].T
            patch = patches[rows, :, steps + 1].swapaxes(1, 2)
            scores, boxes = self._verify(patch, trails[rows, :, steps + 1].swapaxes(1, 2))
            scores *= caps[rows, steps]
            passed = np.argwhere((scores >= self._least) & (scores > 0)).tolist()
            for n, index in sorted(passed, key=lambda pair: (pair[0], -scores[*pair])):
                score, box = float(scores[n, index]), boxes[n, index].tolist()
                call = self._call(int(rows[n]), int(steps[n]), index, score, box, patch[n])
                if call and self._merger.is_new(call) and score >= self._reported[index]:
                    calls.append(call)
        return calls

    def _call(
        self, row: int, step: int, index: int, score: float, box: list[float], patch: Floats
    ) -> Call | None:
        """`box` is the start and end from the step's moment, then the lowest and highest hertz."""
        design, call_type = self._design, self._model.manifest.calls[index]
        now_s = step_time_s(design, self._steps + step)
        start_s = max(0.0, now_s + box[0])
        end_s = min(self._samples / self._rate_hz, now_s + box[1])
        if end_s <= start_s:
            return None
        return Call(
            channel=row + 1,
            species=call_type.species,
            call=call_type.call,
            score=score,
            start_s=start_s,
            end_s=end_s,
            low_hz=box[2],
            high_hz=box[3],
            snr_db=_snr_db(design, patch, box),
            model=self._model.id,
        )


def _snr_db(design: Cascade, patch: Floats, box: list[float]) -> float:
    """The power in the box over the noise in its band, as far as the patch holds the box."""
    front_end = design.front_end
    now = design.patch_frames - (design.delay_steps + 0.5) * STEP_FRAMES
    first, last = (round(now + seconds / front_end.hop_s) for seconds in box[:2])
    low, high = (round(hz / front_end.bin_hz) - front_end.first_bin for hz in box[2:])
    first, low = min(max(first, 0), len(patch) - 1), min(max(low, 0), front_end.bins - 1)
    ratios = np.expm1(patch[first : max(last, first) + 1, low : max(high, low) + 1])
    return float(10 * np.log10(max(ratios.mean() / front_end.noise_over_floor, 1)))
