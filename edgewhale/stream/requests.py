"""Asking a node for something, on its second socket."""

from contextlib import suppress
from typing import TypeVar

import zmq
from pydantic import BaseModel

from edgewhale.errors import EdgewhaleError
from edgewhale.messages.requests import Refusal, Request
from edgewhale.stream.node import Node

B = TypeVar("B", bound=BaseModel)


class RefusedError(EdgewhaleError):
    """The node said no. `code` is the reply's `error`, such as `not_found` or `forbidden`."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code


class NoReplyError(EdgewhaleError):
    """The node didn't answer in time. It may have done what was asked all the same."""


def ask(node: Node, request: Request, reply: type[B], timeout_s: float = 5.0) -> B:
    """Any thread may call it: each call has a socket of its own."""
    with node.connect(node.socket(zmq.Context.instance(), zmq.DEALER)) as socket:
        socket.send(request.model_dump_json().encode())
        if not socket.poll(round(timeout_s * 1000)):
            raise NoReplyError(
                f"no reply from {node.requests_endpoint} in {timeout_s:g} s; "
                "check that the daemon is running, and the address and keys"
            )
        return read_reply(socket.recv_multipart()[0], reply)


def read_reply(frame: bytes, reply: type[B]) -> B:
    with suppress(ValueError):
        refusal = Refusal.model_validate_json(frame)
        raise RefusedError(refusal.error, refusal.detail)
    try:
        return reply.model_validate_json(frame)
    except ValueError as error:
        raise RefusedError("bad_reply", "the reply is not an edgewhale node's") from error
