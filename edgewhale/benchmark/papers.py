"""The yardstick, and Vickers et al.'s Table VI on this machine, in CPU time of one thread."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from edgewhale.arrays import Floats
from edgewhale.detection.manifest import BlockClassifier
from edgewhale.detection.models import load_model
from edgewhale.detection.paper.features import THOMAS, VICKERS, Layout, rcnn_picture
from edgewhale.detection.paper.finders import ClassFinder

PRECISION = "float32, from weights stored as float16"


@dataclass(frozen=True, slots=True)
class Row:
    """Milliseconds for one block, taken by itself."""

    method: str
    spectrogram_ms: float
    denoising_ms: float
    classification_ms: float
    block_s: int = VICKERS.block_s
    precision: str = PRECISION

    @property
    def total_ms(self) -> float:
        return self.spectrogram_ms + self.denoising_ms + self.classification_ms

    @property
    def channels(self) -> int:
        """As the paper counts them: on one core, with blocks that don't overlap."""
        return int(1000 * self.block_s / self.total_ms)

    @property
    def paper(self) -> "Row | None":
        """The published row, which was timed on a 2.8 GHz Intel i7."""
        return _PUBLISHED.get(self.method)

    def as_json(self) -> dict[str, Any]:
        paper_ms = self.paper.total_ms if self.paper else None
        totals = {"total_ms": self.total_ms, "channels": self.channels, "paper_total_ms": paper_ms}
        return asdict(self) | totals


_PUBLISHED = {
    method: Row(method, 0.72, denoising_ms, 2.63, precision="not stated")
    for method, denoising_ms in {"CLEAN": 0.0, "DAE": 6.40, "DNCNN": 53.02}.items()
}


def yardstick_ms(seconds: float = 1.0) -> float:
    """The paper's DAE and CNN in float32 on one two-second block, without its spectrogram."""
    finder = _finder("paper-dae")
    noisy = finder.features(VICKERS.power(_block(VICKERS)))
    return _median_ms(lambda: finder.probabilities(finder.denoised(noisy)), seconds)


def table_vi(seconds: float = 1.0) -> list[Row]:
    """CLEAN, DAE, DNCNN and the R-CNN, timing each row for about this long."""
    models = {"CLEAN": "paper-cnn", "DAE": "paper-dae", "DNCNN": "paper-dncnn"}
    rows = [_classifier_row(method, name, seconds / 3) for method, name in models.items()]
    return [*rows, _rcnn_row(seconds / 2)]


def _classifier_row(method: str, name: str, seconds: float) -> Row:
    finder, block = _finder(name), _block(VICKERS)

    def spectrogram() -> Floats:
        return finder.features(VICKERS.mended_power(block)[0])

    noisy = spectrogram()
    denoised = finder.denoised(noisy)
    return Row(
        method,
        _median_ms(spectrogram, seconds),
        0.0 if denoised is noisy else _median_ms(lambda: finder.denoised(noisy), seconds),
        _median_ms(lambda: finder.probabilities(denoised), seconds),
    )


def _rcnn_row(seconds: float) -> Row:
    network, block = load_model("paper-rcnn").networks["rcnn"], _block(THOMAS)

    def spectrogram() -> Floats:
        return rcnn_picture(THOMAS.mended_power(block)[0])

    picture = spectrogram()
    network_ms = _median_ms(lambda: network(picture), seconds)
    return Row("R-CNN", _median_ms(spectrogram, seconds), 0.0, network_ms, THOMAS.block_s)


def _finder(name: str) -> ClassFinder:
    model = load_model(name)
    assert isinstance(model.manifest.design, BlockClassifier)
    return ClassFinder(model.manifest.design, model.manifest.calls, model.networks)


def _block(layout: Layout) -> Floats:
    """These networks do the same work whatever they hear."""
    return np.random.default_rng(0).standard_normal((1, layout.samples), np.float32)


def _median_ms(work: Callable[[], object], seconds: float) -> float:
    work()
    spent_s: list[float] = []
    stop_s = time.thread_time() + seconds
    while len(spent_s) < 3 or time.thread_time() < stop_s:
        began_s = time.thread_time()
        work()
        spent_s.append(time.thread_time() - began_s)
    return 1000 * float(np.median(spent_s))
