"""What the papers' networks find in a batch of blocks, each block taken by itself."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from edgewhale.arrays import Floats
from edgewhale.detection.manifest import BlockClassifier, CallType
from edgewhale.detection.network import Network
from edgewhale.detection.paper import features
from edgewhale.detection.paper.boxes import Box, loudest_box


class Finding(NamedTuple):
    block: int
    call_type: CallType
    score: float
    box: Box


class Finder(Protocol):
    layout: features.Layout
    wait_s: float
    """How far past a call's end blocks must reach for one of them to have had a good view."""
    edge_s: float
    """A box that comes this near the block's edge may be only part of its call."""

    def __call__(self, power: Floats, least: Sequence[float]) -> Iterator[Finding]:
        """Whatever in `(n, frames, bins)` reaches the least score for its call type."""


class ClassFinder:
    """Vickers et al.: denoise, then classify. They give no box, so it is measured."""

    layout = features.VICKERS
    wait_s, edge_s = 0.7, 0.05

    def __init__(
        self, design: BlockClassifier, types: Sequence[CallType], networks: Mapping[str, Network]
    ) -> None:
        self._design, self._types, self._networks = design, types, networks

    def features(self, power: Floats) -> Floats:
        linear = self._design.denoiser == "linear"
        return features.unit_linear(power) if linear else features.unit_log(power)

    def denoised(self, noisy: Floats) -> Floats:
        return self._networks["denoiser"](noisy)[0] if self._design.denoiser else noisy

    def probabilities(self, denoised: Floats) -> Floats:
        """`(n, 1 + call types)`, with no whale first."""
        # In single precision every clear call would score exactly 1.
        logits = self._networks["classifier"](denoised)[0].astype(float)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        shares: Floats = odds / odds.sum(axis=1, keepdims=True)
        return shares

    def __call__(self, power: Floats, least: Sequence[float]) -> Iterator[Finding]:
        scores = self.probabilities(self.denoised(self.features(power)))[:, 1:]
        for block, index in np.argwhere(scores >= least).tolist():
            call_type = self._types[index]
            box = loudest_box(self.layout, power[block], call_type.low_hz, call_type.high_hz)
            yield Finding(block, call_type, float(scores[block, index]), box)


class RegionFinder:
    """Thomas et al.: the R-CNN gives scored boxes."""

    layout = features.THOMAS
    wait_s, edge_s = 0.6, 0.25

    def __init__(self, types: Sequence[CallType], networks: Mapping[str, Network]) -> None:
        self._types, self._network = types, networks["rcnn"]

    def __call__(self, power: Floats, least: Sequence[float]) -> Iterator[Finding]:
        scores, placed = self._network(features.rcnn_picture(power))
        boxes = features.from_picture(placed)
        real = (scores > 0) & (boxes[..., 2:] > boxes[..., :2]).all(axis=-1)
        passed = real & (scores >= np.array(least)[:, None])
        for block, index, region in np.argwhere(passed).tolist():
            at = block, index, region
            yield Finding(block, self._types[index], float(scores[at]), Box(*boxes[at].tolist()))
