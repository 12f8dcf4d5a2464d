from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import torch

from edgewhale.annotations.labels import Label, Recording
from edgewhale.detection.models import load_model
from edgewhale.evaluation.scores import Event, Score
from edgewhale.messages.detection import Detection
from edgewhale.messages.mitigation import Verdict
from edgewhale.mitigation.evidence import ClipStore, Excerpt
from edgewhale.training.cascade.calibration import lost_odds
from edgewhale.training.cascade.composer import Composer
from edgewhale.training.cascade.folder import read_folder, write_folder
from edgewhale.training.cascade.library import Track
from edgewhale.training.cascade.recipes import Recipe
from edgewhale.training.comparison import Comparison, hold_out
from edgewhale.training.fine_tune import as_heard_by
from tests.support.recordings import edgewhale, near, save, sea

QUICK = "--effort", 0.01


def recording(group, calls=0, seconds=60):
    labels = tuple(Label("right", "upcall", n, n + 1, 90, 210) for n in range(calls))
    return Recording(None, "", group, seconds, 2000, "", frozenset({"right"}), "site", labels)


def track(seconds, calls_at_s=(), labelled_at_s=(), known=("right.upcall",)):
    labels = tuple(Label("right", "upcall", at_s, at_s + 1, 90, 210) for at_s in labelled_at_s)
    samples = 140 * sea(seconds, calls_at_s, rate_hz=1000)
    return Track(samples, np.zeros(2), labels, frozenset(known), False, "site", 1)


def score(found, missed, false):
    def events(count, score):
        return tuple(Event(recording("a"), "right.upcall", 0, 1, score) for _ in range(count))

    labelled = events(found, 0.9) + events(missed, None)
    return Score("right.upcall", "all", 0.5, 1, labelled, events(false, 0.9))


def write_verdicts(state_dir, verdicts):
    store = ClipStore(state_dir, 10**8)
    for seq, verdict in enumerate(verdicts, 1):
        start = datetime(2027, 3, 1, tzinfo=UTC) + timedelta(hours=seq)
        detection = Detection(
            node="n",
            origin="live",
            journal="9f2c41d0",
            seq=seq,
            source="bow",
            channel=1,
            species="right",
            call="upcall",
            score=0.9,
            model="m",
            start=start,
            end=start + timedelta(seconds=1),
            start_s=0,
            end_s=1,
            low_hz=90,
            high_hz=210,
            snr_db=5,
        )
        samples = sea(12.2, [3, 10], rate_hz=1000, seed=seq)
        store.keep(detection, Excerpt(samples, 1000, start.timestamp() - 10))
        store.judge(detection, Verdict(of=seq, verdict=verdict, by="watch"))
    store.close()


def test_labelled_audio_gives_a_model_that_detect_loads(tmp_path):
    for day in range(3):
        save(tmp_path / "site" / f"{day}.wav", sea(40, [5, 25], seed=day))
        (tmp_path / "site" / f"{day}.txt").write_text("5\t6\tNARW\n25\t26\tNARW\n")
    out = tmp_path / "harbour"
    arguments = tmp_path / "site", "--label", "NARW=right.upcall", "--out", out
    result = edgewhale("train", "right-whale", *arguments, *QUICK)
    assert result.code == 0, result.err
    assert ["right.upcall", "2", "2", "2", "0", "0"] in map(str.split, result.out.splitlines())
    base, new = load_model("right-whale"), load_model(out)
    assert (new.name, new.manifest.terms) == ("harbour", base.manifest.terms)
    assert new.manifest.files["verifier.onnx"] != base.manifest.files["verifier.onnx"]
    wav = tmp_path / "site" / "0.wav"
    found = edgewhale("detect", wav, "--model", out, "--format", "jsonl").objects
    assert [call["start_s"] for call in found] == near([5, 25])


def test_a_verdict_speaks_only_of_the_sound_that_was_judged(tmp_path):
    write_verdicts(tmp_path / "state", ["confirmed", "rejected"] * 2)
    arguments = "--verdicts", tmp_path / "state", "--out", tmp_path / "new"
    result = edgewhale("train", "right-whale", *arguments, *QUICK)
    assert result.code == 0, result.err
    # One clip of each verdict is held out. Each also holds a call that nobody judged.
    assert ["right.upcall", "1", "1", "1", "1", "1"] in map(str.split, result.out.splitlines())
    assert load_model(tmp_path / "new").name == "new"


