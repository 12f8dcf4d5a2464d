"""A model folder appears whole or not at all, and never in place of another."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from edgewhale.errors import EdgewhaleError, UsageError


class Stage(NamedTuple):
    folder: Path
    checkpoints: Path


@contextmanager
def staged(out: Path, job: str) -> Iterator[Stage]:
    """Work goes on beside `out`, where the same `job` finds its checkpoints if it is stopped."""
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise UsageError(f"{out} already exists; give --out a new folder")
    work = out.with_name(f"{out.name}.unfinished")
    note = work / "job.txt"
    try:
        if work.exists() and not (note.is_file() and note.read_text("utf-8") == job):
            raise UsageError(f"{work} is from another run; remove it, or give another --out")
        work.mkdir(parents=True, exist_ok=True)
        note.write_text(job, "utf-8")
    except OSError as error:
        raise EdgewhaleError(f"{error.filename}: {error.strerror}; give another --out") from None
    stage = Stage(work / "model", work / "checkpoints")
    try:
        yield stage
    except BaseException:
        if not any(stage.checkpoints.glob("*")):
            shutil.rmtree(work)
        raise
    stage.folder.replace(out)
    shutil.rmtree(work)
