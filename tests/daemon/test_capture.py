"""Real capture: PortAudio and ALSA reading from private PulseAudio servers."""

import os
import signal
import time
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest
import soundfile

from edgewhale.benchmark.live_process import DaemonProcess, source_table
from tests.support.daemon import edgewhale, is_a, reasons_are, sea_with_upcalls, utc
from tests.support.pulse import Card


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
    sea = sea_with_upcalls(120, *range(2, 118, 4))
    soundfile.write(tmp_path / "upcalls.wav", sea, 2000, "FLOAT")
    return tmp_path / "upcalls.wav"


def device_table(name, **keys):
    return source_table(name=name, kind="device", device=name, rate_hz=8000, **keys)


def reason_of(source, reason):
    def matches(message):
        channels = message["channels"] if message["type"] == "status" else []
        return any((c["source"], c["reason"]) == (source, reason) for c in channels)

    return matches


def test_a_card_may_be_missing_stall_and_be_replugged_without_harm_to_another(
    make_card, environment, upcalls
):
    bow, stern = make_card("bow", "s24le"), make_card("stern", "s32le")
    stern.plug_in()
    stern.play(upcalls)
    with DaemonProcess(device_table("bow") + device_table("stern")) as daemon:
        daemon.start(environment)

        def after(action, reason):
            began_at = time.time()
            action()
            return began_at, daemon.wait_for(reason_of("bow", reason), after=began_at)["at"]

        def plug_in():
            bow.plug_in()
            bow.play(upcalls)

        daemon.wait_for(reasons_are("missing", None))
        assert 'no free input device matches "bow"; see edgewhale devices' in daemon.log
        after(plug_in, None)
        stalled_at, _ = after(bow.stall, "stalled")
        _, resumed_at = after(bow.resume, None)
        unplugged_at, _ = after(bow.unplug, "unplugged")
        _, replugged_at = after(plug_in, None)
        call = daemon.wait_for(is_a("detection", source="bow"), after=replugged_at)
        assert len(daemon.family()) == 3, "one capture process for each card"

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
    stereo = np.stack([sea_with_upcalls(60), sea_with_upcalls(60, *range(2, 58, 3))], axis=1)
    soundfile.write(tmp_path / "stereo.wav", stereo, 2000)
    card = make_card("bow", channels=2)
    card.plug_in()
    card.play(tmp_path / "stereo.wav")
    assert "bow" in edgewhale("devices", env=environment).stdout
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


def test_audio_lost_while_the_capture_process_is_held_up_is_a_gap(make_card, environment, upcalls):
    card = make_card("bow")
    card.plug_in()
    card.play(upcalls)
    with DaemonProcess(device_table("bow")) as daemon:
        daemon.start(environment)
        daemon.wait_for(reasons_are(None))
        child = int(daemon.family()[1].name)
        os.kill(child, signal.SIGSTOP)
        time.sleep(2)
        os.kill(child, signal.SIGCONT)
        gap = daemon.wait_for(is_a("gap"))
    assert gap["reason"] in ("overflow", "slipped", "stalled")
    assert utc(gap["end"]) - utc(gap["start"]) > 0.5
