"""The watch inside the real daemon."""

import pytest

from edgewhale.benchmark.live_process import DaemonProcess, source_table
from edgewhale.messages.mitigation import Alert, Tally
from edgewhale.mitigation.memory import open_tallies
from edgewhale.stream.store import read_journal
from tests.support.daemon import finish, is_a, pcm, pipe_table
from tests.support.recordings import sea
from tests.support.stream import until
from tests.support.watch import heard_s, upcalls


def saved_tallies(state_dir):
    """Once the audio crosses a quarter of an hour, its first tally moves to the journal."""
    tallies = [*open_tallies(state_dir), *read_journal(state_dir, Tally)]
    return {tally.start: tally for tally in tallies}.values()


def test_a_kill_lowers_no_alert_and_tallies_add_up_to_the_audio_heard():
    with DaemonProcess(pipe_table()) as daemon:
        daemon.start()
        daemon.write(pcm(sea(30, calls_at_s=[5, 12, 19])))
        raised = daemon.wait_for(is_a("alert", level="detected"))
        until(lambda: heard_s(saved_tallies(daemon.state_dir)) > 29)
        daemon.kill()
        daemon.start()
        daemon.write(pcm(sea(20)))
        finish(daemon)
        state = daemon.of_type("status")[-1]["alerts"]["right"]
        tallies = list(read_journal(daemon.state_dir, Tally))
        alerts = list(read_journal(daemon.state_dir, Alert))
    assert (state["level"], state["id"]) == ("detected", raised["id"])
    assert [each.level for each in alerts if each.species == "right"] == ["possible", "detected"]
    assert heard_s(tallies) == pytest.approx(50, abs=1)
    assert upcalls(tallies) == 3


def test_real_upcalls_raise_a_detected_alert(corpus_path):
    path = corpus_path.resolve() / "recordings/stellwagen/NOPP6_EST_20090331_220000_CH10.flac"
    with DaemonProcess(source_table(name="bow", kind="file", path=str(path), speed=0)) as daemon:
        daemon.start()
        alert = daemon.wait_for(is_a("alert", species="right", level="detected"))
    assert (alert["origin"], len(alert["calls"])) == ("file", 3)
