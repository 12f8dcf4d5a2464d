from binascii import crc_hqx
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgewhale.config.mitigation import SatelliteConfig
from edgewhale.messages.mitigation import Alert, ChannelTally, Position, Tally, Verdict
from edgewhale.mitigation.packets import (
    AlertRecord,
    DetectionRecord,
    Packet,
    TallyRecord,
    decode,
    encode,
)
from edgewhale.mitigation.satellite import Uplink
from edgewhale.mitigation.times import utc
from tests.support.recordings import edgewhale
from tests.support.watch import NOON, call_at, open_rig

KINDS = ("right.upcall", "right.gunshot", "fin.pulse", "sei.downsweep", "blue.tonal")
SPECIES = ("right", "fin", "sei", "blue")
HERE = Position(lat=42.3, lon=-70.4)

names = st.sampled_from(["right", "upcall"]) | st.text(max_size=40)
counts = st.integers(0, 2**40)
maybe = st.none() | st.integers(-1000, 200_000)
times = st.floats(0, 4e9).map(utc)
shared = {
    "seq": counts,
    "species": names,
    "lat": st.none() | st.floats(-90, 90),
    "lon": st.none() | st.floats(-180, 180),
}
spans = {"start": times, "end": times}
records = st.one_of(
    st.builds(AlertRecord, **shared, since=times, last_call=times, call_count=counts),
    st.builds(
        TallyRecord,
        **shared | spans | dict.fromkeys(["listened_s", "channels_listening"], counts),
        noise_db=maybe,
        calls=st.dictionaries(names, counts, max_size=3),
    ),
    st.builds(
        DetectionRecord,
        **shared | spans | dict.fromkeys(["low_hz", "high_hz", "snr_db"], maybe),
        **dict.fromkeys(["call", "source"], names)
        | dict.fromkeys(["channel", "score_percent"], counts),
    ),
)
seeded = settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=["too_slow"],
)


def alert(species, level, seq=1):
    times = {"since": utc(NOON), "last_call": utc(NOON + 60)}
    return Alert(id="", species=species, level=level, calls=[1], reason="", seq=seq, **times)


def tally(start_s, channels=8):
    rows = [
        ChannelTally(
            source="bow",
            channel=channel,
            calls=dict.fromkeys(KINDS, 100 + channel),
            seconds={species: {"ok": 800 + channel} for species in SPECIES},
            noise_db=-61.2,
        )
        for channel in range(1, channels + 1)
    ]
    span = {"start": utc(NOON + start_s), "end": utc(NOON + start_s + 900)}
    return Tally(channels=rows, position=HERE, **span)


def new_uplink(**config):
    return Uplink(SatelliteConfig(outbox="outbox", **config), "buoy-7", "live")


def carried(packets):
    return [record for packet in packets for record in decode(packet.data).records]


@seeded
@given(st.builds(Packet, node=names, number=counts, records=st.lists(records, max_size=6)))
def test_packets_round_trip(packet):
    assert decode(encode(packet)) == packet


@seeded
@given(st.binary(max_size=337))
def test_any_bytes_with_a_good_checksum_decode_or_are_refused_plainly(body):
    data = b"\1" + body
    with suppress(ValueError):
        assert isinstance(decode(data + crc_hqx(data, 0xFFFF).to_bytes(2)), Packet)


def test_a_packet_of_the_first_format_still_opens():
    data = "010662756f792d37000300ad41057269676874b1d13380f8550181b6b6ca8601f12e0359fa"
    (record,) = decode(bytes.fromhex(data)).records
    assert (record.species, record.level, record.lon) == ("right", "detected", -70.4)
    assert record.since == datetime(2027, 3, 29, 12, tzinfo=UTC)


def test_a_cut_or_altered_packet_is_refused():
    uplink = new_uplink()
    uplink.offer(alert("right", "detected"))
    [(_, data)] = uplink.send(NOON)
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]):
            with pytest.raises(ValueError, match="checksum"):
                decode(damaged)


@pytest.mark.parametrize("budget", [340, 1000, 2000, 8000])
def test_busy_hours_stay_within_budget_and_a_detected_alert_still_leaves_at_once(budget):
    uplink, rng, sent = new_uplink(bytes_per_hour=budget), np.random.default_rng(0), []
    for at_s in range(0, 7500, 3):
        uplink.offer(call_at(at_s, rng.choice(KINDS), seq=at_s, score=rng.random(), position=HERE))
        if at_s % 600 == 0:
            uplink.offer(alert("sei", ["possible", "expired"][at_s // 600 % 2], at_s))
        if at_s % 900 == 0 and at_s:
            uplink.offer(tally(at_s - 900))
        if at_s == 3603:
            uplink.offer(alert("right", "detected", at_s))
        sent += [(at_s, packet) for packet in uplink.send(NOON + at_s)]
    assert max(len(packet.data) for _, packet in sent) <= 340
    for from_s, _ in sent:
        assert sum(len(p.data) for at_s, p in sent if from_s <= at_s < from_s + 3600) <= budget
    [urgent] = [(at_s, packet) for at_s, packet in sent if packet.name.startswith("0-")]
    assert (urgent[0], carried([urgent[1]])[0].level) == (3603, "detected")
    assert [decode(packet.data).number for _, packet in sent] == list(range(len(sent)))
    if budget >= 2000:
        tallies = [each for each in carried(p for _, p in sent) if each.type == "tally"]
        assert len(tallies) == 8 * len(SPECIES)


def test_a_tally_takes_the_best_of_each_call_type_and_no_rejected_one():
    uplink = new_uplink()
    for seq in range(100):
        uplink.offer(call_at(5 * seq, "fin.pulse", seq=seq, score=0.99))
    for seq, score in ((200, 0.7), (201, 0.9), (202, 0.95)):
        uplink.offer(call_at(seq * 3, seq=seq, score=score))
    uplink.offer(Verdict(of=202, verdict="rejected", by="Ana"))
    uplink.offer(tally(0, channels=2000))
    right, *_ = sent = carried(uplink.send(NOON + 910))
    assert (right.listened_s, right.calls) == (2800, {"upcall": 2100, "gunshot": 2100})
    assert [each.seq for each in sent if each.type == "detection"][:4] == [0, 201, 1, 200]


def test_the_outbox_is_filled_within_one_budget_across_restarts_and_the_shore_decodes_it(tmp_path):
    config = {"satellite": {"outbox": tmp_path / "outbox", "bytes_per_hour": 340}}
    for run in range(6):
        with open_rig(tmp_path / "state", **config) as rig:
            for at_s in (1, 3, 5):
                rig.detect(20 * run + at_s)
            rig.hear(10, from_s=20 * run)
    packets = sorted((tmp_path / "outbox").iterdir())
    assert sum(path.stat().st_size for path in packets) <= 340
    (tmp_path / "junk").write_text("hello")
    result = edgewhale("decode", tmp_path / "junk", *packets)
    assert (result.code, result.err.count("\n")) == (1, 1)
    first = {"node": "buoy-7", "origin": "live", "type": "alert", "level": "detected"}
    assert result.objects[0].items() >= first.items()
    assert {each["type"] for each in result.objects} == {"alert", "detection", "tally"}
