"""Real capture: PortAudio and ALSA reading from private PulseAudio servers."""

import os
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest
import soundfile

from edgewhale.benchmark.live_process import DaemonProcess, source_table
from tests.support.daemon import (
    is_a,
    pcm,
    run_program,
    utc,
)
from tests.support.pulse import Card
from tests.support.recordings import sea

# PulseAudio queues audio for a slow reader, so it can't be made to overflow.
OVERFLOWING_CARD = """
import itertools, struct, time

def query_devices(*_):
    return {"index": 0, "default_samplerate": 8000}

class RawInputStream:
    samplerate, read_available, blocks = 8000, 0, itertools.count()
    def __init__(self, *_): pass
    def start(self): pass
    def read(self, frames):
        overflowed = next(self.blocks) == 2
        time.sleep(1.25 if overflowed else 0.25)
        return struct.pack("2f", 0.1, -0.1) * (frames // 2), overflowed
"""


@pytest.fixture
def environment(tmp_path):
    return os.environ | {"HOME": str(tmp_path)}


@pytest.fixture
def make_card(tmp_path):
    with ExitStack() as stack:
        yield lambda *arguments, **spec: stack.enter_context(Card(tmp_path, *arguments, **spec))


@pytest.fixture
def upcalls(tmp_path):
    """A call every four seconds."""
    audio = sea(120, range(2, 118, 4))
    soundfile.write(tmp_path / "upcalls.wav", audio, 2000, "FLOAT")
    return tmp_path / "upcalls.wav"


@pytest.fixture
def slow_card(tmp_path):
    """It accepts 48 kHz and runs at 44.1: ALSA's file plug-in, fed from here at that pace."""
    os.mkfifo(fifo := tmp_path / "slow")
    with (tmp_path / ".asoundrc").open("a") as file:
        file.write(f'pcm.slow {{ type file slave.pcm null file "/dev/null" infile "{fifo}" }}\n')
    block, done = pcm(sea(6))[:48_000], threading.Event()

    def feed(file):
        due_s = time.monotonic()
        while not done.wait((due_s := due_s + 12_000 / 44_100) - time.monotonic()):
            if not select.select([file], [], [], 0)[0]:
                file.write(block)

    with fifo.open("r+b", buffering=0) as file, ThreadPoolExecutor() as pool:
        pool.submit(feed, file)
        yield source_table(name="slow", kind="device", device="slow", rate_hz=48_000)
        done.set()


def device_table(name, **keys):
    return source_table(name=name, kind="device", device=name, rate_hz=8000, **keys)


def reason_of(source, reason):
    def matches(message):
        channels = message["channels"] if message["type"] == "status" else []
        return any((c["source"], c["reason"]) == (source, reason) for c in channels)

    return matches


def test_cards_may_be_missing_stall_be_replugged_or_change_rate_without_harm_to_another(
    make_card, slow_card, environment, upcalls
):
    bow, stern = make_card("bow", "s24le"), make_card("stern", "s32le")
    stern.plug_in(upcalls)
    with DaemonProcess(device_table("bow") + device_table("stern") + slow_card) as daemon:
        daemon.start(environment)

        def after(action, reason):
            began_at = time.time()
            action()
            return began_at, daemon.wait_for(reason_of("bow", reason), after=began_at)["at"]

        daemon.wait_for(reason_of("bow", "missing"))
        assert 'no free input device matches "bow"; see edgewhale devices' in daemon.log
        after(lambda: bow.plug_in(upcalls), None)
        stalled_at, _ = after(bow.stall, "stalled")
        _, resumed_at = after(bow.resume, None)
        unplugged_at, _ = after(bow.unplug, "unplugged")
        _, replugged_at = after(bow.plug_in, None)
        call = daemon.wait_for(is_a("detection", source="bow"), after=replugged_at)
        changed = daemon.wait_for(is_a("gap", source="slow", reason="rate_changed"))
        daemon.wait_for(reason_of("slow", None), after=changed["at"] - 0.1)
        assert "gives 44100 Hz, not 48000" in daemon.log
        assert len(daemon.family()) == 4, "one capture process for each card"

    gaps = {gap["reason"]: gap for gap in daemon.of_type("gap") if gap["source"] == "bow"}
    for reason, span in (
        ("stalled", (stalled_at, resumed_at)),
        ("unplugged", (unplugged_at, replugged_at)),
    ):
        assert (utc(gaps[reason]["start"]), utc(gaps[reason]["end"])) == pytest.approx(
            span, abs=1.5
        )
    zero_utc = utc(call["start"]) - call["start_s"]
    assert zero_utc == pytest.approx(utc(gaps["missing"]["end"]), abs=1), "seconds span the gaps"
    assert not any(map(is_a("gap", source="stern"), daemon.received))
    assert any(map(is_a("detection", source="stern"), daemon.received))


def test_a_chosen_channel_is_heard_and_a_killed_daemon_lets_go_of_its_card(
    make_card, environment, tmp_path
):
    stereo = np.stack([sea(60), sea(60, range(2, 58, 3))], axis=1)
    soundfile.write(tmp_path / "stereo.wav", stereo, 2000)
    card = make_card("bow", channels=2)
    card.plug_in(tmp_path / "stereo.wav")
    assert "bow" in run_program("devices", env=environment).stdout
    with DaemonProcess(device_table("bow", channels=2, use_channels=[2])) as daemon:
        daemon.start(environment)
        assert daemon.wait_for(is_a("detection"))["channel"] == 2
        child = psutil.Process(int(daemon.family()[1].name))
        card.stall()
        daemon.kill()
    with suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.time() < daemon.started_at + 60
            time.sleep(0.05)


def test_an_overflow_is_a_gap_of_the_length_that_was_lost(environment, tmp_path):
    (tmp_path / "sounddevice.py").write_text(OVERFLOWING_CARD)
    with DaemonProcess(device_table("bow")) as daemon:
        daemon.start(environment | {"PYTHONPATH": str(tmp_path)})
        gap = daemon.wait_for(is_a("gap"))
    assert gap["reason"] == "overflow"
    assert utc(gap["end"]) - utc(gap["start"]) == pytest.approx(1.25, abs=0.5)
