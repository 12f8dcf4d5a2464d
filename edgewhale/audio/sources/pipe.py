"""Raw samples from standard input, a FIFO, a file or a command's output."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event

from edgewhale.audio.clock import steady_s
from edgewhale.audio.sources.events import (
    STALL_S,
    STEP_S,
    Outage,
    SourceEvents,
    longest_chunk,
    pause,
)
from edgewhale.audio.sources.pcm import PIPE_BYTES, Inflow, decode, sample_bytes
from edgewhale.audio.sources.timeline import Timeline
from edgewhale.config.source import PipeConfig
from edgewhale.errors import EdgewhaleError

_RETRY_S = 2.0
_EXIT_S = 5.0
_HUNG_COMMAND_S = 60.0

_FRESH_S = 0.01
"""Bytes that we waited this long for are new. Others may have queued while we were busy."""


class PipeSource:
    def __init__(self, config: PipeConfig) -> None:
        self.rate_hz = config.rate_hz
        self.channels = config.channels
        self.waits = config.when_behind == "wait"
        self._config = config
        self._timeline = Timeline(config.name, config.rate_hz, counts_gaps=False)
        path = config.path
        if path and not config.reopen and (path.is_dir() or not os.access(path, os.R_OK)):
            raise EdgewhaleError(
                f'source "{config.name}": can\'t read {path}; '
                "correct the path, or set reopen = true to wait for it"
            )

    def events(self, stop: Event) -> SourceEvents:
        while not stop.is_set():
            try:
                with self._opened(stop) as fd:
                    yield from self._read(Inflow(fd), stop)
                if stop.is_set() or not self._config.reopen:
                    return
                outage = Outage("closed")
            except subprocess.SubprocessError as error:
                outage = Outage("command_failed", str(error))
            except OSError as error:
                if self._config.reads_stdin:
                    raise EdgewhaleError(
                        f'source "{self._config.name}": standard input: {error.strerror}; '
                        "pipe audio into edgewhale, or give path or command"
                    ) from None
                outage = Outage("missing", str(error))
            self._timeline.interrupt()
            yield outage
            # A FIFO's next writer would be kept waiting, and it is no burden to wait for one.
            path = self._config.path
            if not (outage.reason == "closed" and path and path.is_fifo()):
                yield from pause(stop, _RETRY_S, outage)

    def _read(self, inflow: Inflow, stop: Event) -> SourceEvents:
        frame_bytes = self.channels * sample_bytes(self._config.format)
        least = round(STEP_S * self.rate_hz) * frame_bytes
        most = longest_chunk(self.rate_hz, self.channels) * frame_bytes
        first, pending = True, PIPE_BYTES
        # What is already in the pipe when we are told to stop has been heard, and is analysed.
        while not inflow.ended and (not stop.is_set() or (pending > 0 and inflow.ready())):
            inflow.fill(least, most)
            if first and inflow.held.startswith(b"WAVE", 8):
                raise EdgewhaleError(
                    f'source "{self._config.name}": this is a WAV file, not raw samples; '
                    'give arecord or sox "-t raw", or use kind = "file"'
                )
            if frames := len(inflow.held) // frame_bytes:
                data = inflow.take(frames * frame_bytes)
                first, pending = False, pending - len(data) * stop.is_set()
                fresh = inflow.waited_s > _FRESH_S
                audio = self._timeline.stamp(
                    decode(data, self._config.format, self.channels),
                    steady_s() - inflow.quiet_s if fresh else None,
                )
                yield replace(audio, doubt="wrong_rate") if self._seems_off_rate() else audio
            elif inflow.quiet_s > _HUNG_COMMAND_S and self._config.command:
                raise subprocess.TimeoutExpired(self._config.command, _HUNG_COMMAND_S)
            elif inflow.quiet_s >= STALL_S:
                self._timeline.interrupt()
                yield Outage("stalled")
            else:
                yield None

    def _seems_off_rate(self) -> bool:
        """Far from real time is a replay. Near it, but not at it, is a mistaken `rate_hz`."""
        measured_hz = self._timeline.measured_rate_hz
        return measured_hz is not None and measured_hz < 1.2 * self.rate_hz

    @contextmanager
    def _opened(self, stop: Event) -> Iterator[int]:
        if self._config.command is not None:
            with _output_of(self._config.command, stop) as fd:
                yield fd
        elif self._config.path is not None:
            # Otherwise opening a FIFO waits, for ever if need be, until it has a writer.
            fd = os.open(self._config.path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                yield fd
            finally:
                os.close(fd)
        else:
            yield 0


@contextmanager
def _output_of(command: str | tuple[str, ...], stop: Event) -> Iterator[int]:
    """Its standard error is ours, so that nothing piles up unread."""
    with subprocess.Popen(
        command,
        shell=isinstance(command, str),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        process_group=0,
    ) as process:
        assert process.stdout is not None
        try:
            yield process.stdout.fileno()
            process.stdout.close()
            if not stop.is_set() and process.wait(_EXIT_S):
                raise subprocess.CalledProcessError(process.returncode, command)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
