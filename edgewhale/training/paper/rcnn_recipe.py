"""Training the R-CNN on scenes made as they are needed."""

import numpy as np
import torch
from torch import Tensor

from edgewhale.annotations.labels import Label
from edgewhale.arrays import Floats
from edgewhale.detection.paper.features import THOMAS, rcnn_picture, to_picture
from edgewhale.synthesis.sound import Rng, wander
from edgewhale.training.paper.fitting import Run
from edgewhale.training.paper.rcnn import Rcnn
from edgewhale.training.paper.scenes import KINDS, Scenes, cut_to

STEPS = 14000


def fit_rcnn(scenes: Scenes, backbone: str, steps: int, run: Run) -> Rcnn:
    torch.manual_seed(run.seed)
    network = Rcnn(backbone)

    def losses(rng: Rng) -> dict[str, Tensor]:
        examples = [_example(rng, scenes) for _ in range(network.size.batch)]
        pictures = torch.from_numpy(np.stack([picture for picture, _ in examples]))
        boxes = [_boxes(labels) for _, labels in examples]
        kinds = [
            torch.tensor([KINDS.index(label.kind) for label in labels], dtype=torch.int64)
            for _, labels in examples
        ]
        return network.losses(pictures, boxes, kinds)

    run.fit(f"rcnn-{backbone}", network, losses, steps, network.size.rate, network.size.adam)
    return network


def _example(rng: Rng, scenes: Scenes) -> tuple[Floats, list[Label]]:
    scene = scenes.for_training(rng)
    samples, labels = scene.samples, scene.labels
    if rng.random() < 0.06:  # A short clip, or the start of a drop-out.
        seconds = rng.uniform(1.5, 4.5)
        samples[round(seconds * THOMAS.rate_hz) :] = 0
        labels = cut_to(labels, seconds)
    power, _ = THOMAS.mended_power(samples[None])
    return rcnn_picture(power * _recorder(rng))[0], [label for label in labels if label.sure]


def _recorder(rng: Rng) -> Floats:
    """A gain in power for each bin: a tilt, a ripple, and at times a slow source's upper limit."""
    hz = np.arange(THOMAS.bins) * THOMAS.bin_hz
    gain_db = rng.normal(0, 3) * np.log2(1 + hz / 10) + 2 * wander(rng, len(hz), 12)
    if rng.random() < 0.2:
        rate_hz = rng.choice([250, 400, 500, 1000])
        gain_db -= 80 * ((hz / rate_hz - 0.43) / 0.07).clip(0, 1) ** 2
    return np.asarray(10 ** (gain_db / 10), np.float32)


def _boxes(labels: list[Label]) -> Tensor:
    boxes = [(each.start_s, each.low_hz, each.end_s, each.high_hz) for each in labels]
    return torch.from_numpy(to_picture(np.array(boxes, np.float32).reshape(-1, 4)))
