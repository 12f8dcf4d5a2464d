"""Fitting a shipped model to one site."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from edgewhale.annotations.labels import Label, Recording
from edgewhale.detection.files import calls_in
from edgewhale.detection.manifest import Cascade
from edgewhale.detection.models import Model, load_model
from edgewhale.errors import UsageError
from edgewhale.evaluation.matching import match
from edgewhale.evaluation.scores import score_model
from edgewhale.training.cascade.calibration import SEAS, lost_odds
from edgewhale.training.cascade.folder import read_folder, write_folder
from edgewhale.training.cascade.library import SHORTEST_S, Track, prepare_tracks
from edgewhale.training.cascade.recipes import LESSONS, Recipe
from edgewhale.training.cascade.train import teach
from edgewhale.training.comparison import Comparison, hold_out

MOST_HOURS = 24
STEPS = 600

_RATE = 1e-4
_LEAST_LURE = 0.1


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
    steps = math.ceil(STEPS * effort)
    recipe = Recipe(manifest, steps, real_call_share=0.4, rate=_RATE, adam=True, seed=seed)
    networks = read_folder(base.folder, design, len(kinds))
    tracks = [as_heard_by(base, track) for track in prepare_tracks(taught, recipe)]
    teach(networks, recipe, tracks, [])
    folder.mkdir(parents=True, exist_ok=True)
    for file in base.manifest.files:
        shutil.copyfile(base.folder / file, folder / file)
    write_folder(folder, networks, design, manifest)
    seas = math.ceil(SEAS * min(effort, 1))
    lost = lost_odds(np.random.default_rng(seed), base, load_model(folder), tracks, seas)
    networks.verifier.score.bias.data += torch.from_numpy(lost)
    write_folder(folder, networks, design, manifest)
    scores = (score_model(model, held_out) for model in (base, load_model(folder)))
    comparison = Comparison(held_out, *scores)
    (folder / "README.md").write_text(_card(base, name, taught, comparison), encoding="utf-8")
    return comparison


def as_heard_by(base: Model, track: Track) -> Track:
    """The track with its lures, and the base's word on the types that nobody labelled it for.

    Without that word, nothing would say that the site's sounds are not such calls.
    """
    calls = calls_in([track.samples[None]], [base], base.manifest.rate_hz, 1, _LEAST_LURE)
    _, lures = match(track.labels, [call for call in calls if call.kind in track.known])
    doubts = tuple(
        Label(c.species, c.call, c.start_s, c.end_s, c.low_hz, c.high_hz, sure=False)
        for c in calls
        if c.kind not in track.known
    )
    return replace(
        track,
        labels=track.labels + doubts,
        known=frozenset(each.kind for each in base.manifest.calls),
        # Only a track that may hold no call is laid over other scenes.
        steady=track.steady or bool(doubts),
        lures=tuple(lures),
    )


def _usable(base: Model, recordings: Sequence[Recording], kinds: list[str]) -> list[Recording]:
    usable = [
        recording
        for recording in recordings
        if base.supports(recording.rate_hz)
        and recording.seconds >= SHORTEST_S
        and (
            any(map(recording.lists_every, kinds))
            or any(label.kind in kinds for label in recording.calls)
        )
    ]
    if not usable:
        raise UsageError(
            f"nothing here teaches {base.name}: it needs {SHORTEST_S:g} s of audio sampled at "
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
