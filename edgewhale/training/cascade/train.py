"""Training a propose-then-verify model from its recipe and a corpus."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from edgewhale.annotations.corpus import CLIP_SOURCE, Corpus
from edgewhale.training.cascade.composer import Composer
from edgewhale.training.cascade.denoiser import train_denoiser, write_denoiser
from edgewhale.training.cascade.folder import write_folder
from edgewhale.training.cascade.library import Snippet, Track, prepare_snippets, prepare_tracks
from edgewhale.training.cascade.loss import losses
from edgewhale.training.cascade.networks import Networks
from edgewhale.training.cascade.recipes import LESSONS, Recipe, terms_of
from edgewhale.training.cascade.strips import Strip
from edgewhale.training.optimise import optimise


def train(recipe: Recipe, corpus: Corpus, folder: Path, checkpoint: Path | None = None) -> None:
    tracks, snippets = gather(recipe, corpus)
    networks = untrained(recipe)
    teach(networks, recipe, tracks, snippets, checkpoint)
    denoiser = train_denoiser(recipe, tracks, max(1, recipe.steps // 20))
    write_denoiser(folder, denoiser, recipe.design.front_end)
    sources = {track.source for track in tracks} | ({CLIP_SOURCE} if snippets else set())
    provenance = {"sources": tuple(sorted(sources)), "terms": terms_of(sources)}
    manifest = recipe.manifest.model_copy(update=provenance)
    write_folder(folder, networks, recipe.design, manifest)


def gather(recipe: Recipe, corpus: Corpus) -> tuple[list[Track], list[Snippet]]:
    rate_hz = recipe.design.front_end.rate_hz
    corpus = Corpus(corpus.path, corpus.left_out | recipe.without)
    recordings = [each for split in recipe.splits for each in corpus.recordings(split)]
    clips = [
        c for split in recipe.splits if "right.upcall" in recipe.kinds for c in corpus.clips(split)
    ]
    return prepare_tracks(recordings, recipe), prepare_snippets(clips, rate_hz)


def untrained(recipe: Recipe) -> Networks:
    torch.manual_seed(recipe.seed)
    networks = Networks(recipe.design, len(recipe.kinds))
    boxes = []
    for call in recipe.manifest.calls:
        lesson = LESSONS[call.kind]
        moment_s, span_hz = lesson.moment_s(0, lesson.typical_s), call.high_hz - call.low_hz
        band_hz = call.low_hz + 0.1 * span_hz, call.high_hz - 0.3 * span_hz
        boxes.append([-moment_s, lesson.typical_s - moment_s, *band_hz])
    networks.verifier.start_from(torch.tensor(boxes))
    return networks


def teach(
    networks: Networks,
    recipe: Recipe,
    tracks: Sequence[Track],
    snippets: Sequence[Snippet],
    checkpoint: Path | None = None,
) -> None:
    # A resumed run must not see the first run's scenes again.
    rng = np.random.default_rng(None if checkpoint and checkpoint.exists() else recipe.seed)
    composer = Composer(rng, recipe, tracks, snippets)

    def next_losses() -> dict[str, torch.Tensor]:
        return losses(rng, networks, recipe.design, Strip(recipe, composer))

    optimise(
        networks, next_losses, recipe.steps, recipe.rate, checkpoint, recipe.adam, recipe.decay
    )
