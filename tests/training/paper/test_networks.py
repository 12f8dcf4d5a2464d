import pytest
import torch
from torch import nn

from edgewhale.training.paper.networks import Classifier, Dae, Dncnn, LinearDncnn
from edgewhale.training.paper.rcnn import Rcnn


def layers(network):
    def name(layer):
        match layer:
            case nn.Conv2d(kernel_size=(3, 3), padding=(1, 1), stride=(1, 1)):
                return f"conv{layer.out_channels}"
            case nn.Linear():
                return f"dense{layer.out_features}"
            case nn.MaxPool2d(kernel_size=2):
                return "pool"
            case nn.Upsample(scale_factor=2):
                return "up"
            case nn.Dropout():
                return f"dropout{layer.p}"
        return {nn.ReLU: "relu", nn.BatchNorm2d: "norm", nn.Flatten: "flatten"}[type(layer)]

    return " ".join(map(name, network.layers))


def weights(network):
    return sum(weight.numel() for weight in network.parameters())


def test_the_cnn_has_the_published_layers():
    assert layers(Classifier()) == (
        "conv32 pool relu conv64 pool relu conv128 pool relu dropout0.5 flatten "
        "dense200 relu dense50 relu dense3"
    )
    assert weights(Classifier()) == 2_970_275


def test_the_dae_has_the_published_layers():
    assert layers(Dae()) == "conv32 pool relu " * 3 + "conv32 relu up " * 3 + "conv1"
    assert weights(Dae()) == 46_849
    assert Dae()(torch.rand(1, 55, 128)).shape == (1, 55, 128)


@pytest.mark.parametrize("form", [Dncnn, LinearDncnn])
def test_the_dncnn_has_the_published_layers(form):
    assert layers(form()) == "conv64 relu " + "conv64 norm relu " * 15 + "conv1"
    assert weights(form()) == 556_096


def test_a_dncnn_that_predicts_no_residual_gives_the_log_spectrogram_in_either_form():
    levels = torch.rand(1, 8, 8)
    levels[0, 0, :2] = torch.tensor([0.0, 1.0])
    torch.testing.assert_close(Dncnn().eval()(levels), levels)
    torch.testing.assert_close(LinearDncnn().eval()(1e-6 ** (1 - levels)), levels)


def test_the_rcnn_keeps_its_size_on_either_backbone():
    assert weights(Rcnn("small")) == 705_692
    with torch.device("meta"):
        published = Rcnn("resnet50")
    assert weights(published.backbone.body) == 23_508_032  # ResNet-50 without its last layer.
    assert (published.backbone.out_channels, published.size.proposals) == (256, 1000)
    assert weights(published) == 41_376_636


@torch.no_grad()
def test_the_batched_rcnn_proposes_and_pools_as_torchvision_does():
    torch.manual_seed(0)
    network = Rcnn().eval()
    images, levels = network.pyramid(torch.randn(3, 64, 75))
    regions = network.propose(images, list(levels.values()))
    theirs, _ = network.rpn(images, levels)
    torch.testing.assert_close(regions[:, 0], torch.stack([boxes[0] for boxes in theirs]))
    corners = 30 * torch.rand(3, 24, 2)
    regions = torch.cat([corners, corners + 4 + torch.rand(3, 24, 2) * torch.tensor([40, 220])], 2)
    expected = network.heads.box_roi_pool(levels, list(regions), images.image_sizes)
    torch.testing.assert_close(network.pool(list(levels.values()), regions), expected)
