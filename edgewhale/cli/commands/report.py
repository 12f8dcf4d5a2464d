import sys
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from edgewhale.errors import EdgewhaleError, UsageError


class Period(StrEnum):
    hour = "hour"
    day = "day"


def command(
    state_dir: Annotated[Path, typer.Argument(help="The state_dir of a daemon's config.")],
    by: Annotated[Period, typer.Option(help="Of UTC.")] = Period.hour,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 2027-03-29.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Up to, not with.")] = None,
    each_channel: Annotated[
        bool, typer.Option("--each-channel", help="Rather than the node as a whole.")
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw it too, as PNG, SVG or PDF.")
    ] = None,
) -> None:
    """Print each species' presence and the listening effort behind it, as CSV."""
    import csv

    from edgewhale.annotations.spreadsheet import as_text
    from edgewhale.mitigation.presence import Report, table

    span = _moment("--since", since), _moment("--until", until)
    rows = Report(state_dir, 3600 if by is Period.hour else 86400, each_channel).rows(*span)
    if plot:
        from edgewhale.mitigation import presence_plot

        try:
            presence_plot.plot(rows, by, plot)
        except OSError as error:
            raise EdgewhaleError(f"--plot {plot}: {error.strerror}; give another file") from error
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for number, cells in enumerate(table(rows)):
        if not number:
            writer.writerow(cells)
        writer.writerow(as_text(c) if isinstance(c, str) else c for c in cells.values())


def _moment(option: str, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(f'{option} "{text}": write it as 2027-03-29 or 2027-03-29T17:00') from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
