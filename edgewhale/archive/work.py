"""What a worker does with its shards, in a thread, another process or another machine."""

import functools
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from edgewhale.archive.shards import SHARD_CHANNELS, Shard
from edgewhale.arrays import Floats
from edgewhale.audio.files import UnreadableAudioError
from edgewhale.detection.call import Call
from edgewhale.detection.files import calls_in
from edgewhale.detection.models import DEFAULT_MODELS, Model, load_model, shipped_models
from edgewhale.errors import EdgewhaleError, UsageError

Thresholds = tuple[tuple[str, float], ...]

_STACKED_SAMPLES = 2**19


@dataclass(frozen=True, slots=True)
class Settings:
    """All that decides a shard's calls, besides its audio."""

    models: tuple[tuple[str, str], ...]
    """How to load each model, and the id that it must have."""
    min_score: float | None
    thresholds: Thresholds = ()
    """Kinds of call, each with a threshold that replaces its model's."""

    @classmethod
    def of(
        cls, names: Sequence[str] | None, min_score: float | None, thresholds: Thresholds = ()
    ) -> "Settings":
        """A folder is given by its full path, since workers may stand in another."""
        loaded = {name: load_model(name) for name in names or DEFAULT_MODELS}
        places = {
            model.id: name if name in shipped_models() else str(model.folder.absolute())
            for name, model in loaded.items()
        }
        kinds = sorted({call.kind for model in loaded.values() for call in model.manifest.calls})
        if unknown := dict(thresholds).keys() - kinds:
            raise UsageError(
                f'--min-score: no model here detects "{min(unknown)}"; use {", ".join(kinds)}'
            )
        return cls(tuple((place, id) for id, place in places.items()), min_score, thresholds)

    def load(self) -> list[Model]:
        return [_model(*each, self.thresholds) for each in self.models]


@dataclass(slots=True)
class Outcome:
    """`calls` have the stream's times and channels."""

    calls: list[Call] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    lost_s: float = 0.0


def analyse(
    shards: Sequence[Shard], settings: Settings, stop: threading.Event | None = None
) -> list[Outcome]:
    """Short shards of one shape share a detector as its channels, which spreads its fixed cost."""
    models = settings.load()
    outcomes = [Outcome() for _ in shards]
    alike = defaultdict(list)
    for shard, outcome in zip(shards, outcomes, strict=True):
        alike[shard.rate_hz, len(shard.rows), shard.frames].append((shard, outcome))
    for (rate_hz, width, frames), group in alike.items():
        size = max(1, min(SHARD_CHANNELS, _STACKED_SAMPLES // max(frames, 1)) // width)
        for stack in (group[at : at + size] for at in range(0, len(group), size)):
            reading = [_read(shard, outcome, stop) for shard, outcome in stack]
            chunks = reading[0] if len(stack) == 1 else _side_by_side(reading)
            for call in calls_in(chunks, models, rate_hz, width * len(stack), settings.min_score):
                at, row = divmod(call.channel - 1, width)
                _keep(call, row, *stack[at])
    return outcomes


@functools.cache
def _model(name: str, wanted_id: str, thresholds: Thresholds) -> Model:
    model = load_model(name)
    if model.id != wanted_id:
        raise EdgewhaleError(
            f"a worker has {model.id}, not {wanted_id}; install the same models on every machine"
        )
    return model.with_thresholds(dict(thresholds))


def _side_by_side(readings: list[Iterator[Floats]]) -> Iterator[Floats]:
    if wholes := [np.hstack(chunks) for reading in readings if (chunks := list(reading))]:
        yield np.vstack(wholes)


def _read(shard: Shard, outcome: Outcome, stop: threading.Event | None) -> Iterator[Floats]:
    """Audio that can't be read becomes digital zero, which is no audio but keeps the time."""
    rows = slice(shard.rows.start, shard.rows.stop)
    end = shard.origin_s * shard.rate_hz
    for span in shard.spans:
        left = span.stop - span.start
        end += left
        try:
            for chunk in span.file.chunks(None, span.start, span.stop, rows):
                if stop and stop.is_set():
                    raise InterruptedError
                left -= chunk.shape[1]
                yield chunk
        except UnreadableAudioError as error:
            outcome.failures.append(str(error))
            from_s, to_s = (end - left) / shard.rate_hz, end / shard.rate_hz
            outcome.lost_s += max(0, min(to_s, shard.stop_s) - max(from_s, shard.start_s))
            for at in range(0, left, shard.rate_hz):
                yield np.zeros((len(shard.rows), min(shard.rate_hz, left - at)), np.float32)


def _keep(call: Call, row: int, shard: Shard, outcome: Outcome) -> None:
    # Rounded, so that two shards agree on which side of their border a call ends.
    start_s, end_s = (round(shard.origin_s + s, 4) for s in (call.start_s, call.end_s))
    if shard.start_s <= end_s < shard.stop_s:
        channel = shard.rows[row] + 1
        outcome.calls.append(replace(call, channel=channel, start_s=start_s, end_s=end_s))
