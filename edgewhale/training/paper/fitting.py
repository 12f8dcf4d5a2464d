"""A run of training: many networks, each with its own checkpoint and its own random numbers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import structlog
from torch import Tensor, nn

from edgewhale.synthesis.sound import Rng
from edgewhale.training.optimise import optimise

Losses = Callable[[Rng], Mapping[str, Tensor]]


@dataclass(frozen=True)
class Run:
    folder: Path
    seed: int = 0

    def fit(
        self,
        name: str,
        network: nn.Module,
        losses: Losses,
        steps: int,
        rate: float,
        adam: bool = False,
    ) -> None:
        """Train the network, or take it from its checkpoint."""
        checkpoint = self.folder / f"{name}-{steps}-steps-seed-{self.seed}.pt"
        # A resumed run must not see the first run's examples again.
        rng = np.random.default_rng(None if checkpoint.exists() else [self.seed, *name.encode()])
        with structlog.contextvars.bound_contextvars(network=name):
            optimise(network, lambda: losses(rng), steps, rate, checkpoint, adam)
