"""Kills a node, fills its disk, cuts its link and restarts its client, then checks the client.

Run as a module, it is a node that publishes made-up detections, hundreds a second.
"""

import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import zmq

from edgewhale.stream.events import Missed, Received
from edgewhale.stream.node import Node
from edgewhale.stream.subscriber import Subscriber
from tests.support.cable import Cable
from tests.support.disk import small_disk
from tests.support.stream import STATUS, UPCALL, open_publisher, stored

MISHAPS = ("full disk", "cut link", "silent cut", "client restart", "disk freed")


def bare_node(state_dir, endpoint, replay_endpoint):
    return [sys.executable, "-m", __name__, state_dir, endpoint, replay_endpoint]


class Trial:
    """`command(state_dir, endpoint, replay_endpoint)` gives the command line of a node."""

    def __init__(self, command, seed, longest_s):
        self._make_command = command
        self._random = random.Random(seed)
        self._longest_s = longest_s
        self._events = []
        self._bodies = {}
        self._place = 0
        self._status = {}
        self.counts = Counter()

    def run(self, rounds):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self._disk = stack.enter_context(small_disk(folder / "disk", 256))
            endpoints = [f"ipc://{folder}/{name}" for name in ("live", "replay")]
            self._command = self._make_command(self._disk.path / "state", *endpoints)
            self._cables = [stack.enter_context(Cable(endpoint)) for endpoint in endpoints]
            # A witness with a sound link sees what each pair was first used for.
            self._witness = stack.enter_context(zmq.Context.instance().socket(zmq.SUB))
            self._witness.subscribe(b"")
            self._witness.connect(endpoints[0])
            self._client = self._new_client()
            stack.callback(lambda: self._client.close())
            for number in range(rounds):
                self._round(MISHAPS[number % len(MISHAPS)])
            return self._finish()

    def _new_client(self):
        node = Node(*(cable.endpoint for cable in self._cables))
        return Subscriber(node, since=self._place, quiet_s=2 * self._longest_s)

    def _start(self):
        self._status = {}
        root = Path(__file__).parents[2]
        return subprocess.Popen(
            self._command, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    def _round(self, mishap):
        process = self._start()
        try:
            self._read(lambda: self._status.get("journal"), process)
            self._read_a_while()
            if mishap in ("full disk", "disk freed"):
                self._disk.fill()
                self._read(lambda: not self._status["durable"], process)
                self._read_a_while()
            if mishap == "disk freed":
                self._disk.free()
                self._read(lambda: self._status["durable"], process)
            if mishap == "client restart":
                self._client.close()
                self._client = self._new_client()
            if mishap in ("cut link", "silent cut") or self._random.random() < 0.3:
                for cable in self._cables:
                    cable.cut(silently=mishap == "silent cut")
            self._read_a_while()
        finally:
            process.kill()
            process.wait()
        self.counts.update(["kills", mishap])
        self._drain_witness()
        # Half the time the next start finds the disk still full.
        if mishap != "full disk" or self._random.random() < 0.5:
            self._disk.free()
        for cable in self._cables:
            cable.mend()

    def _finish(self):
        self._disk.free()
        process = self._start()
        try:
            self._read(lambda: self._status.get("durable"), process)
            with closing(sqlite3.connect(self._disk.path / "state/journal.sqlite")) as db:
                rows = db.execute("SELECT journal, seq, body FROM messages ORDER BY seq").fetchall()
            journal, last_seq, _ = rows[-1]
            self._read(lambda: self._has_reached(journal, last_seq), process)
        finally:
            process.kill()
            process.wait()
        self._check(rows)
        return self.counts

    def _has_reached(self, journal, seq):
        return self._place and self._place.journal == journal and self._place.seq >= seq

    def _check(self, rows):
        received = [(*event.message.place, event.raw.decode()) for event in stored(self._events)]
        assert len({row[:2] for row in received}) == len(received), "a message came twice"
        on_disk = {row[:2] for row in rows}
        assert [row for row in received if row[:2] in on_disk] == rows
        assert [row[1] for row in rows] == list(range(1, len(rows) + 1))
        for journal, seq, body in received:
            self._note(journal, seq, body)
        reasons = Counter(event.reason for event in self._events if isinstance(event, Missed))
        assert set(reasons) <= {"unknown_place"}, reasons
        self.counts.update(
            {
                "messages on disk, all received": len(rows),
                "received from journals that died in memory": sum(
                    row[:2] not in on_disk and row[1] <= len(rows) for row in received
                ),
                "told of a lost journal": reasons.total(),
                "journal ids": len({row[0] for row in received}),
            }
        )

    def _note(self, journal, seq, body):
        assert self._bodies.setdefault((journal, seq), body) == body, "a pair was used twice"

    def _read_a_while(self):
        end = time.monotonic() + self._random.uniform(0, self._longest_s)
        self._read(lambda: time.monotonic() > end)

    def _read(self, done, process=None):
        deadline = time.monotonic() + 120
        while not done():
            assert time.monotonic() < deadline, "timed out"
            assert process is None or process.poll() is None, "the node ended by itself"
            if event := self._client.poll(0.01):
                self._events.append(event)
                if isinstance(event, Received) and event.place:
                    self._place = event.place
            if not self._client.has_ready:
                self._drain_witness()

    def _drain_witness(self):
        while self._witness.poll(0):
            body = self._witness.recv_multipart()[1].decode()
            message = json.loads(body)
            if message["type"] == "status":
                self._status = message
            elif "seq" in message:
                self._note(message["journal"], message["seq"], body)


def _publish_for_ever(state_dir, endpoint, replay_endpoint):
    publisher = open_publisher(Path(state_dir), endpoint=endpoint, replay_endpoint=replay_endpoint)
    while True:
        calls = [UPCALL.model_copy(update={"score": random.random()}) for _ in range(3)]
        publisher.publish([*calls[: random.randint(0, 3)], STATUS])
        time.sleep(0.005)


if __name__ == "__main__":
    _publish_for_ever(*sys.argv[1:])
