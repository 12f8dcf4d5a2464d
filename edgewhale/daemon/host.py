"""What the daemon asks of, and tells, the machine that it runs on."""

import ctypes
import os
import socket
from contextlib import suppress

_TIME_ERROR = 5
_TIMEX_BYTES = 512
_USUAL_WATCHDOG_US = 30_000_000


def clock_synced() -> bool:
    """Whether NTP, GPS or the like is disciplining the system's clock, as the kernel has it."""
    state: int = ctypes.CDLL(None).ntp_adjtime(ctypes.create_string_buffer(_TIMEX_BYTES))
    return 0 <= state < _TIME_ERROR


class Supervisor:
    """systemd's notification protocol. Without systemd it says nothing."""

    def __init__(self) -> None:
        # Taken out of the environment, so that no child process speaks for us.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        self.watchdog_s = int(os.environ.pop("WATCHDOG_USEC", _USUAL_WATCHDOG_US)) / 1e6

    def notify(self, *lines: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, self._address)
