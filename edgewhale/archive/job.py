"""`detect` from end to end."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from edgewhale.archive.catalogue import catalogue
from edgewhale.archive.destination import Destination, common_folder
from edgewhale.archive.formats import FORMATS, format_for
from edgewhale.archive.notices import Notices
from edgewhale.archive.resume import open_ledger
from edgewhale.archive.survey import Survey, Totals
from edgewhale.archive.work import Settings
from edgewhale.archive.workers import cluster_workers, local_workers
from edgewhale.audio.file_search import find_files
from edgewhale.audio.file_times import FileTimes
from edgewhale.audio.files import AUDIO_SUFFIXES
from edgewhale.errors import EdgewhaleError
from edgewhale.machine import cores


def detect_archive(
    paths: Sequence[Path],
    settings: Settings,
    times: FileTimes,
    *,
    out: str | None = None,
    format: str | None = None,
    plot: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> bool:
    """Whether every input was analysed. Warnings, progress and a summary go to standard error."""
    began_s = time.monotonic()
    notices = Notices(lambda line: print(f"edgewhale: {line}", file=sys.stderr))
    files = find_files(paths, AUDIO_SUFFIXES, notices.fail)
    ledger_path = None
    try:
        destination = Destination(out, FORMATS[format or format_for(out or "")], files)
        if plot:
            from edgewhale.archive.pictures import Pictures

            pictures = Pictures(plot, common_folder(files))
        streams = catalogue(files, times, settings.load(), notices)
        if notices.failures and not streams:
            return False
        total = sum(e.file.seconds * e.file.channels for stream in streams for e in stream)
        with ExitStack() as stack:
            workers = stack.enter_context(
                cluster_workers(settings, scheduler, notices.warn)
                if scheduler
                else local_workers(settings, jobs or cores())
            )
            ledger_path = destination.prepare()
            ledger = stack.enter_context(open_ledger(ledger_path, settings))
            survey = Survey(workers, ledger, notices, stack.enter_context(_progress(total)))
            found = survey.run(streams)
            destination.write(((e, pictures.passing(e, c)) for e, c in found) if plot else found)
    except KeyboardInterrupt:
        if ledger_path:
            print("edgewhale: interrupted; the same command will resume", file=sys.stderr)
        raise
    except BrokenPipeError:
        raise
    except OSError as error:
        raise EdgewhaleError(
            f"{error.filename or out or 'standard output'}: {error.strerror or error}; "
            "give a place with room, where you can write"
        ) from error
    summary = _summary(survey.totals, len(notices.failures), time.monotonic() - began_s)
    print(summary, file=sys.stderr)
    return not notices.failures


@contextmanager
def _progress(total: float) -> Iterator[Callable[[float], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    # Results bound for the same terminal must pass through the bar, or they would tear it.
    options = {"transient": True, "refresh_per_second": 2, "redirect_stdout": sys.stdout.isatty()}
    with Progress(console=console, **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task("Analysing", total=total)
        yield lambda done: bar.advance(task, done)


def _summary(totals: Totals, failures: int, took_s: float) -> str:
    hours = f"{_hours(totals.seconds)} hours"
    if totals.channel_seconds > totals.seconds + 1:
        hours += f" ({_hours(totals.channel_seconds)} channel-hours)"
    parts = [f"Analysed {hours} in {_counted(totals.files, 'file')}, in {took_s:.1f} s."]
    if totals.resumed_channel_seconds:
        share = totals.resumed_channel_seconds / totals.channel_seconds
        parts.append(f"Resumed with {share:.0%} already done.")
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(totals.calls.items()))
    parts.append(f"{_counted(totals.calls.total(), 'call')}{f': {kinds}' if kinds else ''}.")
    if failures:
        parts.append(f"{_counted(failures, 'input')} could not be read: see above.")
    return " ".join(parts)


def _hours(seconds: float) -> str:
    return f"{seconds / 3600:,.{2 if seconds >= 360 else 4}f}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
