"""The daemon's life, seen from a plain subscriber, with a pipe for a hydrophone."""

import io
import os
import re
import signal
import sys
import time

import numpy as np
import pytest
import soundfile

from edgewhale.audio.resample import resample
from edgewhale.benchmark.live_process import DaemonProcess
from edgewhale.messages.mitigation import Clip, Lease, Verdict
from edgewhale.messages.requests import ClipRequest, SpectrogramRequest, VerdictRequest
from edgewhale.stream.node import Node
from edgewhale.stream.requests import ask
from tests.support.daemon import (
    RATE_HZ,
    finish,
    is_a,
    pcm,
    pipe_table,
    reasons_are,
    utc,
    write_in_real_time,
)
from tests.support.recordings import near, sea
from tests.support.stream import until


def starts_s(daemon):
    return [call["start_s"] for call in daemon.of_type("detection")]


def seconds_heard(daemon):
    spent = (tally["channels"][0]["seconds"]["right"] for tally in daemon.of_type("tally"))
    return sum(by.get("ok", 0) + by.get("warming", 0) for by in spent)


def test_messages_keep_the_contract_and_three_upcalls_raise_an_alert():
    with DaemonProcess('node = "buoy-7"\n' + pipe_table()) as daemon:
        daemon.start()
        daemon.write(pcm(sea(24, [4, 11, 18])))
        daemon.wait_for(is_a("alert", species="right", level="detected"))
        status = daemon.wait_for(
            lambda m: m["type"] == "status" and m["channels"][0]["coverage"]["right"] == "ok"
        )
        finish(daemon)
    stored = [message for message in daemon.received if "seq" in message]
    assert [message["seq"] for message in stored] == list(range(1, len(stored) + 1))
    assert stored[-1]["type"] == "tally"
    assert starts_s(daemon) == near([4, 11, 18])
    call = daemon.of_type("detection")[0]
    assert is_a("detection", v=1, node="buoy-7", origin="live", source="bow", channel=1)(call)
    assert re.fullmatch(r"right-whale@[0-9a-f]{8}", call["model"])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", call["start"])
    (channel,) = status["channels"]
    assert (status["durable"], channel["listening"], channel["reason"]) == (True, True, None)
    assert channel["level_dbfs"] == pytest.approx(-40, abs=10)
    assert set(channel["coverage"]) == set(status["alerts"]) == {"right", "fin", "sei", "blue"}
    assert reasons_are("ended")(daemon.of_type("status")[-1])


@pytest.mark.parametrize("ending", ["end of input", signal.SIGTERM])
def test_a_call_in_the_last_moment_is_still_told(ending):
    with DaemonProcess(pipe_table()) as daemon:
        daemon.start()
        daemon.write(pcm(sea(1)))
        daemon.wait_for(reasons_are(None))
        daemon.write(pcm(sea(59.6, [58.5])))
        if ending == "end of input":
            daemon.end_input()
        else:
            daemon.process.send_signal(ending)
        assert daemon.wait() == 0
        assert starts_s(daemon) == near([59.5])


def test_invalid_dead_and_clipped_channels_are_reported_and_detection_goes_on():
    audio = sea(20, [14])
    broken, dead = audio.copy(), audio.copy()
    broken[5 * RATE_HZ : 6 * RATE_HZ] = np.nan
    broken[6 * RATE_HZ] = np.inf
    dead[8 * RATE_HZ :] = 0
    with DaemonProcess(pipe_table(3)) as daemon:
        daemon.start()
        daemon.write(pcm(broken, dead, (300 * sea(20)).clip(-1, 1)))
        status = daemon.wait_for(reasons_are(None, "dead", "clipped"))
        finish(daemon)
    assert [channel["listening"] for channel in status["channels"]] == [True, False, True]
    assert set(status["channels"][1]["coverage"].values()) == {"deaf"}
    (call,) = daemon.of_type("detection")
    assert (call["channel"], call["start_s"]) == (1, pytest.approx(14, abs=0.4))
    zero_utc = utc(call["start"]) - call["start_s"]
    invalid, silent = daemon.of_type("gap")
    assert (invalid["channels"], invalid["reason"]) == ([1], "invalid_samples")
    span_s = [utc(invalid[edge]) - zero_utc for edge in ("start", "end")]
    assert span_s == pytest.approx([5, 6], abs=0.01)
    assert (silent["channels"], silent["reason"]) == ([2], "dead")


def test_a_pause_is_a_gap_that_moves_the_time_of_day_but_not_the_count_of_seconds():
    with DaemonProcess(pipe_table()) as daemon:
        daemon.start()
        daemon.write(pcm(sea(5.6, [4.5])))
        listening = daemon.wait_for(reasons_are(None))
        stalled = daemon.wait_for(reasons_are("stalled"), after=listening["at"])
        daemon.wait_for(is_a("detection"))  # The stall flushes the call just before it.
        daemon.write(pcm(sea(6, [3])))
        finish(daemon)
    assert not stalled["channels"][0]["listening"]
    before, after = daemon.of_type("detection")
    assert starts_s(daemon) == near([4.5, 8.6])
    gap = daemon.of_type("gap")[-1]
    assert gap["reason"] == "stalled"
    assert utc(gap["start"]) - utc(before["start"]) == pytest.approx(1.1, abs=0.4)
    assert utc(after["start"]) - utc(gap["end"]) == pytest.approx(3, abs=0.4)
    assert utc(gap["end"]) > utc(gap["start"])
    assert seconds_heard(daemon) == pytest.approx(11.6, abs=0.01)


