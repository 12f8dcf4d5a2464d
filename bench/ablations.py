"""What each stage of a default model earns: equal short runs on `train`, measured on `val`.

python bench/ablations.py right-whale --steps 1500
"""

import argparse
import copy
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from options import add_corpus
from torch import nn

from edgewhale.annotations.corpus import Corpus
from edgewhale.audio.files import read_audio
from edgewhale.benchmark.files import file_cost
from edgewhale.detection.models import load_model
from edgewhale.evaluation.corpus import evaluate_corpus
from edgewhale.evaluation.text import aligned
from edgewhale.training.cascade.denoiser import train_denoiser
from edgewhale.training.cascade.folder import write_folder
from edgewhale.training.cascade.networks import fold, picture
from edgewhale.training.cascade.recipes import RECIPES
from edgewhale.training.cascade.train import gather, teach, untrained


class Denoised(nn.Module):
    """A frozen denoiser, so that the layers after it are trained on its vestigial noise."""

    def __init__(self, denoiser):
        super().__init__()
        self.denoiser = fold(denoiser).requires_grad_(False)

    def forward(self, patch):
        return picture(self.denoiser(patch[:, 0]))


class Deaf(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.size = size

    def forward(self, trail):
        return 0 * trail.flatten(1)[:, : self.size]


def variants(recipe, tracks, snippets):
    def taught(networks):
        teach(networks, recipe, tracks, snippets)
        return networks

    whole = taught(untrained(recipe))
    yield "proposer and verifier", whole, recipe.design

    networks = copy.deepcopy(whole)
    nn.init.zeros_(networks.verifier.score.weight)
    nn.init.constant_(networks.verifier.score.bias, 20)
    yield "scored by the proposer alone", networks, recipe.design.model_copy(update={"gate": 1})

    networks = untrained(recipe)
    networks.verifier.context = Deaf(networks.verifier.context.size)
    yield "no context", taught(networks), recipe.design

    networks = untrained(recipe)
    denoised = Denoised(train_denoiser(recipe, tracks, 500))
    networks.verifier.patch = nn.Sequential(denoised, networks.verifier.patch)
    yield "denoiser before the verifier", taught(networks), recipe.design


def measure(model, corpus, busy):
    report = evaluate_corpus(model, corpus, "val", scene_minutes=0)
    figures = {"clip AUC": f"{report.clips.auc:.4f}"} if report.clips else {}
    for score in report.scores:
        if score.average_precision is not None and score.audio in ("all", "Stellwagen"):
            figures[f"AP, {score.kind}, {score.audio}"] = f"{score.average_precision:.3f}"
    return figures | {"ms per 2 s": f"{file_cost([model], busy, 2000, 2000).ms:.3f}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=RECIPES)
    add_corpus(parser)
    parser.add_argument("--steps", type=int, default=1500)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    corpus = Corpus(arguments.corpus)
    recipe = replace(RECIPES[arguments.model], steps=arguments.steps, splits=("train",))
    busy = next(each for each in corpus.recordings("val") if each.source == "stellwagen")
    rows = []
    for name, networks, design in variants(recipe, *gather(recipe, corpus)):
        with tempfile.TemporaryDirectory() as folder:
            manifest = recipe.manifest.model_copy(update={"design": design})
            write_folder(Path(folder), networks, design, manifest)
            figures = measure(load_model(folder), corpus, read_audio(busy.path, 2000)[0])
        rows.append([name, *figures.values()])
    print(*aligned([["", *figures], *rows]), sep="\n")


if __name__ == "__main__":
    main()
