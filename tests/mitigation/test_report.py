import csv
import io

import numpy as np
import pytest
from matplotlib.image import imread

from edgewhale.messages.mitigation import ChannelTally, Tally
from edgewhale.mitigation.memory import open_tallies
from edgewhale.mitigation.times import utc
from tests.support.recordings import edgewhale
from tests.support.stream import open_publisher, until
from tests.support.watch import NOON, open_rig

HOUR = 3600


def effort(hour, quarters=4, how="ok", source="bow"):
    rows = [
        ChannelTally(source=source, channel=1, seconds={"right": {how: 900}}, noise_db=-60),
        ChannelTally(source=source, channel=2, seconds={"right": {"deaf": 900}}),
    ]
    starts = (NOON + hour * HOUR + 900 * quarter for quarter in range(quarters))
    return [Tally(start=utc(start), end=utc(start + 900), channels=rows) for start in starts]


def report(*arguments):
    result = edgewhale("report", *arguments)
    assert result.code == 0, result.err
    rows = csv.DictReader(io.StringIO(result.out))
    return [row for row in rows if row["species"] == "right"]


@pytest.fixture(scope="module")
def state_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    with open_rig(folder, channels=2, alerts={"quiet_s": 5, "possible_quiet_s": 5}) as rig:
        rig.publisher.publish(effort(0) + effort(2, how="masked") + effort(3, quarters=1))
        for hour, times_s in ((4, [1]), (5, [1, 11, 21]), (6, [1]), (7, [1, 11, 21])):
            rig.publisher.publish(effort(hour))
            calls = [rig.detect(hour * HOUR + at_s, channel=n) for at_s in times_s for n in (1, 2)]
            if hour == 6:
                rig.watch.verdict(calls[0], "confirmed", "Ana")
            for call in calls[::2] * (hour == 7):
                rig.watch.verdict(call, "rejected", "Ana")
            rig.hear(10, from_s=hour * HOUR + 30)
    return folder


def test_not_listening_is_never_given_as_none_heard(state_dir):
    rows = report(state_dir)
    assert [(row["presence"], row["calls"]) for row in rows] == [
        ("none heard", "0"),
        ("not listening", ""),
        ("not listening", ""),
        ("partly listening", "0"),
        ("possible", "1"),
        ("detected", "3"),
        ("confirmed", "1"),
        ("none heard", "0"),
    ]
    spent = [(row["listened_s"], row["masked_s"], row["not_listening_s"]) for row in rows[:4]]
    assert np.array(spent, float).tolist() == [
        [3600, 0, 0],
        [0, 0, 3600],
        [0, 3600, 0],
        [900, 0, 2700],
    ]
    assert (rows[0]["start"], rows[0]["noise_db"]) == ("2027-03-29T12:00:00Z", "-60.0")
    assert rows[7]["rejected"] == "3"


def test_days_channels_and_a_span_can_be_chosen(state_dir):
    before, day = report(state_dir, "--by", "day", "--since", "2027-03-28")
    assert (before["presence"], day["presence"], day["calls"]) == (
        "not listening",
        "confirmed",
        "5",
    )
    rows = report(state_dir, "--each-channel", "--until", "2027-03-29T14:00+01:00")
    assert [(row["channel"], row["presence"]) for row in rows] == [
        ("1", "none heard"),
        ("2", "not listening"),
    ]


def test_the_plot_is_blank_where_it_listened_and_hatched_where_it_did_not(state_dir, tmp_path):
    def blank_share(hour):
        span = "--since", f"2027-03-29T{hour}:00", "--until", f"2027-03-29T{hour + 1}:00"
        report(state_dir, *span, "--plot", tmp_path / "plot.png")
        return (imread(tmp_path / "plot.png")[90:150, 200:1000] == 1).all(axis=2).mean()

    assert (blank_share(12), blank_share(13)) == (1, 0)


def test_the_quarter_hour_in_progress_is_included(tmp_path, monkeypatch):
    monkeypatch.setattr("edgewhale.mitigation.watch._SAVE_TALLIES_S", 0)
    with open_rig(tmp_path) as rig:
        rig.hear(12)
        until(lambda: rig.watch.tick(None) or open_tallies(tmp_path))
        (row,) = report(tmp_path)
    assert (row["node"], row["listened_s"]) == ("buoy-7", "10.0")


def test_a_name_like_a_formula_stays_text(tmp_path):
    with open_publisher(tmp_path) as publisher:
        publisher.publish(effort(0, source="=1+1"))
    assert report(tmp_path, "--each-channel")[0]["source"] == "'=1+1"


@pytest.mark.parametrize(
    ("options", "code", "advice"),
    [
        (["--since", "03/04/2027"], 2, "write it as 2027-03-29"),
        (["--since", "1970-01-01"], 2, "periods; give another --since"),
        (["--since", "2030-01-01"], 2, "holds no time; give another --since"),
        (["--plot", "plot.txt"], 2, ".png"),
        (["--plot", "no/such/folder/plot.png"], 1, "give another file"),
    ],
)
def test_bad_options_get_one_line(state_dir, options, code, advice):
    result = edgewhale("report", state_dir, *options)
    assert (result.code, result.out, result.err.count("\n")) == (code, "", 1)
    assert advice in result.err
