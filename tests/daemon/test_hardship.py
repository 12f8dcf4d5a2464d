"""Overload, a stuck or failing detector, a full disk, and what systemd and the network see."""

import os
import re
import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from edgewhale.benchmark.live_process import DaemonProcess, source_table
from edgewhale.config.load import load_config
from edgewhale.daemon.daemon import Daemon
from edgewhale.detection.models import load_model
from edgewhale.messages.detection import Detection
from edgewhale.messages.health import Gap, Status
from edgewhale.stream.store import read_journal
from tests.support.daemon import (
    finish,
    is_a,
    pcm,
    pipe_table,
    write_config,
)
from tests.support.disk import small_disk
from tests.support.recordings import sea
from tests.support.stream import until


def hindered(name, before_feed):
    """A real model, whose detectors call `before_feed(seconds)` first."""
    model = load_model(name)
    make = model.detector

    def detector(rate_hz, channels):
        made = make(rate_hz, channels)
        feed = made.feed
        made.feed = lambda samples: (before_feed(samples.shape[1] / rate_hz), feed(samples))[1]
        return made

    model.detector = detector
    return model


@contextmanager
def running(tmp_path, table, models):
    with (
        Daemon(load_config(write_config(tmp_path, table)), models) as daemon,
        ThreadPoolExecutor() as pool,
    ):
        run = pool.submit(daemon.run)
        try:
            yield daemon, run
        finally:
            daemon.stop()


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with (tmp_path / "fifo").open("r+b", buffering=0) as file:
        yield file


@pytest.fixture
def systemd(tmp_path, monkeypatch):
    """Gives the next notice, or None after two silent seconds."""
    address = f"edgewhale-test-{os.getpid()}"
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{address}")
    monkeypatch.setenv("WATCHDOG_USEC", "900000")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0{address}")
        yield (
            lambda: listener.recv(99).decode() if select.select([listener], [], [], 2)[0] else None
        )


def test_overload_sheds_the_console_then_the_last_model_then_audio_and_says_so(tmp_path, fifo):
    slow = threading.Event()
    slow.set()
    models = [
        hindered("right-whale", lambda seconds: time.sleep(0.5 * seconds * slow.is_set())),
        load_model("baleen"),
    ]
    audio, step = sea(200), 500
    states = []
    table = pipe_table(path="fifo", when_behind="shed")
    with running(tmp_path, table, models) as (daemon, _):
        publish = daemon.publisher.publish
        daemon.publisher.publish = lambda messages: (states.extend(messages), publish(messages))[1]
        for at in range(0, len(audio), step):
            fifo.write(pcm(audio[at : at + step]))
            time.sleep(0.07)
            if any(isinstance(message, Gap) and message.reason == "overload" for message in states):
                break
        slow.clear()
    story = []
    for message in states:
        if isinstance(message, Status):
            story += message.faults
            story += [name for name, is_ in message.channels[0].coverage.items() if is_ == "shed"]
        elif isinstance(message, Gap):
            story.append(message.reason)
    story = list(dict.fromkeys(story))
    assert story[:2] == ["shed:console", "shed:baleen"]
    assert set(story[2:]) == {"fin", "sei", "blue", "overload"}


def test_a_pipe_waits_for_a_slow_detector_and_loses_nothing(tmp_path):
    (tmp_path / "sea.raw").write_bytes(pcm(sea(120, [5, 60, 115])))
    models = [hindered("right-whale", lambda seconds: time.sleep(seconds / 200))]
    with running(tmp_path, pipe_table(path="sea.raw"), models) as (_, run):
        run.result(60)
    calls = read_journal(tmp_path / "state", Detection, Gap)
    assert [round(call.start_s) for call in calls] == [5, 60, 115]


def test_the_watchdog_is_fed_with_no_hydrophone_but_not_when_analysis_is_stuck(
    tmp_path, fifo, systemd
):
    freed = threading.Event()
    with running(tmp_path, pipe_table(path="fifo"), [hindered("baleen", lambda _: freed.wait(60))]):
        assert until(systemd) == "READY=1"
        assert [until(systemd) for _ in range(3)] == ["WATCHDOG=1"] * 3
        fifo.write(pcm(sea(1)))
        until(lambda: systemd() is None)
        freed.set()
        assert until(systemd) == "WATCHDOG=1"


def test_a_detector_that_fails_ends_the_daemon_and_does_not_leave_it_deaf(tmp_path):
    table = source_table(name="sea", kind="simulated")
    with running(tmp_path, table, [hindered("baleen", lambda _: 1 / 0)]) as (_, run):
        assert isinstance(run.exception(60), ZeroDivisionError)


def test_detections_go_on_when_the_disk_is_full(tmp_path):
    with small_disk(tmp_path / "disk") as disk, DaemonProcess(pipe_table(), disk.path) as daemon:
        daemon.start()
        daemon.write(pcm(sea(8, [3])))
        before = daemon.wait_for(is_a("detection"))
        disk.fill()
        daemon.write(pcm(sea(16, [3, 11])))
        status = daemon.wait_for(is_a("status", durable=False))
        finish(daemon)
    assert "disk_full" in status["faults"]
    assert len(daemon.of_type("detection")) == 3
    assert daemon.of_type("detection")[-1]["journal"] != before["journal"]


def test_it_makes_no_outbound_connection(tmp_path):
    trace = ["strace", "-f", "--seccomp-bpf", "-o", tmp_path / "trace", "-e", "trace=%network"]
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    with DaemonProcess(pipe_table()) as daemon:
        daemon.start(environment, under=trace)
        daemon.write(pcm(sea(8, [3])))
        finish(daemon)
    calls = (tmp_path / "trace").read_text()
    assert daemon.of_type("detection")
    assert "bind(" in calls, "the trace sees the daemon's own sockets"
    assert not re.findall(r".*(?:connect\(|sa_family=AF_INET).*", calls)
