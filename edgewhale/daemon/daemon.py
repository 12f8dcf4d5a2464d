"""The daemon, put together from its config, and its life from start to stop."""

import math
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from queue import Queue
from threading import Event, Thread
from typing import Self

import structlog

from edgewhale.audio.clock import steady_s
from edgewhale.audio.sources.events import Source
from edgewhale.audio.sources.opening import open_source
from edgewhale.config.daemon import Config
from edgewhale.config.source import SourceConfig
from edgewhale.daemon.group import Crew, Group
from edgewhale.daemon.host import Supervisor
from edgewhale.daemon.lanes import Lanes
from edgewhale.daemon.last_run import LastRun
from edgewhale.daemon.reporter import Reporter
from edgewhale.daemon.reports import Crashed, Report
from edgewhale.daemon.shedding import Shedder
from edgewhale.daemon.station import Station
from edgewhale.daemon.tape import Tape, share_out
from edgewhale.detection.analyser import analysis_rate
from edgewhale.detection.models import DEFAULT_MODELS, Model, load_model
from edgewhale.errors import EdgewhaleError, UsageError
from edgewhale.mitigation.watch import Watch
from edgewhale.stream.publisher import Publisher

GROUP_CHANNELS = 128
"""Wide enough that Python's share of a job is small, and narrow enough to share among workers."""

_INBOX_REPORTS = 64
_JOIN_S = 0.3
"""A subscriber that was waiting for us reconnects within this, and so gets the first message."""
_ROUND_S = 2.0
_LEAST_STUCK_S = 2.0
_FLUSH_S = 15.0
_UNSETTLED_S = 2.0
"""Calls in the last audio analysed are still to be told, and a crash would lose them."""

log = structlog.get_logger()


def load_models(config: Config) -> list[Model]:
    models = [load_model(name) for name in config.models or DEFAULT_MODELS]
    if len({model.name for model in models}) < len(models):
        raise UsageError("models: two of them have the same name; list only one")
    return models


def chosen_channels(config: SourceConfig, source: Source) -> tuple[int, ...]:
    try:
        return config.chosen(source.channels)
    except ValueError as error:
        raise UsageError(f'source "{config.name}": {error}; see docs/configuration.md') from None


