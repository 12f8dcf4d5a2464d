import random
import sqlite3
import threading
from contextlib import closing

import pytest

from edgewhale.messages.detection import Detection
from edgewhale.messages.health import Gap
from edgewhale.stream import journal
from edgewhale.stream.store import Store, read_journal
from tests.support.stream import PATIENT, STATUS, UPCALL, open_publisher, request, until


def recover(publisher):
    until(lambda: publisher.publish([STATUS])[0].durable)


def publish_until_it_fails(publisher):
    until(lambda: publisher.publish([UPCALL] * 20) and not publisher.durable)


def replay_all(publisher, **place):
    pages, messages = [], []
    while not pages or pages[-1]["more"]:
        page, lines = request(publisher, {"request": "replay", "since": 0} | place)
        place = {"journal": page["journal"], "since": page["seq"]}
        pages.append(page)
        messages += lines
    return pages, [message["seq"] for message in messages]


def test_the_id_and_the_numbers_go_on_across_restarts(tmp_path):
    places = []
    for _ in range(3):
        with open_publisher(tmp_path) as publisher:
            places += [call.place for call in publisher.publish([UPCALL, UPCALL])]
    assert places == [(places[0].journal, seq) for seq in range(1, 7)]


def test_latest_gives_the_newest_of_a_class_from_disk_and_memory(tmp_path):
    gap = Gap(source="bow", channels=[1], start=UPCALL.start, end=UPCALL.end, reason="stalled")
    with open_publisher(tmp_path) as publisher:
        publisher.publish([gap, gap, UPCALL, gap])
    with open_publisher(tmp_path) as publisher:
        publisher.publish([gap, UPCALL])
        assert [found.seq for found in publisher.latest(Gap, 3)] == [2, 4, 5]


def test_on_a_full_disk_publishing_goes_on_under_a_new_id_and_the_status_says_so(disk):
    with open_publisher(disk.path) as publisher:
        first = publisher.publish([UPCALL] * 300)[0]
        disk.fill()
        publish_until_it_fails(publisher)
        call, status = publisher.publish([UPCALL, STATUS])
        assert call.journal == status.journal != first.journal
        assert (status.durable, status.faults, status.last_seq) == (False, ["disk_full"], call.seq)
        assert replay_all(publisher)[1] == list(range(1, call.seq + 1))


def test_what_memory_held_reaches_the_disk_once_there_is_room(disk):
    with open_publisher(disk.path) as publisher:
        disk.fill()
        publish_until_it_fails(publisher)
        publisher.publish([UPCALL] * 300)
        place = publisher.place
        disk.free()
        recover(publisher)
        assert publisher.place == place
        assert [call.seq for call in read_journal(disk.path, Detection)] == [
            *range(1, place.seq + 1)
        ]
    with open_publisher(disk.path) as publisher:
        assert publisher.place == place


def test_stopping_saves_what_memory_holds_if_it_can(disk):
    with open_publisher(disk.path, patience=PATIENT._replace(retry_s=1000)) as publisher:
        disk.fill()
        publish_until_it_fails(publisher)
        disk.free()
    assert list(read_journal(disk.path, Detection))[-1].place == publisher.place


def test_a_start_on_a_full_disk_keeps_the_numbers_and_the_history(disk):
    with open_publisher(disk.path) as publisher:
        publisher.publish([UPCALL] * 5)
    disk.fill()
    with open_publisher(disk.path) as publisher:
        call, status = publisher.publish([UPCALL, STATUS])
        assert (call.seq, status.faults) == (6, ["disk_full"])
        assert replay_all(publisher)[1] == [1, 2, 3, 4, 5, 6]
        disk.free()
        recover(publisher)
        assert len(list(read_journal(disk.path, Detection))) == 6


def test_a_first_start_on_a_full_disk_publishes_and_recovers(disk):
    disk.fill()
    with open_publisher(disk.path) as publisher:
        call = publisher.publish([UPCALL])[0]
        assert publisher.fault == "disk_full"
        disk.free()
        recover(publisher)
    with open_publisher(disk.path) as publisher:
        assert publisher.place == call.place


def test_a_reader_of_a_journal_that_died_in_memory_goes_on_from_where_it_parted(disk):
    with open_publisher(disk.path) as publisher:
        publisher.publish([UPCALL] * 3)
        disk.fill()
        publish_until_it_fails(publisher)
        lost = publisher.place
    disk.free()
    with open_publisher(disk.path) as publisher:
        new = publisher.publish([UPCALL] * 50)
        pages, seqs = replay_all(publisher, journal=lost.journal, since=lost.seq)
    assert new[0].journal != lost.journal
    assert new[0].seq <= lost.seq
    assert (pages[0]["known"], seqs) == (False, [call.seq for call in new])


