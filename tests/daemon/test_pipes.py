"""The daemon's life, seen from a plain subscriber, with a pipe for a hydrophone."""

import os
import re
import signal
import sys
import time

import numpy as np
import pytest

from edgewhale.benchmark.live_process import DaemonProcess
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


def starts_s(daemon):
    return [call["start_s"] for call in daemon.of_type("detection")]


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


@pytest.mark.parametrize("ending", ["end of input", signal.SIGTERM, signal.SIGINT])
def test_a_call_in_the_last_moment_is_still_told(ending):
    with DaemonProcess(pipe_table()) as daemon:
        daemon.start()
        daemon.write(pcm(sea(8, [6.5])[: round(7.6 * RATE_HZ)]))
        if ending == "end of input":
            daemon.end_input()
        else:
            daemon.wait_for(lambda m: m["type"] == "status" and "ok" in str(m["channels"]))
            daemon.process.send_signal(ending)
        assert daemon.wait() == 0
        assert starts_s(daemon) == near([6.5])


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


def test_a_commands_chatter_is_passed_on_and_it_ends_with_the_daemon():
    chatter = "import sys, time; print('x' * 200_000, file=sys.stderr, flush=True); time.sleep(99)"
    with DaemonProcess(pipe_table(command=[sys.executable, "-c", chatter])) as daemon:
        daemon.start()
        while "x" * 200_000 not in daemon.log:
            time.sleep(0.05)
        _, child = daemon.family()
        daemon.process.terminate()
        assert daemon.wait() == 0
        assert not child.exists()


def test_a_model_that_the_rate_cannot_serve_is_a_warning_and_shows_in_coverage():
    with DaemonProcess(pipe_table(rate_hz=250)) as daemon:
        daemon.start()
        daemon.write(pcm(sea(4, rate_hz=250)))
        finish(daemon)
        assert "skipped=right-whale" in daemon.log
    assert daemon.of_type("status")[-1]["channels"][0]["coverage"]["right"] == "unsupported"
