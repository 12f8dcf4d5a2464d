import re
import signal
import threading
from contextlib import ExitStack, contextmanager

from playwright.sync_api import expect

from edgewhale.benchmark.live_process import DaemonProcess
from edgewhale.console.server import Console
from edgewhale.messages.health import ChannelStatus, Status
from edgewhale.messages.mitigation import Verdict
from edgewhale.stream.keys import ensure_pair
from tests.support.console import console
from tests.support.daemon import is_a, pcm, pipe_table
from tests.support.recordings import sea
from tests.support.watch import open_rig

MARKUP = "<img src=x onerror=alert(1)>"
IS_PAINTED = """canvas => canvas.width > 0 && canvas.getContext("2d")
    .getImageData(0, 0, canvas.width, canvas.height).data.some((v, i) => i % 4 == 1 && v > 215)"""


def card(page, species):
    return page.locator(f".species[data-species={species}]")


@contextmanager
def beating(rig, **channel):
    def beat():
        while not stop.wait(0.2):
            bow = ChannelStatus(source="bow", channel=1, coverage=rig.ear.coverage()[0], **channel)
            status = Status(clock_synced=True, channels=[bow], alerts=rig.watch.alerts())
            rig.publisher.publish([status])

    stop = threading.Event()
    thread = threading.Thread(target=beat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_a_call_is_seen_heard_and_confirmed_and_then_the_daemon_stops(page):
    with ExitStack() as stack:
        daemon = stack.enter_context(DaemonProcess(pipe_table()))
        daemon.start()
        url = stack.enter_context(Console([(daemon.endpoint, daemon.replay_endpoint)])).url
        daemon.write(pcm(sea(10)))
        daemon.wait_for(is_a("status"))
        assert daemon.of_type("spectrogram") == []
        with page.expect_response("**/lease"):
            page.goto(url)
        daemon.write(pcm(sea(20, calls_at_s=[12], seed=1)))

        expect(page.locator("#calls li")).to_contain_text(["Right whale upcall"])
        expect(page.locator(".lane")).to_have_attribute("data-boxes", "1")
        expect(card(page, "right")).to_contain_text("POSSIBLE")
        seq = daemon.wait_for(is_a("detection"))["seq"]
        for picture in ("#picture", "#denoised"):
            expect(page.locator(picture)).to_have_attribute("data-of", str(seq))
            assert page.locator(picture).evaluate(IS_PAINTED)

        page.keyboard.press("Space")
        page.wait_for_function("() => document.querySelector('audio').currentTime > 0")

        page.keyboard.press("c")
        expect(page.locator("#outcome")).to_contain_text("Type your name")
        page.keyboard.type(f"{MARKUP}\n")
        daemon.process.send_signal(signal.SIGSTOP)
        page.keyboard.press("c")
        pending = page.locator("#outcome").inner_text()
        daemon.process.send_signal(signal.SIGCONT)
        assert pending == "Confirmed: pending"
        daemon.wait_for(is_a("verdict", of=seq, verdict="confirmed", by=MARKUP))
        expect(page.locator("#calls li")).to_contain_text([f"Confirmed by {MARKUP}"])
        assert page.locator("img").count() == 0

        page.reload()
        expect(page.locator("#outcome")).to_have_text(f"Confirmed by {MARKUP}")
        expect(card(page, "right")).to_contain_text("CONFIRMED")

        daemon.kill()
        expect(page.locator("#trouble")).to_contain_text("NO LINK")
        expect(page.locator(".lane")).to_contain_text("NO LINK")
        expect(card(page, "right")).to_contain_text("CONFIRMED")
        expect(card(page, "fin")).to_contain_text("UNKNOWN")


def test_two_nodes_one_deaf_and_one_that_takes_no_verdict_from_this_key(page, tmp_path):
    keys = {name: ensure_pair(tmp_path, name) for name in ("node", "bridge")}
    with ExitStack() as stack:
        rigs = []
        for name, right in (("north", "verdict_keys"), (MARKUP, "read_keys")):
            publish = {"node": name, "key_file": tmp_path / "node.key", right: [keys["bridge"]]}
            rigs.append(stack.enter_context(open_rig(tmp_path / right, publish=publish)))
        north, south = rigs
        north.hear(5)
        south.detect(50, "sei.downsweep")
        stack.enter_context(beating(north, listening=True))
        stack.enter_context(beating(south, listening=False, reason="no_device"))
        options = ["--server-key", tmp_path / "node.pub"] * 2 + ["--key", tmp_path / "bridge.key"]
        publishers = [rig.publisher for rig in rigs]
        server = stack.enter_context(console(publishers, *options, "--operator", "Ana"))
        page.goto(server.url)

        expect(page.locator("#trouble")).to_have_text(
            f"NOT LISTENING on {MARKUP} · bow 1 (no device)"
        )
        expect(page).to_have_title(re.compile("NOT LISTENING"))
        expect(card(page, "fin")).to_contain_text("Listening on 1 of 2: deaf")
        expect(page.locator("#picture + figcaption")).to_contain_text("no clip is kept")
        calls = [north.detect(at_s) for at_s in (60, 70, 80)]
        expect(card(page, "right")).to_contain_text("DETECTED")

        expect(page.locator("#call-name")).to_have_text("Sei whale downsweep")
        page.keyboard.press("c")
        expect(page.locator("#outcome")).to_contain_text("has not taken the verdict")
        assert south.stored(Verdict) == []

        page.keyboard.press("ArrowUp")
        page.keyboard.press("r")
        expect(card(page, "right")).to_contain_text("POSSIBLE")
        assert [(each.of, each.by) for each in north.stored(Verdict)] == [(calls[0].seq, "Ana")]
        page.keyboard.press("3")
        expect(page.locator("#calls li")).to_have_count(1)

        for key in "tm]nus?":
            page.keyboard.press(key)
        expect(page.locator("#span")).to_have_text("Last 2 min")
        expect(page.locator("body.night #keys")).to_be_visible()

        server.terminate()
        expect(page.locator("#trouble")).to_contain_text("NO LINK to the console")
        expect(card(page, "fin")).to_contain_text("UNKNOWN")
        assert server.wait(60) == 0
