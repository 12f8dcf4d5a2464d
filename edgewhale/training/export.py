"""From PyTorch modules to a model folder."""

import hashlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from edgewhale.arrays import Floats
from edgewhale.detection.manifest import MANIFEST_FILE, Manifest
from edgewhale.detection.network import Network
from edgewhale.errors import EdgewhaleError

Agreement = Callable[[Sequence[Floats], Sequence[Floats]], bool]


def all_close(wanted: Sequence[Floats], found: Sequence[Floats]) -> bool:
    pairs = zip(wanted, found, strict=True)
    return all(a.shape == b.shape and np.allclose(a, b, rtol=1e-3, atol=1e-3) for a, b in pairs)


def export_onnx(
    module: torch.nn.Module,
    inputs: Mapping[str, torch.Tensor],
    outputs: Sequence[str],
    path: Path,
    free_axes: Mapping[str, Sequence[int]] | None = None,
    keep_names: bool = False,
    agree: Agreement = all_close,
) -> None:
    """Write the module, and check that the file gives what PyTorch gives for `inputs`.

    The first axis of every input and output may vary in size, unless `free_axes` names others.
    `keep_names` leaves each weight as it is and under its own name, so that it can be read back.
    """
    axes = {name: [0] for name in [*inputs, *outputs]} | dict(free_axes or {})
    path.parent.mkdir(parents=True, exist_ok=True)
    examples = tuple(inputs.values())
    module.eval()
    with warnings.catch_warnings(action="ignore"):
        # The newer exporter writes the paths of the source files into the graph.
        torch.onnx.export(
            module,
            examples,
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: {a: f"{name}_{a}" for a in free} for name, free in axes.items()},
            opset_version=17,
            do_constant_folding=not keep_names,
            dynamo=False,
        )
    with torch.no_grad():
        expected = module(*examples)
    expected = [expected] if isinstance(expected, torch.Tensor) else expected
    found = Network(path)(*(example.numpy() for example in examples))
    if not agree([wanted.numpy() for wanted in expected], found):
        raise EdgewhaleError(f"{path}: its output differs from PyTorch's; don't use this file")


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Seal a folder whose ONNX files are in place."""
    files = {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(folder.glob("*.onnx"))
    }
    sealed = manifest.model_copy(update={"files": files})
    (folder / MANIFEST_FILE).write_text(sealed.model_dump_json(indent=2) + "\n", encoding="utf-8")