def test_downtime_is_a_gap_and_numbering_goes_on_after_a_kill():
    with DaemonProcess(pipe_table()) as daemon:
        daemon.start()
        write_in_real_time(daemon, sea(1))
        finish(daemon)
        ended_at = time.time()
        for _ in range(2):
            daemon.start()
            heard_at = time.time()
            write_in_real_time(daemon, sea(0.5))
            daemon.wait_for(is_a("gap", reason="downtime"), after=heard_at)
            daemon.kill()
    first, second = (gap for gap in daemon.of_type("gap") if gap["reason"] == "downtime")
    assert utc(first["start"]) == pytest.approx(ended_at, abs=2)
    assert utc(first["start"]) < utc(first["end"]) < utc(second["end"])
    assert utc(second["start"]) <= utc(first["end"]) + 0.6, "a kill never claims audio unheard"
    assert utc(second["end"]) == pytest.approx(heard_at, abs=2)
    assert (second["journal"], second["seq"] > first["seq"]) == (first["journal"], True)


def test_a_failing_command_is_run_again_without_harm_to_a_fifo_beside_it(tmp_path):
    (tmp_path / "sea.raw").write_bytes(pcm(sea(6, [3])))
    flaky = f"cd '{tmp_path}'; cat sea.raw; test -e ran || {{ touch ran; exit 3; }}"
    os.mkfifo(tmp_path / "fifo")
    tables = pipe_table(command=flaky) + pipe_table(name="stern", path=str(tmp_path / "fifo"))
    with DaemonProcess(tables) as daemon:
        daemon.start()
        daemon.wait_for(lambda m: m["type"] == "status" and "command_failed" in str(m))
        (tmp_path / "fifo").write_bytes(pcm(sea(6, [2])))
        assert daemon.wait() == 0
        assert "exit status 3" in daemon.log
    calls = sorted((call["source"], round(call["start_s"])) for call in daemon.of_type("detection"))
    assert calls == [("bow", 3), ("bow", 9), ("stern", 2)]
    assert any(map(is_a("gap", source="bow", reason="command_failed"), daemon.received))


def test_a_fifo_can_be_waited_for_and_written_again(tmp_path):
    with DaemonProcess(pipe_table(path=str(tmp_path / "fifo"), reopen=True)) as daemon:
        daemon.start()
        until(lambda: "reason=missing" in daemon.log)
        os.mkfifo(tmp_path / "fifo")
        for _ in range(2):
            written_at = time.time()
            (tmp_path / "fifo").write_bytes(pcm(sea(4, [2])))
            daemon.wait_for(is_a("detection"), after=written_at)
            daemon.wait_for(reasons_are("closed"), after=written_at)
    assert starts_s(daemon) == near([2, 6])
    assert "closed" in [gap["reason"] for gap in daemon.of_type("gap")]


def test_the_watch_is_wired_in(tmp_path):
    tables = '[position]\nkind = "fixed"\nlat = 42.3\nlon = -70.4\n'
    tables += f'[satellite]\noutbox = "{tmp_path}"\n' + pipe_table(2, sensitivity_db=-170)
    with DaemonProcess(tables) as daemon:
        daemon.start()
        node = Node(daemon.endpoint, daemon.replay_endpoint)
        ask(node, SpectrogramRequest(source="bow", channels=[2]), Lease, 60)
        audio = sea(20, [14], seed=1)
        daemon.write(pcm(sea(20), audio))
        call = daemon.wait_for(is_a("detection", channel=2))
        clip = ask(node, ClipRequest(of=call["seq"]), Clip, 60)
        ask(node, VerdictRequest(of=call["seq"], verdict="confirmed", by="Ana"), Verdict, 60)
        daemon.wait_for(is_a("alert", level="confirmed"))
        finish(daemon)
    assert (call["position"]["lat"], call["position"]["lon"]) == (42.3, -70.4)
    assert {picture["channel"] for picture in daemon.of_type("spectrogram")} == {2}
    assert daemon.of_type("tally")[-1]["channels"][0]["noise_unit"] == "dB re 1 uPa"
    assert list(tmp_path.iterdir()), "a packet is in the outbox"
    heard, rate_hz = soundfile.read(io.BytesIO(clip.wav))
    first = round((clip.start.timestamp() - utc(call["start"]) + call["start_s"]) * rate_hz)
    sent = resample(audio, RATE_HZ, rate_hz)
    shifts = (sent[first + shift :][: len(heard)] for shift in range(-2, 3))
    assert max(np.corrcoef(heard, shifted)[0, 1] for shifted in shifts) > 0.99


def test_a_commands_chatter_is_passed_on_and_it_ends_with_the_daemon():
    chatter = "import sys, time; print('x' * 200_000, file=sys.stderr, flush=True); time.sleep(99)"
    with DaemonProcess(pipe_table(command=[sys.executable, "-c", chatter])) as daemon:
        daemon.start()
        until(lambda: "x" * 200_000 in daemon.log)
        _, child = daemon.family()
        daemon.process.send_signal(signal.SIGINT)
        assert daemon.wait() == 0
        assert not child.exists()


def test_a_model_that_the_rate_cannot_serve_is_a_warning_and_shows_in_coverage():
    with DaemonProcess(pipe_table(rate_hz=250)) as daemon:
        daemon.start()
        daemon.write(pcm(sea(4, rate_hz=250)))
        finish(daemon)
        assert "skipped=right-whale" in daemon.log
    assert daemon.of_type("status")[-1]["channels"][0]["coverage"]["right"] == "unsupported"
