"""The child process that reads one sound card, so that a hung driver can be killed.

It writes a line of JSON, either `{"rate_hz": ...}` or `{"reason": ..., "detail": ...}`, and then
blocks: a `HEADER` and `block_frames(rate_hz)` frames of native float32. It imports little, since
its memory counts against the daemon's.
"""

import json
import os
import struct
import sys
import threading
from typing import Any

from edgewhale.audio.clock import steady_s

HEADER = struct.Struct("d?7x")
"""When the last frame was taken, on the steady clock, and whether audio was lost before it."""

_BLOCK_S = 0.25
_BUFFER_S = 0.74
"""PortAudio wakes for a quarter of this plus a block, rounded up to whole blocks."""


def block_frames(rate_hz: int) -> int:
    return round(_BLOCK_S * rate_hz)


class _RefusedError(Exception):
    """Carries a status reason and what to tell the operator."""


def main(device: str, rate_hz: int, channels: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Some ALSA plug-ins print, which would corrupt the stream.
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        stream = _open(device, rate_hz, channels)
    except _RefusedError as error:
        reason, detail = error.args
        out.write(json.dumps({"reason": reason, "detail": detail}).encode() + b"\n")
        out.flush()
        return
    rate_hz = round(stream.samplerate)
    out.write(json.dumps({"rate_hz": rate_hz}).encode() + b"\n")
    while True:
        data, overflowed = stream.read(block_frames(rate_hz))
        taken_s = steady_s() - stream.read_available / rate_hz
        out.write(HEADER.pack(taken_s, overflowed) + bytes(data))
        out.flush()


def _open(device: str, rate_hz: int, channels: int) -> Any:
    try:
        # PortAudio fixes its device list as it is imported, so each try is a new process.
        import sounddevice
    except OSError as error:
        raise _RefusedError("open_failed", f"{error}; install libportaudio2") from None
    try:
        found = sounddevice.query_devices(device, "input")
    except ValueError as error:
        if str(error).startswith("Multiple"):
            detail = f'several input devices match "{device}"; see edgewhale devices'
            raise _RefusedError("ambiguous", detail) from None
        detail = f'no free input device matches "{device}"; see edgewhale devices'
        raise _RefusedError("missing", detail) from None
    failures = []
    # Any rate will do for the resampler, so a card that refuses ours is taken at its own.
    for try_hz in (rate_hz, round(found["default_samplerate"])):
        try:
            stream = sounddevice.RawInputStream(
                try_hz, block_frames(try_hz), found["index"], channels, "float32", _BUFFER_S
            )
            stream.start()
        except sounddevice.PortAudioError as error:
            failures.append(error.args[0])
        else:
            return stream
    detail = f'"{found["name"]}": {failures[0]}; check channels against edgewhale devices'
    raise _RefusedError("open_failed", detail)


def _end_with_parent() -> None:
    """A daemon that was killed must not leave its card held, even by a stalled read."""
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    try:
        main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    finally:
        os._exit(1)  # PortAudio's own clean-up can hang on a card that has gone.
