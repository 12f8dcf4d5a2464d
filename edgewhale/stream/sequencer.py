"""Puts one node's live and replayed messages into one order, each once. No sockets, no clock."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from edgewhale.errors import UsageError
from edgewhale.messages.base import Message, Place, StoredMessage
from edgewhale.messages.health import Status
from edgewhale.messages.parse import parse_message
from edgewhale.messages.requests import Page, ReplayRequest
from edgewhale.stream.events import Event, Missed, Received
from edgewhale.stream.node import Node

_MOST_HELD = 1000
_MOST_JOURNALS = 1000


class _Held(NamedTuple):
    message: StoredMessage | Status
    raw: bytes
    late: bool
    requests_made: int


class Sequencer:
    """A live message that is not next in line is held until replay has filled the hole."""

    def __init__(
        self, node: Node, since: Place | int | None, emit: Callable[[Event], None]
    ) -> None:
        self._node = node
        self._emit = emit
        self._place: Place | None = None
        self._since_seq = since if isinstance(since, int) else None
        self._highest: dict[str, int] = {}
        self._held: deque[_Held] = deque(maxlen=_MOST_HELD)
        self._requests_made = 0
        self._replaying_node: str | None = None
        self._sockets_agree = False
        if not isinstance(since, int | None):
            self._move_to(Place(*since))

    @property
    def waiting(self) -> bool:
        return bool(self._held)

    def request(self, limit: int) -> ReplayRequest:
        self._requests_made += 1
        journal, since = self._place or (None, self._since_seq)
        return ReplayRequest(journal=journal, since=since, limit=limit)

    def take_live(self, message: Message, raw: bytes, late: bool) -> None:
        self._sockets_agree |= message.node == self._replaying_node
        if not isinstance(message, StoredMessage | Status):
            self._emit(Received(self._node, message, raw, late, self._place))
            return
        held = _Held(message, raw, late, self._requests_made)
        if self._held or not self._settle(held):
            self._held.append(held)

    def take_page(self, asked: ReplayRequest, page: Page, lines: bytes) -> None:
        self._replaying_node = page.node
        name = self._held[-1].message.node if self._held else page.node
        if name != page.node and not self._sockets_agree:
            raise UsageError(
                f'{self._node.endpoint} is node "{name}", but '
                f'{self._node.requests_endpoint} is "{page.node}"; give the right replay endpoint'
            )
        if asked.since is None:
            if self._place is None:
                self._move_to(Place(page.journal, page.seq))
            return
        if not page.known:
            self._lose_place(asked, page)
        if page.pruned:
            self._emit(Missed(self._node, "pruned", page.pruned))
        for raw in lines.splitlines():
            self._take_replayed(raw)
        # Live messages may have run ahead while the request was out.
        ran_ahead = (
            self._place and self._place.journal == page.journal and self._place.seq > page.seq
        )
        if not (ran_ahead and page.known):
            self._move_to(Place(page.journal, page.seq))
        if not page.more:
            self._release()

    def give_up(self) -> None:
        """Replay can't be reached, and live news must not wait for ever."""
        while self._held:
            held = self._held.popleft()
            if self._settle(held):
                continue
            before = _place_before(held.message)
            journal, seq = self._place or (before.journal, self._since_seq or 0)
            if journal != before.journal:
                self._emit(Missed(self._node, "no_replay", None))
            elif before.seq > seq:
                self._emit(Missed(self._node, "no_replay", before.seq - seq))
            self._move_to(before)
            self._settle(held)

    def _lose_place(self, asked: ReplayRequest, page: Page) -> None:
        self._emit(Missed(self._node, "unknown_place", None))
        if asked.journal is not None:
            self._since_seq = None
        if asked.journal == page.journal:
            # The journal has been put back from a backup, so its numbers are coming round again.
            self._highest.pop(page.journal, None)

    def _take_replayed(self, raw: bytes) -> None:
        try:
            message = parse_message(raw)
        except ValueError:
            message = None
        if not isinstance(message, StoredMessage):
            self._emit(Missed(self._node, "damaged", 1))
        elif message.seq > self._highest.get(message.journal, 0):
            self._deliver(message, raw, catch_up=True)

    def _release(self) -> None:
        while self._held:
            held = self._held[0]
            if not self._settle(held):
                if held.requests_made == self._requests_made:
                    return
                # It is older than the request and was not in the reply, so it died with a journal
                # in memory. Ours is the only copy.
                if isinstance(held.message, StoredMessage):
                    self._highest[held.message.journal] = held.message.seq
                    self._emit(Received(self._node, held.message, held.raw, True, self._place))
            self._held.popleft()

    def _settle(self, held: _Held) -> bool:
        """Deliver it if it is next, and drop it if it is past. False if it must wait."""
        message = held.message
        before = _place_before(message)
        if self._place is None and self._since_seq is None:
            self._move_to(before)
        if before != self._place:
            return before.seq < self._highest.get(before.journal, 0)
        if isinstance(message, Status):
            self._emit(Received(self._node, message, held.raw, held.late, self._place))
        else:
            self._deliver(message, held.raw, held.late)
        return True

    def _deliver(self, message: StoredMessage, raw: bytes, catch_up: bool) -> None:
        self._move_to(message.place)
        if message.seq > (self._since_seq or 0):
            self._emit(Received(self._node, message, raw, catch_up, self._place))

    def _move_to(self, place: Place) -> None:
        self._place = place
        self._highest[place.journal] = max(place.seq, self._highest.get(place.journal, 0))
        if len(self._highest) > _MOST_JOURNALS:
            del self._highest[next(iter(self._highest))]


def _place_before(message: StoredMessage | Status) -> Place:
    """Where a reader stands when this message is next in line."""
    seq = message.last_seq if isinstance(message, Status) else message.seq - 1
    return Place(message.journal, seq)
