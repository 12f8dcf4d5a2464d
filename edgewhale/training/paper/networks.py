"""Vickers et al.'s three networks. Each takes spectrograms shaped `(n, frames, bins)`."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgewhale.arrays import Floats
from edgewhale.detection.paper.features import VICKERS, unit_linear, unit_log

CLASSES = ("none", "right.upcall", "right.gunshot")

# A call moves the 0-to-1 feature by a few hundredths. This fixed map, which the first layer could
# as well have learned, lets training get going in minutes.
_CENTRE, _GAIN = 0.65, 6.0


def _convolution(inputs: int, outputs: int, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)


def _shrinking(*widths: int) -> list[nn.Module]:
    # Pooling commutes with ReLU, which then has a quarter of the work.
    return [
        layer
        for inputs, outputs in zip((1, *widths), widths, strict=False)
        for layer in (_convolution(inputs, outputs), nn.MaxPool2d(2), nn.ReLU())
    ]


def _padded_image(features: Tensor) -> Tensor:
    """55 frames become 56, which halves three times."""
    return functional.pad((features - _CENTRE) * _GAIN, (0, 0, 0, 1))[:, None]


class Classifier(nn.Module):
    """Gives a logit for each of `CLASSES`."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *_shrinking(32, 64, 128),
            nn.Dropout(0.5),
            nn.Flatten(),
            nn.Linear(128 * 7 * 16, 200),
            nn.ReLU(),
            nn.Linear(200, 50),
            nn.ReLU(),
            nn.Linear(50, len(CLASSES)),
        )

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.layers(_padded_image(features))
        return logits.float()


class Denoiser(nn.Module):
    """Estimates the clean recording's 0-to-1 log spectrogram."""

    linear = False
    """Whether it reads `unit_linear` features, not `unit_log`."""

    patch: int | None = None
    """The side of the squares that it trains on, if not on whole blocks."""

    def features(self, power: Floats) -> Tensor:
        return torch.from_numpy(unit_linear(power) if self.linear else unit_log(power))

    def loss(self, noisy: Tensor, clean: Tensor) -> Tensor:
        raise NotImplementedError


class Dae(Denoiser):
    def __init__(self) -> None:
        super().__init__()
        growing = [
            layer
            for _ in range(3)
            for layer in (_convolution(32, 32), nn.ReLU(), nn.Upsample(scale_factor=2))
        ]
        self.layers = nn.Sequential(*_shrinking(32, 32, 32), *growing, _convolution(32, 1))

    def forward(self, noisy: Tensor) -> Tensor:
        return self._logits(noisy).sigmoid()

    def loss(self, noisy: Tensor, clean: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(self._logits(noisy), clean)

    def _logits(self, noisy: Tensor) -> Tensor:
        logits: Tensor = self.layers(_padded_image(noisy))
        return logits[:, 0, : VICKERS.frames].float()


class Dncnn(Denoiser):
    """Predicts the residual of the log spectrogram, and subtracts it."""

    patch = 40

    def __init__(self) -> None:
        super().__init__()
        middle = [
            layer
            for _ in range(15)
            for layer in (_convolution(64, 64, bias=False), nn.BatchNorm2d(64), nn.ReLU(True))
        ]
        last = _convolution(64, 1, bias=False)
        nn.init.zeros_(last.weight)
        self.layers = nn.Sequential(_convolution(1, 64), nn.ReLU(True), *middle, last)

    def forward(self, noisy: Tensor) -> Tensor:
        return self._estimate(noisy)

    def loss(self, noisy: Tensor, clean: Tensor) -> Tensor:
        return functional.mse_loss(self._estimate(noisy), clean)

    def _estimate(self, noisy: Tensor) -> Tensor:
        image = (noisy if self.linear else noisy - _CENTRE)[:, None] * _GAIN
        residual: Tensor = self.layers(image)
        return noisy - residual[:, 0].float() / _GAIN


class LinearDncnn(Dncnn):
    """Subtracts the residual from linear power, and takes the log afterwards."""

    linear = True

    def forward(self, noisy: Tensor) -> Tensor:
        # An estimate can fall below zero, where it has no log: allow 20 dB of suppression.
        levels = torch.maximum(self._estimate(noisy), noisy / 100 + 1e-20).log()
        levels = levels - levels.amin((1, 2), keepdim=True)
        return levels / (levels.amax((1, 2), keepdim=True) + 1e-20)


DENOISERS: dict[str, type[Denoiser]] = {"dae": Dae, "dncnn": Dncnn, "dncnn-linear": LinearDncnn}