def test_only_a_detection_that_no_label_answers_is_a_lure():
    heard = as_heard_by(load_model("right-whale"), track(60, [10, 40], labelled_at_s=[10]))
    assert [lure.start_s for lure in heard.lures] == near([40])


def test_a_type_that_nobody_labelled_is_taught_as_absent_except_where_the_base_hears_it():
    heard = as_heard_by(load_model("right-whale"), track(60, [40], known=["right.gunshot"]))
    assert heard.known == {"right.upcall", "right.gunshot"}
    assert [(label.kind, label.sure) for label in heard.labels] == [("right.upcall", False)]
    assert [label.start_s for label in heard.labels] == near([40])
    assert heard.lures == ()


def test_one_false_call_in_an_hour_is_in_half_of_the_scenes():
    base = load_model("right-whale")
    heard = as_heard_by(base, track(3600, [1800]))
    marker = Label("right", "gunshot", 1800, 1801, np.nan, np.nan, sure=False)
    tracks = [replace(heard, labels=(marker,))]
    composer = Composer(np.random.default_rng(0), Recipe(base.manifest, 1), tracks, [])
    scenes = [composer.scene() for _ in range(40)]
    assert sum(any(np.isnan(t.label.low_hz) for t in scene.targets) for scene in scenes) >= 18


@pytest.mark.parametrize(("name", "shifts"), [("right-whale", [-1.5, 1]), ("baleen", [-1] * 5)])
def test_scores_that_sank_are_raised_again_and_none_is_lowered(tmp_path, name, shifts):
    base = load_model(name)
    networks = read_folder(base.folder, base.manifest.design, len(shifts))
    networks.verifier.score.bias.data += torch.tensor(shifts)
    write_folder(tmp_path, networks, base.manifest.design, base.manifest)
    lost = lost_odds(np.random.default_rng(0), base, load_model(tmp_path), [track(100)], seas=4)
    assert lost == pytest.approx(np.negative(shifts).clip(0), abs=0.5)


@pytest.mark.parametrize("seed", range(5))
def test_whole_groups_are_held_out_with_a_share_of_the_calls(seed):
    recordings = [recording(str(n // 2), calls=n // 2 < 2) for n in range(20)]
    taught, held = hold_out(recordings, seed)
    assert len(taught) + len(held) == 20
    assert not {r.group for r in taught} & {r.group for r in held}
    assert [sum(len(r.calls) for r in side) for side in (taught, held)] == [2, 2]


@pytest.mark.parametrize("seed", range(5))
def test_most_of_the_audio_is_trained_on_however_uneven_the_recordings(seed):
    _, held = hold_out([recording("long", seconds=3000), recording("short")], seed)
    assert [each.group for each in held] == ["short"]


@pytest.mark.parametrize(
    ("after", "words"),
    [
        ((9, 1, 2), "is better"),
        ((9, 1, 5), "no better"),
        ((9, 1, 6), "WORSE"),
        ((8, 2, 0), "WORSE"),
    ],
)
def test_the_report_says_when_the_new_model_is_worse(after, words):
    *_, last = Comparison([recording("a")], [score(9, 1, 5)], [score(*after)]).lines()
    assert words in last


@pytest.mark.parametrize(
    ("model", "files", "cause"),
    [("right-whale", 1, "at least two recordings"), ("paper-cnn", 2, "can't be fine-tuned")],
)
def test_what_cannot_be_fine_tuned_is_refused_and_leaves_nothing(tmp_path, model, files, cause):
    for day in range(files):
        save(tmp_path / "site" / f"{day}.wav", sea(10, [5]))
        (tmp_path / "site" / f"{day}.txt").write_text("5\t6\tright.upcall\n")
    result = edgewhale("train", model, tmp_path / "site", "--out", tmp_path / "new")
    assert result.code == 2
    assert cause in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["site"]
