"""Between the two networks and a model folder, both ways."""

from pathlib import Path

import onnx
import torch

from edgewhale.detection.cascade.detector import OVERLAP_FRAMES, STEP_FRAMES
from edgewhale.detection.manifest import Cascade, Manifest
from edgewhale.training.cascade.networks import Networks, fold
from edgewhale.training.export import export_onnx, write_manifest


def write_folder(folder: Path, networks: Networks, design: Cascade, manifest: Manifest) -> None:
    folded, bins = fold(networks), design.front_end.bins
    export_onnx(
        folded.proposer,
        {
            "frames": torch.rand(2, OVERLAP_FRAMES + 3 * STEP_FRAMES, bins),
            "trail": torch.rand(2, design.proposer_steps - 1, design.embedding),
        },
        ["embeddings", "heat"],
        folder / "proposer.onnx",
        free_axes={"frames": [0, 1], "embeddings": [0, 1], "heat": [0, 1]},
        keep_names=True,
    )
    export_onnx(
        folded.verifier,
        {
            "patch": torch.rand(2, design.patch_frames, bins),
            "trail": torch.rand(2, design.trail_steps, design.embedding),
        },
        ["scores", "boxes"],
        folder / "verifier.onnx",
        keep_names=True,
    )
    write_manifest(folder, manifest)


def read_folder(folder: Path, design: Cascade, types: int) -> Networks:
    networks = fold(Networks(design, types))
    for name, network in networks.named_children():
        weights = onnx.load(folder / f"{name}.onnx").graph.initializer
        network.load_state_dict(
            {w.name: torch.tensor(onnx.numpy_helper.to_array(w)) for w in weights}
        )
    return networks
