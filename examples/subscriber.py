"""Print every stored message of a node, once and in order, with nothing but pyzmq.

Usage: python subscriber.py [ENDPOINT REPLAY_ENDPOINT]
"""

import json
import signal
import sys
from typing import Any

import zmq

if len(sys.argv) not in (1, 3):
    print(__doc__, file=sys.stderr)
    sys.exit(2)
signal.signal(signal.SIGINT, signal.SIG_DFL)
endpoint, replay_endpoint = sys.argv[1:] or ["tcp://127.0.0.1:5556", "tcp://127.0.0.1:5557"]
context = zmq.Context()
journal: str | None = None
seq = 0
highest: dict[str, int] = {}


def take(message: dict[str, Any]) -> None:
    if message["seq"] > highest.get(message["journal"], 0):
        highest[message["journal"]] = message["seq"]
        print(json.dumps(message), flush=True)


def catch_up() -> None:
    """If this fails, the next message or status shows the same hole, and it is tried again."""
    global journal, seq
    with context.socket(zmq.REQ) as replay:
        replay.linger = 0
        replay.connect(replay_endpoint)
        more = True
        while more:
            replay.send_json({"request": "replay", "journal": journal, "since": seq})
            if not replay.poll(5000):
                return
            head, *lines = replay.recv_multipart()
            page = json.loads(head)
            if "error" in page:
                return
            if page["pruned"] or not page["known"]:
                print("some messages are lost", file=sys.stderr)
            for line in b"".join(lines).splitlines():
                take(json.loads(line))
            journal, seq, more = page["journal"], page["seq"], page["more"]


while True:
    with context.socket(zmq.SUB) as live:
        live.linger = 0
        live.subscribe(b"")
        live.connect(endpoint)
        catch_up()
        while live.poll(12_000):
            message = json.loads(live.recv_multipart()[1])
            stored = "seq" in message
            before = message["seq"] - 1 if stored else message.get("last_seq")
            if before is None or before < highest.get(message["journal"], 0):
                continue
            if (message["journal"], before) != (journal, seq):
                catch_up()
            elif stored:
                take(message)
                seq += 1
    print("the node is quiet, so what it hears is unknown", file=sys.stderr)
