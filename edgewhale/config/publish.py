"""The `[publish]` table: where the two sockets listen, who may use them, and the journal's size."""

import ipaddress
import re
import struct
from contextlib import suppress
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator
from zmq.utils import z85

from edgewhale.config.base import ConfigPath, Section

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"
DEFAULT_REPLAY_ENDPOINT = "tcp://127.0.0.1:5557"

_TCP = re.compile(r"tcp://(?P<host>[^\s;/]+):(?P<port>\*|[0-9]{1,5})")


def check_endpoint(endpoint: str) -> str:
    tcp = _TCP.fullmatch(endpoint)
    if (tcp and (tcp["port"] == "*" or int(tcp["port"]) < 2**16)) or re.match("ipc://.", endpoint):
        return endpoint
    raise ValueError(f'"{endpoint}" is not an endpoint; write it like "{DEFAULT_ENDPOINT}"')


def check_key(key: str) -> str:
    with suppress(KeyError, ValueError, struct.error):
        if len(z85.decode(key)) == 32:
            return key
    raise ValueError("a public key is the 40 characters that edgewhale keys prints")


def is_local(endpoint: str) -> bool:
    tcp = _TCP.fullmatch(endpoint)
    if tcp is None:
        return True
    try:
        return ipaddress.ip_address(tcp["host"].strip("[]")).is_loopback
    except ValueError:
        return tcp["host"] in ("localhost", "lo")


Endpoint = Annotated[str, AfterValidator(check_endpoint)]
PublicKey = Annotated[str, AfterValidator(check_key)]


class PublishConfig(Section):
    """A port of `*` takes any free one. A key that may give verdicts may read as well."""

    endpoint: Endpoint = DEFAULT_ENDPOINT
    replay_endpoint: Endpoint = DEFAULT_REPLAY_ENDPOINT
    journal_quota_mb: float = Field(512, ge=1)
    key_file: ConfigPath | None = None
    read_keys: tuple[PublicKey, ...] = ()
    verdict_keys: tuple[PublicKey, ...] = ()
    insecure: bool = False

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        allowed = self.read_keys + self.verdict_keys
        if self.endpoint == self.replay_endpoint and not self.endpoint.endswith((":*", ":0")):
            raise ValueError("endpoint and replay_endpoint are the same; give each its own port")
        if allowed and not self.key_file:
            raise ValueError("client keys need this node's key_file; make one with edgewhale keys")
        if self.key_file and not allowed:
            raise ValueError("key_file admits nobody; list clients in read_keys or verdict_keys")
        for endpoint in (self.endpoint, self.replay_endpoint):
            if not (is_local(endpoint) or self.key_file or self.insecure):
                raise ValueError(
                    f"{endpoint} is open to the network; set key_file and read_keys "
                    "(see edgewhale keys), or insecure = true"
                )
        return self
