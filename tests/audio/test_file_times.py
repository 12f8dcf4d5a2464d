from datetime import datetime
from pathlib import Path

import pytest

from edgewhale.audio.file_times import FileTimes
from edgewhale.errors import UsageError


def utc(text):
    return datetime.fromisoformat(text + "Z")


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("67416073.210610033655.wav", "2021-06-10 03:36:55"),
        ("67416073.201206101230.wav", "2020-12-06 10:12:30"),
        ("Site_SB01_01_1678032935_181112190000.wav", "2018-11-12 19:00:00"),
        ("7189.230405144906+0200.wav", "2023-04-05 12:49:06"),
        ("AMAR173.1.20190920T163858Z.wav", "2019-09-20 16:38:58"),
        ("MARS-20180413T000000Z-16kHz.wav", "2018-04-13 00:00:00"),
        ("H2_20100305T020217.250Z_20100305T020717.250Z-a.wav", "2010-03-05 02:02:17.25"),
        ("SM3M-1_0+1_20160827_200806.wav", "2016-08-27 20:08:06"),
        ("20190527_190000.WAV", "2019-05-27 19:00:00"),
        ("20190527_190000_192kHz.wav", "2019-05-27 19:00:00"),
        ("PAM_20180529_055114_885.wav", "2018-05-29 05:51:14.885"),
        ("NOPP6_EST_20090331_220000_CH10.wav", "2009-04-01 03:00:00"),
        ("WEST_20090331_220000.wav", "2009-03-31 22:00:00"),
        ("79296_Site03_002K_M06_UTCm5_CH6_20161227_110000.wav", "2016-12-27 16:00:00"),
        ("buoy_UTC-20161227-110000.wav", "2016-12-27 11:00:00"),
        ("LJ21P1_130617_094835.x.wav", "2013-06-17 09:48:35"),
        ("NRS08-140523-001620.wav", "2014-05-23 00:16:20"),
        ("channelA_2021-10-11_13-11-09.wav", "2021-10-11 13:11:09"),
        ("2023_04_05_15_49_06_000000.wav", "2023-04-05 15:49:06"),
    ],
)
def test_recorders_conventions_are_read(name, start):
    assert FileTimes().of(Path(name)).start == utc(start)


@pytest.mark.parametrize(
    "name",
    [
        "19042023_173700.wav",
        "daily_20250914.wav",
        "234000.wav",
        "site_201206101230.wav",
        "101112_190929_074436.wav",
        "deployed_20190101_000000_20190305_120000.wav",
        "buoy_CST_20190101_000000.wav",
    ],
)
def test_an_ambiguous_name_gives_no_time_and_says_why(name):
    time = FileTimes().of(Path(name))
    assert time.start is None
    assert "--time-" in time.doubt


def test_a_pattern_settles_an_ambiguous_name():
    time = FileTimes("%d%m%Y_%H%M%S").of(Path("bay.19042023_173700.wav"))
    assert time.start == utc("2023-04-19 17:37:00")


def test_a_name_that_the_pattern_does_not_fit_says_so():
    time = FileTimes("%d%m%Y_%H%M%S").of(Path("2023-04-19_17-37-00.wav"))
    assert time.start is None
    assert "fits --time-pattern" in time.doubt


def test_the_users_zone_serves_names_that_state_none():
    times = FileTimes(zone="America/Halifax")
    assert times.of(Path("20190701_120000.wav")).start == utc("2019-07-01 15:00:00")
    assert times.of(Path("AST_20190101_120000.wav")).start == utc("2019-01-01 16:00:00")
    assert times.of(Path("20190701T120000Z.wav")).start == utc("2019-07-01 12:00:00")
    assert "clocks changed" in times.of(Path("20191103_013000.wav")).doubt


def test_a_soundtraps_log_gives_the_zone(tmp_path):
    (tmp_path / "674.210610053655.log.xml").write_text(
        '<WavFileHandler SamplingStartTimeUTC="2021-06-10T03:36:54"/>'
    )
    assert FileTimes().of(tmp_path / "674.210610053655.wav").start == utc("2021-06-10 03:36:55")


@pytest.mark.parametrize(
    "options", [{"zone": "Atlantis"}, {"zone": "+99"}, {"pattern": "%H%M"}, {"pattern": "%Y%m%d%q"}]
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(UsageError):
        FileTimes(**options)
