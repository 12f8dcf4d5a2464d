"""Training scenes: real noise, real and simulated calls, and what a recorder does to them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np
from scipy.fft import next_fast_len

from edgewhale.annotations.labels import Label
from edgewhale.arrays import Floats
from edgewhale.detection.call import Call
from edgewhale.synthesis import confusers, noise
from edgewhale.synthesis.faults import record_badly
from edgewhale.synthesis.sound import (
    Rng,
    Sound,
    add_at,
    colour,
    log_uniform,
    one_of,
    transpose,
    wander,
)
from edgewhale.training.cascade.library import Snippet, Track
from edgewhale.training.cascade.recipes import LESSONS, Recipe
from edgewhale.training.cascade.scene import Scene, Target, crowding
from edgewhale.training.cascade.snippets import UPCALL_HZ, add_answers, add_bare, alone, embed
from edgewhale.training.cascade.stock import Stock

T = TypeVar("T")

INTRUDERS: dict[Callable[[Rng, int], Floats], float] = {
    confusers.song: 0.3,
    confusers.pulse_train: 0.05,
    confusers.piling: 0.09,
    confusers.airguns: 0.09,
    confusers.bumps: 0.25,
    confusers.clutter: 0.2,
    confusers.swell: 0.18,
    noise.ship: 0.06,
    noise.tow: 0.05,
    noise.strum: 0.04,
    noise.hum: 0.1,
}
"""Each simulated sound that is no call, and the share of scenes that it is added to."""
_LOW_INTRUDERS = {confusers.deep_song: 0.35, noise.shaft_line: 0.22, noise.strum: 0.1}
BABBLE_SHARE = 0.4
_LURE_SHARE = 0.6
_SHIFT_HZ = 14
_BURIED = 2.5
"""Other sounds hide a real upcall when they are this many times the noise in its band."""


class Composer:
    def __init__(
        self, rng: Rng, recipe: Recipe, tracks: Sequence[Track], snippets: Sequence[Snippet]
    ) -> None:
        self._rng = rng
        self._recipe = recipe
        self._rate_hz = recipe.design.front_end.rate_hz
        self._every_kind = frozenset(recipe.kinds)
        self._intruders = INTRUDERS | (_LOW_INTRUDERS if recipe.low_band else {})
        self._snippets = snippets
        self._bare = [snippet for snippet in snippets if snippet.bare is not None]
        known = [(track, track.weight) for track in tracks if track.known]
        self._tracks = _Lottery(known)
        self._steady = _Lottery([(t, weight) for t, weight in known if t.steady])
        self._lively = _Lottery(
            [(t, weight) for t, weight in known if t.known == self._every_kind and not t.steady]
        )
        self._lures = _Lottery([((t, lure), lure.score) for t in tracks for lure in t.lures])
        self._real_calls = [(t, label) for t in tracks for label in t.labels if label.sure]
        self._stock = Stock(rng, self._rate_hz, recipe.scene_s[1])

    def scene(self) -> Scene:
        rng = self._rng
        seconds = rng.uniform(*self._recipe.scene_s) if rng.random() < 0.8 else rng.uniform(2, 8)
        length = round(seconds * self._rate_hz)
        with_snippets = bool(self._snippets) and rng.random() < 0.6
        scene = self._background(length, with_snippets)
        if with_snippets:
            embed(rng, scene, self._snippets, self._rate_hz)
        others = self._other_sounds(length, faint=with_snippets)
        scene.samples += others
        scene.targets = [_unsure_if_buried(each, others, self._rate_hz) for each in scene.targets]
        if self._bare and rng.random() < 0.25:
            add_bare(rng, scene, self._bare, self._rate_hz)
        for kind, lesson in LESSONS.items():
            # Another model's calls are among the sounds that this one must pass over.
            weight = self._recipe.bouts if kind in self._every_kind else 0.2
            if rng.random() < lesson.chance * weight:
                self._add_bout(scene, kind)
        if self._bare:
            add_answers(rng, scene, self._bare, self._rate_hz)
        self._recolour(scene)
        scene.samples, lost_s = record_badly(rng, scene.samples, self._rate_hz)
        scene.targets = [_unsure_if_lost(target, lost_s) for target in scene.targets]
        return scene

    def lone_snippet(self) -> Scene | None:
        """A clip as it is, with no history."""
        if not self._snippets:
            return None
        scene = alone(self._rng, self._snippets, self._rate_hz)
        self._recolour(scene)
        return scene

    def _other_sounds(self, length: int, faint: bool) -> Floats:
        rng, sounds = self._rng, np.zeros(length, np.float32)
        if self._lively.items and rng.random() < 0.25:
            intruder = self._cut(self._lively.draw(rng), length).samples
            sounds += intruder * log_uniform(rng, 0.15, 0.6 if faint else 1.2)
        for make, chance in self._intruders.items():
            if rng.random() < 0.7 * chance:
                level_db = rng.uniform(-18, 3 if faint or rng.random() < 0.4 else 25)
                sounds += self._stock.intruder(make, length) * 10 ** (level_db / 20)
        if not self._recipe.low_band and rng.random() < BABBLE_SHARE:
            sounds += self._stock.intruder(confusers.babble, length) * log_uniform(rng, 0.2, 1)
        return sounds

    def _background(self, length: int, steady: bool) -> Scene:
        rng = self._rng
        if self._real_calls and rng.random() < self._recipe.real_call_share:
            return self._cut_around(*one_of(rng, self._real_calls), length)
        if self._lures.items and rng.random() < _LURE_SHARE:
            return self._cut_around(*self._lures.draw(rng), length)
        tracks = self._steady if steady and self._steady.items else self._tracks
        if tracks.items and rng.random() < 0.93:
            return self._cut(tracks.draw(rng), length)
        # One time in four the sea is all but silent, as in a test signal.
        hiss = noise.white(rng, length) * (1 if steady or rng.random() < 0.75 else 1e-3)
        return Scene(hiss, np.zeros(2, np.float32), self._every_kind)

    def _cut_around(self, track: Track, sound: Label | Call, length: int) -> Scene:
        spare = max(0, length - (sound.end_s - sound.start_s) * self._rate_hz)
        first = sound.start_s * self._rate_hz - self._rng.uniform(0, spare)
        return self._cut(track, length, round(first))

    def _cut(self, track: Track, length: int, first: int | None = None) -> Scene:
        spare = len(track.samples) - length
        at = int(
            np.clip(
                self._rng.integers(max(spare, 0) + 1) if first is None else first, 0, max(spare, 0)
            )
        )
        samples = track.samples[at : at + length]
        filled = np.pad(samples, (0, next_fast_len(length, real=True) - len(samples)), "reflect")
        if not self._recipe.low_band:
            # A few hours of real sound are soon learned by heart, unless each cut is a little new.
            shift_hz = self._rng.normal(0, _SHIFT_HZ / (2 if track.labels else 1))
            filled = transpose(filled, len(filled), round(shift_hz * len(filled) / self._rate_hz))
        scene = Scene(filled[:length], track.colour_db, track.known)
        if spare < 0 and track.labels:
            scene.samples[len(samples) :] = noise.white(self._rng, -spare)
        start_s = at / self._rate_hz
        for label in track.labels:
            if label.end_s > start_s and label.start_s < start_s + length / self._rate_hz:
                moved = replace(label, start_s=label.start_s - start_s, end_s=label.end_s - start_s)
                scene.targets.append(Target(moved, doubt_s=0.15))
        return scene

    def _add_bout(self, scene: Scene, kind: str) -> None:
        rng, lesson = self._rng, LESSONS[kind]
        seconds = len(scene.samples) / self._rate_hz
        level_db = lesson.faintest_db + min(rng.exponential(8), 45)
        repertoire = [self._stock.call(kind) for _ in range(rng.choice([1, 2, 8, 8]))]
        pauses_s = [log_uniform(rng, *lesson.pause_s) for _ in range(2)]
        at_s = rng.uniform(-0.4 * lesson.typical_s, max(0.5, seconds - 0.6 * lesson.typical_s))
        if rng.random() < 0.6:
            at_s %= max(pauses_s)
        while at_s < seconds:
            sound = one_of(rng, repertoire)
            if not scene.has_call_near(at_s + sound.end_s / 2, 0.85):
                self._add_call(scene, kind, sound, at_s, level_db + rng.uniform(0, 4))
            pauses_s.reverse()
            irregular_s = log_uniform(rng, lesson.pause_s[0], 2 * max(pauses_s))
            at_s += pauses_s[0] * rng.normal(1, 0.02) if lesson.steady else irregular_s

    def _add_call(
        self, scene: Scene, kind: str, sound: Sound, at_s: float, level_db: float
    ) -> None:
        rate_hz = self._rate_hz
        box = (at_s, at_s + sound.end_s), (sound.low_hz, sound.high_hz)
        # Louder where something else is sounding, so that the call can still be made out.
        energy = 10 ** (level_db / 10) * max(1, crowding(scene.samples, rate_hz, *box)) ** 0.7
        gain = np.sqrt(energy / (sound.end_s * rate_hz / 2))
        add_at(scene.samples, gain * sound.samples, round(at_s * rate_hz))
        species, call = kind.split(".")
        label = Label(species, call, *box[0], *box[1])
        if kind in self._every_kind:
            scene.targets.append(Target(label))

    def _recolour(self, scene: Scene) -> None:
        rng = self._rng
        at = np.linspace(0, 1, 129)
        gains_db = np.interp(at, np.linspace(0, 1, len(scene.colour_db)), scene.colour_db)
        if rng.random() < 0.6:
            gains_db = gains_db * rng.uniform(0.3, 1.1) + rng.uniform(0, 4) * wander(rng, 129, 9)
            gains_db += rng.uniform(-5, 3) * np.log2(at + 0.03)
        margin = min(256, len(scene.samples) - 1)
        padded = np.pad(scene.samples, margin, "reflect")
        scene.samples = colour(padded, gains_db - gains_db.max())[margin:-margin]


class _Lottery(Generic[T]):
    def __init__(self, weighted: list[tuple[T, float]]) -> None:
        self.items = [item for item, _ in weighted]
        self._edges = np.cumsum([weight for _, weight in weighted])

    def draw(self, rng: Rng) -> T:
        return self.items[int(np.searchsorted(self._edges, rng.uniform(0, self._edges[-1])))]


def _unsure_if_buried(target: Target, others: Floats, rate_hz: int) -> Target:
    """A real call can't be made louder, and one that can't be seen would teach guessing."""
    label = target.label
    if label.kind != "right.upcall":
        return target
    if crowding(others, rate_hz, (label.start_s, label.end_s), UPCALL_HZ) < _BURIED:
        return target
    return replace(target, label=replace(label, sure=False))


def _unsure_if_lost(target: Target, lost_s: Sequence[tuple[float, float]]) -> Target:
    label = target.label
    lost = sum(max(0, min(label.end_s, end) - max(label.start_s, start)) for start, end in lost_s)
    if lost < 0.25 * (label.end_s - label.start_s):
        return target
    return replace(target, label=replace(label, sure=False))
