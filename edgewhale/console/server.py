"""Serving the console, in this process or in a child."""

import asyncio
import ipaddress
import secrets
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from types import FrameType
from typing import Self

import uvicorn
import zmq

from edgewhale.console.board import Board, follow
from edgewhale.console.guard import Guard
from edgewhale.console.routes import build_app
from edgewhale.detection.models import Model
from edgewhale.errors import EdgewhaleError
from edgewhale.stream.events import Event
from edgewhale.stream.node import Node


def serve(
    nodes: Sequence[Node],
    host: str,
    port: int,
    operator: str,
    models: Sequence[Model],
    announce: Callable[[str], None],
) -> None:
    """Until a signal ends it. `announce` is given the page's address."""
    for node in nodes:
        # A key that can't be read, or a bad address, is refused here rather than in a thread.
        node.connect(node.socket(zmq.Context.instance(), zmq.DEALER)).close()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise EdgewhaleError(
            f"can't listen on {host}:{port}: {error.strerror}; give another --host or --port"
        ) from error
    with listener:
        address, port = listener.getsockname()[:2]
        bound = ipaddress.ip_address(address)
        password = None if bound.is_loopback else secrets.token_urlsafe(12)
        token = secrets.token_urlsafe()
        board = Board(nodes)
        app = build_app(board, {"token": token, "operator": operator}, {m.name: m for m in models})
        name = socket.gethostname() if bound.is_unspecified else host
        name = f"[{name}]" if ":" in name else name
        announce(f"http://{name}:{port}/" + (f"?password={password}" if password else ""))
        asyncio.run(_Server(Guard(app, host, password, token), board).follow_and_serve(listener))


class _Server(uvicorn.Server):
    def __init__(self, app: Guard, board: Board) -> None:
        super().__init__(
            uvicorn.Config(app, log_level="error", lifespan="off", timeout_graceful_shutdown=6)
        )
        self._board = board

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # An event stream never ends by itself, and uvicorn waits for every response.
        self._board.close()
        self.should_exit = True

    async def follow_and_serve(self, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        closing = threading.Event()

        def tell(index: int, event: Event) -> None:
            loop.call_soon_threadsafe(self._board.note, index, event)

        threads = [
            threading.Thread(target=follow, args=(node, partial(tell, index), closing))
            for index, node in enumerate(self._board.nodes)
        ]
        for thread in threads:
            thread.start()
        try:
            await self.serve([listener])
        finally:
            closing.set()
            for thread in threads:
                thread.join()


class Console:
    """`edgewhale console` as a child process, for nodes given as (endpoint, replay endpoint)."""

    def __init__(self, nodes: Sequence[tuple[str, str]], port: int = 0) -> None:
        command = [sys.executable, "-m", "edgewhale", "console", "--port", str(port)]
        for endpoint, replay_endpoint in nodes:
            command += [endpoint, "--replay", replay_endpoint]
        self._child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        )
        assert self._child.stdout
        self.url = self._child.stdout.readline().strip()
        if not self.url:
            self.close()
            raise EdgewhaleError("the console didn't start; the line above says why")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._child:
            self._child.terminate()
