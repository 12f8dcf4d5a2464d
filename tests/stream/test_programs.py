"""`edgewhale watch` and the example subscribers, as processes."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.stream import STATUS, UPCALL, open_publisher, until

EXAMPLES = Path(__file__).parents[2] / "examples"
WATCH = [sys.executable, "-m", "edgewhale", "watch"]


@contextmanager
def running(command, folder, publisher):
    """Gives the process, and a function that waits for its output to hold some text."""
    out = folder / "out"
    with out.open("wb") as file:
        process = subprocess.Popen(command, stdout=file, stderr=subprocess.PIPE, text=True)

    def output_with(text):
        until(lambda: publisher.publish([STATUS]) and text in out.read_text())
        return out.read_text().splitlines()

    try:
        yield process, output_with
    finally:
        process.kill()
        process.communicate()


def watch(publisher, *options):
    return [*WATCH, publisher.endpoint, "--replay", publisher.replay_endpoint, *options]


def test_watch_json_prints_each_message_above_since_unchanged(publisher, tmp_path):
    published = publisher.publish([UPCALL] * 5)
    command = watch(publisher, "--since", "3", "--json")
    with running(command, tmp_path, publisher) as (process, output_with):
        output_with('"status"')
        published += publisher.publish([UPCALL])
        lines = output_with('"seq":6')
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
        assert "Traceback" not in process.stderr.read()
    detections = [line for line in lines if json.loads(line)["type"] == "detection"]
    assert detections == [call.model_dump_json() for call in published[3:]]


def test_watch_marks_what_is_not_live_and_shows_a_status_only_when_it_changes(tmp_path):
    with open_publisher(tmp_path / "state", origin="simulated") as publisher:
        publisher.publish([UPCALL.model_copy(update={"source": "bow\x1b[2J"})])
        with running(watch(publisher, "--since", "0"), tmp_path, publisher) as (_, output_with):
            output_with("status")
            publisher.publish([STATUS, STATUS])
            publisher.publish([UPCALL])
            lines = output_with("#2")
    assert lines[0] == (
        "buoy-7 #1      2027-03-29T17:17:43.120Z  bow?[2J/1  right upcall    score 0.97  "
        "92-198 Hz  1.2 s  SNR 9 dB  [simulated]  [catch-up]"
    )
    assert sum("listening on 1 of 1 channels" in line for line in lines) == 1


def test_watch_ends_quietly_when_its_reader_does(publisher):
    publisher.publish([UPCALL] * 2000)
    command = watch(publisher, "--since", "0", "--json")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_watch_names_a_mistyped_endpoint():
    result = subprocess.run([*WATCH, "127.0.0.1:5556"], capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.count("\n") == 1
    assert "write it like" in result.stderr


@pytest.fixture(params=["python", "c"])
def example(request, tmp_path):
    """Its command, and how it shows a `seq`."""
    if request.param == "python":
        return [sys.executable, EXAMPLES / "subscriber.py"], '"seq": {},'
    if not (shutil.which("cc") and Path("/usr/include/jansson.h").exists()):
        pytest.skip("the C example needs gcc, libzmq3-dev and libjansson-dev")
    program = tmp_path / "subscriber"
    flags = ["-Wall", "-Wextra", "-Werror", "-lzmq", "-ljansson"]
    subprocess.run(["cc", EXAMPLES / "subscriber.c", "-o", program, *flags], check=True)
    return [program], "{} live 2027-03-29T17:17:43.120Z right upcall 0.97"


def test_an_example_catches_up_and_follows_across_a_change_of_journal(example, disk, tmp_path):
    program, shown = example
    with open_publisher(disk.path) as publisher:
        publisher.publish([UPCALL] * 1200)
        command = [*program, publisher.endpoint, publisher.replay_endpoint]
        with running(command, tmp_path, publisher) as (_, output_with):
            output_with(shown.format(1200))
            disk.fill()
            until(lambda: publisher.publish([UPCALL] * 20) and not publisher.durable)
            output_with(shown.format(publisher.place.seq))
            last_seq = publisher.publish([UPCALL])[0].seq
            lines = output_with(shown.format(last_seq))
    assert len(lines) == last_seq
    assert all(shown.format(seq) in line for seq, line in enumerate(lines, 1))
