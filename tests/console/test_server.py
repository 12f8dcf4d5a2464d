import asyncio
import http.client
import io
import json
import socket
from urllib.parse import urlsplit

import numpy as np
import pytest
import soundfile
from starlette.responses import PlainTextResponse

from edgewhale.console.guard import Guard
from edgewhale.messages.mitigation import Verdict
from edgewhale.mitigation.evidence import Excerpt
from tests.support.console import console
from tests.support.recordings import edgewhale
from tests.support.watch import NOON, RATE_HZ, hiss, open_rig


class Served:
    def __init__(self, rig, url):
        self.rig, self.address = rig, urlsplit(url).netloc
        samples = hiss(12)[0] + 0.01 * np.sin(2 * np.pi * 20 * np.arange(12_000) / RATE_HZ)
        self.call = rig.detect(10, "fin.pulse", Excerpt(samples.astype("f4"), RATE_HZ, NOON))
        self.clip = f"/nodes/0/clips/{self.call.journal}/{self.call.seq}"
        hello = next(line for line in self.ask("/events") if line.startswith(b"data:"))
        token = json.loads(hello[5:])["body"]["token"]
        self.own = {"Origin": f"http://{self.address}", "X-Edgewhale-Token": token}

    def ask(self, path, body=None, headers=None):
        link = http.client.HTTPConnection(self.address, timeout=60)
        headers = {"Connection": "close"} | (headers or {})
        link.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        return link.getresponse()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with open_rig(tmp_path_factory.mktemp("state")) as rig, console([rig.publisher]) as server:
        yield Served(rig, server.url)


def test_verdicts_are_taken_from_its_own_page_only(served):
    def status(headers):
        verdict = {"of": served.call.seq, "verdict": "rejected", "by": "Ana"}
        return served.ask("/nodes/0/verdict", verdict, headers).status

    rebound = f"elsewhere.example:{served.address.partition(':')[2]}"
    assert served.address.startswith("127.0.0.1:")
    assert status({}) == 403
    assert status(served.own | {"Origin": "http://elsewhere.example"}) == 403
    assert status(served.own | {"X-Edgewhale-Token": "guess"}) == 403
    assert status(served.own | {"Host": rebound, "Origin": f"http://{rebound}"}) == 403
    assert served.ask("/events", headers={"Host": rebound}).status == 403
    assert served.rig.stored(Verdict) == []
    assert status(served.own) == 200
    assert "frame-ancestors 'none'" in served.ask("/").getheader("content-security-policy")


def test_a_twenty_hertz_call_is_played_at_an_audible_pitch(served):
    wav = served.ask(f"{served.clip}/sound?speed=16&low_hz=15&high_hz=28").read()
    samples, rate_hz = soundfile.read(io.BytesIO(wav))
    assert len(samples) / rate_hz == 12 / 16
    peak_hz = np.abs(np.fft.rfft(samples)).argmax() * rate_hz / len(samples)
    assert (peak_hz, np.abs(samples).max()) == pytest.approx((320, 0.7), rel=0.01)


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("{clip}/sound?speed=0&low_hz=15&high_hz=28", None, 400),
        ("/nodes/0/clips/other/1/picture", None, 409),
        ("/nodes/7/clips/other/1/picture", None, 404),
        ("/nodes/0/verdict", {"of": 1, "verdict": "confirmed", "by": " "}, 400),
        ("/nodes/0/verdict", {"of": 10**6, "verdict": "confirmed", "by": "Ana"}, 409),
        ("/nodes/0/lease", {"source": "bow", "channels": [9]}, 409),
    ],
)
def test_a_bad_request_is_refused_in_one_line(served, path, body, status):
    reply = served.ask(path.format(clip=served.clip), body, served.own)
    assert (reply.status, len(reply.read().splitlines())) == (status, 1)


def test_a_model_that_a_node_names_is_never_taken_for_a_folder(served):
    assert json.load(served.ask(f"{served.clip}/denoised?model=models/baleen")) is None


def test_beyond_loopback_every_request_needs_the_password():
    def ask(query=b"", cookie=b""):
        async def send(message):
            sent.append(message)

        sent, headers = [], [(b"host", b"bridge:8765"), (b"cookie", cookie)]
        scope = {"type": "http", "method": "GET", "path": "/", "query_string": query}
        guard = Guard(PlainTextResponse("page"), "0.0.0.0", "secret", "token")
        asyncio.run(guard(scope | {"headers": headers}, None, send))
        return sent[0]["status"], dict(sent[0]["headers"]).get(b"set-cookie", b"").split(b";")[0]

    assert ask() == ask(b"password=guess") == ask(cookie=b"edgewhale-8765=guess") == (403, b"")
    _, cookie = ask(b"password=secret")
    assert ask(cookie=cookie)[0] == 200


def test_a_busy_port_or_mismatched_options_get_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        node = f"tcp://127.0.0.1:{port}"
        busy = edgewhale("console", node, "--replay", node, "--port", port)
    assert (busy.code, busy.err.count("\n")) == (1, 1)
    assert edgewhale("console", "ipc://a", "ipc://b", "--replay", "ipc://c").code == 2
