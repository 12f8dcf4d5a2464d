"""Combine several nodes into one state for each species, and print it whenever it changes.

A state is `confirmed`, `detected`, `possible`, `unknown` or `none heard`. There is no all clear,
and an alert gives no range or bearing: it says only that a whale is within a node's hearing.
"""

import argparse
import json
import sys

from edgewhale import EdgewhaleError, Subscriber
from edgewhale.messages.health import Status
from edgewhale.stream.events import Quiet, Received
from edgewhale.stream.node import Node

SPECIES = ("right", "fin", "sei", "blue")
RISING = ("none heard", "unknown", "possible", "detected", "confirmed")


def state_of(species: str, status: Status | None, linked: bool) -> str:
    """One node's word. An alert stands while its node is silent or deaf; calm does not."""
    if status is None or species not in status.alerts:
        return "unknown"
    level = status.alerts[species].level
    if level is not None and level != "expired":
        return level
    hears = any(channel.coverage.get(species) == "ok" for channel in status.channels)
    return "none heard" if linked and hears else "unknown"


def main(nodes: list[Node], quiet_s: float) -> None:
    statuses: dict[Node, Status] = {}
    linked: set[Node] = set()
    printed = None
    with Subscriber(*nodes, quiet_s=quiet_s) as events:
        while True:
            states = {
                species: max(
                    (state_of(species, statuses.get(node), node in linked) for node in nodes),
                    key=RISING.index,
                )
                for species in SPECIES
            }
            if states != printed:
                print(json.dumps(printed := states), flush=True)
            # Every status carries the alerts, and one is sent at once when an alert changes.
            match events.poll():
                case Received(node=node, message=Status(origin="live") as status):
                    statuses[node] = status
                    linked.add(node)
                case Quiet(node=node, reason=reason):
                    print(f"{node.endpoint}: {reason}", file=sys.stderr)
                    linked.discard(node)
                case Received(node=node, message=Status()):
                    # A test or a replay on a node's address says nothing about the sea.
                    linked.discard(node)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", nargs="*", metavar="ENDPOINT[,REPLAY_ENDPOINT]")
    parser.add_argument("--quiet-s", type=float, default=12, help="how long a node may be silent")
    parser.add_argument("--server-key", action="append", help="each node's .pub file, in order")
    parser.add_argument("--key", help="this client's .key file")
    options = parser.parse_args()
    addresses = options.nodes or [Node().endpoint]
    server_keys = options.server_key or [None] * len(addresses)
    if len(server_keys) != len(addresses):
        parser.error("give --server-key once for each node")
    try:
        nodes = [
            Node(*address.split(","), server_key=server_key, key_file=options.key)
            for address, server_key in zip(addresses, server_keys, strict=True)
        ]
        main(nodes, options.quiet_s)
    except EdgewhaleError as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        pass
