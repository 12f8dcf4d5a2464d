"""Everything that `edgewhale bench` measures, and how it is shown."""

import platform
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from edgewhale.arrays import Floats
from edgewhale.audio.resample import resample
from edgewhale.benchmark.files import Cost, file_cost
from edgewhale.benchmark.live import Trial, capacity, most_held
from edgewhale.benchmark.papers import Row, table_vi, yardstick_ms
from edgewhale.detection.models import Model
from edgewhale.evaluation.text import aligned
from edgewhale.machine import cores

RATES_HZ = (2000, 48_000)


@dataclass(frozen=True, slots=True)
class Survey:
    hardware: str
    audio: str
    yardstick_ms: float
    rows: Sequence[Row]
    costs: Sequence[Cost]
    """All the models together at each of `RATES_HZ`, then each by itself."""
    trials: Sequence[Trial]

    @property
    def channels(self) -> int:
        """At 2 kHz on all cores: as measured live if that was done, or else by division."""
        if not self.trials:
            return self.costs[0].channels * cores()
        best = most_held(list(self.trials))
        return best.channels if best else 0

    def as_json(self) -> dict[str, Any]:
        return {
            "hardware": self.hardware,
            "audio": self.audio,
            "yardstick_ms": self.yardstick_ms,
            "table_vi": [row.as_json() for row in self.rows],
            "files": [
                asdict(cost)
                | {"of_yardstick": cost.ms / self.yardstick_ms, "channels": cost.channels}
                for cost in self.costs
            ],
            "live": [asdict(trial) | {"held": trial.held} for trial in self.trials],
            "channels": self.channels,
        }

    def lines(self) -> Iterator[str]:
        yield self.hardware
        yield "\nTable VI, in CPU ms a block. In brackets, the paper's on its own machine."
        heads = ["", "spectrogram", "denoising", "classification", "total", "channels a core"]
        yield from aligned([heads, *map(_paper_row, self.rows)])
        yield f"Precision: {self.rows[0].precision}. An R-CNN block is 5 s, and the others are 2 s."
        yield f"\nThe yardstick, the paper's DAE + CNN, takes {self.yardstick_ms:.2f} ms."
        yield f"From file to calls, for 2 s of one channel of {self.audio}:"
        heads = ["", "input", "CPU ms", "of the yardstick", "channels a core", "calls a minute"]
        yield from aligned([heads, *(self._cost_row(cost) for cost in self.costs)])
        if self.trials:
            yield f"\nThe daemon, fed in real time at 2 kHz, on {cores()} cores:"
            heads = ["channels", "held", "cores used", "latency s", "memory MB", "gaps", "shed"]
            yield from aligned([heads, *map(_trial_row, self.trials)])
        how = "measured live" if self.trials else "by division; --live measures it"
        yield f"\nCapacity: {self.channels} channels at 2 kHz ({how})."

    def _cost_row(self, cost: Cost) -> list[str]:
        return [
            " + ".join(cost.models),
            f"{cost.rate_hz / 1000:g} kHz",
            f"{cost.ms:.3f}",
            f"{cost.ms / self.yardstick_ms:.3f}",
            str(cost.channels),
            f"{cost.calls_a_minute:.1f}",
        ]


def survey(
    models: Sequence[Model], sound: Floats, rate_hz: int, audio: str, live_s: float
) -> Survey:
    """The daemon's capacity is measured only when `live_s`, the length of a trial, is above 0."""
    costs = [file_cost(models, sound, rate_hz, each_hz) for each_hz in RATES_HZ]
    yardstick = yardstick_ms()
    if len(models) > 1:
        costs += [file_cost([model], sound, rate_hz, RATES_HZ[0]) for model in models]
    rows, trials = table_vi(), []
    if live_s:
        live_sound = resample(sound, rate_hz, RATES_HZ[0])
        trials = capacity(live_sound, RATES_HZ[0], live_s)
    return Survey(hardware(), audio, yardstick, rows, costs, trials)


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    described = cpuinfo.read_text() if cpuinfo.exists() else ""
    named = re.search(r"^(?:model name|Model)\s*: (.+)$", described, re.MULTILINE)
    vectors = re.search(r"\b(avx512f)\b", described) or re.search(r"\b(avx2|asimd)\b", described)
    processor = ", ".join([*(found[1] for found in (named, vectors) if found), platform.machine()])
    software = f"Python {platform.python_version()}, ONNX Runtime {version('onnxruntime')}"
    return f"{processor}, {cores()} cores; {software}"


def _paper_row(row: Row) -> list[str]:
    def cell(name: str, form: str) -> str:
        ours = format(getattr(row, name), form)
        return f"{ours} ({getattr(row.paper, name):{form}})" if row.paper else ours

    times = ("spectrogram_ms", "denoising_ms", "classification_ms", "total_ms")
    return [row.method, *(cell(name, ".2f") for name in times), cell("channels", "d")]


def _trial_row(trial: Trial) -> list[str]:
    return [
        str(trial.channels),
        "yes" if trial.held else "no",
        f"{trial.cores:.2f}",
        "-" if trial.latency_s is None else f"{trial.latency_s:.2f}",
        f"{trial.memory_mb:.0f}",
        str(trial.gaps),
        ", ".join(trial.shed) or "-",
    ]
