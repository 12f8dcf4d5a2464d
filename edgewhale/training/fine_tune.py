"""Fitting a shipped model to one site, and measuring whether that helped."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgewhale.annotations.corpus import CLIP_SOURCE
from edgewhale.annotations.labels import Recording
from edgewhale.detection.manifest import Cascade
from edgewhale.detection.models import Model, load_model
from edgewhale.errors import UsageError
from edgewhale.evaluation.scores import Score, score_model
from edgewhale.evaluation.text import aligned
from edgewhale.training.cascade.folder import read_folder, write_folder
from edgewhale.training.cascade.library import Track, prepare_tracks
from edgewhale.training.cascade.recipes import BOUTS_WITHOUT_CLIPS, LESSONS, Recipe
from edgewhale.training.cascade.train import teach

MOST_HOURS = 24
STEPS = 600

_HELD_OUT_SHARE = 0.25
_RATE = 1e-4


@dataclass(frozen=True, slots=True)
class Comparison:
    held_out: Sequence[Recording]
    before: Sequence[Score]
    after: Sequence[Score]

    @property
    def is_worse(self) -> bool:
        """More errors in all, or fewer calls found of any type."""
        pairs = list(zip(self.before, self.after, strict=True))
        more_errors = sum(new.errors - old.errors for old, new in pairs) > 0
        return more_errors or any(new.found < old.found for old, new in pairs)

    def lines(self) -> Iterator[str]:
        minutes = sum(recording.seconds for recording in self.held_out) / 60
        yield f"Held out from training: {minutes:.1f} minutes, in {len(self.held_out)} file(s)"
        rows = [["call", "labelled", "found before", "after", "false before", "after"]]
        for old, new in zip(self.before, self.after, strict=True):
            counts = old.found, new.found, len(old.false_alarms), len(new.false_alarms)
            rows.append([old.kind, str(len(old.labelled)), *map(str, counts)])
        yield from aligned(rows)
        before, after = (sum(s.errors for s in scores) for scores in (self.before, self.after))
        if self.is_worse:
            yield "The new model is WORSE: it finds fewer calls or makes more errors."
        elif after < before:
            yield f"The new model is better: {after} errors, down from {before}."
        else:
            yield f"The new model is no better and no worse: {after} errors."
        if not any(score.labelled for score in self.before):
            yield "The held-out audio has no labelled call, so a loss of recall would not show."


def hold_out(recordings: Sequence[Recording], seed: int) -> tuple[list[Recording], list[Recording]]:
    """Those to train on and those to test on. Groups with calls and without are shared evenly."""
    seconds: defaultdict[str, float] = defaultdict(float)
    for recording in recordings:
        seconds[recording.group] += recording.seconds
    groups = sorted(seconds)
    if len(groups) < 2:
        raise UsageError(
            "fine-tuning needs at least two recordings, or verdicts from two different quarters "
            "of an hour, so that one can be held out to check the result"
        )
    with_calls = {r.group for r in recordings if any(label.sure for label in r.calls)}
    shuffled = [groups[n] for n in np.random.default_rng(seed).permutation(len(groups))]
    held: set[str] = set()
    for has_calls in (True, False):
        alike = [group for group in shuffled if (group in with_calls) == has_calls]
        room_s = _HELD_OUT_SHARE * sum(seconds[group] for group in alike)
        if len(alike) > 1 and min(seconds[group] for group in alike) > room_s:
            held.add(min(alike, key=seconds.__getitem__))
        for group in alike:
            if seconds[group] <= room_s:
                held.add(group)
                room_s -= seconds[group]
    held = held or set(groups) - with_calls
    return [r for r in recordings if r.group not in held], [
        r for r in recordings if r.group in held
    ]


def fine_tune(
    base: Model,
    recordings: Sequence[Recording],
    folder: Path,
    name: str,
    effort: float = 1.0,
    seed: int = 0,
    held_out: Sequence[Recording] = (),
) -> Comparison:
    """With nothing `held_out` to check the result on, some of the recordings are."""
    design, kinds = base.manifest.design, [call.kind for call in base.manifest.calls]
    if not isinstance(design, Cascade) or not LESSONS.keys() >= set(kinds):
        raise UsageError(f"{base.name} can't be fine-tuned; start from right-whale or baleen")
    taught = _usable(base, recordings, kinds)
    if not held_out:
        taught, held_out = hold_out(taught, seed)
    manifest = base.manifest.model_copy(
        update={"name": name, "sources": (*base.manifest.sources, "site")}
    )
    steps = max(1, round(STEPS * effort))
    # Simulated calls come as often as the base met them, or every score would sink or rise.
    bouts = 1 if CLIP_SOURCE in base.manifest.sources else BOUTS_WITHOUT_CLIPS
    recipe = Recipe(
        manifest, steps, real_call_share=0.4, bouts=bouts, rate=_RATE, adam=True, seed=seed
    )
    networks = read_folder(base.folder, design, len(kinds))
    teach(networks, recipe, _weighted_tracks(base, taught, recipe), [])
    folder.mkdir(parents=True, exist_ok=True)
    for file in base.manifest.files:
        shutil.copyfile(base.folder / file, folder / file)
    write_folder(folder, networks, design, manifest)
    scores = (score_model(model, held_out) for model in (base, load_model(folder)))
    comparison = Comparison(held_out, *scores)
    (folder / "README.md").write_text(_card(base, name, taught, comparison), encoding="utf-8")
    return comparison


def _weighted_tracks(base: Model, recordings: Sequence[Recording], recipe: Recipe) -> list[Track]:
    """A recording is drawn more often the more that it tempts the model into false calls."""
    tracks = []
    for recording in recordings:
        scores = score_model(base, [recording])
        tempted = sum(event.score or 0 for score in scores for event in score.unmatched)
        prepared = prepare_tracks([recording], recipe)
        tracks += [replace(track, weight=track.weight * (1 + tempted)) for track in prepared]
    return tracks


def _usable(base: Model, recordings: Sequence[Recording], kinds: list[str]) -> list[Recording]:
    usable = [
        recording
        for recording in recordings
        if base.supports(recording.rate_hz)
        and (
            any(map(recording.lists_every, kinds))
            or any(label.kind in kinds for label in recording.calls)
        )
    ]
    if not usable:
        raise UsageError(
            f"nothing here teaches {base.name}: it needs audio sampled at "
            f"{base.manifest.min_rate_hz} Hz or more, labelled for {', '.join(kinds)}"
        )
    hours = sum(recording.seconds for recording in usable) / 3600
    if hours > MOST_HOURS:
        raise UsageError(
            f"{hours:.0f} hours of audio is over the limit of {MOST_HOURS} for fine-tuning; "
            "choose the recordings with the most calls and false alarms"
        )
    return usable


def _card(base: Model, name: str, taught: Sequence[Recording], comparison: Comparison) -> str:
    minutes = sum(recording.seconds for recording in taught) / 60
    table = "\n".join(comparison.lines())
    return (
        f"# {name}\n\n`{base.id}`, fine-tuned on {minutes:.1f} minutes of audio "
        f"from one site.\n\nTerms: {base.manifest.terms}\n\n```\n{table}\n```\n"
    )
