import hashlib
import json
import shutil

import numpy as np
import onnx
import pytest

from edgewhale.detection.files import calls_in
from edgewhale.detection.models import SHIPPED, load_model, shipped_models
from edgewhale.errors import UsageError
from tests.support.recordings import edgewhale, save, sea

FORMAT_1 = """{
  "format": 1, "name": "old", "summary": "Loud sounds", "terms": "None", "sources": [],
  "rate_hz": 1000, "min_rate_hz": 800,
  "calls": [{"species": "right", "call": "upcall", "threshold": 0.5, "low_hz": 50, "high_hz": 350,
             "grade": "simulated", "alert": {"calls": 3, "window_s": 900}}],
  "design": {
    "kind": "cascade",
    "front_end": {"rate_hz": 1000, "window": 256, "hop": 64, "first_bin": 10, "bins": 96,
                  "floor_blocks": 24, "floor_detail": 1.0, "noise_over_floor": 1.4},
    "embedding": 1, "widths": [1, 1, 1], "proposer_steps": 2, "trail_steps": 4, "patch_frames": 32,
    "delay_steps": 2, "flush_steps": 5, "gate": 1.0
  }
}"""
FORMAT_1_GRAPHS = {
    "proposer.onnx": """
        proposer (float[N,T,96] frames, float[N,1,1] trail)
            => (float[N,S,1] embeddings, float[N,S,1] heat) <float full = {6}> {
            loudest = ReduceMax <axes = [2]> (frames)
            along = Transpose <perm = [0, 2, 1]> (loudest)
            steps = AveragePool <kernel_shape = [12], strides = [4]> (along)
            embeddings = Transpose <perm = [0, 2, 1]> (steps)
            heat = Div (embeddings, full)
        }""",
    "verifier.onnx": """
        verifier (float[N,32,96] patch, float[N,4,1] trail)
            => (float[N,1] scores, float[N,1,4] boxes) <float[4] box = {-0.6, 0.6, 90, 210}> {
            loudest = ReduceMax <axes = [1, 2]> (patch)
            sure = Sign (loudest)
            scores = Flatten (sure)
            boxes = Mul (sure, box)
        }""",
}


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED / "baleen", tmp_path / "copy")


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_folder_in_format_1_gives_the_calls_that_it_always_gave(tmp_path):
    hashes = {}
    for file, graph in FORMAT_1_GRAPHS.items():
        model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>' + graph)
        onnx.save(model, tmp_path / file)
        hashes[file] = hashlib.sha256((tmp_path / file).read_bytes()).hexdigest()
    (tmp_path / "manifest.json").write_text(FORMAT_1)
    edit_manifest(tmp_path, files=hashes)
    calls = calls_in([sea(20, [1, 15])[None]], [load_model(tmp_path)], 2000, 1)
    found = [(call.start_s, call.score, call.snr_db) for call in calls]
    np.testing.assert_allclose(found, [(0.904, 0.699, 5.778), (14.728, 0.679, 5.563)], atol=2e-3)


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_is_whole_and_has_a_card(name):
    model = load_model(name)
    assert model.name == name
    assert f"edgewhale train {name} " in (model.folder / "README.md").read_text()


@pytest.mark.parametrize("name", ["right-whale-open", "baleen"])
def test_the_open_models_never_heard_the_non_profit_sources(name):
    sources = load_model(name).manifest.sources
    assert "sanctsound" in sources
    assert not {"cape-cod", "noisex"} & set(sources)


def test_the_shipped_models_stay_under_30_mb():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 30e6


def test_a_changed_file_is_refused_in_one_line(copy, tmp_path):
    with (copy / "verifier.onnx").open("ab") as file:
        file.write(b"\0")
    result = edgewhale("detect", save(tmp_path / "a.wav", sea(3)), "--model", copy)
    assert result.code == 2
    [line] = result.err.splitlines()
    assert "verifier.onnx doesn't match the SHA-256" in line


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "proposer.onnx").unlink(), "proposer.onnx: No such file"),
        (lambda folder: (folder / "manifest.json").unlink(), "holds manifest.json, or one of"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "Invalid JSON"),
        (lambda folder: edit_manifest(folder, format=2, novelty=1), "upgrade edgewhale"),
        (lambda folder: edit_manifest(folder, rate_hz="fast"), "rate_hz: Input should be"),
        (lambda folder: edit_manifest(folder, files={}), "must list proposer.onnx"),
    ],
)
def test_a_damaged_folder_is_refused_with_its_cause(copy, damage, cause):
    damage(copy)
    with pytest.raises(UsageError, match=cause):
        load_model(copy)


def test_a_manifest_saved_by_notepad_is_the_same_model(copy):
    path = copy / "manifest.json"
    path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert load_model(copy).id == load_model("baleen").id


def test_a_changed_threshold_changes_the_id(copy):
    calls = json.loads((copy / "manifest.json").read_text())["calls"]
    calls[0]["threshold"] = 0.123
    edit_manifest(copy, calls=calls)
    assert load_model(copy).id != load_model("baleen").id
