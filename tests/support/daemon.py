"""Helpers for tests that run the real daemon in its own process."""

import subprocess
import sys
import time
from datetime import datetime

import numpy as np

from edgewhale.benchmark.live_process import config_text, source_table

RATE_HZ = 2000
ANY_PORT = "tcp://127.0.0.1:*"


def pipe_table(channels=1, **keys):
    defaults = {"name": "bow", "kind": "pipe", "format": "f32le", "rate_hz": RATE_HZ}
    return source_table(**defaults | keys, channels=channels)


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


def run_program(*arguments, **options):
    """In a process of its own, for commands that start threads or load PortAudio."""
    command = [sys.executable, "-m", "edgewhale", *map(str, arguments)]
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def write_config(folder, rest, endpoint=ANY_PORT):
    path = folder / "node.toml"
    path.write_text(config_text(rest, folder / "state", endpoint, ANY_PORT))
    return path
