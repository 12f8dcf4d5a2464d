"""Simulated recordings with loud upcalls at known times, and the command line to run on them."""

import contextlib
import io
import json
import struct
import sys
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest
import soundfile

from edgewhale.audio.resample import resample
from edgewhale.cli.app import main

CALL_S = 1.0


def sea(seconds, calls_at_s=(), rate_hz=2000, seed=0):
    """White noise with an upsweep from 100 to 200 Hz starting at each time."""
    samples = np.random.default_rng(seed).normal(0, 0.01, round(seconds * 2000))
    t = np.arange(round(CALL_S * 2000)) / 2000
    phase = 2 * np.pi * np.cumsum(100 + 100 * t**1.7) / 2000
    call = 0.012 * np.sin(np.pi * t) ** 0.5 * np.sin(phase)
    for at_s in calls_at_s:
        samples[round(at_s * 2000) :][: len(call)] += call
    return resample(samples.astype(np.float32), 2000, rate_hz)


def save(path, samples, rate_hz=2000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.transpose(samples), rate_hz, **options)
    return path


def save_xwav(path, stretches, rate_hz=2000, version=1):
    """A HARP's file, from pairs of a time and the `(channels, n)` samples that began then."""
    channels = len(stretches[0][1])
    spare = bytes(4 * channels * (version == 2))
    header = struct.pack("<B35xH18x", version, len(stretches)) + spare
    harp_bytes = len(header) + len(stretches) * (32 + len(spare))
    data = b""
    for time, samples in stretches:
        pcm = (np.transpose(samples) * 2**15).astype("<i2").tobytes()
        clock = time.year - 2000, *time.timetuple()[1:6], time.microsecond // 1000
        place = 52 + harp_bytes + len(data), len(pcm)
        header += struct.pack("<6BH4IB7x", *clock, *place, 0, rate_hz, 1) + spare
        data += pcm
    fmt = struct.pack("<HHIIHH", 1, channels, rate_hz, 2 * channels * rate_hz, 2 * channels, 16)
    chunks = {b"fmt ": fmt, b"harp": header, b"data": data}
    body = b"".join(name + struct.pack("<I", len(each)) + each for name, each in chunks.items())
    path.write_bytes(b"RIFF" + struct.pack("<I", 4 + len(body)) + b"WAVE" + body)
    return path


def near(times_s, within_s=0.4):
    return pytest.approx(list(times_s), abs=within_s)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]


def edgewhale(*arguments):
    """Runs the program in this process, which spares each test its start-up."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["edgewhale", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as exit,
    ):
        main()
    return Result(exit.value.code or 0, out.getvalue(), err.getvalue())
