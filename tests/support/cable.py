"""A network link that can be cut: a relay from a free loopback port to an endpoint."""

import socket
import threading
from contextlib import suppress


class Cable:
    def __init__(self, target):
        self.target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.endpoint = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        self._live, self._dead = [], []
        self._whole = True
        self._lock = threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cut()
        for end in (*self._dead, self._listener):
            _hang_up(end)

    def cut(self, silently=False):
        """Cut silently, the open connections stay open and never carry another byte."""
        with self._lock:
            self._whole = False
            ends, self._live = self._live, []
            self._dead += ends if silently else []
        for end in [] if silently else ends:
            _hang_up(end)

    def mend(self):
        self._whole = True

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                with self._lock:
                    self._join(near)

    def _join(self, near):
        scheme, _, address = self.target.partition("://")
        far = socket.socket(socket.AF_UNIX if scheme == "ipc" else socket.AF_INET)
        host, _, port = address.rpartition(":")
        if not self._whole or far.connect_ex(address if scheme == "ipc" else (host, int(port))):
            near.close()
            far.close()
            return
        self._live += [near, far]
        for ends in ((near, far), (far, near)):
            threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(65536)) and source not in self._dead:
                sink.sendall(data)
        if source not in self._dead:
            _hang_up(source)
            _hang_up(sink)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
