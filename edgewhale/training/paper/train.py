"""`edgewhale train paper-...`: from a name and a corpus to a model folder."""

from pathlib import Path

import numpy as np

from edgewhale.annotations.corpus import Corpus
from edgewhale.errors import UsageError
from edgewhale.training.paper.fitting import Run
from edgewhale.training.paper.folders import write_rcnn, write_system
from edgewhale.training.paper.material import training_material
from edgewhale.training.paper.protocol import CONDITIONS, NOISES, SNRS_DB
from edgewhale.training.paper.rcnn_recipe import STEPS, fit_rcnn
from edgewhale.training.paper.recipe import CONFIGURATIONS, SHIPPED, Recipe
from edgewhale.training.paper.scenes import Scenes

SHIPPED_ROWS = {
    "paper-cnn": "GENERIC",
    "paper-dae": "DAE-GENERIC-VES",
    "paper-dncnn": "DNCNN-GENERIC-VES",
}
_ROWS = SHIPPED_ROWS | {f"paper-{row.lower()}": row for row in CONFIGURATIONS}
_BACKBONES = {"paper-rcnn": "small", "paper-rcnn-resnet50": "resnet50"}


def train_paper_model(
    name: str, corpus: Corpus, out: Path, checkpoints: Path, effort: float = 1.0, seed: int = 0
) -> None:
    """`effort` scales the number of steps. A MATCH or UNSEEN row is followed by the condition
    under test, as in `paper-dae-match-ves:white-5`."""
    run = Run(checkpoints, seed)
    if name in _BACKBONES:
        _train_rcnn(name, corpus, out, run, effort)
        return
    row, _, under_test = name.partition(":")
    conditions = {str(condition): condition for condition in CONDITIONS}
    if row not in _ROWS:
        raise UsageError(f'no recipe "{row}"; give one of {", ".join([*_ROWS, *_BACKBONES])}')
    configuration = CONFIGURATIONS[_ROWS[row]]
    if under_test not in (conditions if configuration.needs_condition else [""]):
        raise UsageError(
            f'"{name}": MATCH and UNSEEN rows, and only they, end in a noise ({", ".join(NOISES)})'
            f" and an SNR ({', '.join(f'{snr_db:+d}' for snr_db in SNRS_DB)}), "
            "as in paper-dae-match-ves:white-5"
        )
    material = training_material(corpus, seed)
    recipe = Recipe(material, SHIPPED.scaled(effort), run)
    system = recipe.system(configuration, conditions.get(under_test))
    summary = f"Right whale upcalls and gunshots: Vickers et al.'s {configuration.name} system"
    examples = material.natural.samples[:2]
    write_system(out, system, examples, name.replace(":", "-"), summary, material.sources)


def _train_rcnn(name: str, corpus: Corpus, out: Path, run: Run, effort: float) -> None:
    scenes, backbone = Scenes(corpus, "train"), _BACKBONES[name]
    network = fit_rcnn(scenes, backbone, max(1, round(STEPS * effort)), run)
    rng = np.random.default_rng(run.seed)
    examples = np.stack([scenes.for_testing(rng).samples for _ in range(2)])
    summary = f"Blue, fin and sei whale calls: Thomas et al.'s R-CNN, {backbone} backbone"
    write_rcnn(out, network, examples, name, summary, scenes.sources)
