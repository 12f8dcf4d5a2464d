"""Helpers for tests that run the real daemon in its own process."""

import subprocess
import sys
import time
from datetime import datetime
from functools import lru_cache

import numpy as np

from edgewhale.audio.resample import resample
from edgewhale.benchmark.live_process import source_table
from edgewhale.synthesis import noise
from edgewhale.synthesis.calls import simulate_call
from edgewhale.synthesis.scenes import add_sound

RATE_HZ = 2000


def pipe_table(channels=1, **keys):
    defaults = {"name": "bow", "kind": "pipe", "format": "f32le", "rate_hz": RATE_HZ}
    return source_table(**defaults | keys, channels=channels)


def quiet_sea(seconds, seed=0):
    """`(n,)` at 1 kHz."""
    return 0.01 * noise.ambient(np.random.default_rng(seed), round(seconds * 1000))


@lru_cache
def sea_with_upcalls(seconds, *starts_s, rate_hz=RATE_HZ, seed=0):
    """`(n,)`, with one plain simulated upcall at each of these times."""
    sea = quiet_sea(seconds, seed)
    upcall = simulate_call(np.random.default_rng(1), "right.upcall")
    for start_s in starts_s:
        add_sound(sea, 1000, upcall, "right.upcall", start_s - upcall.start_s, 12)
    sea = resample(sea, 1000, rate_hz)
    sea.flags.writeable = False
    return sea


def pcm(*channels):
    return np.stack(channels, axis=1).astype("<f4").tobytes()


def write_in_real_time(daemon, samples):
    began_s, step = time.monotonic(), RATE_HZ // 4
    for at in range(0, len(samples), step):
        time.sleep(max(0, began_s + (at + step) / RATE_HZ - time.monotonic()))
        daemon.write(pcm(samples[at : at + step]))


def finish(daemon):
    """Ends the input, and waits until everything has been received."""
    daemon.end_input()
    assert daemon.wait() == 0, daemon.log


def reasons_are(*reasons):
    """Matches a status whose channels give exactly these reasons."""

    def matches(message):
        channels = message["channels"] if message["type"] == "status" else []
        return tuple(channel["reason"] for channel in channels) == reasons

    return matches


def is_a(type_name, **fields):
    return lambda message: message.items() >= {"type": type_name, **fields}.items()


def utc(text):
    return datetime.fromisoformat(text).timestamp()


def edgewhale(*arguments, **options):
    command = [sys.executable, "-m", "edgewhale", *map(str, arguments)]
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
