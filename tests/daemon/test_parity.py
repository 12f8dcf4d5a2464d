"""`run` and `detect` are one detector."""

import itertools
import os
import time

import numpy as np
import pytest
import soundfile

from edgewhale.annotations.corpus import Corpus
from edgewhale.audio.resample import resample
from edgewhale.benchmark.live_process import DaemonProcess, source_table
from edgewhale.messages.detection import Detection
from edgewhale.stream.store import read_journal
from edgewhale.synthesis import noise
from edgewhale.synthesis.scenes import scatter_calls
from tests.support.daemon import (
    finish,
    pcm,
    pipe_table,
    utc,
)
from tests.support.recordings import edgewhale, near, sea

KINDS = ("right.upcall", "fin.pulse", "sei.downsweep", "blue.downsweep")
LABELS = ("channel", "species", "call", "model")
NUMBERS = {"score": 2e-3, "start_s": 5e-3, "end_s": 5e-3, "low_hz": 0.2, "high_hz": 0.2}


def assert_same_calls(live, path):
    result = edgewhale("detect", path, "--format", "jsonl")
    assert result.code == 0, result.err
    offline = result.objects
    assert offline, "the comparison needs some calls"
    live, offline = (
        sorted(calls, key=lambda call: [call[key] for key in (*LABELS, "start_s")])
        for calls in (live, offline)
    )
    assert [[c[key] for key in LABELS] for c in live] == [
        [c[key] for key in LABELS] for c in offline
    ]
    for key, tolerance in NUMBERS.items():
        assert [c[key] for c in live] == pytest.approx([c[key] for c in offline], abs=tolerance)


@pytest.mark.parametrize(
    ("seed", "rate_hz", "channels", "subtype", "pcm_format"),
    [
        (0, 2000, 6, "FLOAT", "f32le"),
        (1, 44_150, 2, "PCM_24", "s24le"),
        (2, 250, 3, "PCM_16", "s16be"),
    ],
)
def test_any_chunks_down_a_pipe_give_the_calls_that_detect_finds(
    tmp_path, seed, rate_hz, channels, subtype, pcm_format
):
    rng = np.random.default_rng(seed)
    noises = [0.01 * noise.ambient(rng, 45_000) for _ in range(channels)]
    scenes = [scatter_calls(rng, each, 1000, KINDS, (6, 14), (1, 4))[0] for each in noises]
    audio = resample(np.stack(scenes), 1000, rate_hz).T
    soundfile.write(tmp_path / "sea.wav", audio, rate_hz, subtype)
    endian = "BIG" if pcm_format.endswith("be") else "LITTLE"
    soundfile.write(tmp_path / "sea.raw", audio, rate_hz, subtype, endian)
    data = (tmp_path / "sea.raw").read_bytes()
    # Cuts fall inside samples too, and the pieces run from one byte to many seconds.
    sizes = np.exp(rng.uniform(0, np.log(len(data) / 8), 2000)).astype(int)
    cuts = [0, *(cut for cut in np.cumsum(sizes) if cut < len(data)), len(data)]
    with DaemonProcess(pipe_table(channels, rate_hz=rate_hz, format=pcm_format)) as daemon:
        daemon.start()
        for start, end in itertools.pairwise(cuts):
            daemon.write(data[start:end])
            time.sleep(0.002)
        finish(daemon)
        assert_same_calls(daemon.of_type("detection"), tmp_path / "sea.wav")
        assert daemon.of_type("gap") == []


def test_a_real_recording_played_as_a_file_gives_the_calls_that_detect_finds(corpus_path, tmp_path):
    recordings = Corpus(corpus_path).recordings("test")
    busiest = max(recordings, key=lambda r: sum(call.kind == "right.upcall" for call in r.calls))
    audio, rate_hz = soundfile.read(busiest.path, frames=300 * busiest.rate_hz)
    path = tmp_path / "buoy_20270329_171500.wav"
    soundfile.write(path, audio, rate_hz)
    with DaemonProcess(source_table(name="tape", kind="file", path=str(path), speed=0)) as daemon:
        daemon.start(env=os.environ | {"TZ": "Pacific/Auckland"})
        finish(daemon)
        calls = [call.model_dump(mode="json") for call in read_journal(daemon.state_dir, Detection)]
    assert_same_calls(calls, path)
    for call in calls:
        assert call["origin"] == "file"
        assert call["start"].endswith("Z")
        since_s = utc(call["start"]) - utc("2027-03-29T17:15:00Z")
        assert since_s == pytest.approx(call["start_s"], abs=0.002)


def test_calls_stay_on_their_own_channels_in_a_wide_array_with_some_left_out():
    called = {1: 4.0, 2: 4.5, 77: 4.9, 140: 5.3}
    channels = [sea(8, [called[n]] if n in called else []) for n in range(1, 141)]
    with DaemonProcess(pipe_table(140, use_channels=list(range(2, 141)))) as daemon:
        daemon.start()
        daemon.write(pcm(*channels))
        finish(daemon)
        calls = sorted(daemon.of_type("detection"), key=lambda call: call["channel"])
    assert [call["channel"] for call in calls] == [2, 77, 140]
    assert [call["start_s"] for call in calls] == near([4.5, 4.9, 5.3])
