"""Our Table 1 of Thomas et al.: the R-CNN and a contour detector on the same simulated scenes.

python bench/paper_table_1.py CORPUS [--model paper-rcnn] [--split test] [--scenes 2000]
"""

import argparse
from pathlib import Path

import numpy as np

from edgewhale.annotations.corpus import Corpus
from edgewhale.detection.call import Call
from edgewhale.detection.models import load_model
from edgewhale.detection.paper.detector import finder_of
from edgewhale.detection.paper.features import THOMAS
from edgewhale.evaluation.coco import box_precision
from edgewhale.evaluation.scores import LOWEST_SCORE
from edgewhale.evaluation.text import aligned
from edgewhale.training.paper.contours import ContourDetector
from edgewhale.training.paper.scenes import KINDS, TEST_SNR_DB, Scenes

TEMPLATE_SCENES = 3000


def rcnn_of(model):
    finder = finder_of(model)

    def detect(samples):
        found = finder(THOMAS.power(samples[None]), [LOWEST_SCORE] * len(KINDS))
        return [(each.call_type.kind, each.score, each.box) for each in found]

    return detect


def rows(name, detect, scenes):
    def calls(samples):
        return [
            Call(
                1, *kind.split("."), score, box.start_s, box.end_s, box.low_hz, box.high_hz, 0, name
            )
            for kind, score, box in detect(samples)
            if score >= LOWEST_SCORE
        ]

    scores = box_precision([(scene.labels, calls(scene.samples)) for scene in scenes])
    table = {
        species: (each.at_half, each.mean, each.recall_at_half, each.recall_mean)
        for species, each in scores.items()
    }
    counts = {species: each.boxes for species, each in scores.items()}
    table["overall"], counts["overall"] = np.mean(list(table.values()), 0), sum(counts.values())
    return [
        [name, species, str(counts[species]), *(f"{100 * value:.1f}" for value in values)]
        for species, values in table.items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="paper-rcnn")
    parser.add_argument("--split", default="test")
    parser.add_argument("--scenes", type=int, default=2000)
    arguments = parser.parse_args()
    corpus, model = Corpus(arguments.corpus), load_model(arguments.model)
    training, held_out = Scenes(corpus, "train"), Scenes(corpus, arguments.split)
    rng = np.random.default_rng(1)
    contours = ContourDetector(training.for_testing(rng) for _ in range(TEMPLATE_SCENES))
    scenes = [held_out.for_testing(rng) for _ in range(arguments.scenes)]
    print(
        f"Simulated calls, {TEST_SNR_DB[0]:g} to {TEST_SNR_DB[1]:g} dB in their band, "
        f"in {len(scenes)} five-second scenes of {arguments.split} noise"
    )
    headings = ["detector", "species", "boxes", "AP@.5", "mAP@[.5:.95]", "AR@.5", "mAR@[.5:.95]"]
    table = [*rows(model.id, rcnn_of(model), scenes), *rows("contours", contours, scenes)]
    print("\n".join(aligned([headings, *table])))


if __name__ == "__main__":
    main()
