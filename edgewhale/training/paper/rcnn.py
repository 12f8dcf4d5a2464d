"""Thomas et al.'s R-CNN, from torchvision's parts: backbone with FPN, RPN, RoIAlign and heads."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import resnet50
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import (
    RegionProposalNetwork,
    RPNHead,
    concat_box_prediction_layers,
)
from torchvision.models.resnet import BasicBlock
from torchvision.ops import Conv2dNormActivation, MultiScaleRoIAlign, roi_align
from torchvision.ops.feature_pyramid_network import ExtraFPNBlock

from edgewhale.detection.paper.features import ROWS, THOMAS
from edgewhale.training.paper.scenes import KINDS

# The image is the picture made four times as tall, so that the pyramid's finest level, whose
# stride is 4, keeps every row. Its width is padded to a multiple of the coarsest stride.
_STRETCH = 4
_HEIGHT, _WIDTH = ROWS * _STRETCH, 80
_TO_IMAGE = torch.tensor([1.0, _STRETCH, 1.0, _STRETCH])
_CANONICAL_SIZE, _CANONICAL_LEVEL = 80, 4


class _NoExtraLevel(ExtraFPNBlock):  # type: ignore[misc]
    def forward(
        self, results: list[Tensor], x: list[Tensor], names: list[str]
    ) -> tuple[list[Tensor], list[str]]:
        return results, names


def _small_backbone() -> nn.Module:
    def stage(inputs: int, outputs: int) -> nn.Module:
        halve = Conv2dNormActivation(inputs, outputs, stride=2)
        return nn.Sequential(halve, BasicBlock(outputs, outputs))

    stem = nn.Sequential(
        nn.AvgPool2d((_STRETCH, 1)),
        Conv2dNormActivation(3, 16, (3, 5), stride=(1, 2)),
        Conv2dNormActivation(16, 32, stride=(1, 2)),
        BasicBlock(32, 32),
    )
    body = nn.Sequential(OrderedDict(a=stem, b=stage(32, 64), c=stage(64, 96)))
    levels = {"a": "0", "b": "1", "c": "2"}
    backbone: nn.Module = BackboneWithFPN(body, levels, [32, 64, 96], 48, _NoExtraLevel())
    return backbone


def _resnet50_backbone() -> nn.Module:
    levels = {f"layer{level + 1}": str(level) for level in range(4)}
    body = resnet50(zero_init_residual=True)
    backbone: nn.Module = BackboneWithFPN(
        body, levels, [256, 512, 1024, 2048], 256, _NoExtraLevel()
    )
    return backbone


@dataclass(frozen=True)
class Size:
    backbone: Callable[[], nn.Module]
    levels: int
    features: int
    pooled: int
    hidden: int
    proposals: int
    """Regions of each block that reach the heads."""
    sampled: int
    """Regions of each block that the heads train on."""
    batch: int
    rate: float
    adam: bool = False


BACKBONES = {
    "small": Size(
        _small_backbone,
        3,
        features=48,
        pooled=5,
        hidden=192,
        proposals=24,
        sampled=24,
        batch=8,
        rate=2e-3,
    ),
    "resnet50": Size(
        _resnet50_backbone,
        4,
        256,
        pooled=7,
        hidden=1024,
        proposals=1000,
        sampled=64,
        batch=4,
        rate=5e-4,
        # Muon works in bfloat16. Where that is emulated, a step would take two minutes.
        adam=True,
    ),
}


class Rcnn(nn.Module):
    """Boxes are (left frame, low row, right frame, high row) of `rcnn_picture`.

    `losses` are torchvision's. Its inference goes image by image, with shapes that depend on the
    data, so `forward` takes the same steps with fixed shapes and a batch runs as one ONNX graph.
    """

    def __init__(self, backbone: str = "small") -> None:
        super().__init__()
        self.size = size = BACKBONES[backbone]
        self.backbone = size.backbone()
        anchors = AnchorGenerator(
            sizes=((14, 22), (30, 42), (56, 76), (100, 128))[: size.levels],
            aspect_ratios=((0.2, 0.6, 1.8),) * size.levels,
        )
        before = {"training": 4 * size.proposals, "testing": 4 * size.proposals}
        after = {"training": 2 * size.proposals, "testing": size.proposals}
        self.rpn = RegionProposalNetwork(
            anchors, RPNHead(size.features, 6), 0.6, 0.3, 128, 0.5, before, after, nms_thresh=0.7
        )
        self.heads = RoIHeads(
            MultiScaleRoIAlign(
                [str(level) for level in range(size.levels)],
                size.pooled,
                sampling_ratio=1,
                canonical_scale=_CANONICAL_SIZE,
                canonical_level=_CANONICAL_LEVEL,
            ),
            TwoMLPHead(size.features * size.pooled**2, size.hidden),
            FastRCNNPredictor(size.hidden, 1 + len(KINDS)),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=size.sampled,
            positive_fraction=0.4,
            bbox_reg_weights=None,
            score_thresh=0.0,
            nms_thresh=0.5,
            detections_per_img=100,
        )

    def pyramid(self, pictures: Tensor) -> tuple[ImageList, dict[str, Tensor]]:
        # A backbone reads three planes. The second drops steady tones; the third tells a
        # convolution how high it is, which is most of what parts one species from another.
        changes = 2 * (pictures - pictures.mean(dim=2, keepdim=True))
        height = torch.linspace(-1, 2, ROWS)[:, None].expand_as(pictures)
        planes = torch.stack([pictures, changes, height], dim=1)
        planes = functional.pad(planes, (0, _WIDTH - THOMAS.frames))
        images = functional.interpolate(planes, scale_factor=(_STRETCH, 1))
        levels = self.backbone(images.contiguous(memory_format=torch.channels_last))
        sizes = [(_HEIGHT, THOMAS.frames)] * len(pictures)
        return ImageList(images, sizes), {name: level.float() for name, level in levels.items()}

    def losses(
        self, pictures: Tensor, boxes: Sequence[Tensor], kinds: Sequence[Tensor]
    ) -> dict[str, Tensor]:
        """`kinds` are indices in `KINDS`."""
        images, levels = self.pyramid(pictures)
        targets = [
            {"boxes": box * _TO_IMAGE, "labels": kind + 1}
            for box, kind in zip(boxes, kinds, strict=True)
        ]
        # bfloat16 is too coarse for the corners of boxes.
        with torch.autocast("cpu", enabled=False):
            proposals, rpn_losses = self.rpn(images, levels, targets)
            _, head_losses = self.heads(levels, proposals, images.image_sizes, targets)
        return {**rpn_losses, **head_losses}

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Scores `(n, kinds, regions)`, 0 where suppressed, and boxes `(n, kinds, regions, 4)`."""
        images, levels = self.pyramid(pictures)
        regions = self.propose(images, list(levels.values()))
        pooled = self.pool(list(levels.values()), regions)
        logits, shifts = self.heads.box_predictor(self.heads.box_head(pooled))
        boxes = _clipped(self.heads.box_coder.decode_single(shifts, regions.reshape(-1, 4)))
        count = self.size.proposals
        boxes = boxes.reshape(-1, count, 1 + len(KINDS), 4).transpose(1, 2)[:, 1:]
        scores = logits.softmax(dim=1).reshape(-1, count, 1 + len(KINDS)).transpose(1, 2)[:, 1:]
        scores, boxes = _best(scores, boxes, min(count, 50))
        return _suppressed(scores, boxes, self.heads.nms_thresh), boxes / _TO_IMAGE

    def propose(self, images: ImageList, levels: list[Tensor]) -> Tensor:
        one_image = ImageList(images.tensors, images.image_sizes[:1])
        anchors = self.rpn.anchor_generator(one_image, levels)[0]
        logits, shifts = concat_box_prediction_layers(*self.rpn.head(levels))
        count = len(anchors)
        logits, order = logits.reshape(-1, count).topk(min(4 * self.size.proposals, 2000))
        shifts = shifts.reshape(-1, count, 4).gather(1, order[..., None].expand(-1, -1, 4))
        boxes = self.rpn.box_coder.decode_single(shifts.reshape(-1, 4), anchors[order.flatten()])
        boxes = _clipped(boxes).reshape(shifts.shape)
        # Ranks stand in for scores, so that no two tie and every runtime picks the same regions.
        ranks = torch.arange(order.shape[1], 0, -1, dtype=torch.float32).expand_as(logits)
        merit = _suppressed(ranks, boxes, self.rpn.nms_thresh) + ranks / order.shape[1] / 2
        return _best(merit, boxes, self.size.proposals)[1]

    def pool(self, levels: list[Tensor], regions: Tensor) -> Tensor:
        """RoIAlign of each region from the level that suits its size, as `MultiScaleRoIAlign`."""
        image = torch.ones_like(regions[..., :1]).cumsum(dim=0) - 1
        rois = torch.cat([image, regions], dim=2).reshape(-1, 5)
        side = ((rois[:, 3] - rois[:, 1]) * (rois[:, 4] - rois[:, 2])).sqrt()[:, None, None, None]
        pooled: Tensor = roi_align(levels[0], rois, self.size.pooled, 1 / 4, 1)
        for power, level in enumerate(levels[1:], start=3):
            coarser = roi_align(level, rois, self.size.pooled, 1 / 2**power, 1)
            suits = side >= _CANONICAL_SIZE * 2.0 ** (power - _CANONICAL_LEVEL)
            pooled = torch.where(suits, coarser, pooled)
        return pooled


def _clipped(boxes: Tensor) -> Tensor:
    limits = torch.tensor([THOMAS.frames, _HEIGHT] * 2, dtype=torch.float32)
    return torch.minimum(boxes.reshape(-1, 4).clamp(min=0), limits)


def _best(scores: Tensor, boxes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    scores, order = scores.topk(count)
    return scores, boxes.gather(boxes.dim() - 2, torch.stack([order] * 4, dim=-1))


def _suppressed(scores: Tensor, boxes: Tensor, limit: float) -> Tensor:
    """Zero the score of each box that overlaps a better one. Boxes come best first."""
    left, low, right, high = (side[..., None] for side in boxes.unbind(-1))
    across = torch.minimum(right, right.transpose(-1, -2)) - torch.maximum(
        left, left.transpose(-1, -2)
    )
    up = torch.minimum(high, high.transpose(-1, -2)) - torch.maximum(low, low.transpose(-1, -2))
    shared, area = across.relu() * up.relu(), (right - left) * (high - low)
    excess = (shared - limit * (area + area.transpose(-1, -2) - shared)).triu(diagonal=1)
    return scores * (excess.amax(dim=-2) <= 0)
