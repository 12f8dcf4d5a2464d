"""Where shards are analysed: on this machine's cores, or on a Dask cluster."""

import functools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from edgewhale.archive.shards import Shard
from edgewhale.archive.work import Outcome, Settings, analyse
from edgewhale.errors import EdgewhaleError

MOST_THREADS = 2
"""Threads share one copy of the libraries, but more of them would queue for Python's lock."""


class Pending(Protocol):
    def result(self) -> list[Outcome]: ...


@dataclass(frozen=True, slots=True)
class Workers:
    submit: Callable[[Sequence[Shard]], Pending]
    count: Callable[[], int]


@contextmanager
def local_workers(settings: Settings, jobs: int) -> Iterator[Workers]:
    if jobs <= MOST_THREADS:
        stop = threading.Event()
        with ThreadPoolExecutor(jobs) as threads:
            try:
                work = functools.partial(analyse, settings=settings, stop=stop)
                yield Workers(functools.partial(threads.submit, work), lambda: jobs)
            finally:
                stop.set()
                threads.shutdown(cancel_futures=True)
        return
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    with ProcessPoolExecutor(jobs, context, _end_with, (lifeline,)) as processes:
        try:
            work = functools.partial(analyse, settings=settings)
            yield Workers(functools.partial(processes.submit, work), lambda: jobs)
            processes.shutdown()
        except BrokenExecutor as error:
            raise EdgewhaleError(
                "a worker was killed, perhaps for want of memory; run again with fewer --jobs"
            ) from error
        finally:
            held.close()


def _end_with(lifeline: "multiprocessing.connection.Connection[None, None]") -> None:
    """A worker stops at once when the run does, even if the run is killed outright."""

    def wait() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def cluster_workers(
    settings: Settings, scheduler: str, warn: Callable[[str], None]
) -> Iterator[Workers]:
    """The scheduler gives a lost worker's shards to another."""
    from distributed import Client, KilledWorker

    try:
        client: Any = Client(scheduler, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise EdgewhaleError(
            f"no Dask scheduler answers at {scheduler}; start one with: dask scheduler"
        ) from error
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            warn(f"the cluster has no workers yet; waiting for: dask worker {scheduler}")
        try:
            yield Workers(
                lambda shards: client.submit(
                    functools.partial(analyse, shards, settings), pure=False
                ),
                lambda: max(1, sum(client.nthreads().values())),
            )
        except (CancelledError, KilledWorker) as error:
            raise EdgewhaleError(
                f"the cluster at {scheduler} dropped the work; see its logs, then run this again"
            ) from error
