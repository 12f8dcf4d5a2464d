"""A sound card, read through a child process that is replaced whenever the audio stops."""

import json
import subprocess
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event

import numpy as np
import structlog

from edgewhale.audio.sources import capture
from edgewhale.audio.sources.events import STALL_S, Outage, SourceEvent, SourceEvents, pause
from edgewhale.audio.sources.pcm import Inflow
from edgewhale.audio.sources.timeline import Timeline
from edgewhale.config.source import DeviceConfig

_OPEN_S = 6.0
_RETRY_S = 2.0
_USUAL_RATES_HZ = (
    *(8_000 * n for n in (1, 2, 3, 4, 6, 8, 12, 16, 24, 48)),
    *(11_025 * n for n in (1, 2, 4, 8, 16, 32)),
)

log = structlog.get_logger()


class DeviceSource:
    waits = False

    def __init__(self, config: DeviceConfig) -> None:
        self.rate_hz = config.rate_hz
        self.channels = config.channels
        self._config = config
        self._timeline = Timeline(config.name, config.rate_hz, counts_gaps=True)

    def events(self, stop: Event) -> SourceEvents:
        while not stop.is_set():
            try:
                with self._child() as inflow:
                    outage = yield from self._listen(inflow, stop)
                    # Said before the child is ended, which a hung driver can make slow.
                    yield outage
            except OSError as error:
                outage = Outage("open_failed", f"can't start the capture process: {error}")
            self._timeline.interrupt()
            if outage is not None:
                yield from pause(stop, _RETRY_S, outage)

    def _listen(self, inflow: Inflow, stop: Event) -> Generator[SourceEvent, None, Outage | None]:
        while b"\n" not in inflow.held:
            if stop.is_set():
                return None
            if inflow.ended:
                return Outage("open_failed", "the capture process ended; see edgewhale devices")
            if inflow.quiet_s > _OPEN_S:
                return Outage("stalled", "the sound system does not answer")
            inflow.fill(len(inflow.held) + 1, 4096)
            yield None
        greeting = json.loads(inflow.take(inflow.held.index(b"\n") + 1))
        if "reason" in greeting:
            return Outage(**greeting)
        self._timeline.rate_hz = rate_hz = greeting["rate_hz"]
        if rate_hz != self.rate_hz:
            log.warning("the card chose its own rate", source=self._config.name, rate_hz=rate_hz)
        size = capture.HEADER.size + 4 * self.channels * capture.block_frames(rate_hz)
        while not stop.is_set():
            inflow.fill(size, size)
            if len(inflow.held) >= size:
                yield self._event_of(inflow.take(size))
            elif inflow.ended:
                return Outage("unplugged")
            elif inflow.quiet_s >= STALL_S:
                return Outage("stalled")
            else:
                yield None
        return None

    def _event_of(self, block: bytearray) -> SourceEvent:
        taken_s, overflowed = capture.HEADER.unpack_from(block)
        timeline = self._timeline
        if overflowed:
            # The loss may lie anywhere within this block, so it goes too.
            timeline.interrupt()
            return Outage("overflow")
        if measured_hz := timeline.measured_rate_hz:
            usual_hz = min(_USUAL_RATES_HZ, key=lambda rate_hz: abs(rate_hz - measured_hz))
            if usual_hz != timeline.rate_hz and abs(usual_hz / measured_hz - 1) < 0.02:
                detail = (
                    f"the card gives {usual_hz} Hz, not {timeline.rate_hz}; carrying on at that"
                )
                timeline.interrupt()
                timeline.rate_hz = usual_hz
                return Outage("rate_changed", detail)
        frames = np.frombuffer(block, np.float32, offset=capture.HEADER.size)
        audio = timeline.stamp(frames.reshape(-1, self.channels).T, taken_s)
        return replace(audio, doubt="wrong_rate") if measured_hz else audio

    @contextmanager
    def _child(self) -> Iterator[Inflow]:
        arguments = [self._config.device, str(self.rate_hz), str(self.channels)]
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", capture.__name__, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # ALSA complains of every card that isn't there.
            process_group=0,  # Ctrl-C is for the daemon, which then ends us in good order.
        )
        assert process.stdin is not None
        assert process.stdout is not None
        with process.stdin, process.stdout:
            try:
                yield Inflow(process.stdout.fileno())
            finally:
                process.kill()
                # A process stuck inside a driver can't be reaped, and is not worth waiting for.
                with suppress(subprocess.TimeoutExpired):
                    process.wait(timeout=1)
