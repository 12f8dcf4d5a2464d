"""Messages, publishers and ways to wait, for tests of the two sockets."""

import json
import time
from datetime import UTC, datetime

import zmq

from edgewhale.config.publish import PublishConfig
from edgewhale.messages.base import StoredMessage
from edgewhale.messages.detection import Detection
from edgewhale.messages.health import ChannelStatus, Status
from edgewhale.stream.events import Missed, Received
from edgewhale.stream.journal import Patience
from edgewhale.stream.node import Node
from edgewhale.stream.publisher import Publisher

PATIENT = Patience(stall_s=30, retry_s=0, busy_s=30)
"""A loaded machine is never taken for a stalled disk, and a failed disk is retried at once."""

STATUS = Status(
    clock_synced=True, channels=[ChannelStatus(source="bow", channel=1, listening=True)]
)
UPCALL = Detection(
    source="bow",
    channel=1,
    species="right",
    call="upcall",
    score=0.97,
    start=datetime(2027, 3, 29, 17, 17, 43, 120_000, UTC),
    end=datetime(2027, 3, 29, 17, 17, 44, 270_000, UTC),
    start_s=163.12,
    end_s=164.27,
    low_hz=92.0,
    high_hz=198.0,
    snr_db=9.4,
    model="right-whale@1a2b3c4d",
)


def open_publisher(state_dir, node="buoy-7", origin="live", patience=PATIENT, **settings):
    free = {"endpoint": "tcp://127.0.0.1:*", "replay_endpoint": "tcp://127.0.0.1:*"}
    return Publisher(PublishConfig(**free | settings), node, origin, state_dir, patience)


def node_of(publisher, **options):
    return Node(publisher.endpoint, publisher.replay_endpoint, **options)


def until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def read_until(subscriber, done, beating=(), timeout_s=60):
    """Events up to the first that is `done`. Idle publishers in `beating` send a status."""
    events = []
    deadline = time.monotonic() + timeout_s
    while not (events and done(events[-1])):
        assert time.monotonic() < deadline, f"timed out after {events[-3:]}"
        if event := subscriber.poll(0.05):
            events.append(event)
        else:
            for publisher in beating:
                publisher.publish([STATUS])
    return events


def read_to_end(subscriber, publisher):
    """Events until the subscriber has had the publisher's last message."""
    return read_until(
        subscriber,
        lambda event: isinstance(event, Received) and event.place == publisher.place,
        [publisher],
    )


def stored(events):
    return [e for e in events if isinstance(e, Received) and isinstance(e.message, StoredMessage)]


def seqs(events):
    return [event.message.seq for event in stored(events)]


def losses(events):
    return [(event.reason, event.count) for event in events if isinstance(event, Missed)]


def request(publisher, body):
    """A request from a plain REQ socket: the reply's head, and the messages after it."""
    with zmq.Context.instance().socket(zmq.REQ) as socket:
        socket.linger, socket.rcvtimeo = 0, 60_000
        socket.connect(publisher.replay_endpoint)
        socket.send(body if isinstance(body, bytes) else json.dumps(body).encode())
        head, *rest = socket.recv_multipart()
    return json.loads(head), [json.loads(line) for line in b"".join(rest).splitlines()]
