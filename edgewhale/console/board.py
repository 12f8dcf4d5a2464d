"""What the nodes have said lately, and the pages that are waiting to hear more."""

import asyncio
import json
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable, Sequence
from threading import Event as Flag

from edgewhale.errors import EdgewhaleError
from edgewhale.messages.base import StoredMessage
from edgewhale.messages.detection import Detection
from edgewhale.messages.health import Gap, Status
from edgewhale.messages.mitigation import Alert, Spectrogram, Verdict
from edgewhale.messages.requests import Page, ReplayRequest
from edgewhale.stream.events import Event, Missed, Quiet, Received
from edgewhale.stream.node import Node
from edgewhale.stream.requests import ask
from edgewhale.stream.subscriber import Subscriber

QUIET_S = 7.5
"""A status is due every 5 s."""

HISTORY = 5000
KEPT_OF_A_SPECIES = 300

_BEAT_S = 1.0
_MOST_UNSENT = 10_000


def follow(node: Node, tell: Callable[[Event], object], closing: Flag) -> None:
    """Runs in a thread of its own, so that a node that is down holds up no other."""
    while not closing.is_set():
        try:
            head = ask(node, ReplayRequest(), Page, timeout_s=2)
        except EdgewhaleError:
            tell(Quiet(node, "silent"))
            closing.wait(0.5)
            continue
        with Subscriber(node, since=max(0, head.seq - HISTORY), quiet_s=QUIET_S) as events:
            while not closing.is_set():
                if event := events.poll(0.5):
                    tell(event)


class Board:
    """For the event loop's thread alone. Pages get lines of a server-sent event stream."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self._links: dict[int, bytes] = {}
        self._history: defaultdict[tuple[int, str], deque[bytes]] = defaultdict(deque)
        self._pages: set[asyncio.Queue[bytes]] = set()

    def note(self, index: int, event: Event) -> None:
        match event:
            case Quiet(reason=reason):
                # A new page needs the last status too: it holds the last known alerts.
                line = _line(index, "quiet", json.dumps(reason).encode())
                if self._links.get(index, b"").endswith(line):
                    return
                self._links[index] = self._links.get(index, b"") + line
            case Missed(reason=reason) if reason != "pruned" or index in self._links:
                line = _line(index, "missed", json.dumps(reason).encode())
            case Received(message=Status() | Spectrogram() as message, raw=raw):
                line = _line(index, "message", raw)
                if isinstance(message, Status):
                    self._links[index] = line
            case Received(message=Detection() | Verdict() | Alert() | Gap() as message, raw=raw):
                line = _line(index, "message", raw)
                self._keep(index, message, line)
            case _:
                return
        for page in list(self._pages):
            if page.qsize() < _MOST_UNSENT:
                page.put_nowait(line)
            else:
                # It will connect again, and be given everything afresh.
                self._pages.remove(page)

    def close(self) -> None:
        self._pages.clear()

    async def stream(self, hello: dict[str, object]) -> AsyncIterator[bytes]:
        page: asyncio.Queue[bytes] = asyncio.Queue()
        self._pages.add(page)
        hello = hello | {"nodes": [node.endpoint for node in self.nodes], "kept": KEPT_OF_A_SPECIES}
        history = [line for lines in self._history.values() for line in lines]
        try:
            first = _line(0, "hello", json.dumps(hello).encode())
            yield b"".join([b"retry: 1000\n", first, *history, *self._links.values()])
            while page in self._pages:
                try:
                    lines = [await asyncio.wait_for(page.get(), _BEAT_S)]
                except TimeoutError:
                    lines = [_line(0, "beat", b"null")]
                yield b"".join(lines + [page.get_nowait() for _ in range(page.qsize())])
        finally:
            self._pages.discard(page)

    def _keep(self, index: int, message: StoredMessage, line: bytes) -> None:
        """Each species has its own share, so that a fin whale's song pushes out no upcall."""
        shelf = message.species if isinstance(message, Detection) else message.type
        lines = self._history[index, shelf]
        lines.append(line)
        if len(lines) > (HISTORY if isinstance(message, Verdict) else KEPT_OF_A_SPECIES):
            lines.popleft()


def _line(index: int, kind: str, body: bytes) -> bytes:
    body = body.replace(b"\n", b" ").replace(b"\r", b" ")
    return b'data: {"node":%d,"kind":"%b","body":%b}\n\n' % (index, kind.encode(), body)
