"""From trained networks to model folders."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from edgewhale.arrays import Floats
from edgewhale.detection.manifest import BlockClassifier, BlockRcnn, CallType, Manifest
from edgewhale.detection.paper.features import THOMAS, VICKERS, rcnn_picture
from edgewhale.training.cascade.recipes import terms_of
from edgewhale.training.export import Agreement, all_close, export_onnx, write_manifest
from edgewhale.training.paper.rcnn import Rcnn
from edgewhale.training.paper.recipe import System, seen_through

_RIGHT_WHALE = (
    CallType(species="right", call="upcall", threshold=0.85, low_hz=50, high_hz=350, grade="real"),
    CallType(
        species="right", call="gunshot", threshold=0.95, low_hz=40, high_hz=420, grade="simulated"
    ),
)
_BALEEN = tuple(
    CallType(species=species, call=call, threshold=threshold, low_hz=low, high_hz=high, grade=grade)
    for species, call, threshold, low, high, grade in [
        ("fin", "pulse", 0.97, 14, 38, "spot-checked"),
        ("fin", "downsweep", 0.95, 28, 82, "simulated"),
        ("sei", "downsweep", 0.97, 23, 104, "spot-checked"),
        ("blue", "tonal", 0.85, 11, 50, "spot-checked"),
        ("blue", "downsweep", 0.7, 15, 102, "spot-checked"),
    ]
)


def write_system(
    folder: Path,
    system: System,
    examples: Floats,
    name: str,
    summary: str,
    sources: tuple[str, ...],
) -> None:
    """`examples` are blocks of audio on which the files must agree with PyTorch."""
    power, denoiser = VICKERS.power(examples), system.denoiser
    with torch.no_grad():
        features = seen_through(denoiser, power)
    _clear(folder)
    _export(system.classifier, features, ["logits"], folder / "classifier.onnx")
    design = BlockClassifier()
    if denoiser:
        _export(denoiser, denoiser.features(power), ["denoised"], folder / "denoiser.onnx")
        design = BlockClassifier(denoiser="linear" if denoiser.linear else "log")
    manifest = Manifest(
        name=name,
        summary=summary,
        terms=terms_of(sources),
        sources=sources,
        rate_hz=VICKERS.rate_hz,
        min_rate_hz=VICKERS.rate_hz,
        calls=_RIGHT_WHALE,
        design=design,
    )
    write_manifest(folder, manifest)


def write_rcnn(
    folder: Path, network: Rcnn, examples: Floats, name: str, summary: str, sources: tuple[str, ...]
) -> None:
    pictures = torch.from_numpy(rcnn_picture(THOMAS.power(examples)))
    _clear(folder)
    _export(network, pictures, ["scores", "boxes"], folder / "rcnn.onnx", same_regions)
    manifest = Manifest(
        name=name,
        summary=summary,
        terms=terms_of(sources),
        sources=sources,
        rate_hz=THOMAS.rate_hz,
        min_rate_hz=250,
        calls=_BALEEN,
        design=BlockRcnn(),
    )
    write_manifest(folder, manifest)


def same_regions(wanted: Sequence[Floats], found: Sequence[Floats]) -> bool:
    """Whether two sets of the R-CNN's scores and boxes agree, in whatever order.

    Rounding reorders regions that all but tie, and so may change which few make the cut.
    """
    ours, theirs = (np.concatenate([s[..., None], boxes], axis=-1) for s, boxes in (wanted, found))
    twins = np.isclose(ours[..., :, None, :], theirs[..., None, :, :], rtol=1e-3, atol=1e-3)
    return bool(twins.all(axis=-1).any(axis=-1).mean() >= 0.9)


def _clear(folder: Path) -> None:
    """A network left by another of the papers' models would be sealed into this one."""
    for stem in ("classifier", "denoiser", "rcnn"):
        (folder / f"{stem}.onnx").unlink(missing_ok=True)


def _export(
    network: nn.Module,
    example: Tensor,
    outputs: list[str],
    path: Path,
    agree: Agreement = all_close,
) -> None:
    export_onnx(network, {"features": example}, outputs, path, agree=agree)
    _store_as_float16(path)


def _store_as_float16(path: Path) -> None:
    """Halve the file. ONNX Runtime widens the weights as it loads them, and works in float32."""
    model = onnx.load(path)
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and np.prod(weight.dims) > 1000:
            name, half = weight.name, onnx.numpy_helper.to_array(weight).astype(np.float16)
            weight.CopyFrom(onnx.numpy_helper.from_array(half, f"{name}.float16"))
            widen = onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    onnx.save(model, path)
