import json
import math
from datetime import timedelta, timezone

import pytest

from edgewhale.messages.base import Message, StoredMessage
from edgewhale.messages.detection import Detection
from edgewhale.messages.health import Status
from edgewhale.messages.parse import parse_message
from tests.support.stream import STATUS, UPCALL

CONTRACT = """
{"v": 1, "type": "detection", "node": "buoy-7", "origin": "live", "journal": "9f2c41d0",
 "seq": 4182, "source": "bow", "channel": 1, "species": "right", "call": "upcall", "score": 0.97,
 "start": "2027-03-29T17:17:43.120Z", "end": "2027-03-29T17:17:44.270Z", "start_s": 163.12,
 "end_s": 164.27, "low_hz": 92.0, "high_hz": 198.0, "snr_db": 9.4, "model": "right-whale@1a2b3c4d"}
"""


def test_a_detection_is_written_as_the_contract_has_it():
    message = parse_message(CONTRACT)
    assert message.topic == "detection.right.upcall"
    assert json.loads(message.model_dump_json()) == json.loads(CONTRACT) | {"position": None}


def test_a_time_in_any_zone_is_written_in_utc():
    local = UPCALL.start.astimezone(timezone(timedelta(hours=-3, minutes=-30)))
    written = UPCALL.model_copy(update={"start": local}).model_dump_json()
    assert json.loads(written)["start"] == "2027-03-29T17:17:43.120Z"


@pytest.mark.parametrize("snr_db", [math.nan, -math.inf])
def test_a_call_whose_level_could_not_be_measured_is_still_a_detection(snr_db):
    written = UPCALL.model_copy(update={"snr_db": snr_db}).model_dump_json()
    assert json.loads(written)["snr_db"] is None
    assert isinstance(parse_message(written), Detection)


def test_a_later_releases_fields_reasons_and_coverage_are_tolerated():
    status = json.loads(STATUS.model_dump_json()) | {"battery_v": 12.1}
    status["channels"][0] |= {"reason": "iced", "coverage": {"minke": "partial"}}
    message = parse_message(json.dumps(status))
    assert isinstance(message, Status)
    assert message.channels[0].coverage == {"minke": "partial"}


def test_a_later_releases_types_keep_their_place_in_the_order():
    numbered = parse_message('{"type": "bearing", "journal": "a", "seq": 7}')
    assert (type(numbered).__base__, numbered.place) == (StoredMessage, ("a", 7))
    assert type(parse_message('{"type": "waves"}')) is Message


@pytest.mark.parametrize("raw", [b"", b"[]", b"{}", b"\xff", b'{"type": 3}'])
def test_what_is_no_message_is_an_error(raw):
    with pytest.raises(ValueError, match="validation error"):
        parse_message(raw)
