"""A subscriber's sockets to one node, and its timers: when to ask, ask again, or give up."""

import math
from collections.abc import Callable, Container

import zmq
from zmq.utils.monitor import recv_monitor_message

from edgewhale.messages.base import Place
from edgewhale.messages.health import Status
from edgewhale.messages.parse import parse_message
from edgewhale.messages.requests import PAGE_MESSAGES, Page, ReplayRequest, StatusRequest
from edgewhale.stream.events import Event, Heard, Quiet
from edgewhale.stream.node import Node
from edgewhale.stream.requests import RefusedError, read_reply
from edgewhale.stream.sequencer import Sequencer
from edgewhale.stream.sockets import Context, Socket

LATE_S = 5.0
"""A live message that may have lain unread for this long counts as a catch-up."""

REPLY_WAITS_S = (2.0, 4.0, 8.0)

_SUBSCRIBING_S = 0.2
_BUSY_S = 0.5
_HANDSHAKES = (
    zmq.EVENT_HANDSHAKE_SUCCEEDED
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
)


class Link:
    """Times are the monotonic clock's."""

    def __init__(
        self,
        context: Context,
        node: Node,
        since: Place | int | None,
        quiet_s: float,
        emit: Callable[[Event], None],
        now: float,
    ) -> None:
        self._context = context
        self._node = node
        self._quiet_s = quiet_s
        self._emit = emit
        self._sequencer = Sequencer(node, since, emit)
        self._state: Heard | Quiet | None = None
        self._heard_at = -math.inf
        self._has_status = False
        self._asked: ReplayRequest | StatusRequest | None = None
        self._asked_at = self._ask_at = self._empty_at = now
        self._failures = 0
        self._limit = PAGE_MESSAGES
        self._subscribe(now)
        self._requests = self._dial()

    @property
    def sockets(self) -> tuple[Socket, ...]:
        return self._live, self._monitor, self._requests

    @property
    def wake_at(self) -> float:
        return min(self._quiet_at, self._reply_by if self._asked else self._ask_at)

    def step(self, ready: Container[Socket], now: float, waited: bool) -> None:
        """`waited` says that every socket was empty until just now."""
        has_live = self._live in ready
        if waited or not has_live:
            self._empty_at = now
        if self._monitor in ready:
            self._on_handshake(now)
        if has_live:
            self._on_live(self._live.recv_multipart()[-1], now, now - self._empty_at > LATE_S)
        if self._requests in ready:
            self._on_reply(self._requests.recv_multipart(), now)
        elif self._asked and now >= self._reply_by:
            self._on_no_reply(now)
        if not self._asked and now >= self._ask_at:
            self._ask_at = math.inf
            self._send(self._sequencer.request(self._limit), now)
        if now >= self._quiet_at:
            self._become(
                self._state if isinstance(self._state, Quiet) else Quiet(self._node, "silent")
            )
            # A cut link can leave a connection that looks sound and will never carry anything.
            self._unsubscribe()
            self._subscribe(now)

    @property
    def _reply_by(self) -> float:
        return self._asked_at + REPLY_WAITS_S[self._failures]

    def _subscribe(self, now: float) -> None:
        self._live = self._node.socket(self._context, zmq.SUB)
        self._live.subscribe(b"")
        address = f"inproc://monitor-{id(self)}-{now}"
        self._monitor = self._live.get_monitor_socket(_HANDSHAKES, address)
        self._node.connect(self._live)
        self._quiet_at = now + self._quiet_s

    def _unsubscribe(self) -> None:
        self._live.disable_monitor()
        self._monitor.close(linger=0)
        self._live.close()

    def _dial(self) -> Socket:
        return self._node.connect(self._node.socket(self._context, zmq.DEALER))

    def _send(self, request: ReplayRequest | StatusRequest, now: float) -> None:
        self._asked, self._asked_at = request, now
        try:
            self._requests.send(request.model_dump_json().encode(), zmq.NOBLOCK)
        except zmq.Again:
            # A socket whose key was refused has no peer left. The time-out replaces it.
            return

    def _become(self, state: Heard | Quiet) -> None:
        if state != self._state:
            self._state = state
            self._emit(state)

    def _on_handshake(self, now: float) -> None:
        if recv_monitor_message(self._monitor)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self._failures = 0
            self._ask_at = min(self._ask_at, now + _SUBSCRIBING_S)
        else:
            self._become(Quiet(self._node, "refused"))

    def _on_live(self, raw: bytes, now: float, late: bool) -> None:
        try:
            message = parse_message(raw)
        except ValueError:
            return
        self._heard_at, self._quiet_at = now, now + self._quiet_s
        if not isinstance(self._state, Heard):
            self._become(Heard(self._node))
        self._has_status |= isinstance(message, Status)
        was_waiting = self._sequencer.waiting
        self._sequencer.take_live(message, raw, late)
        if self._sequencer.waiting:
            if not was_waiting:
                self._failures = 0
            if not self._asked and self._ask_at == math.inf:
                self._ask_at = now

    def _on_reply(self, frames: list[bytes], now: float) -> None:
        asked, self._asked = self._asked, None
        if not isinstance(asked, ReplayRequest):
            self._on_live(frames[0], now, now - self._asked_at > LATE_S)
            if self._sequencer.waiting:
                self._ask_at = now
            return
        try:
            page = read_reply(frames[0], Page)
        except RefusedError as error:
            if error.code == "busy":
                self._ask_at = now + _BUSY_S
            else:
                self._asked = asked
            return
        self._failures = 0
        self._limit = min(PAGE_MESSAGES, 2 * self._limit)
        self._sequencer.take_page(asked, page, b"".join(frames[1:]))
        if page.more or self._sequencer.waiting:
            self._ask_at = now
        elif not self._has_status:
            self._has_status = True
            self._send(StatusRequest(), now)

    def _on_no_reply(self, now: float) -> None:
        # A new socket, so that a late reply is never taken for the next one.
        self._requests.close()
        self._requests = self._dial()
        self._asked = None
        # On a slow link a smaller page may get through in time.
        self._limit = max(1, self._limit // 8)
        self._failures = (self._failures + 1) % len(REPLY_WAITS_S)
        if self._failures:
            self._ask_at = now
        elif self._heard_at > self._asked_at:
            self._sequencer.give_up()
