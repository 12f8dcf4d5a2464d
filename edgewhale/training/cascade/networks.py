"""The proposer and the verifier.

Both are trained with batch normalisation, which `fold` then merges into the convolutions. A
folded network has the same weights, by name, as its ONNX file.
"""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from edgewhale.detection.cascade.detector import OVERLAP_FRAMES, STEP_FRAMES
from edgewhale.detection.manifest import Cascade

Pair = tuple[int, int]
M = TypeVar("M", bound=nn.Module)


class Conv(nn.Module):
    """A convolution over `(time, frequency)`, without its activation."""

    def __init__(self, before: int, after: int, kernel: Pair, stride: Pair, padding: Pair) -> None:
        super().__init__()
        self.conv = nn.Conv2d(before, after, kernel, stride, padding, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(after, momentum=0.03)

    def forward(self, x: Tensor) -> Tensor:
        normalised: Tensor = self.norm(self.conv(x))
        return normalised


def layer(
    before: int, after: int, kernel: Pair = (3, 3), stride: Pair = (1, 1), padding: Pair = (1, 1)
) -> nn.Module:
    return nn.Sequential(Conv(before, after, kernel, stride, padding), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = Conv(width, width, (3, 3), (1, 1), (1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.branch(x))


def fold(network: M) -> M:
    folded = copy.deepcopy(network).eval()
    for module in folded.modules():
        if isinstance(module, Conv) and isinstance(module.norm, nn.BatchNorm2d):
            module.conv, module.norm = fuse_conv_bn_eval(module.conv, module.norm), nn.Identity()
    return folded


def picture(levels: Tensor) -> Tensor:
    """`(n, frames, bins)` as one-channel images, in the layout that trains fastest."""
    return levels[..., None].permute(0, 3, 1, 2)


class Proposer(nn.Module):
    """It pads nothing in time, so a stream cut anywhere gives the same numbers."""

    def __init__(self, design: Cascade, types: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            layer(1, 16, (4, 4), (2, 2), (0, 1)),
            layer(16, 16, (3, 3), (1, 2), (0, 1)),
            layer(16, 32, (3, 3), (2, 2), (0, 1)),
            layer(32, design.embedding, (1, design.front_end.bins // 8), padding=(0, 0)),
        )
        self.hidden = layer(design.embedding, 64, (design.proposer_steps, 1), padding=(0, 0))
        self.heat = nn.Linear(64, types)
        nn.init.constant_(self.heat.bias, -4)

    def embed(self, frames: Tensor) -> Tensor:
        """`(n, overlap + 4 * steps, bins)` to `(n, steps, embedding)`. Silence gives zeros."""
        middle = frames.shape[2] // 2
        probe = frames[:, None, :, middle]
        heard = functional.max_pool1d(probe, OVERLAP_FRAMES + STEP_FRAMES, STEP_FRAMES) > 0
        embeddings: Tensor = self.encoder(picture(frames)).flatten(2) * heard
        return embeddings.transpose(1, 2)

    def logits(self, trail: Tensor) -> Tensor:
        hidden = self.hidden(trail[:, :, None].permute(0, 3, 1, 2))
        logits: Tensor = self.heat(hidden.flatten(2).transpose(1, 2))
        return logits

    def forward(self, frames: Tensor, trail: Tensor) -> tuple[Tensor, Tensor]:
        embeddings = self.embed(frames)
        return embeddings, self.logits(torch.cat([trail, embeddings], dim=1)).sigmoid()


class _Context(nn.Module):
    """Sums up the half minute before a proposal, and how much of it sounded the same."""

    size = 112

    def __init__(self, design: Cascade) -> None:
        super().__init__()
        self.describe = Conv(design.embedding, 31, (5, 1), (1, 1), (0, 0))
        self.gather = nn.Sequential(
            layer(32, 32, (4, 1), (2, 1), (1, 0)), layer(32, 32, (4, 1), (2, 1), (1, 0))
        )
        self.order = nn.Linear(32 * ((design.trail_steps - 4) // 4), 48)

    def forward(self, trail: Tensor) -> Tensor:
        moments = self.describe(trail[:, :, None].permute(0, 3, 1, 2))
        directions = moments * torch.rsqrt(moments.square().sum(dim=1, keepdim=True) + 1)
        likeness = (directions * directions[:, :, -1:]).sum(dim=1, keepdim=True)
        both = torch.cat([moments.relu(), (8 * likeness.relu() ** 3).to(moments.dtype)], dim=1)
        gathered = self.gather(both).flatten(2)
        earlier = gathered[:, :, :-2]
        summary = [self.order(gathered.flatten(1)).relu(), earlier.amax(dim=2), earlier.mean(dim=2)]
        return torch.cat(summary, dim=1)


class Verifier(nn.Module):
    def __init__(self, design: Cascade, types: int) -> None:
        super().__init__()
        first, second, third = design.widths
        self.patch = nn.Sequential(
            layer(1, 16, (3, 5), (1, 2), (1, 2)),
            layer(16, first, stride=(2, 2)),
            _Residual(first),
            layer(first, second, stride=(2, 2)),
            _Residual(second),
            layer(second, third, stride=(2, 2)),
            nn.Flatten(),
            nn.Dropout(0.05),
            nn.Linear(third * (design.patch_frames // 8) * (design.front_end.bins // 16), 128),
            nn.ReLU(),
        )
        self.context = _Context(design)
        # The strides blur frequency, and a tone's box is only two bins high.
        self.spectrum = nn.Linear(design.front_end.bins, 64)
        self.hidden = nn.Linear(128 + 64 + _Context.size, 160)
        self.score = nn.Linear(160, types)
        self.box = nn.Linear(160, 4 * types)

    def logits(self, patch: Tensor, trail: Tensor) -> tuple[Tensor, Tensor]:
        """Logits `(n, types)`, and boxes `(n, types, 4)`: start, end, low and high."""
        early = patch[:, : patch.shape[1] * 5 // 8].mean(dim=1)
        spectrum = self.spectrum(early - early.mean(dim=1, keepdim=True)).relu()
        seen = [self.patch(picture(patch)), spectrum, self.context(trail)]
        hidden = self.hidden(torch.cat(seen, dim=1)).relu().float()
        with torch.autocast("cpu", enabled=False):
            logits, raw = self.score(hidden), 0.3 * self.box(hidden)
        end_s, *logs = raw.reshape(-1, logits.shape[1], 4).unbind(2)
        seconds, low_hz, width_hz = (value.clamp(-3, 6).exp() for value in logs)
        return logits, torch.stack([end_s - seconds, end_s, low_hz, low_hz + width_hz], dim=2)

    def start_from(self, boxes: Tensor) -> None:
        """Make these `(types, 4)` boxes the first guess."""
        start_s, end_s, low_hz, high_hz = boxes.T
        raw = [end_s, (end_s - start_s).log(), low_hz.log(), (high_hz - low_hz).log()]
        self.box.bias.data = torch.stack(raw, dim=1).flatten() / 0.3

    def forward(self, patch: Tensor, trail: Tensor) -> tuple[Tensor, Tensor]:
        logits, boxes = self.logits(patch, trail)
        return logits.sigmoid(), boxes


class Networks(nn.Module):
    def __init__(self, design: Cascade, types: int) -> None:
        super().__init__()
        self.proposer = Proposer(design, types)
        self.verifier = Verifier(design, types)
