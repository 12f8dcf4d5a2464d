"""What finding calls in a file costs, from reading it to the merged calls."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from edgewhale.arrays import Floats
from edgewhale.audio.files import open_audio
from edgewhale.audio.resample import resample
from edgewhale.detection.files import calls_in
from edgewhale.detection.models import Model

_ROUNDS = 5


@dataclass(frozen=True, slots=True)
class Cost:
    """`ms` is CPU time for two seconds of one channel, the best of a few rounds."""

    models: tuple[str, ...]
    rate_hz: int
    ms: float
    calls_a_minute: float

    @property
    def channels(self) -> int:
        """For each core, by division."""
        return int(2000 / self.ms)


def file_cost(models: Sequence[Model], sound: Floats, sound_hz: int, rate_hz: int) -> Cost:
    """The sound, `(n,)`, is saved as a 16-bit WAV file at `rate_hz` first."""
    samples = resample(sound - sound.mean(), sound_hz, rate_hz)
    seconds = len(samples) / rate_hz
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sound.wav"
        soundfile.write(path, 0.9 * samples / max(np.abs(samples).max(), 1e-9), rate_hz, "PCM_16")
        spent_s = []
        for _ in range(_ROUNDS):
            began_s = time.process_time()
            calls = calls_in(open_audio(path).chunks(), models, rate_hz, 1)
            spent_s.append(time.process_time() - began_s)
    names = tuple(model.name for model in models)
    return Cost(names, rate_hz, 2000 * min(spent_s) / seconds, 60 * len(calls) / seconds)
