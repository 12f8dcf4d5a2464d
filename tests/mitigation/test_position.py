import json
import os
import socket
import time
from contextlib import contextmanager
from functools import reduce

import pytest

from edgewhale.config.mitigation import GpsdPosition, SerialPosition, UdpPosition
from edgewhale.mitigation.position import Fix, Locator, Track, parse_gpsd, parse_nmea
from tests.support.stream import until

HERE = "4218.000,N,07024.000,W"
GGA = f"GPGGA,120000,{HERE},1,08,0.9,5.4,M,46.9,M,,"
TPV = {"class": "TPV", "mode": 3, "lat": 42.3, "lon": -70.4, "time": "2027-03-29T12:00:00Z"}


def nmea(body):
    return f"${body}*{reduce(lambda total, letter: total ^ ord(letter), body, 0):02X}"


@contextmanager
def locating(config):
    locator = Locator(config)
    locator.start()
    try:
        yield locator
    finally:
        locator.close()


def place(locator, send=lambda: None):
    position = until(lambda: (send() and None) or locator.at(time.time()))
    return position.lat, position.lon


@pytest.mark.parametrize(
    "line",
    [
        nmea(GGA),
        nmea(f"GPRMC,120000,A,{HERE},0.1,84.4,290327,3.1,W"),
        nmea(f"GNRMC,120000.00,A,{HERE},0.1,,290327,,,A,V"),
        nmea(f"GPGLL,{HERE},120000,A"),
        nmea(f"GNGNS,120000,{HERE},AN,08,0.9,5.4,46.9,,"),
        "\\s:GP0001*5F\\" + nmea(GGA),
    ],
)
def test_a_measured_fix_is_read(line):
    assert parse_nmea(line)[:2] == pytest.approx((42.3, -70.4))


@pytest.mark.parametrize(
    "body",
    [
        f"GPGGA,120000,{HERE},0,00,,,M,,M,,",
        f"GPGGA,120000,{HERE},6,00,,,M,,M,,",
        "GPGGA,120000,,,,,1,08,0.9,5.4,M,46.9,M,,",
        "GPGGA,120000,4218.000,,07024.000,,1,08,0.9,5.4,M,46.9,M,,",
        f"GPRMC,120000,V,{HERE},0.1,84.4,290327,3.1,W",
        f"GPRMC,120000,A,{HERE},0.1,84.4,290327,3.1,W,S",
        "HEHDT,84.4,T",
    ],
)
def test_no_fix_dead_reckoning_and_empty_fields_give_no_position(body):
    assert parse_nmea(nmea(body)) is None


@pytest.mark.parametrize("change", [{"mode": 1}, {"class": "SKY"}, {"lat": None}, {"status": 5}])
def test_gpsd_reports_without_a_fix_give_no_position(change):
    assert parse_gpsd(json.dumps(TPV | change)) is None


def test_a_fix_is_given_with_its_age_until_it_is_stale():
    track = Track(max_age_s=60)
    track.add(Fix(42.3, -70.4, "12:00:00"), 100)
    track.add(Fix(42.4, -70.4, "12:00:30"), 130)
    track.add(Fix(42.4, -70.4, "12:00:30"), 180)
    track.add(Fix(142.4, -70.4, "12:01:00"), 181)
    assert track.at(99) is None
    assert (track.at(110).lat, track.at(110).age_s) == (42.3, 10)
    assert (track.at(190).lat, track.at(190).age_s) == (42.4, 60)
    assert track.at(191) is None


def test_udp_sentences_are_read_among_rubbish():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    wrong_sum = nmea(GGA).replace("4218", "1218")
    datagram = b"\xff\x00$\n$PUBX*00\n" + f"{wrong_sum}\r\n{nmea(GGA)}".encode()
    with (
        locating(UdpPosition(kind="udp", port=port)) as locator,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        assert locator.fault() == "position: no current fix"
        assert place(locator, lambda: sender.sendto(datagram, ("127.0.0.1", port))) == (42.3, -70.4)
        assert locator.fault() is None
        assert locator.at(time.time() + 61) is None


def test_a_serial_receiver_that_is_missing_at_first_is_found_later(tmp_path, monkeypatch):
    monkeypatch.setattr("edgewhale.mitigation.position._RETRY_S", 0.05)
    ours, theirs = os.openpty()
    os.set_blocking(ours, False)
    with locating(SerialPosition(kind="serial", device=tmp_path / "gps")) as locator:
        until(lambda: "could not open port" in locator.fault())
        (tmp_path / "gps").symlink_to(os.ttyname(theirs))
        line = f"{nmea(GGA)}\r\n".encode()
        assert place(locator, lambda: time.sleep(0.1) or os.write(ours, line)) == (42.3, -70.4)
    os.close(ours)
    os.close(theirs)


def test_gpsd_is_asked_to_watch_and_its_reports_are_read():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        config = GpsdPosition(kind="gpsd", port=server.getsockname()[1])
        with locating(config) as locator, server.accept()[0] as link:
            assert link.recv(100).startswith(b'?WATCH={"enable":true')
            link.sendall(b'{"class":"VERSION"}\r\n[1]\r\n' + json.dumps(TPV).encode() + b"\r\n")
            assert place(locator) == (42.3, -70.4)
