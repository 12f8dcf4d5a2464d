import subprocess
import sys
from dataclasses import astuple

import numpy as np
import pytest

import edgewhale
from tests.support.recordings import near, save, sea

SAMPLES = np.stack([sea(20, [4]), sea(20, [12, 18.8], seed=1)])


def alike(calls):
    return [pytest.approx(astuple(call), abs=0.02) for call in calls]


def test_an_array_a_file_and_a_stream_give_the_same_calls(tmp_path):
    calls = edgewhale.detect(SAMPLES, 2000)
    assert [call.channel for call in calls] == [1, 2, 2]
    assert [call.start_s for call in calls] == near([4, 12, 18.8])
    stream = edgewhale.StreamDetector(2000, channels=2)
    chunks = np.split(SAMPLES, [0, 1, 700, 9000, 9001, 30_000], axis=1)
    streamed = [call for chunk in chunks for call in stream.feed(chunk)] + stream.finish()
    from_file = edgewhale.detect_file(str(save(tmp_path / "a.wav", SAMPLES, subtype="FLOAT")))
    for others in (streamed, from_file):
        assert [astuple(call) for call in others] == alike(calls)


def test_whole_numbers_and_doubles_are_samples_too():
    calls = edgewhale.detect(SAMPLES[0], 2000, models="right-whale")
    for samples in (SAMPLES[0].astype(float), np.round(SAMPLES[0] * 2**18).astype(np.int16)):
        assert [astuple(call) for call in edgewhale.detect(samples, 2000.0)] == alike(calls)


def test_no_samples_give_no_calls():
    assert edgewhale.detect([], 2000) == []


@pytest.mark.parametrize(
    ("samples", "rate_hz", "remedy"),
    [(SAMPLES.T, 2000, r"samples\.T"), (SAMPLES, 2000.5, "whole number"), (SAMPLES, 50, "models")],
)
def test_a_mistake_is_refused_with_its_remedy(samples, rate_hz, remedy):
    with pytest.raises(edgewhale.EdgewhaleError, match=remedy):
        edgewhale.detect(samples, rate_hz)


def test_a_skipped_model_is_a_warning():
    with pytest.warns(UserWarning, match="skipping right-whale"):
        edgewhale.StreamDetector(250)


def test_a_finished_stream_takes_no_more():
    stream = edgewhale.StreamDetector(2000)
    stream.finish()
    with pytest.raises(edgewhale.EdgewhaleError, match="finished"):
        stream.feed(SAMPLES[0])


def test_every_name_loads_but_only_when_it_is_used():
    assert all(getattr(edgewhale, name).__name__ == name for name in edgewhale.__all__)
    script = "import sys, edgewhale; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
