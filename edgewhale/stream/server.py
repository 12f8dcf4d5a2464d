"""The second socket: one thread that admits clients and answers their requests."""

import json
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import structlog
import zmq
from pydantic import BaseModel, ValidationError
from zmq.utils import z85

from edgewhale.config.publish import PublishConfig
from edgewhale.messages.requests import Refusal, Request, VerdictRequest
from edgewhale.stream.journal import BusyError
from edgewhale.stream.requests import RefusedError
from edgewhale.stream.sockets import Context, bind, bound_endpoint

R = TypeVar("R", bound=Request)
Reply = BaseModel | tuple[BaseModel, bytes]

_REST_PER_WORK = 3
_LEAST_REST_S = 0.001
_FAREWELL_S = 2.0

log = structlog.get_logger()


class RequestServer:
    """It vets the clients of every socket in `context`, so make it before binding any other."""

    def __init__(self, context: Context, config: PublishConfig, secret_key: bytes | None) -> None:
        self._config = config
        self._handlers: dict[str, tuple[type[Request], Callable[[Any], Reply]]] = {}
        self._gate = context.socket(zmq.REP)
        self._gate.bind("inproc://zeromq.zap.01")
        self._socket = bind(context, zmq.ROUTER, config.replay_endpoint, secret_key, queue=16)
        self.endpoint = bound_endpoint(self._socket)
        self._bell = context.socket(zmq.PAIR)
        self._bell.bind("inproc://stop")
        self._ringer = context.socket(zmq.PAIR)
        self._ringer.connect("inproc://stop")
        self._asked_at = -_FAREWELL_S
        self._thread = threading.Thread(target=self._run, name="requests", daemon=True)

    def serve(self, kind: type[R], handler: Callable[[R], Reply]) -> None:
        self._handlers[kind.model_fields["request"].default] = (kind, handler)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._ringer.send(b"")
        self._thread.join()

    def _run(self) -> None:
        poller = zmq.Poller()
        for socket in (self._gate, self._socket, self._bell):
            poller.register(socket, zmq.POLLIN)
        while self._bell not in (ready := dict(poller.poll())):
            began = time.thread_time()
            if self._gate in ready:
                self._admit()
            if self._socket in ready:
                self._answer()
            # However hard it is asked, this thread leaves most of the GIL to detection.
            time.sleep(max(_LEAST_REST_S, _REST_PER_WORK * (time.thread_time() - began)))
        # A client in the middle of catching up may finish.
        deadline = self._asked_at + _FAREWELL_S
        while time.monotonic() < deadline and self._socket.poll(100):
            self._answer()

    def _admit(self) -> None:
        """Answer libzmq's question about a new client (ZAP, ZeroMQ RFC 27)."""
        version, number, _, _, _, mechanism, *credentials = self._gate.recv_multipart()
        key = z85.encode(credentials[0]) if mechanism == b"CURVE" else b""
        config = self._config
        allowed = not config.key_file or key.decode() in config.read_keys + config.verdict_keys
        self._gate.send_multipart([version, number, b"200" if allowed else b"400", b"", key, b""])

    def _answer(self) -> None:
        *envelope, frame = self._socket.recv_multipart(copy=False)
        try:
            reply = self._handle(frame)
        except RefusedError as error:
            reply = Refusal(error=error.code, detail=str(error))
        except BusyError:
            reply = Refusal(error="busy", detail="the disk is not answering; ask again")
        except Exception:
            log.exception("a request failed")
            reply = Refusal(error="failed", detail="the request failed; see the daemon's log")
        head, *rest = reply if isinstance(reply, tuple) else (reply,)
        self._socket.send_multipart([*envelope, head.model_dump_json().encode(), *rest])
        self._asked_at = time.monotonic()

    def _handle(self, frame: zmq.Frame) -> Reply:
        try:
            name = Request.model_validate_json(frame.bytes).request
            if name not in self._handlers:
                known = ", ".join(sorted(self._handlers))
                raise RefusedError("unknown_request", f"{json.dumps(name)} is not one of {known}")
            kind, handler = self._handlers[name]
            request = kind.model_validate_json(frame.bytes)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "the request"
            raise RefusedError("bad_request", f"{where}: {first['msg']}") from error
        if (
            isinstance(request, VerdictRequest)
            and self._config.key_file
            and frame.get("User-Id") not in self._config.verdict_keys
        ):
            raise RefusedError("forbidden", "this key may only read; add it to verdict_keys")
        return handler(request)
