"""How every socket is set up, on either side.

ZeroMQ's own heartbeats stay off. TCP finds dead peers for the daemon, and a client opens new
sockets when a node's status stops coming.
"""

from typing import TypeAlias

import zmq

from edgewhale.errors import EdgewhaleError

Context: TypeAlias = "zmq.Context[zmq.Socket[bytes]]"
Socket: TypeAlias = "zmq.Socket[bytes]"

MAX_REQUEST_BYTES = 16 * 1024


def new_socket(context: Context, kind: int, endpoint: str) -> Socket:
    socket = context.socket(kind)
    socket.linger = 0
    socket.ipv6 = endpoint.startswith("tcp://[")
    return socket


def bind(
    context: Context, kind: int, endpoint: str, secret_key: bytes | None, queue: int
) -> Socket:
    """`queue` is how many messages may wait for one peer before its later ones are dropped."""
    socket = new_socket(context, kind, endpoint)
    socket.sndhwm = queue
    socket.rcvhwm = 16
    socket.maxmsgsize = MAX_REQUEST_BYTES
    socket.tcp_keepalive = 1
    socket.tcp_keepalive_idle = 60
    # A peer that takes nothing for this long is dropped, and its queue with it.
    socket.tcp_maxrt = 60_000
    # This also turns away ZMTP 1.0, whose framing is so loose that a web page could speak it.
    socket.zap_domain = b"edgewhale"
    if secret_key:
        socket.curve_secretkey = secret_key
        socket.curve_server = True
    try:
        socket.bind(endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:"))
    except zmq.ZMQError as error:
        socket.close()
        remedy = "stop what is using it, or" if error.errno == zmq.EADDRINUSE else "check it, or"
        raise EdgewhaleError(
            f"can't listen on {endpoint}: {zmq.strerror(error.errno or 0).lower()}; "
            f"{remedy} choose another under [publish]"
        ) from error
    return socket


def bound_endpoint(socket: Socket) -> str:
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)
