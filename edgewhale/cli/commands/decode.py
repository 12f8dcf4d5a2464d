from pathlib import Path
from typing import Annotated

import typer


def command(
    packets: Annotated[list[Path], typer.Argument(help="Satellite packets, one to a file.")],
) -> None:
    """Print what satellite packets carry, one JSON object for each record."""
    import json

    from edgewhale.mitigation.packets import MOST_BYTES, decode

    failed = False
    for path in packets:
        try:
            with path.open("rb") as file:
                packet = decode(file.read(MOST_BYTES + 1))
        except (OSError, ValueError) as error:
            typer.echo(f"edgewhale: {path}: {getattr(error, 'strerror', error)}", err=True)
            failed = True
            continue
        head = {"node": packet.node, "origin": packet.origin, "packet": packet.number}
        for record in packet.records:
            typer.echo(json.dumps(head | {"type": record.type} | record.model_dump(mode="json")))
    raise typer.Exit(int(failed))
