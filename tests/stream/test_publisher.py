import json
import random
import socket as sockets
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import pytest
import zmq

from edgewhale.config.publish import PublishConfig
from edgewhale.errors import EdgewhaleError
from edgewhale.messages.detection import Detection
from edgewhale.messages.requests import ClipRequest
from edgewhale.stream.journal import PAGE_BYTES
from edgewhale.stream.publisher import Publisher
from edgewhale.stream.requests import RefusedError, ask
from edgewhale.stream.store import read_journal
from tests.support.stream import STATUS, UPCALL, node_of, open_publisher, request, until


def subscribe(publisher, **options):
    socket = zmq.Context.instance().socket(zmq.SUB)
    for name, value in ({"linger": 0, "rcvtimeo": 60_000} | options).items():
        setattr(socket, name, value)
    socket.subscribe(b"")
    socket.connect(publisher.endpoint)
    until(lambda: publisher.publish([STATUS]) and socket.poll(10))
    return socket


def next_message(socket, wanted):
    while not wanted(message := json.loads((frames := socket.recv_multipart())[1])):
        pass
    return frames[0], message


def test_a_message_is_a_topic_and_json_and_is_on_disk_when_it_arrives(publisher, tmp_path):
    with subscribe(publisher) as socket:
        publisher.publish([UPCALL])
        topic, message = next_message(socket, lambda message: "seq" in message)
    assert topic == b"detection.right.upcall"
    assert (message["node"], message["origin"], message["seq"]) == ("buoy-7", "live", 1)
    assert list(read_journal(tmp_path / "state", Detection)) == [Detection(**message)]


def test_a_status_takes_no_number_and_counts_the_messages_sent_with_it(publisher):
    status, call = publisher.publish([STATUS, UPCALL])
    assert (status.last_seq, call.seq) == (1, 1)
    assert "seq" not in status.model_dump()


def test_a_failing_disk_is_announced_at_once(disk):
    with open_publisher(disk.path) as publisher, subscribe(publisher) as socket:
        disk.fill()
        until(lambda: publisher.publish([UPCALL] * 20) and not publisher.durable)
        _, status = next_message(socket, lambda message: message.get("durable") is False)
        assert (status["journal"], status["last_seq"]) == publisher.place


def test_a_second_daemon_on_one_state_folder_is_refused_until_the_first_ends(tmp_path):
    with open_publisher(tmp_path), pytest.raises(EdgewhaleError, match="another daemon is using"):
        open_publisher(tmp_path)
    open_publisher(tmp_path).close()


@pytest.mark.parametrize("setting", ["endpoint", "replay_endpoint"])
def test_a_port_in_use_is_named_and_nothing_is_left_held(publisher, tmp_path, setting):
    with pytest.raises(EdgewhaleError, match=f"{publisher.endpoint}: address already") as raised:
        open_publisher(tmp_path / "second", **{setting: publisher.endpoint})
    assert raised.value.exit_code == 1
    open_publisher(tmp_path / "second").close()


def test_localhost_can_be_named(tmp_path):
    with open_publisher(tmp_path, endpoint="tcp://localhost:*") as publisher:
        assert publisher.endpoint.startswith("tcp://127.0.0.1:")


def test_a_page_is_bounded_in_messages_and_in_bytes(publisher):
    publisher.publish([UPCALL.model_copy(update={"model": "m" * 100_000})] * 5 + [UPCALL] * 1500)
    page, messages = request(publisher, {"request": "replay", "since": 0})
    assert (page["seq"], page["more"], len(messages)) == (3, True, 3)
    assert len(request(publisher, {"request": "replay", "since": 5, "limit": 7})[1]) == 7
    _, messages = request(publisher, {"request": "replay", "since": 5, "limit": 10**9})
    assert PAGE_BYTES // 400 < len(messages) <= 1000


def test_a_replay_without_since_says_only_where_the_journal_ends(publisher):
    publisher.publish([UPCALL] * 3)
    page, messages = request(publisher, {"request": "replay"})
    assert (page["journal"], page["seq"]) == publisher.place
    assert (page["more"], page["pruned"], messages) == (False, 0, [])


