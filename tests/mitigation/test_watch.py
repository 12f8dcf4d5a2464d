import shutil
from contextlib import contextmanager

import pytest

from edgewhale.messages.mitigation import Alert, Tally
from edgewhale.mitigation.memory import ALERTS_FILE, TALLIES_FILE
from tests.support.watch import NOON, call_at, heard_s, open_rig, upcalls

BRIEF = {"quiet_s": 60, "possible_quiet_s": 30}


def raise_detected(rig):
    rig.hear(30)
    return [rig.detect(at_s) for at_s in (5, 15, 29)]


@contextmanager
def killed(tmp_path, **config):
    """A run whose journal goes on after its last saved state, left in `tmp_path / "after"`."""
    with open_rig(tmp_path / "before", **config) as rig:
        rig.hear(1)
    saved = {path.name: path.read_bytes() for path in rig.state_dir.glob("*.json")}
    with open_rig(tmp_path / "before", **config) as rig:
        yield rig
        shutil.copytree(rig.state_dir, tmp_path / "after", ignore=shutil.ignore_patterns(".*"))
    for name, content in saved.items():
        (tmp_path / "after" / name).write_bytes(content)


def test_a_gap_masking_and_a_restart_lower_no_alert(tmp_path):
    with open_rig(tmp_path, alerts=BRIEF) as rig:
        raise_detected(rig)
        rig.watch.silent("bow")
        rig.watch.tick(NOON + 5000)
        assert rig.watch.alerts()["right"].continuous_listening_s == 0
        rig.hear(100, from_s=5000, level_dbfs=-40)
        before = rig.watch.alerts()["right"]
    with open_rig(tmp_path, alerts=BRIEF) as rig:
        assert rig.watch.alerts()["right"] == before
        rig.hear(100, from_s=9000, level_dbfs=-40)
        assert rig.ear.coverage()[0]["right"] == "masked"
        assert rig.levels() == ["possible", "detected"]
        rig.hear(75)
        assert rig.levels() == ["possible", "detected", "expired"]


def test_calls_on_either_side_of_a_restart_count_together(tmp_path):
    with open_rig(tmp_path) as rig:
        first = [rig.detect(0).seq, rig.detect(10).seq]
    with open_rig(tmp_path) as rig:
        third = rig.detect(100).seq
        assert rig.stored(Alert)[-1].calls == [*first, third]


def test_a_kill_loses_no_alert_no_verdict_and_no_call(tmp_path):
    with killed(tmp_path) as rig:
        rig.watch.verdict(raise_detected(rig)[0], "confirmed", "Ana")
        before = rig.watch.alerts()["right"]
    with open_rig(tmp_path / "after") as rig:
        after = rig.watch.alerts()["right"]
        assert (after.level, after.id, after.call_count) == ("confirmed", before.id, 3)
        assert rig.levels() == ["possible", "detected", "confirmed"]
        assert upcalls(rig.stored(Tally)) == 3


def test_an_alert_that_a_killed_run_never_published_is_published_by_the_next(tmp_path):
    with killed(tmp_path) as rig:
        rig.publisher.publish([call_at(at_s) for at_s in (0, 10, 20)])
    with open_rig(tmp_path / "after") as rig:
        assert rig.levels() == ["detected"]


def test_a_kill_revives_no_expired_alert_and_repeats_no_tally(tmp_path):
    with killed(tmp_path, alerts=BRIEF) as rig:
        rig.detect(850)
        rig.hear(80, from_s=840)
        published = rig.stored(Tally)
    with open_rig(tmp_path / "after", alerts=BRIEF) as rig:
        assert rig.watch.alerts()["right"].level == "expired"
        assert rig.levels() == ["possible", "expired"]
        assert rig.stored(Tally) == published


def test_a_damaged_state_file_is_set_aside_and_alerts_come_back_from_the_journal(tmp_path):
    with open_rig(tmp_path) as rig:
        raise_detected(rig)
    for name in (ALERTS_FILE, TALLIES_FILE):
        (tmp_path / name).write_bytes(b"\0" * 100)
    with open_rig(tmp_path) as rig:
        assert rig.watch.alerts()["right"].level == "detected"
        assert upcalls(rig.stored(Tally)) == 3
    assert (tmp_path / "alerts.corrupt").read_bytes() == b"\0" * 100


def test_tallies_across_a_gap_and_a_restart_add_up_to_the_audio_heard(tmp_path):
    with open_rig(tmp_path, channels=2) as rig:
        rig.hear(50.25, from_s=800)
        rig.hear(12, from_s=890)
        rig.detect(898, channel=2)
        rig.hear(20)
        (whole,) = rig.stored(Tally)
    with open_rig(tmp_path, channels=2) as rig:
        rig.detect(1005)
        rig.hear(30.5, from_s=1000)
    tallies = rig.stored(Tally)
    spans = [(each.start.timestamp() - NOON, each.end.timestamp() - NOON) for each in tallies]
    assert spans == [(800, 900), (900, 922), (1000, 1030.5)]
    assert heard_s(tallies) == heard_s(tallies, 1) == pytest.approx(50.25 + 32 + 30.5, abs=0.01)
    assert upcalls(tallies) == 2
    assert [row.calls for row in whole.channels] == [{}, {"right.upcall": 1}]
    assert whole.channels[0].seconds["fin"] == pytest.approx(
        {"ok": 56.154, "warming": 4.096, "deaf": 39.75}, abs=0.01
    )
    assert whole.channels[0].noise_db == pytest.approx(-60.9, abs=0.2)


def test_a_deaf_node_still_tallies_its_deafness(tmp_path):
    with open_rig(tmp_path) as rig:
        rig.watch.silent("bow")
        for at_s in range(0, 920, 5):
            rig.watch.tick(NOON + at_s)
        (tally,) = rig.stored(Tally)
    assert tally.channels[0].seconds["blue"] == {"deaf": 900}
    assert tally.channels[0].noise_db is None


@pytest.mark.parametrize("step_s", [-86400 * 365, 86400 * 365])
def test_a_step_of_the_clock_invents_and_loses_no_listening(tmp_path, step_s):
    with open_rig(tmp_path, alerts=BRIEF) as rig:
        raise_detected(rig)
        rig.hear(40, from_s=step_s)
        assert rig.watch.alerts()["right"].quiet_listened_s == pytest.approx(38, abs=0.1)
        assert len(rig.stored(Tally)) == 1
    assert heard_s(rig.stored(Tally)) == pytest.approx(70, abs=0.01)


def test_alerts_and_tallies_carry_a_moorings_position(tmp_path):
    with open_rig(tmp_path, position={"kind": "fixed", "lat": 42.3, "lon": -70.4}) as rig:
        raise_detected(rig)
    for message in (rig.stored(Alert)[0], rig.stored(Tally)[0]):
        assert dict(message.position) == {"lat": 42.3, "lon": -70.4, "age_s": None}
