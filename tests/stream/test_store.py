import sqlite3
import subprocess
from contextlib import closing

import pytest

from edgewhale.errors import EdgewhaleError, UsageError
from edgewhale.messages.detection import Detection
from edgewhale.messages.health import Gap
from edgewhale.stream.store import read_journal
from tests.support.stream import UPCALL, open_publisher, request

# Never edit this: journals like it are at sea. A new format gets a copy of its own.
VERSION_1 = """
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
CREATE TABLE about (journal TEXT NOT NULL, origin TEXT NOT NULL, ballast BLOB);
CREATE TABLE messages (
    seq INTEGER PRIMARY KEY, journal TEXT NOT NULL, type TEXT NOT NULL, body TEXT NOT NULL
);
CREATE INDEX messages_by_type ON messages (type);
INSERT INTO about VALUES ('9f2c41d0', 'live', NULL);
INSERT INTO messages VALUES (41, '9f2c41d0', 'detection',
    '{"v":1,"type":"detection","node":"buoy-7","origin":"live","journal":"9f2c41d0","seq":41,'
    || '"channel":1,"species":"right","call":"upcall","score":0.97,"start_s":163.12,'
    || '"end_s":164.27,"low_hz":92.0,"high_hz":198.0,"snr_db":9.4,"model":"right-whale@1a2b3c4d",'
    || '"source":"bow","start":"2027-03-29T17:17:43.120Z","end":"2027-03-29T17:17:44.270Z"}');
INSERT INTO messages VALUES (42, '9f2c41d0-41-0a1b2c3d', 'gap',
    '{"v":1,"type":"gap","node":"buoy-7","origin":"live","journal":"9f2c41d0-41-0a1b2c3d",'
    || '"seq":42,"source":"bow","channels":[1,2],"start":"2027-03-29T18:00:00.000Z",'
    || '"end":"2027-03-29T18:00:09.500Z","reason":"stalled"}');
"""


def run_sql(folder, script):
    with closing(sqlite3.connect(folder / "journal.sqlite")) as db:
        db.executescript(script)


def test_a_version_1_journal_is_read_replayed_and_carried_on(tmp_path):
    run_sql(tmp_path, VERSION_1)
    call, gap = read_journal(tmp_path, Detection, Gap)
    assert (call.start, call.score, gap.channels) == (UPCALL.start, 0.97, [1, 2])
    with open_publisher(tmp_path) as publisher:
        assert publisher.publish([UPCALL])[0].place == ("9f2c41d0-41-0a1b2c3d", 43)
        assert publisher.durable
        page, messages = request(publisher, {"request": "replay", "since": 0})
    assert (page["pruned"], [message["seq"] for message in messages]) == (40, [41, 42])


def test_a_later_format_is_refused_and_left_alone(tmp_path):
    run_sql(tmp_path, VERSION_1 + "PRAGMA user_version = 2;")
    before = (tmp_path / "journal.sqlite").read_bytes()
    with pytest.raises(UsageError, match=r"has format 2.*upgrade edgewhale"):
        open_publisher(tmp_path)
    assert (tmp_path / "journal.sqlite").read_bytes() == before


def test_simulated_audio_is_kept_out_of_a_live_journal(tmp_path):
    open_publisher(tmp_path, origin="live").close()
    with pytest.raises(UsageError, match="journal of live audio"):
        open_publisher(tmp_path, origin="simulated")


def test_any_text_comes_back_from_the_disk_as_it_was_published(tmp_path):
    names = [
        "étrave 🐋",
        "two\nlines\r\u2028",
        "nul\0 \\u0000",
        "'); DROP TABLE messages; --",
        '"\\',
    ]
    with open_publisher(tmp_path) as publisher:
        calls = publisher.publish([UPCALL.model_copy(update={"source": name}) for name in names])
    with open_publisher(tmp_path) as publisher:
        _, replayed = request(publisher, {"request": "replay", "since": 0})
    assert [Detection(**message) for message in replayed] == calls


def test_the_quota_prunes_the_oldest(tmp_path):
    with open_publisher(tmp_path, journal_quota_mb=1) as publisher:
        for _ in range(80):
            publisher.publish([UPCALL] * 100)
    kept = [call.seq for call in read_journal(tmp_path, Detection)]
    assert kept == list(range(kept[0], 8001))
    assert len(kept) > 2000
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 1.1e6


def test_a_message_larger_than_the_quota_does_not_start_the_numbers_again(tmp_path):
    with open_publisher(tmp_path, journal_quota_mb=1) as publisher:
        publisher.publish([UPCALL, UPCALL.model_copy(update={"model": "m" * 2_000_000})])
    with open_publisher(tmp_path) as publisher:
        assert publisher.place.seq == 2


def test_a_half_finished_reader_does_not_hold_up_the_daemon(tmp_path):
    folder = tmp_path / "a folder?#%20"
    with open_publisher(folder) as publisher:
        publisher.publish([UPCALL] * 600)
        reader = read_journal(folder, Detection, after=10)
        assert next(reader).seq == 11
        publisher.publish([UPCALL])
        assert publisher.durable
        assert [call.seq for call in reader] == list(range(12, 602))


def test_a_journal_on_a_write_protected_card_can_be_read(disk):
    with open_publisher(disk.path) as publisher:
        published = publisher.publish([UPCALL])
    subprocess.run(["mount", "-o", "remount,ro", disk.path], check=True)
    assert list(read_journal(disk.path, Detection)) == published


def test_reading_a_folder_with_no_journal_says_so_and_makes_none(tmp_path):
    with pytest.raises(EdgewhaleError, match="give a daemon's state_dir"):
        list(read_journal(tmp_path, Detection))
    assert not list(tmp_path.iterdir())
