import numpy as np
import pytest
import torch

from edgewhale.detection.files import calls_in
from edgewhale.detection.models import load_model
from edgewhale.errors import UsageError
from edgewhale.training.paper.fitting import Run
from edgewhale.training.paper.folders import same_regions
from edgewhale.training.paper.material import training_material
from edgewhale.training.paper.protocol import Condition
from edgewhale.training.paper.recipe import CONFIGURATIONS, Budget, Recipe
from edgewhale.training.paper.train import train_paper_model


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    return tmp_path_factory.mktemp("checkpoints")


@pytest.mark.parametrize(
    ("name", "networks", "species"),
    [
        ("paper-cnn", {"classifier"}, {"right"}),
        ("paper-dae", {"classifier", "denoiser"}, {"right"}),
        ("paper-dncnn", {"classifier", "denoiser"}, {"right"}),
        ("paper-dncnn-linear-match-clean:white-5", {"classifier", "denoiser"}, {"right"}),
        ("paper-rcnn", {"rcnn"}, {"fin", "sei", "blue"}),
        ("paper-rcnn-resnet50", {"rcnn"}, {"fin", "sei", "blue"}),
    ],
)
def test_each_architecture_trains_exports_and_detects(
    small_corpus, checkpoints, tmp_path, name, networks, species
):
    train_paper_model(name, small_corpus, tmp_path, checkpoints, effort=1e-4)
    model = load_model(tmp_path)
    assert set(model.networks) == networks
    samples = np.random.default_rng(0).standard_normal((1, 4000), np.float32)
    calls = calls_in([samples], [model], 2000, 1, min_score=0)
    assert calls
    for call in calls:
        assert call.species in species
        assert 0 <= call.start_s < call.end_s <= 2
        assert 0 <= call.low_hz < call.high_hz <= 513


def test_an_rcnns_export_may_reorder_its_regions_but_not_move_them():
    rng = np.random.default_rng(0)
    scores, boxes = rng.random((2, 5, 24)), 70 * rng.random((2, 5, 24, 4))
    assert same_regions([scores, boxes], [scores[..., ::-1], boxes[:, :, ::-1]])
    assert not same_regions([scores, boxes], [scores, boxes + 0.2])
    assert not same_regions([scores, boxes], [scores[..., ::-1], boxes])


def test_rows_share_networks_and_a_second_run_takes_them_from_checkpoints(small_corpus, tmp_path):
    material, shot = training_material(small_corpus), Condition("shot", 0)
    first, second = (Recipe(material, Budget(1, 1, 1, 1, 1), Run(tmp_path)) for _ in range(2))
    plain = first.system(CONFIGURATIONS["DAE-MATCH-CLEAN"], shot)
    vestigial = first.system(CONFIGURATIONS["DAE-MATCH-VES"], shot)
    assert plain.denoiser is vestigial.denoiser
    assert plain.classifier is first.system(CONFIGURATIONS["CLEAN"]).classifier
    assert vestigial.classifier is not plain.classifier
    again = second.system(CONFIGURATIONS["DAE-MATCH-VES"], shot)
    torch.testing.assert_close(again.classifier.state_dict(), vestigial.classifier.state_dict())


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("paper-rnn", "paper-dae-generic-ves"),
        ("paper-match", "white-5"),
        ("paper-unseen:pink-5", "tanker"),
        ("paper-cnn:white-5", "only they"),
    ],
)
def test_a_wrong_name_is_refused_with_the_right_ones(small_corpus, tmp_path, name, advice):
    with pytest.raises(UsageError, match=advice):
        train_paper_model(name, small_corpus, tmp_path, tmp_path)
