"""The options that say where a user's labels are and what they mean."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Audio = Annotated[
    list[Path] | None, Argument(help="Your recordings: files or folders.", show_default=False)
]
Labels = Annotated[
    list[Path] | None,
    Option(help="Raven, Audacity or CSV tables, or folders. Default: those beside the audio."),
]
Label = Annotated[
    list[str] | None,
    Option(metavar="NAME=KIND", help="What a label means, as NARW=right.upcall or '*=other'."),
]
LabelColumn = Annotated[str | None, Option(help="The column that names the sound.")]
AllReviewed = Annotated[
    bool, Option("--all-reviewed", help="Audio that no table names holds no calls.")
]


def warn(line: str) -> None:
    print(f"edgewhale: warning: {line}", file=sys.stderr)
