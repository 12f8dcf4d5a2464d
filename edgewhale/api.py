"""Detection from Python, with the same results as `edgewhale detect` and the daemon."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import numpy.typing as npt

from edgewhale.arrays import Floats
from edgewhale.audio.files import MAX_CHANNELS, MAX_RATE_HZ, open_audio
from edgewhale.detection.analyser import Analyser
from edgewhale.detection.call import Call
from edgewhale.detection.files import calls_in
from edgewhale.detection.models import DEFAULT_MODELS, Model, load_model
from edgewhale.errors import UsageError

Models = str | Path | Iterable[str | Path]
"""Shipped models' names, or model folders."""

_SAMPLES_AT_ONCE = 2**19


def detect(
    samples: npt.ArrayLike,
    rate_hz: float,
    *,
    models: Models = DEFAULT_MODELS,
    min_score: float | None = None,
) -> list[Call]:
    """The calls in `(n,)` or `(channels, n)` samples, in order of their starts."""
    rows = _rows(samples)
    if len(rows) > rows.shape[1] > 0:
        raise UsageError(f"samples of shape {rows.shape}: give (channels, n), as samples.T")
    usable = _usable(models, rate_hz, len(rows), min_score)
    step = _SAMPLES_AT_ONCE // len(rows)
    chunks = (_floats(rows[:, at : at + step]) for at in range(0, rows.shape[1], step))
    return calls_in(chunks, usable, int(rate_hz), len(rows), min_score)


def detect_file(
    path: str | os.PathLike[str], *, models: Models = DEFAULT_MODELS, min_score: float | None = None
) -> list[Call]:
    """The calls in a WAV, FLAC or AIFF file of any length, in order of their starts."""
    file = open_audio(Path(path))
    if file.cut_short:
        warnings.warn(f"{path} is cut short; reading its {file.seconds:.1f} s", stacklevel=2)
    usable = _usable(models, file.rate_hz, file.channels, min_score)
    return calls_in(file.chunks(), usable, file.rate_hz, file.channels, min_score)


class StreamDetector:
    """Finds calls in unbroken audio, however it is cut into chunks. After a gap, make another."""

    def __init__(
        self,
        rate_hz: float,
        channels: int = 1,
        *,
        models: Models = DEFAULT_MODELS,
        min_score: float | None = None,
    ) -> None:
        usable = _usable(models, rate_hz, channels, min_score)
        self._channels = channels
        self._analyser: Analyser | None = Analyser(usable, int(rate_hz), channels, min_score)

    def feed(self, samples: npt.ArrayLike) -> list[Call]:
        """Take the next `(channels, n)` samples, or `(n,)`, and give the calls now settled."""
        rows = _rows(samples)
        if len(rows) != self._channels:
            raise UsageError(f"a chunk of shape {rows.shape}: give ({self._channels}, n)")
        return self._unfinished().feed(_floats(rows))

    def finish(self) -> list[Call]:
        """End the stream, and give the calls in its last seconds."""
        calls = self._unfinished().finish()
        self._analyser = None
        return calls

    def _unfinished(self) -> Analyser:
        if self._analyser is None:
            raise UsageError("this stream has finished; make a new StreamDetector")
        return self._analyser


def _usable(models: Models, rate_hz: float, channels: int, min_score: float | None) -> list[Model]:
    if not 0 < rate_hz <= MAX_RATE_HZ or rate_hz % 1:
        raise UsageError(f"rate_hz is {rate_hz}; give a whole number up to {MAX_RATE_HZ:,}")
    if not 0 < channels <= MAX_CHANNELS:
        raise UsageError(f"{channels:,} channels; give from 1 to {MAX_CHANNELS:,}")
    if min_score is not None and not 0 <= min_score <= 1:
        raise UsageError(f"min_score is {min_score}; give a number from 0 to 1")
    names = [models] if isinstance(models, str | Path) else dict.fromkeys(models)
    loaded = [load_model(name) for name in names]
    usable = [model for model in loaded if model.supports(rate_hz)]
    if not usable:
        raise UsageError(f"no model given can run at {rate_hz} Hz; see edgewhale models")
    for model in loaded:
        if model not in usable:
            needs = f"{model.manifest.min_rate_hz} Hz, not {rate_hz}"
            warnings.warn(f"skipping {model.name}, which needs {needs}", stacklevel=3)
    return usable


def _rows(samples: npt.ArrayLike) -> npt.NDArray[np.generic]:
    array = np.asarray(samples)
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu":
        raise UsageError(
            f"samples of shape {array.shape} and type {array.dtype}: give real numbers, "
            "as (n,) or (channels, n)"
        )
    return np.atleast_2d(array)


def _floats(rows: npt.NDArray[np.generic]) -> Floats:
    """Whole numbers are scaled as a file's are, to run from -1 to 1."""
    if rows.dtype.kind == "f":
        return np.ascontiguousarray(rows, np.float32)
    full_scale = np.float32(2 ** (8 * min(rows.dtype.itemsize, 4) - 1))
    scaled: Floats = np.ascontiguousarray(rows, np.float32) / full_scale
    return scaled - np.float32(rows.dtype.kind == "u")
