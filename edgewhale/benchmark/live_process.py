"""`edgewhale run` in a process of its own, with a plain subscriber that times what it receives."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeAlias

import zmq
from zmq.utils.monitor import recv_monitor_message

from edgewhale.errors import EdgewhaleError

Json: TypeAlias = dict[str, Any]

_PATIENCE_S = 60.0


def source_table(**keys: object) -> str:
    return "[[source]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def config_text(rest: str, state_dir: Path, endpoint: str, replay_endpoint: str) -> str:
    return (
        f"state_dir = {json.dumps(str(state_dir))}\n{rest}\n"
        f'[publish]\nendpoint = "{endpoint}"\nreplay_endpoint = "{replay_endpoint}"\n'
    )


class DaemonProcess:
    """`config` is TOML without `state_dir` or `[publish]`. It can be started again and again.

    Each message in `received` gains `at`, the UTC time at which it came.
    """

    def __init__(self, config: str, state_dir: Path | None = None) -> None:
        self.received: list[Json] = []
        self._temporary = tempfile.TemporaryDirectory(prefix="edgewhale-")
        folder = Path(self._temporary.name)
        self.state_dir = state_dir or folder / "state"
        self.endpoint, self.replay_endpoint = f"ipc://{folder}/pub", f"ipc://{folder}/replay"
        self.config_path = folder / "edgewhale.toml"
        self.config_path.write_text(
            config_text(config, self.state_dir, self.endpoint, self.replay_endpoint)
        )
        self._log_path = folder / "log"
        self._news = threading.Condition()
        self._connected, self._disconnected = threading.Event(), threading.Event()
        self._context = zmq.Context()
        self._listener = threading.Thread(target=self._listen, args=[self._context.socket(zmq.SUB)])
        self._listener.start()
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self.kill()
        self._context.term()
        self._listener.join()
        self._temporary.cleanup()

    @property
    def process(self) -> "subprocess.Popen[bytes]":
        assert self._process is not None
        return self._process

    @property
    def log(self) -> str:
        return self._log_path.read_text()

    def start(self, env: dict[str, str] | None = None, under: Sequence[str] = ()) -> None:
        """Returns once the subscriber is connected."""
        command = [*under, sys.executable, "-m", "edgewhale", "run", "-c", str(self.config_path)]
        self._connected.clear()
        self._disconnected.clear()
        self.started_at = time.time()
        with self._log_path.open("ab") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log, env=env)
        while not self._connected.wait(0.1):
            if self.process.poll() is not None or time.time() > self.started_at + _PATIENCE_S:
                raise EdgewhaleError(f"the daemon did not start: {self.log.strip()}")

    def write(self, data: bytes) -> None:
        assert self.process.stdin is not None
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def end_input(self) -> None:
        assert self.process.stdin is not None
        with suppress(BrokenPipeError):
            self.process.stdin.close()

    def wait(self) -> int:
        """Its exit status, once it has ended and all that it sent has been received."""
        status = self.process.wait(_PATIENCE_S)
        if self._connected.is_set():
            self._disconnected.wait(_PATIENCE_S)
        return status

    def kill(self) -> None:
        self.process.kill()
        self.wait()
        self.end_input()

    def wait_for(self, wanted: Callable[[Json], object], after: float = 0.0) -> Json:
        """The first message that is wanted, of those that came after a UTC time."""
        give_up_at, looked = time.monotonic() + _PATIENCE_S, 0
        with self._news:
            while True:
                for message in self.received[looked:]:
                    if message["at"] > after and wanted(message):
                        return message
                looked = len(self.received)
                if not self._news.wait(give_up_at - time.monotonic()):
                    raise EdgewhaleError(f"the daemon went quiet; its log is:\n{self.log}")

    def of_type(self, name: str) -> list[Json]:
        return [message for message in self.received if message["type"] == name]

    def cpu_s(self) -> float:
        """Of the daemon and its children, as is `memory_mb`. Both need Linux."""
        tasks = (task for folder in self.family() for task in (folder / "task").iterdir())
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def memory_mb(self) -> float:
        """Each process's peak, so libraries that they share count twice."""
        statuses = ((folder / "status").read_text() for folder in self.family())
        return sum(int(text.partition("VmHWM:")[2].split()[0]) for text in statuses) * 1024 / 1e6

    def family(self) -> list[Path]:
        """The `/proc` folders of the daemon, and then of its children."""
        own = Path(f"/proc/{self.process.pid}")
        lists = ((task / "children").read_text() for task in (own / "task").iterdir())
        return [own, *(Path(f"/proc/{pid}") for pids in lists for pid in pids.split())]

    def _listen(self, socket: "zmq.Socket[bytes]") -> None:
        flags: dict[int, threading.Event] = {
            zmq.EVENT_HANDSHAKE_SUCCEEDED: self._connected,
            zmq.EVENT_DISCONNECTED: self._disconnected,
        }
        with socket, socket.get_monitor_socket(sum(flags)) as monitor:
            socket.linger = monitor.linger = socket.rcvhwm = 0
            socket.reconnect_ivl = 5
            socket.subscribe(b"")
            socket.connect(self.endpoint)
            poller = zmq.Poller()
            poller.register(socket, zmq.POLLIN)
            poller.register(monitor, zmq.POLLIN)
            with suppress(zmq.ContextTerminated):
                while True:
                    poller.poll()
                    event = recv_monitor_message(monitor)["event"] if monitor.poll(0) else None
                    while socket.poll(0):
                        _, body = socket.recv_multipart()
                        with self._news:
                            self.received.append({"at": time.time()} | json.loads(body))
                            self._news.notify_all()
                    if event:
                        flags[event].set()
