"""Where a node is, and how to be let in."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import zmq

from edgewhale.config.publish import DEFAULT_ENDPOINT, check_endpoint, check_key
from edgewhale.errors import UsageError
from edgewhale.messages.base import Place
from edgewhale.stream.keys import read_key, read_secret_key
from edgewhale.stream.sockets import Context, Socket, new_socket


@dataclass(frozen=True, slots=True)
class Node:
    """One daemon, as a client sees it.

    `replay_endpoint` is the next port unless given. `server_key` is the node's public key or its
    file, and `key_file` holds this client's secret key. `since` is where a subscriber starts.
    """

    endpoint: str = DEFAULT_ENDPOINT
    replay_endpoint: str | None = None
    server_key: str | Path | None = None
    key_file: str | Path | None = None
    since: Place | int | None = None

    def __post_init__(self) -> None:
        try:
            check_endpoint(self.endpoint)
            check_endpoint(self.requests_endpoint)
        except ValueError as error:
            raise UsageError(str(error)) from error
        if bool(self.server_key) != bool(self.key_file):
            raise UsageError(
                f"{self.endpoint}: give both the node's public key and this client's key file"
            )

    @property
    def requests_endpoint(self) -> str:
        if self.replay_endpoint:
            return self.replay_endpoint
        if tcp := re.fullmatch(r"(tcp://.+):([0-9]+)", self.endpoint):
            return f"{tcp[1]}:{int(tcp[2]) + 1}"
        raise UsageError(f"{self.endpoint} has no next port; give its replay endpoint too")

    def socket(self, context: Context, kind: int) -> Socket:
        """Not yet connected: pass it to `connect` once its own options are set."""
        keys = (self._server_key(), read_secret_key(Path(self.key_file))) if self.key_file else None
        socket = new_socket(context, kind, self._endpoint_for(kind))
        socket.reconnect_ivl_max = 1000
        if keys:
            socket.curve_serverkey, socket.curve_secretkey = keys
            socket.curve_publickey = zmq.curve_public(keys[1])
        return socket

    def connect(self, socket: Socket) -> Socket:
        endpoint = self._endpoint_for(int(socket.type))
        try:
            socket.connect(endpoint)
        except zmq.ZMQError as error:
            socket.close()
            raise UsageError(f"can't connect to {endpoint}; give the node's address") from error
        return socket

    def _endpoint_for(self, kind: int) -> str:
        return self.endpoint if kind == zmq.SUB else self.requests_endpoint

    def _server_key(self) -> bytes:
        text = str(self.server_key)
        with suppress(ValueError):
            if not Path(text).is_file():
                return check_key(text).encode()
        return read_key(Path(text))