def test_the_status_can_be_asked_for_once_there_is_one(publisher):
    assert request(publisher, {"request": "status"})[0]["error"] == "not_found"
    publisher.publish([STATUS])
    publisher.publish([UPCALL])
    assert request(publisher, {"request": "status"})[0]["last_seq"] == 1


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (b"", "bad_request"),
        (b"\xff\x00", "bad_request"),
        (b"[" * 5000, "bad_request"),
        ({"since": 0}, "bad_request"),
        ({"request": "replay", "since": -1}, "bad_request"),
        ({"request": "replay", "since": 2**63}, "bad_request"),
        ({"request": "replay", "since": 0, "limit": 0}, "bad_request"),
        ({"request": "reboot"}, "unknown_request"),
    ],
)
def test_a_malformed_request_is_told_why(publisher, body, error):
    assert request(publisher, body)[0]["error"] == error


def test_any_place_gets_a_page(publisher):
    own = publisher.publish([UPCALL] * 5)[0].journal
    rng = random.Random(5)
    for _ in range(60):
        journal = rng.choice(["", own, f"{own}-2-x", f"{own}-{'9' * 30}-x", f"{own}--", "'; --"])
        since = rng.choice([0, 1, 5, 6, 2**63 - 1])
        page, _ = request(publisher, {"request": "replay", "journal": journal, "since": since})
        assert (page["journal"], page["seq"], page["more"]) == (own, 5, False)


def test_an_oversized_request_loses_its_connection_and_no_other(publisher):
    with zmq.Context.instance().socket(zmq.DEALER) as socket:
        socket.linger = 0
        with socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
            socket.connect(publisher.replay_endpoint)
            socket.send(b" " * 1_000_000)
            assert monitor.poll(60_000)
            socket.disable_monitor()
    assert request(publisher, {"request": "replay"})[0]["seq"] == 0


def test_a_browser_pointed_at_the_port_is_hung_up_on(publisher):
    host, port = publisher.replay_endpoint.removeprefix("tcp://").split(":")
    with sockets.create_connection((host, int(port)), timeout=20) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        greeting = b""
        with suppress(ConnectionResetError):
            while part := connection.recv(100):
                greeting += part
    assert len(greeting) <= 10


def test_a_handler_that_fails_does_not_stop_the_others(publisher):
    publisher.serve(ClipRequest, lambda request: 1 / 0)
    assert request(publisher, {"request": "clip", "of": 1})[0]["error"] == "failed"
    assert request(publisher, {"request": "replay"})[0]["seq"] == 0


def test_stuck_clients_on_both_sockets_hold_up_nobody(publisher):
    publisher.publish([UPCALL] * 1000)
    with (
        subscribe(publisher, rcvhwm=1, rcvbuf=4096),
        zmq.Context.instance().socket(zmq.DEALER) as greedy,
    ):
        greedy.linger, greedy.rcvhwm, greedy.rcvbuf = 0, 1, 4096
        greedy.connect(publisher.replay_endpoint)
        for _ in range(60):
            greedy.send(b'{"request": "replay", "since": 0}')
        for _ in range(25):
            publisher.publish([UPCALL] * 1000)
        assert request(publisher, {"request": "replay"})[0]["seq"] == 26_000
        assert publisher.durable


def test_a_request_can_name_only_a_stored_detection(publisher):
    (call,) = publisher.publish([UPCALL])
    assert publisher.detection(None, 1) == publisher.detection(*call.place) == call
    for place in ((None, 0), (None, 2), ("another", 1)):
        with pytest.raises(RefusedError, match="no detection"):
            publisher.detection(*place)


def test_a_request_made_during_start_up_waits_for_its_handler(tmp_path):
    config = PublishConfig(endpoint="tcp://127.0.0.1:*", replay_endpoint="tcp://127.0.0.1:*")
    with (
        Publisher(config, "buoy-7", "live", tmp_path, answering=False) as publisher,
        ThreadPoolExecutor() as pool,
    ):
        reply = pool.submit(ask, node_of(publisher), ClipRequest(of=7), ClipRequest, 60)
        assert not wait([reply], timeout=0.3).done
        publisher.serve(ClipRequest, lambda request: request)
        publisher.start_answering()
        assert reply.result().of == 7