class Daemon:
    """Entering it binds the sockets. `run` then listens until `stop`, or the end of all input."""

    def __init__(self, config: Config, models: Sequence[Model] | None = None) -> None:
        self._config = config
        self._supervisor = Supervisor()
        self._models = models or load_models(config)
        self.sources = [open_source(source) for source in config.source]
        self._stop = Event()
        self._inbox: Queue[Report] = Queue(_INBOX_REPORTS)
        self._shedder = Shedder([model.name for model in self._models])

    def __enter__(self) -> Self:
        config = self._config
        with ExitStack() as stack:
            self.publisher = stack.enter_context(
                Publisher(
                    config.publish, config.node, config.origin, config.state_dir, answering=False
                )
            )
            self._last_run = LastRun(config.state_dir)
            self._watch = Watch(
                config,
                node=config.node,
                origin=config.origin,
                state_dir=config.state_dir,
                models=self._models,
                publish=self.publisher.publish,
            )
            workers = ThreadPoolExecutor(config.threads.workers, "worker")
            stack.callback(workers.shutdown, wait=False, cancel_futures=True)
            crew = Crew(
                submit=lambda job: workers.submit(self._guarded, job),
                tell=self._inbox.put,
                shed=lambda: self._shedder.shed,
            )
            self._stations = [
                self._station(*pair, crew) for pair in zip(config.source, self.sources, strict=True)
            ]
            crew.submit(self._load_networks)
            self._watch.start()
            stack.callback(self._watch.close)
            self._watch.serve(self.publisher)
            # Any sooner, and a waiting console's verdict would be refused as an unknown request.
            self.publisher.start_answering()
            self._closing = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def stop(self) -> None:
        """Safe in any thread, or a signal handler. What is pending is still published."""
        self._stop.set()

    def stop_on_signals(self) -> None:
        """SIGTERM and Ctrl-C stop it in good order. A second Ctrl-C ends it at once."""

        def handle(*_: object) -> None:
            # First, since a handler that interrupted this one would deadlock in `stop`.
            signal.signal(signal.SIGTERM, lambda *_: None)
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            self.stop()

        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, handle)

    def run(self) -> None:
        publisher, stations = self.publisher, self._stations
        live = self._config.origin == "live"
        reporter = Reporter(self._inbox, stations, publisher, self._watch, self._shedder, live=live)
        log.info(
            "publishing",
            endpoint=publisher.endpoint,
            replay_endpoint=publisher.replay_endpoint,
            models=",".join(model.id for model in self._models),
        )
        for station in stations:
            job = partial(station.run, self._stop)
            Thread(target=self._guarded, args=[job], name=station.name, daemon=True).start()
        # Ready at once: a hydrophone that is missing is news to publish, not a failure to start.
        self._supervisor.notify("READY=1")
        time.sleep(_JOIN_S)
        try:
            self._report_until_finished(reporter)
        finally:
            self._stop.set()
        self._supervisor.notify("STOPPING=1")
        reporter.flush()
        self._last_run.close(self._accounted_until(unsettled_s=0))
        for station in stations:
            if station.failure:
                raise station.failure

    def _report_until_finished(self, reporter: Reporter) -> None:
        round_s = min(_ROUND_S, self._supervisor.watchdog_s / 3)
        next_round_s, give_up_s = 0.0, math.inf
        while not all(station.finished for station in self._stations):
            now_s = steady_s()
            if self._stop.is_set():
                give_up_s = min(give_up_s, now_s + _FLUSH_S)
            if now_s > give_up_s:
                raise EdgewhaleError("the last audio could not be analysed in time; see the log")
            if now_s >= next_round_s:
                next_round_s = now_s + round_s
                self._last_run.save(self._accounted_until(_UNSETTLED_S))
                if self._progressing(now_s):
                    self._supervisor.notify("WATCHDOG=1")
            reporter.step(next_round_s - now_s)

    def _progressing(self, now_s: float) -> bool:
        """Every source's thread is turning, and the workers are finishing what they start."""
        stuck_s = max(_LEAST_STUCK_S, self._supervisor.watchdog_s / 2)
        for station in self._stations:
            since_s = min(station.alive_at_s, *(group.running_since_s for group in station.groups))
            if not station.finished and now_s - since_s > stuck_s:
                log.error("stuck", source=station.name)
                return False
        return True

    def _accounted_until(self, unsettled_s: float) -> dict[str, float]:
        until_utc = {}
        for station in self._stations:
            analysed_utc = min(group.done_utc or -math.inf for group in station.groups)
            latest_utc = max(analysed_utc - unsettled_s, station.gapped_until_utc)
            until_utc[station.name] = min(latest_utc, time.time())
        return until_utc

    def _station(self, config: SourceConfig, source: Source, crew: Crew) -> Station:
        models = [model for model in self._models if model.supports(source.rate_hz)]
        for model in self._models:
            if model not in models:
                log.warning("the source's rate is too low", source=config.name, skipped=model.name)
        numbers = chosen_channels(config, source)
        tape = Tape(
            config.name, numbers, min(source.rate_hz, analysis_rate(models or self._models))
        )
        groups = []
        for rows in share_out(len(numbers), math.ceil(len(numbers) / GROUP_CHANNELS)):
            ear = self._watch.ear(
                config.name,
                channels=numbers[rows],
                source_rate_hz=source.rate_hz,
                rate_hz=tape.rate_hz,
                sensitivity_db=config.sensitivity_db,
            )
            groups.append(Group(tape, rows, models, ear, crew, waits=source.waits))
        lanes = Lanes(tape, self._config.threads.ingest, config.dead_below_dbfs)
        last_end_utc = self._last_run.until_utc.get(config.name)
        return Station(source, tape, lanes, groups, crew.tell, last_end_utc)

    def _load_networks(self) -> None:
        """While the first audio gathers, so that a slow machine doesn't start out behind."""
        for model in self._models:
            for network in model.networks.values():
                _ = network.session

    def _guarded(self, job: Callable[[], None]) -> None:
        """A thread that failed alone would leave the daemon running, and deaf."""
        try:
            job()
        except Exception as error:
            self._inbox.put(Crashed(error))
