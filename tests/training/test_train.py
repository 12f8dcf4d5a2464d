from dataclasses import replace

import numpy as np
import pytest
import torch

from edgewhale.detection.cascade.detector import STEP_FRAMES
from edgewhale.detection.models import load_model
from edgewhale.errors import UsageError
from edgewhale.training.cascade.composer import Composer
from edgewhale.training.cascade.folder import read_folder
from edgewhale.training.cascade.recipes import RECIPES
from edgewhale.training.cascade.strips import CALL, NO_CALL, Strip
from edgewhale.training.cascade.train import gather
from edgewhale.training.optimise import optimise
from edgewhale.training.staging import staged
from tests.support.papers import write_corpus
from tests.support.recordings import edgewhale, save, sea


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.mark.parametrize(
    ("arguments", "non_profit"),
    [
        (["right-whale"], True),
        (["right-whale", "--without", "cape-cod", "--without", "noisex"], False),
        (["baleen"], False),
    ],
)
def test_a_model_trains_and_runs_and_states_its_terms(corpus, tmp_path, arguments, non_profit):
    out = tmp_path / "new"
    result = edgewhale("train", *arguments, "--corpus", corpus.path, "--out", out, "--effort", 1e-4)
    assert result.code == 0, result.err
    manifest = load_model(out).manifest
    assert ("cape-cod" in manifest.sources) == ("Non-profit" in manifest.terms) == non_profit
    wav = save(tmp_path / "a.wav", sea(10, [4]))
    found = edgewhale("detect", wav, "--model", out, "--min-score", 0, "--format", "jsonl").objects
    assert {call["model"] for call in found} == {load_model(out).id}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.wav", "new"]


def test_a_mistyped_source_is_refused_rather_than_trained_on(corpus, tmp_path):
    arguments = "--corpus", corpus.path, "--out", tmp_path / "new", "--without", "capecod"
    result = edgewhale("train", "right-whale", *arguments)
    assert result.code == 2
    assert 'no source "capecod"' in result.err
    assert not list(tmp_path.iterdir())


def test_no_recipe_reads_the_test_split():
    assert {split for recipe in RECIPES.values() for split in recipe.splits} <= {"train", "val"}


def test_a_partly_labelled_recording_teaches_only_the_calls_that_it_lists(corpus):
    tracks, _ = gather(RECIPES["right-whale-open"], corpus)
    assert {t.known for t in tracks if t.source == "stellwagen"} == {frozenset({"right.upcall"})}
    tracks, _ = gather(RECIPES["baleen"], corpus)
    assert {track.source for track in tracks} == {"deepship", "shipsear", "gsc"}


def test_a_strips_calls_lie_where_its_truth_says():
    recipe = replace(RECIPES["right-whale"], strip_frames=16_384)
    strip = Strip(recipe, Composer(np.random.default_rng(0), recipe, [], []))
    assert np.isfinite(strip.levels).all()
    assert (strip.truth == NO_CALL).mean() > 0.6
    in_box, before = [], []
    for wanted in (each for each in strip.wanted if each.type == 0 and each.first > 20):
        assert (strip.truth[wanted.first : wanted.last, 0] == CALL).all()
        frame = (wanted.first - recipe.design.delay_steps + 1) * STEP_FRAMES
        band = slice(round(wanted.box[2] / 3.9) - 10, round(wanted.box[3] / 3.9) - 10)
        in_box.append(strip.levels[frame - 5 : frame + 5, band].max(axis=1).mean())
        before.append(strip.levels[frame - 25 : frame - 15, band].max(axis=1).mean())
    assert np.median(in_box) > np.median(before) + 0.7


def test_a_folders_weights_can_be_read_back():
    model = load_model("baleen")
    design = model.manifest.design
    verifier = read_folder(model.folder, design, len(model.manifest.calls)).verifier
    torch.manual_seed(0)
    patch = torch.rand(3, design.patch_frames, design.front_end.bins)
    trail = torch.rand(3, design.trail_steps, design.embedding)
    from_onnx = model.networks["verifier"](patch.numpy(), trail.numpy())
    for found, expected in zip(verifier(patch, trail), from_onnx, strict=True):
        np.testing.assert_allclose(found.detach(), expected, rtol=1e-3, atol=1e-4)


def test_a_stopped_run_goes_on_from_its_checkpoint(tmp_path):
    def run(checkpoint, stop_at=None):
        torch.manual_seed(0)
        network, steps = torch.nn.Linear(4, 32), []

        def losses():
            steps.append(None)
            if len(steps) == stop_at:
                raise KeyboardInterrupt
            return {"size": network(torch.ones(4)).float().square().mean()}

        optimise(network, losses, 230, 1e-4, checkpoint)
        return network.weight.detach(), len(steps)

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "run.pt", stop_at=210)
    resumed, steps = run(tmp_path / "run.pt")
    assert steps == 30
    torch.testing.assert_close(resumed, run(None)[0])


def test_training_never_replaces_a_model(tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    with pytest.raises(UsageError, match="already exists"), staged(tmp_path, "job"):
        pass


def test_another_jobs_checkpoints_are_not_taken_up(tmp_path):
    def stop_after_a_checkpoint():
        with staged(tmp_path / "new", "one job") as stage:
            stage.checkpoints.mkdir()
            (stage.checkpoints / "run.pt").touch()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        stop_after_a_checkpoint()
    assert not (tmp_path / "new").exists()
    with pytest.raises(UsageError, match="from another run"), staged(tmp_path / "new", "another"):
        pass
