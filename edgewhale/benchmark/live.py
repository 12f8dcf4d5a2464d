"""The real daemon, fed in real time from this process: capacity, latency, CPU and memory."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.lib.stride_tricks import as_strided

from edgewhale.arrays import Floats
from edgewhale.benchmark.live_process import DaemonProcess, Json, source_table
from edgewhale.config.source import MOST_CHANNELS
from edgewhale.daemon.reporter import STATUS_S
from edgewhale.machine import cores

LATENCY_S = 2.0
TONAL_LATENCY_S = 5.0

_WRITE_S = 0.1
_SETTLE_S = 6.0
"""The networks load and the detectors warm up in this time, which is fed but not measured."""
_FIRST_TRY_CHANNELS = 256


@dataclass(frozen=True, slots=True)
class Trial:
    """Latencies are 99th percentiles, from a call's end as detected until the subscriber has it.

    They are None when there was no such call. `cores` is CPU time over real time.
    """

    channels: int
    rate_hz: int
    seconds: float
    cores: float
    memory_mb: float
    start_s: float
    """From launching the program until a status says that it is listening."""
    calls: int
    latency_s: float | None
    tonal_latency_s: float | None
    longest_lag_s: float
    gaps: int
    shed: tuple[str, ...]
    """In the order in which it went."""

    @property
    def held(self) -> bool:
        return (
            not (self.gaps or self.shed)
            and max(self.longest_lag_s, self.latency_s or 0) <= LATENCY_S
            and (self.tonal_latency_s or 0) <= TONAL_LATENCY_S
        )


def pipe_trial(sound: Floats, rate_hz: int, channels: int, seconds: float = 60) -> Trial:
    """Every channel plays `sound`, `(n,)`, in a loop, each from a different place in it.

    The pipe sheds as a sound card would, so that falling behind shows.
    """
    table = source_table(
        name="bench", kind="pipe", rate_hz=rate_hz, channels=channels, when_behind="shed"
    )
    loop = np.tile(np.round(sound.clip(-1, 1) * 32767).astype("<i2"), 3)
    step, strides = round(_WRITE_S * rate_hz), (2, 2 * max(1, len(sound) // channels))
    with DaemonProcess(table) as daemon:
        daemon.start()
        # The first write is of audio from before now, so that it is not counted as start-up.
        zero_at, written = time.time() - 2 * _WRITE_S, 0

        def feed_until(end_at: float) -> None:
            nonlocal written
            while time.time() < end_at:
                frames = as_strided(loop[written % len(sound) :], (step, channels), strides)
                written += step
                time.sleep(max(0, zero_at + written / rate_hz - time.time()))
                daemon.write(frames.tobytes())

        return _measure(daemon, rate_hz, channels, seconds, feed_until, zero_at)


def device_trial(
    device: str, rate_hz: int, channels: int, seconds: float = 60, env: dict[str, str] | None = None
) -> Trial:
    """On whatever a sound card hears, with the capture process counted in."""
    table = source_table(
        name="bench", kind="device", device=device, rate_hz=rate_hz, channels=channels
    )
    with DaemonProcess(table) as daemon:
        daemon.start(env)
        return _measure(daemon, rate_hz, channels, seconds, lambda at: time.sleep(at - time.time()))


def capacity(sound: Floats, rate_hz: int, seconds: float = 60, tries: int = 4) -> list[Trial]:
    """Trials that close in on the most channels that this machine holds: see `most_held`."""
    first = pipe_trial(sound, rate_hz, min(_FIRST_TRY_CHANNELS, 2_048_000 // rate_hz), 10)
    guess = 0.5 * cores() * first.channels / first.cores
    held, failed, trials = 0, math.inf, []
    for _ in range(tries):
        trial = pipe_trial(sound, rate_hz, min(max(1, round(guess)), MOST_CHANNELS), seconds)
        trials.append(trial)
        held, failed = (trial.channels, failed) if trial.held else (held, trial.channels)
        guess = min(1.5 * held, (held + failed) / 2) if held else failed / 2
    return trials


def most_held(trials: list[Trial]) -> Trial | None:
    return max((trial for trial in trials if trial.held), key=lambda t: t.channels, default=None)


def _measure(
    daemon: DaemonProcess,
    rate_hz: int,
    channels: int,
    seconds: float,
    run_until: Callable[[float], None],
    zero_at: float | None = None,
) -> Trial:
    """`zero_at` is when the first sample was taken. Without it, calls' own stamps are believed."""
    run_until(time.time() + _SETTLE_S)
    began_at, began_cpu_s = time.time(), daemon.cpu_s()
    run_until(began_at + seconds)
    cores = (daemon.cpu_s() - began_cpu_s) / (time.time() - began_at)
    listening = daemon.wait_for(lambda m: m["type"] == "status" and m["channels"][0]["listening"])
    statuses = [status for status in daemon.of_type("status") if status["at"] > began_at - STATUS_S]
    calls = [call for call in daemon.of_type("detection") if call["at"] > began_at]
    faults = (fault for status in daemon.of_type("status") for fault in status["faults"])
    return Trial(
        channels=channels,
        rate_hz=rate_hz,
        seconds=seconds,
        cores=cores,
        memory_mb=daemon.memory_mb(),
        start_s=listening["at"] - daemon.started_at,
        calls=len(calls),
        latency_s=_latency_s([call for call in calls if call["call"] != "tonal"], zero_at),
        tonal_latency_s=_latency_s([call for call in calls if call["call"] == "tonal"], zero_at),
        longest_lag_s=max(
            (channel["lag_s"] or 0 for status in statuses for channel in status["channels"]),
            default=math.inf,
        ),
        gaps=len(daemon.of_type("gap")),
        shed=tuple(dict.fromkeys(f.removeprefix("shed:") for f in faults if f.startswith("shed:"))),
    )


def _latency_s(calls: list[Json], zero_at: float | None) -> float | None:
    ends_at = (
        zero_at + call["end_s"] if zero_at else datetime.fromisoformat(call["end"]).timestamp()
        for call in calls
    )
    waits_s = [call["at"] - end_at for call, end_at in zip(calls, ends_at, strict=True)]
    return float(np.percentile(waits_s, 99)) if waits_s else None
