"""The denoising autoencoder that cleans the operator's picture.

It is taught to keep song as well as calls. One that kept only upcalls would draw an upcall
wherever it was in doubt, and hide what tells a humpback from a right whale.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edgewhale.arrays import Floats
from edgewhale.audio.resample import resample
from edgewhale.detection.cascade.levels import MAX_LEVEL, whole_levels
from edgewhale.detection.manifest import FrontEnd
from edgewhale.detection.spectrogram import hann, power_frames
from edgewhale.synthesis import confusers, noise
from edgewhale.synthesis.scenes import scatter_calls
from edgewhale.synthesis.sound import RATE_HZ, Rng, log_uniform, one_of
from edgewhale.training.cascade.library import Track
from edgewhale.training.cascade.networks import fold, layer, picture
from edgewhale.training.cascade.recipes import Recipe
from edgewhale.training.export import export_onnx
from edgewhale.training.optimise import optimise

_FRAMES = 192
_SCENES = 4


class Denoiser(nn.Module):
    """It can only take away: the output is the input under a mask."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = layer(1, 16)
        self.coarse = nn.Sequential(
            layer(16, 32, stride=(2, 2)), layer(32, 32, (5, 5), padding=(2, 2)), layer(32, 16)
        )
        self.mask = nn.Conv2d(16, 1, 3, padding=1)

    def forward(self, levels: Tensor) -> Tensor:
        """`(n, frames, bins)`, with an even number of each, to the same."""
        fine = self.fine(picture(levels))
        both = fine + functional.interpolate(self.coarse(fine), scale_factor=2.0)
        return levels * torch.sigmoid(self.mask(both)[:, 0])


def train_denoiser(recipe: Recipe, tracks: Sequence[Track], steps: int) -> Denoiser:
    rng = np.random.default_rng(recipe.seed)
    backgrounds = [track.samples for track in tracks if track.steady and not track.labels]
    denoiser = Denoiser()

    def losses() -> dict[str, Tensor]:
        pairs = [_pair(rng, recipe, backgrounds) for _ in range(_SCENES)]
        noisy, clean = torch.from_numpy(np.array(pairs)).unbind(1)
        return {"denoiser": functional.mse_loss(denoiser(noisy).float(), clean)}

    optimise(denoiser, losses, steps, recipe.rate)
    return denoiser


def write_denoiser(folder: Path, denoiser: Denoiser, front_end: FrontEnd) -> None:
    example = {"levels": torch.rand(1, 16, front_end.bins)}
    free_axes = {"levels": [0, 1], "clean": [0, 1]}
    export_onnx(fold(denoiser), example, ["clean"], folder / "denoiser.onnx", free_axes)


def _pair(rng: Rng, recipe: Recipe, backgrounds: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The levels of a scene, and what its animals alone would show over the same floor."""
    front_end = recipe.design.front_end
    length = (_FRAMES - 1) * front_end.hop + front_end.window
    background = noise.white(rng, length)
    if backgrounds and len(real := one_of(rng, backgrounds)) > length:
        background = real[rng.integers(len(real) - length) :][:length]
    scene, _ = scatter_calls(rng, background, front_end.rate_hz, recipe.kinds, (-4, 15), (0.3, 3))
    if rng.random() < 0.4:
        song = confusers.song(rng, length * RATE_HZ // front_end.rate_hz)
        scene += resample(song, RATE_HZ, front_end.rate_hz) * log_uniform(rng, 0.2, 2)
    both = np.stack([scene, scene - background])
    whole, animals = power_frames(both, hann(front_end.window), front_end.hop, front_end.kept_bins)
    noisy = whole_levels(front_end, scene)
    return noisy, np.log1p(np.expm1(noisy) * animals / (whole + 1e-20)).clip(0, MAX_LEVEL)
