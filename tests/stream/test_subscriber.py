import json
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from edgewhale.errors import UsageError
from edgewhale.messages.health import Status
from edgewhale.stream import link
from edgewhale.stream.events import Heard, Quiet, Received
from edgewhale.stream.node import Node
from edgewhale.stream.subscriber import Subscriber
from tests.support.cable import Cable
from tests.support.stream import (
    STATUS,
    UPCALL,
    losses,
    node_of,
    open_publisher,
    read_to_end,
    read_until,
    seqs,
    stored,
    until,
)


@pytest.fixture
def cables(publisher):
    with Cable(publisher.endpoint) as live, Cable(publisher.replay_endpoint) as replay:
        yield live, replay


def through(cables):
    return Node(*(cable.endpoint for cable in cables))


def reopen(publisher, cables, folder):
    """A new run behind the same cables, as if on the same ports."""
    publisher.close()
    again = open_publisher(folder)
    cables[0].target, cables[1].target = again.endpoint, again.replay_endpoint
    return again


def read_until_live(subscriber, publisher):
    """Until a message has come by the first socket, and not by replay."""
    events = read_to_end(subscriber, publisher)
    while not (stored(events) and not stored(events)[-1].catch_up):
        publisher.publish([UPCALL])
        events += read_to_end(subscriber, publisher)
    return events


def test_a_late_start_catches_up_and_says_which_messages_are_old(publisher):
    published = publisher.publish([UPCALL] * 2500)
    with Subscriber(node_of(publisher), since=10) as subscriber:
        events = stored(read_until_live(subscriber, publisher))
    assert seqs(events) == list(range(11, publisher.place.seq + 1))
    assert [event.message for event in events[:2490]] == published[10:]
    assert all(event.catch_up for event in events[:2490])


def test_without_since_it_starts_from_now_with_the_current_status(publisher):
    publisher.publish([UPCALL, STATUS])
    with Subscriber(node_of(publisher)) as subscriber:
        events = read_to_end(subscriber, publisher)
        assert [type(events[0]), type(events[1].message)] == [Heard, Status]
        publisher.publish([UPCALL])
        assert seqs(events + read_to_end(subscriber, publisher)) == [2]


def test_a_reader_too_slow_for_the_queues_loses_nothing(publisher):
    big = UPCALL.model_copy(update={"model": "m" * 1000})
    with Subscriber(node_of(publisher), since=0) as subscriber:
        events = read_until_live(subscriber, publisher)
        for _ in range(20):
            publisher.publish([big] * 1000)
        events += read_to_end(subscriber, publisher)
    assert seqs(events) == list(range(1, publisher.place.seq + 1))
    assert stored(events)[-1].catch_up
    assert not losses(events)


def test_a_message_that_lay_unread_is_a_catch_up(publisher, monkeypatch):
    with Subscriber(node_of(publisher), since=0) as subscriber:
        read_until_live(subscriber, publisher)
        monkeypatch.setattr(link, "LATE_S", 0.1)
        publisher.publish([UPCALL])
        until(lambda: subscriber._links[0].sockets[0].poll(0))
        time.sleep(0.15)
        assert stored(read_to_end(subscriber, publisher))[0].catch_up


@pytest.mark.parametrize("silently", [False, True])
def test_a_cut_link_is_reported_and_made_good(publisher, cables, silently, monkeypatch):
    monkeypatch.setattr(link, "REPLY_WAITS_S", (0.3, 4, 8))
    with Subscriber(through(cables), since=0, quiet_s=0.4) as subscriber:
        events = read_until_live(subscriber, publisher)
        for cable in cables:
            cable.cut(silently)
        publisher.publish([UPCALL] * 5)
        events += read_until(subscriber, lambda event: isinstance(event, Quiet))
        for cable in cables:
            cable.mend()
        events += read_until_live(subscriber, publisher)
    assert seqs(events) == list(range(1, publisher.place.seq + 1))
    assert [type(event) for event in events if not isinstance(event, Received)][-1] is Heard
    assert not losses(events)


def test_a_node_that_never_answers_is_quiet(cables):
    for cable in cables:
        cable.cut()
    with Subscriber(through(cables), quiet_s=0.1) as subscriber:
        assert subscriber.poll(60) == Quiet(through(cables), "silent")
        assert subscriber.poll(0.3) is None


def test_both_ends_can_restart(publisher, cables, tmp_path):
    publisher.publish([UPCALL] * 3)
    with Subscriber(through(cables), since=0) as subscriber:
        events = read_to_end(subscriber, publisher)
        with reopen(publisher, cables, tmp_path / "state") as publisher:
            publisher.publish([UPCALL] * 3)
            events += read_to_end(subscriber, publisher)
            publisher.publish([UPCALL] * 3)
            saved = json.dumps(events[-1].place)
            with Subscriber(through(cables), since=json.loads(saved)) as second:
                events += read_to_end(second, publisher)
    assert (seqs(events), losses(events)) == (list(range(1, 10)), [])


