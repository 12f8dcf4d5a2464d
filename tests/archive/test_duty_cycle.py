from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from edgewhale.audio.files import open_audio
from edgewhale.benchmark.live_process import DaemonProcess, source_table
from edgewhale.messages.detection import Detection
from edgewhale.messages.health import Gap
from edgewhale.stream.store import read_journal
from tests.support.daemon import finish
from tests.support.recordings import edgewhale, near, save_xwav, sea

BEGAN = datetime(2024, 3, 1, 12, tzinfo=UTC)


def since_s(time):
    return (datetime.fromisoformat(str(time)) - BEGAN).total_seconds()


def record(folder, starts_s, samples, **options):
    """Equal parts of the samples, each stamped so many seconds after noon."""
    times = [BEGAN + timedelta(seconds=at_s) for at_s in starts_s]
    parts = np.split(np.atleast_2d(samples), len(times), axis=1)
    path = folder / f"LJ21_{times[0]:%y%m%d_%H%M%S}.x.wav"
    return save_xwav(path, list(zip(times, parts, strict=True)), **options)


@pytest.mark.parametrize(("version", "channels"), [(0, 1), (1, 1), (1, 4), (2, 4)])
def test_a_calls_time_allows_for_the_pauses_before_it(tmp_path, version, channels):
    samples = np.stack([sea(40, [4, 14, 24, 34] * (n == 0), seed=n) for n in range(channels)])
    path = record(tmp_path, [0, 10, 600, 1200.5], samples, version=version)
    found = edgewhale("detect", path, "--format", "jsonl").objects
    assert [call["start_s"] for call in found] == near([4, 14, 24, 34])
    assert [since_s(call["start"]) for call in found] == near([4, 14, 604, 1204.5])
    assert [since_s(call["end"]) for call in found] == near([5, 15, 605, 1205.5])


def test_the_next_file_joins_where_the_last_stretch_ends(tmp_path):
    samples = sea(40, [19.5])
    record(tmp_path, [0, 600], samples[:40_000])
    record(tmp_path, [610, 1200], samples[40_000:])
    found = edgewhale("detect", tmp_path, "--format", "jsonl").objects
    assert [(since_s(c["start"]), since_s(c["end"])) for c in found] == [near([609.5, 610.5])]


def test_stamps_rounded_to_milliseconds_make_no_pause(tmp_path):
    assert open_audio(record(tmp_path, [0.5, 1.501, 2.499], sea(3))).pauses == ()


def test_a_damaged_stamp_spoils_no_later_time(tmp_path):
    path = record(tmp_path, [0, 100, 9000, 300], sea(4))
    content = bytearray(path.read_bytes())
    content[44 + 56 + 32 + 1] = 0  # The second stamp's month.
    path.write_bytes(content)
    assert [open_audio(path).paused_s(at_s) for at_s in (0.5, 1.5, 3.5)] == [0, 0, 297]


def test_a_replay_stores_each_pause_as_a_gap(tmp_path):
    path = record(tmp_path, [0, 10, 600], sea(30, [4, 24]))
    with DaemonProcess(source_table(name="harp", kind="file", path=str(path), speed=0)) as daemon:
        daemon.start()
        finish(daemon)
        calls = list(read_journal(daemon.state_dir, Detection))
        gaps = list(read_journal(daemon.state_dir, Gap))
    assert [call.start_s for call in calls] == near([4, 24])
    assert [since_s(call.start) for call in calls] == near([4, 604])
    assert [(since_s(g.start), since_s(g.end), g.reason) for g in gaps] == [(20, 600, "paused")]
