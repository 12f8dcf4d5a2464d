import json
import select
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from edgewhale.messages.health import ChannelStatus, Status
from edgewhale.messages.mitigation import AlertState
from tests.support.stream import open_publisher

EXAMPLE = Path(__file__).parents[2] / "examples" / "mitigation.py"


def status(level=None, coverage="ok"):
    channel = ChannelStatus(source="bow", channel=1, listening=True, coverage={"right": coverage})
    return Status(clock_synced=True, channels=[channel], alerts={"right": AlertState(level=level)})


class Example:
    def __init__(self, stack, *publishers):
        nodes = [f"{each.endpoint},{each.replay_endpoint}" for each in publishers]
        command = [sys.executable, EXAMPLE, "--quiet-s", "2", *nodes]
        self.process = stack.enter_context(
            subprocess.Popen(command, bufsize=0, stdout=subprocess.PIPE)
        )
        stack.callback(self.process.kill)
        self.states = []

    def reaches(self, state, statuses):
        """While each publisher repeats its status."""
        deadline, out = time.monotonic() + 60, self.process.stdout
        while self.states[-1:] != [state]:
            assert time.monotonic() < deadline, self.states
            for publisher, message in statuses.items():
                publisher.publish([message])
            if select.select([out], [], [], 0.1)[0]:
                self.states.append(json.loads(out.readline())["right"])


def test_the_example_combines_nodes_and_takes_silence_deafness_and_tests_for_unknown(tmp_path):
    with ExitStack() as stack:
        one, two = (stack.enter_context(open_publisher(tmp_path / name)) for name in "ab")
        drill = stack.enter_context(open_publisher(tmp_path / "c", origin="simulated"))
        example, with_drill = Example(stack, one, two), Example(stack, one, drill)
        calm = {one: status(), two: status("expired"), drill: status("confirmed")}
        example.reaches("unknown", {})
        for change, state in (
            ({two: status(coverage="deaf")}, "unknown"),
            ({two: status(coverage="masked")}, "unknown"),
            ({one: status("possible"), two: status("detected", "deaf")}, "detected"),
        ):
            example.reaches("none heard", calm)
            example.reaches(state, calm | change)
        example.reaches("none heard", calm)
        example.reaches("unknown", {one: status(), drill: status("confirmed")})
        with_drill.reaches("detected", {one: status("detected"), drill: status("confirmed")})
        assert set(with_drill.states) <= {"unknown", "possible", "detected"}
        example.process.send_signal(signal.SIGINT)
        assert example.process.wait(60) == 0
