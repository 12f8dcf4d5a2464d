import re
import subprocess
import sys
from pathlib import Path

import pytest

from edgewhale.messages import detection, health, mitigation, requests
from edgewhale.messages.base import Part
from edgewhale.messages.parse import parse_message
from tests.support.stream import UPCALL

DOCS = Path(__file__).parents[2] / "docs"


def first_block(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


@pytest.mark.parametrize("module", [detection, health, mitigation, requests])
def test_the_protocol_page_names_every_field(module):
    parts = [part for part in vars(module).values() if Part in getattr(part, "__mro__", ())]
    fields = {field for part in parts for field in part.model_fields}
    assert fields - set(re.findall(r"`(\w+)`", (DOCS / "protocol.md").read_text())) == set()


def test_the_protocol_pages_example_is_a_detection():
    assert parse_message(first_block("protocol.md", "json")).start == UPCALL.start


def test_the_client_pages_first_program_runs(publisher):
    publisher.publish([UPCALL])
    node = f"Node({publisher.endpoint!r}, {publisher.replay_endpoint!r})"
    program = first_block("client.md", "python").replace('"tcp://127.0.0.1:5556"', node)
    command = [sys.executable, "-uc", f"from edgewhale.stream.node import Node\n{program}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        line = process.stdout.readline()
        process.kill()
    assert line == "2027-03-29 17:17:43.120000+00:00 right upcall old\n"
