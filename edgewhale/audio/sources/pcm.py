"""Raw interleaved samples, from a file descriptor that may stall."""

import fcntl
import os
import select
from contextlib import suppress
from typing import Any

import numpy as np
import numpy.typing as npt

from edgewhale.audio.clock import steady_s
from edgewhale.audio.sources.events import POLL_S

PIPE_BYTES = 1 << 20


def sample_bytes(pcm_format: str) -> int:
    return int(pcm_format[1:3]) // 8


def decode(data: bytes | bytearray, pcm_format: str, channels: int) -> npt.NDArray[Any]:
    """Whole frames as `(channels, n)`. 24-bit samples become the top of 32-bit ones."""
    order = "<" if pcm_format.endswith("le") else ">"
    size = sample_bytes(pcm_format)
    if size == 3:
        wide = np.zeros((len(data) // 3, 4), np.uint8)
        top = slice(1, 4) if order == "<" else slice(0, 3)
        wide[:, top] = np.frombuffer(data, np.uint8).reshape(-1, 3)
        return wide.view(f"{order}i4").reshape(-1, channels).T
    kind = "f" if pcm_format.startswith("f") else "i"
    return np.frombuffer(data, f"{order}{kind}{size}").reshape(-1, channels).T


class Inflow:
    """Gathers bytes from a descriptor, and never waits long for them."""

    def __init__(self, fd: int) -> None:
        self.held = bytearray()
        self.ended = False
        self.quiet_s = 0.0
        """How long we have been waiting since the last byte."""
        self.waited_s = 0.0
        """How much of the last `fill` was spent waiting."""
        self._fd = fd
        # Linux's usual 64 KB is 8 ms of a large array. Files and other systems refuse this.
        with suppress(AttributeError, OSError):
            fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def fill(self, least: int, most: int) -> None:
        """Read until `least` bytes are held, the input ends, or `POLL_S` has gone by."""
        self.waited_s = 0.0
        while len(self.held) < least and self.waited_s < POLL_S and not self.ended:
            began_s = steady_s()
            ready, _, _ = select.select([self._fd], [], [], POLL_S)
            waited_s = steady_s() - began_s
            self.waited_s += waited_s
            self.quiet_s += waited_s
            if ready:
                data = os.read(self._fd, most - len(self.held))
                self.held += data
                self.ended, self.quiet_s = not data, 0.0

    def ready(self) -> bool:
        return bool(select.select([self._fd], [], [], 0)[0])

    def take(self, size: int) -> bytearray:
        taken, self.held = self.held, self.held[size:]
        del taken[size:]
        return taken
