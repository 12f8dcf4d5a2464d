"""What to try before a node goes to sea."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Literal

import numpy as np

from edgewhale.audio.clock import steady_s
from edgewhale.audio.faults import LASTING_S, REASONS, Inspector
from edgewhale.audio.sources.events import Audio, Outage, Source
from edgewhale.audio.sources.opening import open_source
from edgewhale.config.daemon import Config
from edgewhale.config.source import SourceConfig
from edgewhale.daemon.daemon import chosen_channels, load_models
from edgewhale.daemon.host import clock_synced
from edgewhale.daemon.worst_case import worst_case_cores
from edgewhale.detection.models import Model
from edgewhale.errors import EdgewhaleError, UsageError
from edgewhale.machine import cores
from edgewhale.mitigation.position import Locator
from edgewhale.mitigation.species import list_species
from edgewhale.stream.publisher import Publisher
from edgewhale.stream.store import FILE_NAME, check_origin

Verdict = Literal["ok", "warn", "FAIL"]

_LISTEN_S = LASTING_S + 1
_PATIENCE_S = 15.0
_FIX_S = 4.0
_QUIET_DBFS = -90.0
_LOUD_DBFS = -12.0
_LEAST_FREE_MB = 20
_LISTED_CHANNELS = 16
_REMEDIES = {
    "dead": "check the hydrophone, its cable and its power",
    "clipped": "lower the gain",
    "invalid_samples": "check the format",
}


@dataclass(frozen=True, slots=True)
class Check:
    verdict: Verdict
    topic: str
    text: str


def preflight(config: Config) -> Iterator[Check]:
    """Changes nothing on the machine. A bad model raises, as it would for the daemon."""
    yield Check("ok", "config", f'node "{config.node}", {config.origin} audio')
    models = load_models(config)
    list_species(models, config)  # Refuses an alert rule for a call that no model knows.
    for model in models:
        yield Check("ok", "model", f"{model.id}: {', '.join(model.species)}")
    needed: list[float] = []
    for source_config in config.source:
        topic = f'source "{source_config.name}"'
        try:
            source = open_source(source_config)
            numbers = chosen_channels(source_config, source)
            yield from _check_rate(topic, source, models)
            yield from _check_audio(topic, source_config, source, numbers)
        except EdgewhaleError as error:
            yield Check("FAIL", topic, str(error).removeprefix(f"{topic}: "))
        else:
            needed.append(worst_case_cores(models, source.rate_hz, len(numbers)))
    yield _check_sockets(config)
    yield _check_disk(config)
    yield from _check_journal(config)
    yield from _check_mitigation(config)
    yield _check_clock()
    if len(needed) < len(config.source):
        yield Check("warn", "cpu", "not judged until every source gives audio")
    else:
        yield _check_cpu(sum(needed), min(config.threads.workers, cores()))


def _check_rate(topic: str, source: Source, models: Sequence[Model]) -> Iterator[Check]:
    skipped = [model for model in models if not model.supports(source.rate_hz)]
    for model in skipped:
        text = f"{model.name} needs {model.manifest.min_rate_hz} Hz or more, and will be skipped"
        yield Check("FAIL" if len(skipped) == len(models) else "warn", topic, text)


def _check_audio(
    topic: str, config: SourceConfig, source: Source, numbers: tuple[int, ...]
) -> Iterator[Check]:
    if config.kind == "pipe" and config.reads_stdin and os.isatty(0):
        yield Check("warn", topic, "not tried; pipe its audio into edgewhale check")
        return
    heard = _listen(source)
    rate_hz = heard[0].rate_hz
    verdict: Verdict = "ok" if rate_hz == source.rate_hz else "warn"
    yield Check(
        verdict,
        topic,
        f"gives {rate_hz} Hz; listening to {len(numbers)} of {source.channels} channels",
    )
    inspector = Inspector(len(numbers), rate_hz, config.dead_below_dbfs)
    for audio in heard:
        inspector.feed(audio.samples[np.subtract(numbers, 1)])
    for number, code, level_dbfs in zip(
        numbers, inspector.codes, inspector.level_dbfs, strict=True
    ):
        verdict, text = _judge_channel(REASONS[code], level_dbfs)
        if verdict != "ok" or len(numbers) <= _LISTED_CHANNELS:
            yield Check(verdict, topic, f"channel {number}: {text}")


def _listen(source: Source) -> list[Audio]:
    heard: list[Audio] = []
    give_up_s = steady_s() + _PATIENCE_S
    with closing(source.events(Event())) as events:
        for event in events:
            if isinstance(event, Outage):
                raise EdgewhaleError(f"{event.reason}: {event.detail or 'see docs/operations.md'}")
            if event is not None:
                heard.append(event)
                if event.start_s + event.samples.shape[1] / event.rate_hz >= _LISTEN_S:
                    break
            if steady_s() > give_up_s:
                break
    if not heard:
        raise EdgewhaleError("it gave no audio; check what feeds it")
    return heard


def _judge_channel(fault: str | None, level_dbfs: float) -> tuple[Verdict, str]:
    if fault:
        return "FAIL", f"{fault}; {_REMEDIES[fault]}"
    if level_dbfs < _QUIET_DBFS:
        return "warn", f"{level_dbfs:.1f} dBFS may be the converter's own noise; raise the gain"
    if level_dbfs > _LOUD_DBFS:
        return "warn", f"{level_dbfs:.1f} dBFS leaves no room for a passing ship; lower the gain"
    return "ok", f"{level_dbfs:.1f} dBFS"


def _check_sockets(config: Config) -> Check:
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            Publisher(config.publish, config.node, config.origin, Path(folder)) as publisher,
        ):
            return Check("ok", "sockets", f"{publisher.endpoint}, {publisher.replay_endpoint}")
    except EdgewhaleError as error:
        return Check("FAIL", "sockets", str(error))


def _check_disk(config: Config) -> Check:
    folder = config.state_dir.absolute()
    existing = _nearest_existing(folder)
    if not _writable(existing):
        return Check("FAIL", "disk", f"can't write in {existing}; mend that, or change state_dir")
    free_mb = shutil.disk_usage(existing).free / 1e6
    quotas_mb = config.publish.journal_quota_mb + config.evidence.quota_mb
    text = f"{folder} has {free_mb:,.0f} MB free, for quotas of {quotas_mb:,.0f} MB"
    if free_mb >= quotas_mb:
        return Check("ok", "disk", text)
    verdict: Verdict = "FAIL" if free_mb < _LEAST_FREE_MB else "warn"
    return Check(verdict, "disk", f"{text}; make room, or lower the quotas")


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))


def _writable(folder: Path) -> bool:
    return os.access(folder, os.W_OK | os.X_OK) and folder.is_dir()


def _check_journal(config: Config) -> Iterator[Check]:
    if os.access(config.state_dir / FILE_NAME, os.F_OK):
        try:
            check_origin(config.state_dir, config.origin)
        except EdgewhaleError as error:
            # The daemon sets a damaged journal aside, but won't start on another origin's.
            yield Check("FAIL" if isinstance(error, UsageError) else "warn", "journal", str(error))


def _check_mitigation(config: Config) -> Iterator[Check]:
    if config.position:
        yield _check_position(Locator(config.position))
    if config.satellite:
        outbox = config.satellite.outbox
        if _writable(existing := _nearest_existing(outbox)):
            yield Check("ok", "outbox", str(outbox))
        else:
            yield Check("FAIL", "outbox", f"can't write in {existing}; give another outbox")
    uncalibrated = [source.name for source in config.source if source.sensitivity_db is None]
    if uncalibrated and max(config.masking.above_db.values(), default=0) > 0:
        text = f'source "{uncalibrated[0]}" can never pass above_db; give it a sensitivity_db'
        yield Check("FAIL", "masking", text)


def _check_position(locator: Locator) -> Check:
    """A receiver may have no view of the sky in a workshop, so this never fails."""
    give_up_s = steady_s() + _FIX_S
    with closing(locator):
        locator.start()
        while not (fix := locator.at(time.time())) and steady_s() < give_up_s:
            time.sleep(0.1)
        if fix:
            return Check("ok", "position", f"{fix.lat:.4f}, {fix.lon:.4f}")
        cause = str(locator.fault()).removeprefix("position: ")
    return Check("warn", "position", f"{cause}; check the receiver and its view of the sky")


def _check_clock() -> Check:
    if clock_synced():
        return Check("ok", "clock", "synchronised")
    return Check(
        "warn", "clock", "not synchronised, so times may be wrong; run chrony on NTP or GPS"
    )


def _check_cpu(needed: float, available: int) -> Check:
    text = (
        f"analysing calls on every channel at once takes {needed:.1%} of a core, out of {available}"
    )
    if needed < 0.5 * available:
        return Check("ok", "cpu", text)
    verdict: Verdict = "warn" if needed < 0.85 * available else "FAIL"
    return Check(verdict, "cpu", f"{text}; use fewer channels or models, or a faster machine")
