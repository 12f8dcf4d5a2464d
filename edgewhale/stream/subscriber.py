"""The client: every stored message of every node, once and in order."""

import math
import time
from collections import deque
from collections.abc import Iterator
from typing import Literal, Self

import zmq

from edgewhale.errors import UsageError
from edgewhale.messages.base import Place
from edgewhale.messages.mitigation import Clip, Verdict
from edgewhale.messages.requests import ClipRequest, VerdictRequest
from edgewhale.stream.events import Event
from edgewhale.stream.link import Link
from edgewhale.stream.node import Node
from edgewhale.stream.requests import ask
from edgewhale.stream.sockets import Context, Socket

QUIET_S = 12.0
"""Two statuses missed, and a margin."""


class Subscriber:
    """Follows nodes, and gives their messages and what befalls them as events.

        with Subscriber("tcp://127.0.0.1:5556", since=0) as events:
            for event in events:
                ...

    `since` is None to start from now, a `seq` for all above it, or an earlier `Received.place`.
    A `Node`'s own `since` comes first. A subscriber is for one thread, and starts none: it works
    while it is being read, and catches up if it is left.
    """

    def __init__(
        self, *nodes: Node | str, since: Place | int | None = None, quiet_s: float = QUIET_S
    ) -> None:
        self.nodes = [Node(node) if isinstance(node, str) else node for node in nodes or [Node()]]
        self._events: deque[Event] = deque()
        self._context: Context = zmq.Context()
        self._context.linger = 0
        self._context.set(zmq.MAX_SOCKETS, 1023 + 8 * len(self.nodes))
        try:
            self._links = [
                Link(
                    self._context,
                    node,
                    since if node.since is None else node.since,
                    quiet_s,
                    self._events.append,
                    time.monotonic(),
                )
                for node in self.nodes
            ]
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Event]:
        while True:
            if event := self.poll():
                yield event

    def close(self) -> None:
        self._context.destroy()

    @property
    def has_ready(self) -> bool:
        """Whether the next event is already in hand."""
        return bool(self._events)

    def poll(self, timeout_s: float = math.inf) -> Event | None:
        """The next event, or None if there is none in time."""
        if not self._events:
            deadline = time.monotonic() + timeout_s
            self._step(deadline)
            while not self._events and time.monotonic() < deadline:
                self._step(deadline)
        return self._events.popleft() if self._events else None

    def clip(self, of: Place | int, node: Node | None = None) -> Clip:
        """The audio around a detection. Any thread may call this."""
        journal, seq = (None, of) if isinstance(of, int) else of
        return ask(node or self._only_node(), ClipRequest(journal=journal, of=seq), Clip)

    def verdict(
        self,
        of: Place | int,
        verdict: Literal["confirmed", "rejected"],
        by: str,
        node: Node | None = None,
    ) -> Verdict:
        """Rule on a detection, and get the verdict as it was stored. Any thread may call this."""
        journal, seq = (None, of) if isinstance(of, int) else of
        request = VerdictRequest(journal=journal, of=seq, verdict=verdict, by=by)
        return ask(node or self._only_node(), request, Verdict)

    def _only_node(self) -> Node:
        if len(self.nodes) > 1:
            raise UsageError("this subscriber follows several nodes; say which, as node=event.node")
        return self.nodes[0]

    def _step(self, deadline: float) -> None:
        poller = zmq.Poller()
        for link in self._links:
            for socket in link.sockets:
                poller.register(socket, zmq.POLLIN)
        ready: dict[Socket, int] = dict(poller.poll(0))
        waited = not ready
        if waited:
            wake_at = min(deadline, *(link.wake_at for link in self._links))
            ready = dict(poller.poll(math.ceil(1000 * max(0, wake_at - time.monotonic()))))
        now = time.monotonic()
        for link in self._links:
            link.step(ready, now, waited)
