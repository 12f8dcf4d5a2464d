from pathlib import Path
from typing import Annotated

import typer

from edgewhale.cli.connection import KeyFile
from edgewhale.errors import UsageError


def command(
    endpoints: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ENDPOINT]...", help="The nodes; by default, this machine's."),
    ] = None,
    replay: Annotated[
        list[str] | None,
        typer.Option(metavar="ENDPOINT", help="Once for each node, if not on its next port."),
    ] = None,
    server_key: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Once for each node: its public key, or its .pub file."),
    ] = None,
    key: KeyFile = None,
    host: Annotated[str, typer.Option(help="Beyond loopback, a password is made.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8765,
    operator: Annotated[str, typer.Option(metavar="NAME", help="Who is on watch.")] = "",
    model: Annotated[
        list[Path] | None,
        typer.Option(metavar="FOLDER", help="A model of your own, for its denoiser."),
    ] = None,
) -> None:
    """Serve the operator's web page for one node or several, and print its address."""
    from edgewhale.config.publish import DEFAULT_ENDPOINT
    from edgewhale.console.server import serve
    from edgewhale.detection.models import load_model
    from edgewhale.stream.node import Node

    endpoints = endpoints or [DEFAULT_ENDPOINT]
    for option, given in (("--replay", replay), ("--server-key", server_key)):
        if given and len(given) != len(endpoints):
            raise UsageError(f"give {option} once for each endpoint, in their order, or not at all")
    nodes = [
        Node(endpoint, replay[i] if replay else None, server_key[i] if server_key else None, key)
        for i, endpoint in enumerate(endpoints)
    ]
    models = [load_model(folder) for folder in model or ()]
    serve(nodes, host, port, operator, models, typer.echo)
