import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from edgewhale.errors import UsageError


def command(
    folder: Annotated[Path, typer.Argument(help="Where the key files go.")],
    read: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A client that may read.")
    ] = None,
    verdict: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A client that may read and give verdicts."),
    ] = None,
) -> None:
    """Make keys for a node and its clients, and print the lines for its config.

    A key that is already in the folder is kept, so run it again to add a client.
    """
    import json

    from edgewhale.stream.keys import ensure_pair

    clients = {"read_keys": read or [], "verdict_keys": verdict or []}
    if not read and not verdict:
        clients["read_keys"] = ["client"]
    for name in (*clients["read_keys"], *clients["verdict_keys"]):
        if name == "node" or not re.fullmatch(r"\w[\w.-]*", name):
            raise UsageError(
                f'"{name}" can\'t name a client; use letters, digits and dashes, and not "node"'
            )
    ensure_pair(folder, "node")
    print("[publish]")
    print('endpoint = "tcp://*:5556"')
    print('replay_endpoint = "tcp://*:5557"')
    print(f"key_file = {json.dumps(str(folder.resolve() / 'node.key'), ensure_ascii=False)}")
    for setting, names in clients.items():
        lines = "".join(f'\n    "{ensure_pair(folder, name)}",  # {name}' for name in names)
        print(f"{setting} = [{lines}\n]" if lines else f"{setting} = []")
    print(f"Give each client its own .key file and node.pub, from {folder}.", file=sys.stderr)
