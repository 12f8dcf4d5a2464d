import io

import numpy as np
import pytest
import soundfile

from edgewhale.mitigation.evidence import BURST, ClipStore, Excerpt, judged_clips
from edgewhale.stream.requests import RefusedError
from edgewhale.stream.subscriber import Subscriber
from tests.support.stream import node_of, until
from tests.support.watch import NOON, RATE_HZ, call_at, hiss, open_rig


def excerpt(call_s, seconds=12):
    return Excerpt(hiss(seconds)[0], RATE_HZ, NOON + call_s - 10)


def test_a_clip_is_fetched_by_number_exactly_as_heard_and_outlives_a_restart(tmp_path):
    with open_rig(tmp_path) as rig, Subscriber(node_of(rig.publisher)) as client:
        seq = rig.detect(20, excerpt=excerpt(20)).seq
        at_once = client.clip(seq)
    with open_rig(tmp_path) as rig, Subscriber(node_of(rig.publisher)) as client:
        clips = at_once, client.clip(seq)
        with pytest.raises(RefusedError, match="no clip is kept"):
            client.clip(rig.detect(40).seq)
    for clip in clips:
        samples, rate_hz = soundfile.read(io.BytesIO(clip.wav), dtype="float32")
        assert (clip.of, clip.start.timestamp(), rate_hz) == (seq, NOON + 10, RATE_HZ)
        np.testing.assert_array_equal(samples, excerpt(20).samples)


def test_the_quota_takes_the_oldest_clips_and_spares_judged_ones(tmp_path):
    config = {"evidence": {"quota_mb": 0.3}}
    with open_rig(tmp_path, **config) as rig:
        calls = [rig.detect(0, excerpt=excerpt(0))]
        rig.watch.verdict(calls[0], "confirmed", "Ana")
    for run in range(2):
        with open_rig(tmp_path, **config) as rig:
            calls += [rig.detect(100 * run + i, excerpt=excerpt(i)) for i in range(10, 100, 20)]
    kept = [rig.watch.clip(call.place) is not None for call in calls]
    assert kept == [True] + [False] * 5 + [True] * 5
    assert sum(path.stat().st_size for path in tmp_path.glob("clips/*/*")) <= 0.3e6


def test_judged_clips_give_the_latest_verdict_and_where_the_call_is(tmp_path):
    with open_rig(tmp_path) as rig:
        first, second, _ = (rig.detect(at_s, excerpt=excerpt(at_s)) for at_s in (20, 40, 60))
        rig.watch.verdict(second, "confirmed", "Ana")
        rig.watch.verdict(first, "confirmed", "Ana")
        rig.watch.verdict(second, "rejected", "Ben")
    clips = judged_clips(tmp_path)
    assert [(clip.detection.seq, clip.verdict.verdict) for clip in clips] == [
        (first.seq, "confirmed"),
        (second.seq, "rejected"),
    ]
    assert (clips[0].start_s, clips[0].end_s, soundfile.info(clips[0].path).duration) == (
        10,
        11,
        12,
    )


def test_clips_that_cannot_be_written_are_a_fault_and_stop_no_alert(tmp_path):
    (tmp_path / "clips").write_text("in the way")
    with open_rig(tmp_path) as rig:
        rig.detect(0, excerpt=excerpt(0))
        assert until(rig.watch.faults) == ["clips: Not a directory"]
        assert rig.levels() == ["possible"]


def test_a_call_on_thousands_of_channels_writes_a_bounded_number_of_clips(tmp_path):
    store = ClipStore(tmp_path, 10**9)
    for seq in range(2000):
        store.keep(call_at(0, seq=seq), excerpt(0, 0.01))
    store.close()
    until(lambda: len(list(tmp_path.glob("clips/recent/*.wav"))) == BURST)