def test_memory_is_bounded_and_replay_counts_what_it_dropped(disk, monkeypatch):
    monkeypatch.setattr(journal, "MEMORY_BYTES", 50_000)
    with open_publisher(disk.path) as publisher:
        publisher.publish([UPCALL] * 3)
        disk.fill()
        publish_until_it_fails(publisher)
        publisher.publish([UPCALL] * 1000)
        pages, seqs = replay_all(publisher)
    assert seqs[:3] == [1, 2, 3]
    assert 100 < len(seqs) < 200
    assert len(seqs) + sum(page["pruned"] for page in pages) == seqs[-1] == publisher.place.seq


def test_a_file_locked_by_another_program_is_a_stall(tmp_path):
    with open_publisher(tmp_path) as publisher:
        with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as db:
            db.execute("BEGIN EXCLUSIVE")
            assert publisher.publish([UPCALL, STATUS])[1].faults == ["disk_stalled"]
        recover(publisher)
    assert [call.place for call in read_journal(tmp_path, Detection)] == [publisher.place]


def test_a_write_that_hangs_and_then_lands_leaves_no_second_copy(tmp_path, monkeypatch):
    disk_answers, write = threading.Event(), Store.write
    patience = PATIENT._replace(stall_s=0.2)
    with open_publisher(tmp_path) as publisher:
        publisher.publish([UPCALL] * 2)
    monkeypatch.setattr(Store, "write", lambda *given: disk_answers.wait() and write(*given))
    with open_publisher(tmp_path, patience=patience) as publisher:
        try:
            published = publisher.publish([UPCALL]) + publisher.publish([UPCALL])
            assert publisher.fault == "disk_stalled"
            assert request(publisher, {"request": "replay", "since": 0})[0]["error"] == "busy"
            assert replay_all(publisher, since=2)[1] == [3, 4]
        finally:
            disk_answers.set()
        recover(publisher)
    assert list(read_journal(tmp_path, Detection, after=2)) == published


@pytest.mark.parametrize("kept", [0, 100, 4096])
def test_a_corrupt_file_is_set_aside_whole_and_a_new_id_is_used(tmp_path, kept):
    with open_publisher(tmp_path) as publisher:
        old = publisher.publish([UPCALL] * 200)[0]
    path = tmp_path / "journal.sqlite"
    damaged = path.read_bytes()[:kept].ljust(path.stat().st_size, b"?")
    path.write_bytes(damaged)
    with open_publisher(tmp_path) as publisher:
        call, status = publisher.publish([UPCALL, STATUS])
    assert call.journal != old.journal
    assert (status.durable, status.faults) == (True, ["journal_replaced"])
    assert [file.read_bytes() for file in tmp_path.glob("corrupt-*.sqlite")] == [damaged]


def test_whatever_bytes_are_damaged_the_node_gets_back_on_disk(tmp_path):
    with open_publisher(tmp_path / "sound") as publisher:
        publisher.publish([UPCALL] * 30)
    sound = (tmp_path / "sound/journal.sqlite").read_bytes()
    # The first hundred bytes include the format versions, and a later one is refused.
    in_use = [at for at, byte in enumerate(sound) if byte and at >= 100]
    rng = random.Random(2)
    for number in range(25):
        damaged = bytearray(sound)
        at = rng.choice(in_use[: rng.choice([400, len(in_use)])])
        damaged[at : at + 4] = rng.randbytes(4)
        folder = tmp_path / f"{number} at {at}"
        folder.mkdir()
        (folder / "journal.sqlite").write_bytes(damaged)
        with open_publisher(folder) as publisher:
            publisher.latest(Detection, 5)
            publisher.publish([UPCALL])
            recover(publisher)
            (call,) = publisher.publish([UPCALL])
            recover(publisher)
        assert [*read_journal(folder, Detection, after=call.seq - 1)] == [call]


def test_corruption_met_in_a_replay_is_reported_and_mended(tmp_path):
    with open_publisher(tmp_path) as publisher:
        publisher.publish([UPCALL] * 900)
    with (tmp_path / "journal.sqlite").open("r+b") as file:
        file.seek(20 * 4096)
        file.write(b"?" * 3 * 4096)
    with open_publisher(tmp_path) as publisher:
        publisher.publish([UPCALL])
        pages, seqs = replay_all(publisher)
        assert (pages[0]["pruned"], seqs) == (900, [901])
        assert publisher.publish([UPCALL, STATUS])[1].faults[0] == "journal_corrupt"
        recover(publisher)
    assert [call.seq for call in read_journal(tmp_path, Detection)] == [901, 902]
    assert len(list(tmp_path.glob("corrupt-*.sqlite"))) == 1
