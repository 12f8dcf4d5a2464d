"""One step's worth of scenes, laid end to end with silence between, and what is true of it."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from edgewhale.arrays import Floats
from edgewhale.detection.cascade.detector import STEP_FRAMES, step_time_s
from edgewhale.detection.cascade.levels import whole_levels
from edgewhale.training.cascade.composer import Composer
from edgewhale.training.cascade.recipes import LESSONS, Recipe
from edgewhale.training.cascade.scene import Scene, Target

CALL, NO_CALL, UNKNOWN = 1, 0, -1
_SNIPPET_SHARE = 0.22
_EARLY_S = (3, 5)


@dataclass(frozen=True, slots=True)
class Wanted:
    """A call that must be proposed at one of the steps from `first` up to `last`.

    Its box is in seconds along the strip and hertz, with NaN for what isn't known.
    """

    type: int
    first: int
    last: int
    box: tuple[float, float, float, float]


class Strip:
    """Step `i` is the one at whose end a proposal is verified."""

    def __init__(self, recipe: Recipe, composer: Composer) -> None:
        self._recipe = recipe
        design = recipe.design
        steps = recipe.strip_frames // STEP_FRAMES
        self.levels: Floats = np.zeros((recipe.strip_frames, design.front_end.bins), np.float32)
        self.truth: npt.NDArray[np.int8] = np.full((steps, len(recipe.kinds)), UNKNOWN, np.int8)
        self.from_clip = np.zeros(steps, bool)
        self.lone = np.zeros(steps, bool)
        """Where a clip stands alone, with no history."""
        self.scene_starts = np.zeros(steps, int)
        self.times_s = np.array([step_time_s(design, step) for step in range(steps)])
        self.wanted: list[Wanted] = []
        self._gap = design.flush_steps + max(2, design.proposer_steps - design.flush_steps)
        self._step_s = STEP_FRAMES * design.front_end.hop_s
        self._used = 0
        while self._used < _SNIPPET_SHARE * steps and (scene := composer.lone_snippet()):
            self._append(scene)
        self.lone[: self._used] = True
        while self._used < steps - self._gap - 8:
            self._append(composer.scene())

    def head_start(self, steps: npt.NDArray[np.intp]) -> Floats:
        """Log odds `(steps, types)` that the scenes give away, and a model must not learn.

        Half of the lone clips hold an upcall. At sea, a stream's first sound is like any other.
        """
        age_s = (steps - self.scene_starts[steps]) * self._step_s
        odds = [LESSONS[kind].early_odds for kind in self._recipe.kinds]
        return np.outer(np.interp(age_s, _EARLY_S, [1, 0]), odds).astype(np.float32)

    def _append(self, scene: Scene) -> None:
        design, first = self._recipe.design, self._used
        room = (len(self.truth) - first - design.flush_steps - 2) * STEP_FRAMES
        samples = scene.samples[: room * design.front_end.hop]
        levels = whole_levels(design.front_end, samples)
        self.levels[first * STEP_FRAMES :][: len(levels)] = levels
        steps = len(levels) // STEP_FRAMES
        self.scene_starts[first:] = first
        here = slice(first, first + steps + design.flush_steps)
        for index, kind in enumerate(self._recipe.kinds):
            if kind in scene.known:
                self.truth[here, index] = NO_CALL
        for at_s in scene.clips_at_s:
            self.from_clip[here] |= np.abs(self.times_s[here] - first * self._step_s - at_s) < 0.8
        for target in scene.targets:
            self._mark(target, here, len(samples) / design.front_end.rate_hz)
        self._used += steps + self._gap

    def _mark(self, target: Target, here: slice, seconds: float) -> None:
        label, lesson = target.label, LESSONS[target.label.kind]
        start_s, end_s = max(label.start_s, 0), min(label.end_s, seconds)
        if end_s <= start_s:
            return
        index, offset_s = self._recipe.kinds.index(label.kind), here.start * self._step_s
        whole = end_s - start_s > min(0.7 * (label.end_s - label.start_s), 6)
        sure = label.sure and whole
        times_s = self.times_s[here] - offset_s
        away_s = np.abs(times_s - lesson.moment_s(start_s, end_s))
        vague = away_s < 2.7 * lesson.slack_s + target.doubt_s
        if not sure:
            vague |= (times_s > start_s) & (times_s < end_s)
        truth = self.truth[here, index]
        truth[vague & (truth != CALL)] = UNKNOWN
        near = np.flatnonzero(away_s <= lesson.slack_s + target.doubt_s)
        if sure and len(near):
            truth[near] = CALL
            # Only a simulated call's box is exact enough to learn from.
            times = (offset_s + start_s, offset_s + end_s)
            box = (*times, label.low_hz, label.high_hz) if not target.doubt_s else (np.nan,) * 4
            self.wanted.append(Wanted(index, here.start + near[0], here.start + near[-1] + 1, box))
