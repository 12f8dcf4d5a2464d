"""A node's side of the stream: store each message, then publish it, and answer for it later."""

import fcntl
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar, cast

import zmq

from edgewhale.config.publish import PublishConfig
from edgewhale.errors import EdgewhaleError
from edgewhale.messages.base import Message, Origin, Place, StoredMessage
from edgewhale.messages.detection import Detection
from edgewhale.messages.health import Status
from edgewhale.messages.requests import PAGE_MESSAGES, Page, ReplayRequest, Request, StatusRequest
from edgewhale.stream.journal import PATIENCE, Fault, Journal, Patience
from edgewhale.stream.keys import read_secret_key
from edgewhale.stream.requests import RefusedError
from edgewhale.stream.server import Reply, RequestServer
from edgewhale.stream.sockets import Context, bind, bound_endpoint

M = TypeVar("M", bound=Message)
R = TypeVar("R", bound=Request)
S = TypeVar("S", bound=StoredMessage)

_STATUS_LIFE_S = 6.0


class Publisher:
    """Holds the state folder, the journal and both sockets until it is closed."""

    def __init__(
        self,
        config: PublishConfig,
        node: str,
        origin: Origin,
        state_dir: Path,
        patience: Patience = PATIENCE,
        answering: bool = True,
    ) -> None:
        """Unless it is `answering`, clients wait until `start_answering`."""
        self._stamp = {"node": node, "origin": origin}
        self._lock = threading.Lock()
        self._status: Status | None = None
        self._status_at = -math.inf
        self._announced: tuple[str, bool] | None = None
        secret_key = read_secret_key(config.key_file) if config.key_file else None
        with ExitStack() as stack:
            stack.enter_context(hold_folder(state_dir))
            quota_bytes = round(config.journal_quota_mb * 1e6)
            self._journal = Journal(state_dir, origin, quota_bytes, patience)
            stack.callback(self._journal.close)
            context: Context = zmq.Context()
            stack.callback(context.destroy)
            self._server = RequestServer(context, config, secret_key)
            self._socket = bind(context, zmq.PUB, config.endpoint, secret_key, queue=10_000)
            self._socket.linger = 1000
            self.serve(ReplayRequest, self._replay)
            self.serve(StatusRequest, self._current_status)
            self._resources = stack.pop_all()
        self.endpoint = bound_endpoint(self._socket)
        self.replay_endpoint = self._server.endpoint
        if answering:
            self.start_answering()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    @property
    def place(self) -> Place:
        return self._journal.place

    @property
    def durable(self) -> bool:
        return self._journal.durable

    @property
    def fault(self) -> Fault | None:
        return self._journal.fault

    def publish(self, messages: Sequence[M]) -> list[M]:
        """Store in one commit those that are stored, send all, and return them as stamped.

        Any thread may call it. It waits for the disk, but never longer than `Patience.stall_s`.
        """
        with self._lock:
            to_store = [message for message in messages if isinstance(message, StoredMessage)]
            stored = self._journal.append(to_store, **self._stamp)
            for message, body in stored:
                self._send(message, body)
            in_turn = (message for message, _ in stored)
            stamped = [
                next(in_turn) if isinstance(message, StoredMessage) else self._announce(message)
                for message in messages
            ]
            if self._status and self._announced != (self.place.journal, self.durable):
                self._send_status(self._status)
            return cast(list[M], stamped)

    def serve(self, kind: type[R], handler: Callable[[R], Reply]) -> None:
        """`handler` runs on the request thread, and may raise `RefusedError`."""
        self._server.serve(kind, handler)

    def start_answering(self) -> None:
        self._server.start()
        self._resources.callback(self._server.stop)

    def latest(self, kind: type[S], count: int) -> list[S]:
        """The newest stored messages of a class, oldest first."""
        return self._journal.latest(kind, count)

    def detection(self, journal: str | None, seq: int) -> Detection:
        """The stored detection that a request names."""
        found = self._journal.run(seq - 1, 1)
        if found and found.last == (journal or found.last.journal, seq):
            with suppress(ValueError):
                return Detection.model_validate_json(found.lines)
        raise RefusedError("not_found", f"the journal holds no detection numbered {seq}")

    def _announce(self, message: Message) -> Message:
        if isinstance(message, Status):
            self._status, self._status_at = message, time.monotonic()
            return self._send_status(message)
        message = message.model_copy(update={**self._stamp, "journal": self.place.journal})
        self._send(message, message.model_dump_json())
        return message

    def _send_status(self, status: Status) -> Status:
        status = self._stamp_status(status)
        self._announced = (status.journal, status.durable)
        self._send(status, status.model_dump_json())
        return status

    def _stamp_status(self, status: Status) -> Status:
        journal, last_seq = self.place
        faults = [self.fault, "journal_replaced" if self._journal.was_replaced else None]
        own = {"journal": journal, "last_seq": last_seq, "durable": self.durable}
        all_faults = [*status.faults, *filter(None, faults)]
        return status.model_copy(update={**self._stamp, **own, "faults": all_faults})

    def _send(self, message: Message, body: str) -> None:
        self._socket.send_multipart([message.topic.encode(), body.encode()])

    def _current_status(self, _: StatusRequest) -> Status:
        # An old one would pass off a frozen daemon as a listening one.
        if self._status is None or time.monotonic() > self._status_at + _STATUS_LIFE_S:
            raise RefusedError("not_found", "there is no current status; wait for the next")
        return self._stamp_status(self._status)

    def _replay(self, request: ReplayRequest) -> tuple[Page, bytes]:
        head = self.place
        since, known = self._starting_point(request, head)
        run = self._journal.run(since, min(request.limit, PAGE_MESSAGES))
        if request.since is None or run is None:
            end, pruned, lines = head, max(0, head.seq - since), b""
        else:
            end, pruned, lines = run.last, run.first_seq - since - 1, run.lines
        more = end.seq < head.seq
        if end.seq == head.seq:
            # The id may have changed since the last message was stored.
            end = head
        node = self._stamp["node"]
        page = Page(
            node=node, journal=end.journal, seq=end.seq, more=more, known=known, pruned=pruned
        )
        return page, lines

    def _starting_point(self, request: ReplayRequest, head: Place) -> tuple[int, bool]:
        if request.since is None:
            return head.seq, True
        if request.journal is None:
            return request.since, request.since <= head.seq
        place = Place(request.journal, request.since)
        seq = self._journal.locate(place)
        return (self._journal.parted_at(place), False) if seq is None else (seq, True)


@contextmanager
def hold_folder(state_dir: Path) -> Iterator[None]:
    """The lock is on the folder itself, so it needs no room and dies with the process."""
    try:
        state_dir.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(state_dir, os.O_RDONLY)
    except OSError as error:
        raise EdgewhaleError(
            f"can't use state_dir {state_dir}: {error.strerror}; give one that you may write in"
        ) from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise EdgewhaleError(
                f"another daemon is using {state_dir}; stop it, or give this one its own state_dir"
            ) from error
        yield
    finally:
        os.close(descriptor)
