"""Training scenes: real noise, real and simulated calls, and what a recorder does to them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from edgewhale.annotations.corpus import Label
from edgewhale.arrays import Floats
from edgewhale.audio.resample import resample
from edgewhale.synthesis import confusers, noise
from edgewhale.synthesis.calls import simulate_call
from edgewhale.synthesis.faults import record_badly
from edgewhale.synthesis.scenes import band_power
from edgewhale.synthesis.sound import RATE_HZ, Rng, Sound, add_at, colour, log_uniform, wander
from edgewhale.training.cascade.library import Snippet, Track
from edgewhale.training.cascade.recipes import LESSONS, Recipe

T = TypeVar("T")

_INTRUDERS: dict[Callable[[Rng, int], Floats], float] = {
    confusers.song: 0.3,
    confusers.pulse_train: 0.05,
    confusers.piling: 0.09,
    confusers.airguns: 0.09,
    confusers.bumps: 0.25,
    noise.ship: 0.06,
    noise.tow: 0.05,
    noise.strum: 0.04,
    noise.hum: 0.1,
}
"""Each simulated sound that is no call, and the share of scenes that it is added to."""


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

    def has_call_near(self, at_s: float, within_s: float) -> bool:
        labels = (target.label for target in self.targets)
        return any(abs((call.start_s + call.end_s) / 2 - at_s) < within_s for call in labels)


class Composer:
    def __init__(
        self, rng: Rng, recipe: Recipe, tracks: Sequence[Track], snippets: Sequence[Snippet]
    ) -> None:
        self._rng = rng
        self._recipe = recipe
        self._rate_hz = recipe.design.front_end.rate_hz
        self._every_kind = frozenset(recipe.kinds)
        self._snippets = snippets
        self._tracks = _Lottery([t for t in tracks if t.known])
        self._steady = _Lottery([t for t in tracks if t.known and t.steady])
        self._lively = _Lottery([t for t in tracks if t.known == self._every_kind and not t.steady])
        self._real_calls = [(t, label) for t in tracks for label in t.labels if label.sure]
        self._stock: defaultdict[object, list[object]] = defaultdict(list)

    def scene(self) -> Scene:
        rng = self._rng
        seconds = rng.uniform(*self._recipe.scene_s) if rng.random() < 0.8 else rng.uniform(2, 8)
        length = round(seconds * self._rate_hz)
        with_snippets = bool(self._snippets) and rng.random() < 0.6
        scene = self._background(length, with_snippets)
        if with_snippets:
            self._embed_snippets(scene)
        if self._lively.items and rng.random() < 0.25:
            intruder = self._cut(self._lively.draw(rng), length).samples
            scene.samples += intruder * log_uniform(rng, 0.15, 0.6 if with_snippets else 1.2)
        for make, chance in _INTRUDERS.items():
            if rng.random() < 0.7 * chance:
                level_db = rng.uniform(-16, 3 if with_snippets else 15)
                scene.samples += self._simulated(make, length) * 10 ** (level_db / 20)
        for kind in self._recipe.kinds:
            if rng.random() < LESSONS[kind].chance * (1 if self._snippets else 1.5):
                self._add_bout(scene, kind)
        self._recolour(scene)
        scene.samples, lost_s = record_badly(rng, scene.samples, self._rate_hz)
        scene.targets = [_unsure_if_lost(target, lost_s) for target in scene.targets]
        return scene

    def lone_snippet(self) -> Scene | None:
        """A clip as it is, with no history."""
        if not self._snippets:
            return None
        rng = self._rng
        snippet = self._snippets[rng.integers(len(self._snippets))]
        take = snippet.takes[rng.integers(len(snippet.takes))]
        trim = rng.integers(0, self._rate_hz // 8)
        scene = Scene(take[trim:].copy(), snippet.colour_db, frozenset({"right.upcall"}))
        if rng.random() < 0.4:
            hiss = noise.white(rng, len(scene.samples))
            scene.samples += hiss * np.sqrt(self._share(snippet) ** -1 - 1)
        if snippet.upcall:
            scene.targets.append(_unboxed_upcall((len(take) / 2 - trim) / self._rate_hz))
        self._recolour(scene)
        return scene

    def _background(self, length: int, steady: bool) -> Scene:
        rng = self._rng
        if self._real_calls and rng.random() < self._recipe.real_call_share:
            track, label = self._real_calls[rng.integers(len(self._real_calls))]
            spare = max(0, length - (label.end_s - label.start_s) * self._rate_hz)
            return self._cut(
                track, length, round(label.start_s * self._rate_hz - rng.uniform(0, spare))
            )
        tracks = self._steady if steady and self._steady.items else self._tracks
        if tracks.items and rng.random() < 0.93:
            return self._cut(tracks.draw(rng), length)
        # One time in four the sea is all but silent, as in a test signal.
        hiss = noise.white(rng, length) * (1 if steady or rng.random() < 0.75 else 1e-3)
        return Scene(hiss, np.zeros(2, np.float32), self._every_kind)

    def _cut(self, track: Track, length: int, first: int | None = None) -> Scene:
        spare = len(track.samples) - length
        at = int(
            np.clip(
                self._rng.integers(max(spare, 0) + 1) if first is None else first, 0, max(spare, 0)
            )
        )
        samples = track.samples[at : at + length]
        scene = Scene(
            np.pad(samples, (0, length - len(samples)), "reflect"), track.colour_db, track.known
        )
        if spare < 0 and track.labels:
            scene.samples[len(samples) :] = noise.white(self._rng, -spare)
        start_s = at / self._rate_hz
        for label in track.labels:
            if label.end_s > start_s and label.start_s < start_s + length / self._rate_hz:
                moved = replace(label, start_s=label.start_s - start_s, end_s=label.end_s - start_s)
                scene.targets.append(Target(moved, doubt_s=0.15))
        return scene

    def _embed_snippets(self, scene: Scene) -> None:
        """The background gives way to each clip, so that the noise stays level."""
        rng, rate_hz = self._rng, self._rate_hz
        snippet = None
        longest_pause_s = log_uniform(rng, 2.5, 16)
        at_s = rng.uniform(0.7, longest_pause_s)
        while at_s < len(scene.samples) / rate_hz - 0.7:
            # A whale repeats itself too, so a repeat alone must not mean song.
            if snippet is None or not snippet.upcall or rng.random() < 0.85:
                snippet = self._snippets[rng.integers(len(self._snippets))]
            if not scene.has_call_near(at_s, 1.6):
                take = snippet.takes[rng.integers(len(snippet.takes))]
                edges = np.minimum(np.arange(len(take)), np.arange(len(take))[::-1])
                share = np.zeros_like(scene.samples)
                first = round(at_s * rate_hz) - len(take) // 2
                fade = self._share(snippet) * np.minimum(edges / (0.2 * rate_hz), 1)
                add_at(share, fade, first)
                scene.samples *= np.sqrt(1 - share)
                add_at(scene.samples, take * np.sqrt(fade), first)
                if snippet.upcall:
                    scene.targets.append(_unboxed_upcall(at_s))
            at_s += rng.uniform(1.8, longest_pause_s)

    def _share(self, snippet: Snippet) -> float:
        """How much of the noise may be the clip's own: little, if its call is strong."""
        least = min(1.0, 5 / max(snippet.strength - 1, 1e-3))
        return 1.0 if self._rng.random() < 0.3 else log_uniform(self._rng, least, 1)

    def _add_bout(self, scene: Scene, kind: str) -> None:
        rng, lesson = self._rng, LESSONS[kind]
        seconds = len(scene.samples) / self._rate_hz
        level_db = lesson.faintest_db + min(rng.exponential(8), 45)
        repertoire = [self._call(kind) for _ in range(rng.choice([1, 2, 8, 8]))]
        pauses_s = [log_uniform(rng, *lesson.pause_s) for _ in range(2)]
        at_s = rng.uniform(-0.4 * lesson.typical_s, max(0.5, seconds - 0.6 * lesson.typical_s))
        if rng.random() < 0.6:
            at_s %= max(pauses_s)
        while at_s < seconds:
            sound = repertoire[rng.integers(len(repertoire))]
            if not scene.has_call_near(at_s + sound.end_s / 2, 0.85):
                self._add_call(scene, kind, sound, at_s, level_db + rng.uniform(0, 4))
            pauses_s.reverse()
            irregular_s = log_uniform(rng, lesson.pause_s[0], 2 * max(pauses_s))
            at_s += pauses_s[0] * rng.normal(1, 0.02) if lesson.steady else irregular_s

    def _add_call(
        self, scene: Scene, kind: str, sound: Sound, at_s: float, level_db: float
    ) -> None:
        rate_hz = self._rate_hz
        first = round(at_s * rate_hz)
        under = scene.samples[max(first, 0) : max(first + round(sound.end_s * rate_hz), 0)]
        if len(under) < 16:
            return
        white = (sound.high_hz - sound.low_hz) / (rate_hz / 2)
        # Louder where something else is sounding, so that the call can still be made out.
        crowding = max(1, band_power(under, rate_hz, sound.low_hz, sound.high_hz) / white) ** 0.7
        gain = np.sqrt(10 ** (level_db / 10) * crowding / (sound.end_s * rate_hz / 2))
        add_at(scene.samples, gain * sound.samples, first)
        species, call = kind.split(".")
        label = Label(species, call, at_s, at_s + sound.end_s, sound.low_hz, sound.high_hz)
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

    def _call(self, kind: str) -> Sound:
        def make() -> Sound:
            sound = simulate_call(self._rng, kind)
            return replace(sound, samples=resample(sound.samples, RATE_HZ, self._rate_hz))

        return self._from_stock(kind, make)

    def _simulated(self, maker: Callable[[Rng, int], Floats], length: int) -> Floats:
        def make() -> Floats:
            samples = maker(self._rng, round((self._recipe.scene_s[1] + 4) * RATE_HZ))
            return resample(samples, RATE_HZ, self._rate_hz) * (RATE_HZ / self._rate_hz) ** 0.5

        samples = self._from_stock(maker, make)
        at = self._rng.integers(len(samples) - length)
        return samples[at : at + length]

    def _from_stock(self, shelf: object, make: Callable[[], T]) -> T:
        """Simulating costs more than mixing, so each sound is used a few times."""
        stock = self._stock[shelf]
        if len(stock) < 8 or self._rng.random() < 0.15:
            stock[:] = [*stock[-299:], make()]
        return stock[self._rng.integers(len(stock))]  # type: ignore[return-value]


class _Lottery:
    def __init__(self, items: list[Track]) -> None:
        self.items = items
        self._edges = np.cumsum([track.weight for track in items])

    def draw(self, rng: Rng) -> Track:
        return self.items[np.searchsorted(self._edges, rng.uniform(0, self._edges[-1]))]


def _unboxed_upcall(centre_s: float) -> Target:
    return Target(Label("right", "upcall", centre_s - 0.6, centre_s + 0.6, np.nan, np.nan), 0.3)


def _unsure_if_lost(target: Target, lost_s: Sequence[tuple[float, float]]) -> Target:
    label = target.label
    lost = sum(max(0, min(label.end_s, end) - max(label.start_s, start)) for start, end in lost_s)
    if lost < 0.25 * (label.end_s - label.start_s):
        return target
    return replace(target, label=replace(label, sure=False))