def test_a_new_journals_low_numbers_are_not_taken_for_duplicates(publisher, cables, tmp_path):
    publisher.publish([UPCALL] * 5)
    with Subscriber(through(cables), since=3) as subscriber:
        assert seqs(read_to_end(subscriber, publisher)) == [4, 5]
        with reopen(publisher, cables, tmp_path / "new card") as publisher:
            publisher.publish([UPCALL] * 2)
            events = read_to_end(subscriber, publisher)
    assert (seqs(events), losses(events)) == ([1, 2], [("unknown_place", None)])


def test_a_journal_put_back_from_a_backup_is_read_again(publisher, cables, tmp_path):
    publisher.publish([UPCALL] * 2)
    shutil.copytree(tmp_path / "state", tmp_path / "backup")
    publisher.publish([UPCALL] * 5)
    with Subscriber(through(cables), since=0) as subscriber:
        read_to_end(subscriber, publisher)
        with reopen(publisher, cables, tmp_path / "backup") as publisher:
            publisher.publish([UPCALL])
            events = read_to_end(subscriber, publisher)
    assert (seqs(events), losses(events)) == ([1, 2, 3], [("unknown_place", None)])


def test_the_move_to_memory_and_back_is_seamless(disk):
    with open_publisher(disk.path) as publisher, Subscriber(node_of(publisher), since=0) as client:
        events = read_until_live(client, publisher)
        disk.fill()
        until(lambda: publisher.publish([UPCALL] * 20) and not publisher.durable)
        events += read_until_live(client, publisher)
        disk.free()
        until(lambda: publisher.publish([UPCALL]) and publisher.durable)
        events += read_to_end(client, publisher)
    assert (seqs(events), losses(events)) == (list(range(1, publisher.place.seq + 1)), [])


def test_pruned_messages_are_counted(tmp_path):
    with open_publisher(tmp_path, journal_quota_mb=1) as publisher:
        publisher.publish([UPCALL] * 4000)
        with Subscriber(node_of(publisher), since=7) as subscriber:
            events = read_to_end(subscriber, publisher)
    assert losses(events) == [("pruned", seqs(events)[0] - 8)]
    assert seqs(events) == list(range(seqs(events)[0], 4001))


def test_a_damaged_message_is_reported_and_passed(tmp_path):
    with open_publisher(tmp_path) as publisher:
        publisher.publish([UPCALL] * 3)
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as db, db:
        db.execute("UPDATE messages SET body = CAST(x'7bff' AS TEXT) WHERE seq = 2")
    with open_publisher(tmp_path) as publisher, Subscriber(node_of(publisher), since=0) as client:
        events = read_to_end(client, publisher)
    assert (seqs(events), losses(events)) == ([1, 3], [("damaged", 1)])


def test_since_beyond_the_end_is_flagged_and_still_gives_only_what_is_above_it(publisher):
    with Subscriber(node_of(publisher), since=3) as subscriber:
        events = read_to_end(subscriber, publisher)
        publisher.publish([UPCALL] * 5)
        events += read_to_end(subscriber, publisher)
    assert (seqs(events), losses(events)) == ([4, 5], [("unknown_place", None)])


def test_live_news_gets_through_when_replay_does_not(publisher, cables, monkeypatch):
    monkeypatch.setattr(link, "REPLY_WAITS_S", (0.05, 0.05, 0.3))
    cables[1].cut()
    publisher.publish([UPCALL] * 3)
    with Subscriber(through(cables), since=1) as subscriber:
        events = read_to_end(subscriber, publisher)
        publisher.publish([UPCALL])
        events += read_to_end(subscriber, publisher)
    assert (seqs(events), losses(events)) == ([4], [("no_replay", 2)])


def test_several_nodes_are_followed_at_once_and_a_dead_one_holds_up_none(tmp_path, cables):
    for cable in cables:
        cable.cut()
    with open_publisher(tmp_path / "a", "a") as a, open_publisher(tmp_path / "b", "b") as b:
        a.publish([UPCALL] * 4)
        b.publish([UPCALL] * 4)
        with Subscriber(through(cables), node_of(a), node_of(b, since=2), since=0) as subscriber:
            events = []
            read_until(subscriber, lambda event: events.append(event) or len(stored(events)) == 6)
            with pytest.raises(UsageError, match="say which"):
                subscriber.clip(1)
    assert seqs(event for event in events if event.node == node_of(a)) == [1, 2, 3, 4]
    assert seqs(event for event in stored(events) if event.message.node == "b") == [3, 4]


def test_another_nodes_replay_socket_is_not_believed(publisher, tmp_path):
    with (
        open_publisher(tmp_path / "other", "glider-2") as other,
        Subscriber(Node(publisher.endpoint, other.replay_endpoint), since=0) as subscriber,
        pytest.raises(UsageError, match=r'is node "buoy-7", but .* is "glider-2"'),
    ):
        read_until(subscriber, lambda _: False, [publisher])


def test_the_replay_socket_is_on_the_next_port_unless_given():
    assert Node().requests_endpoint == "tcp://127.0.0.1:5557"
    assert Node("tcp://[::1]:7000").requests_endpoint == "tcp://[::1]:7001"


@pytest.mark.parametrize(
    "endpoint", ["127.0.0.1:5556", "tcp://buoy", "ipc:///run/one", "tcp://a:*"]
)
def test_an_endpoint_that_cannot_work_is_a_usage_error(endpoint):
    with pytest.raises(UsageError, match="endpoint"):
        Node(endpoint)
