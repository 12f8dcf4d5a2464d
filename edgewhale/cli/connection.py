"""The options of every command that connects to a node."""

from pathlib import Path
from typing import Annotated

import typer

ServerKey = Annotated[
    str | None,
    typer.Option("--server-key", metavar="KEY", help="The node's public key, or its .pub file."),
]
KeyFile = Annotated[
    Path | None, typer.Option("--key", metavar="FILE", help="This client's .key file.")
]
