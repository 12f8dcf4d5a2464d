"""Simulated recordings with loud upcalls at known times, and the command line to run on them."""

import contextlib
import io
import json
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
