import sys
from contextlib import suppress
from typing import Annotated

import typer

from edgewhale.cli.connection import KeyFile, ServerKey


def command(
    endpoint: Annotated[
        str, typer.Argument(metavar="[ENDPOINT]", help="Where the daemon publishes.")
    ] = "tcp://127.0.0.1:5556",
    replay: Annotated[
        str | None,
        typer.Option(metavar="ENDPOINT", help="Its second socket, if not on the next port."),
    ] = None,
    since: Annotated[
        int | None,
        typer.Option(
            metavar="SEQ", min=0, max=2**63 - 1, help="Start with the stored messages above SEQ."
        ),
    ] = None,
    json: Annotated[
        bool, typer.Option("--json", help="Print each message unchanged, one a line.")
    ] = False,
    server_key: ServerKey = None,
    key: KeyFile = None,
) -> None:
    """Follow a running daemon's messages."""
    from edgewhale.cli.listing import describe
    from edgewhale.messages.health import Status
    from edgewhale.stream.events import Quiet, Received
    from edgewhale.stream.node import Node
    from edgewhale.stream.subscriber import Subscriber

    out = sys.stdout.buffer
    last_status = None
    node = Node(endpoint, replay, server_key, key, since)
    with suppress(KeyboardInterrupt), Subscriber(node) as events:
        while True:
            # Flushing only before a wait shows every line at once, without a write for each.
            if not events.has_ready:
                out.flush()
            event = events.poll()
            if isinstance(event, Received) and json:
                out.write(event.raw + b"\n")
            elif event is None or (line := describe(event)) is None:
                continue
            elif not isinstance(event, Received):
                last_status = None if isinstance(event, Quiet) else last_status
                out.flush()
                print(line, file=sys.stderr)
            elif line != last_status:
                last_status = line if isinstance(event.message, Status) else last_status
                out.write(line.encode() + b"\n")
