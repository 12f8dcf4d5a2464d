"""An ONNX file, run on one thread."""

from functools import cached_property
from pathlib import Path
from typing import Any

from edgewhale.arrays import Floats


class Network:
    """Any number of threads may call it at once. It is loaded when first needed."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __call__(self, *inputs: Floats) -> list[Floats]:
        outputs: list[Floats] = self.session.run(None, dict(zip(self._names, inputs, strict=True)))
        return outputs

    @cached_property
    def session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # A second thread spins while it waits, and the workers already fill the cores.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # Memory patterns are kept for each shape of input, and shapes here vary without end.
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self._path, options, ["CPUExecutionProvider"])

    @cached_property
    def _names(self) -> list[str]:
        return [argument.name for argument in self.session.get_inputs()]
