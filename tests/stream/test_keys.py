import stat
import tomllib

import pytest
import zmq
from pydantic import ValidationError
from typer.testing import CliRunner

from edgewhale.cli.app import build_app
from edgewhale.config.publish import PublishConfig
from edgewhale.errors import UsageError
from edgewhale.messages.mitigation import Verdict
from edgewhale.messages.requests import Page, ReplayRequest, VerdictRequest
from edgewhale.stream.events import Quiet
from edgewhale.stream.keys import ensure_pair, read_key
from edgewhale.stream.node import Node
from edgewhale.stream.requests import NoReplyError, RefusedError, ask
from edgewhale.stream.subscriber import Subscriber
from tests.support.stream import (
    STATUS,
    UPCALL,
    node_of,
    open_publisher,
    read_to_end,
    read_until,
    seqs,
)


def make_keys(folder, *options):
    result = CliRunner().invoke(
        build_app(), ["keys", str(folder), *options], catch_exceptions=False
    )
    return tomllib.loads(result.stdout)["publish"]


@pytest.fixture
def guarded(tmp_path):
    settings = make_keys(tmp_path, "--read", "bridge", "--verdict", "operator")
    del settings["endpoint"], settings["replay_endpoint"]
    with open_publisher(tmp_path / "state", **settings) as publisher:
        publisher.serve(
            VerdictRequest, lambda asked: Verdict(**asked.model_dump(exclude={"journal"}))
        )
        publisher.publish([UPCALL, STATUS])
        yield publisher


def as_client(publisher, folder, name):
    return node_of(publisher, server_key=folder / "node.pub", key_file=folder / f"{name}.key")


def test_one_command_makes_a_working_config_and_private_keys(tmp_path):
    config = PublishConfig(**make_keys(tmp_path / 'ké "y"s'))
    assert (len(config.read_keys), config.verdict_keys) == (1, ())
    assert stat.S_IMODE(config.key_file.stat().st_mode) == 0o600


def test_running_it_again_keeps_the_keys(tmp_path):
    first = make_keys(tmp_path, "--read", "a"), read_key(tmp_path / "node.key")
    assert (
        make_keys(tmp_path, "--read", "a", "--read", "b")["read_keys"][0] in first[0]["read_keys"]
    )
    assert read_key(tmp_path / "node.key") == first[1]


@pytest.mark.parametrize("name", ["node", "../up", "", "two\nlines"])
def test_a_name_that_cannot_be_a_clients_file_is_refused(tmp_path, name):
    with pytest.raises(UsageError, match="can't name a client"):
        make_keys(tmp_path, "--read", name)


def test_a_key_file_saved_on_windows_is_the_same_key(tmp_path):
    public = ensure_pair(tmp_path, "a")
    (tmp_path / "a.pub").write_bytes(b"\xef\xbb\xbf" + public.encode() + b" \r\n")
    assert read_key(tmp_path / "a.pub") == public.encode()


@pytest.mark.parametrize("content", [None, b"", b"\xff" * 40, b"#" * 40])
def test_a_key_file_that_is_missing_or_holds_no_key_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "node.key").write_bytes(content)
    with pytest.raises(UsageError, match=r"node\.key"):
        read_key(tmp_path / "node.key")


def test_a_public_file_given_as_the_secret_one_is_refused(tmp_path):
    ensure_pair(tmp_path, "a")
    with pytest.raises(UsageError, match=r"a\.pub is a public key"):
        Subscriber(Node("ipc://a", "ipc://b", tmp_path / "a.pub", tmp_path / "a.pub"))


@pytest.mark.parametrize("name", ["bridge", "operator"])
def test_both_lists_may_read(guarded, tmp_path, name):
    with Subscriber(as_client(guarded, tmp_path, name), since=0) as subscriber:
        assert seqs(read_to_end(subscriber, guarded)) == [1]


def test_only_a_verdict_key_may_give_a_verdict(guarded, tmp_path):
    with Subscriber(as_client(guarded, tmp_path, "operator")) as subscriber:
        assert subscriber.verdict(1, "confirmed", by="Ana").by == "Ana"
    with (
        Subscriber(as_client(guarded, tmp_path, "bridge")) as subscriber,
        pytest.raises(RefusedError, match="may only read"),
    ):
        subscriber.verdict(1, "rejected", by="Bo")


@pytest.mark.parametrize("stranger", ["unlisted key", "no key"])
def test_a_client_without_an_allowed_key_gets_nothing(guarded, tmp_path, stranger):
    ensure_pair(tmp_path, "other")
    node = node_of(guarded) if stranger == "no key" else as_client(guarded, tmp_path, "other")
    with Subscriber(node, since=0) as subscriber:
        events = read_until(subscriber, lambda event: isinstance(event, Quiet), [guarded])
        with pytest.raises(NoReplyError):
            ask(node, ReplayRequest(since=0), Page, timeout_s=0.3)
        guarded.publish([UPCALL, STATUS])
        assert (events, subscriber.poll(0.2)) == ([Quiet(node, "refused")], None)


@pytest.mark.parametrize("setting", ["endpoint", "replay_endpoint"])
@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "eth0", "192.0.2.7", "127.0.0.1.example"])
def test_binding_beyond_loopback_needs_keys_or_an_opt_out(setting, host):
    wide = {setting: f"tcp://{host}:7000"}
    with pytest.raises(ValidationError, match="open to the network"):
        PublishConfig(**wide)
    assert PublishConfig(**wide, insecure=True)
    assert PublishConfig(**wide, key_file="node.key", read_keys=[zmq.curve_keypair()[0].decode()])


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"key_file": "node.key"}, "admits nobody"),
        ({"read_keys": ["0" * 40]}, "need this node's key_file"),
        ({"key_file": "node.key", "read_keys": ["bridge.pub"]}, "40 characters"),
        ({"endpoint": "127.0.0.1:5556"}, "not an endpoint"),
        ({"endpoint": "tcp://127.0.0.1:70000"}, "not an endpoint"),
        ({"endpoint": "tcp://127.0.0.1:5557"}, "its own port"),
    ],
)
def test_a_publish_table_that_cannot_work_is_refused(settings, complaint):
    with pytest.raises(ValidationError, match=complaint):
        PublishConfig(**settings)
