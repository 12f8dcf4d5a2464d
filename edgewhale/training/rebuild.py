"""Training a model from nothing, by the name of its recipe."""

from dataclasses import replace

from edgewhale.annotations.corpus import Corpus
from edgewhale.errors import UsageError
from edgewhale.training.cascade.recipes import RECIPES
from edgewhale.training.cascade.train import train
from edgewhale.training.staging import Stage


def rebuild(
    name: str, corpus: Corpus, stage: Stage, keep_val: bool, effort: float, seed: int
) -> None:
    if name.startswith("paper-"):
        # Only the papers' R-CNN needs torchvision, which is slow to import.
        from edgewhale.training.paper.train import train_paper_model

        train_paper_model(name, corpus, stage.folder, stage.checkpoints, effort, seed)
    elif recipe := RECIPES.get(name):
        steps = max(1, round(recipe.steps * effort))
        splits = ("train",) if keep_val else recipe.splits
        recipe = replace(recipe, steps=steps, splits=splits, seed=seed)
        train(recipe, corpus, stage.folder, stage.checkpoints / "cascade.pt")
    else:
        raise UsageError(f'no recipe "{name}"; give {", ".join(RECIPES)} or a paper-... name')
