from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from edgewhale.errors import UsageError


class Format(StrEnum):
    table = "table"
    jsonl = "jsonl"
    csv = "csv"
    raven = "raven"
    audacity = "audacity"


def command(
    paths: Annotated[
        list[Path], Argument(help="WAV, FLAC or AIFF files, or folders of them.", readable=False)
    ],
    model: Annotated[
        list[str] | None, Option(help="A name or a folder; repeat it. Default: the defaults.")
    ] = None,
    min_score: Annotated[
        list[str] | None,
        Option(
            metavar="[KIND=]X",
            help="Replaces every threshold; or one, as right.upcall=0.9, which you may repeat.",
        ),
    ] = None,
    format: Annotated[
        Format | None,
        Option(case_sensitive=False, help="Default: by the ending of --out, or else table."),
    ] = None,
    out: Annotated[
        str | None,
        Option(
            metavar="PATH",
            help="A file, or a folder/ for a table for each recording. Lets a run resume.",
        ),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FOLDER", help="Draw the calls on spectrograms here.")
    ] = None,
    time_pattern: Annotated[
        str | None, Option(help="How file names give the time, as %d%m%Y_%H%M%S.")
    ] = None,
    time_zone: Annotated[
        str | None, Option(help="For names that state none, as America/Halifax or UTC-4.")
    ] = None,
    jobs: Annotated[int | None, Option(min=1, max=1024, help="Default: every core.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
) -> None:
    """Find calls in recordings."""
    from edgewhale.archive.job import detect_archive
    from edgewhale.archive.work import Settings
    from edgewhale.audio.file_times import FileTimes

    scores = dict(map(_score, min_score or []))
    for_all = scores.pop("", None)
    if scores and for_all is not None:
        raise UsageError("give --min-score either once for all calls, or for each kind by name")
    whole = detect_archive(
        paths,
        Settings.of(model, for_all, tuple(scores.items())),
        FileTimes(time_pattern, time_zone),
        out=out,
        format=format,
        plot=plot,
        jobs=jobs,
        scheduler=scheduler,
    )
    if not whole:
        raise Exit(1)


def _score(option: str) -> tuple[str, float]:
    kind, _, number = option.rpartition("=")
    with suppress(ValueError):
        if 0 <= (score := float(number)) <= 1:
            return kind.strip().lower(), score
    raise UsageError(
        f'--min-score "{option}": give a number from 0 to 1, as 0.9 or right.upcall=0.9'
    )
