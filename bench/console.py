"""The console on a simulated sea: what watching costs the daemon, and how soon a stop shows.

    python bench/console.py --screenshot docs/console.png

It needs Chromium and takes two minutes. The daemon is stopped just after a status, the worst case.
"""

import argparse
import io
import shutil
import time
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from edgewhale.benchmark.live_process import DaemonProcess, source_table
from edgewhale.console.server import Console

CHANNELS = 4


def cost(daemon, seconds):
    cpu_s, before = daemon.cpu_s(), len(daemon.of_type("spectrogram"))
    time.sleep(seconds)
    pictures = len(daemon.of_type("spectrogram")) - before
    return f"{(daemon.cpu_s() - cpu_s) / seconds:.2%} of a core, {pictures} spectrogram messages"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--screenshot", type=Path)
    options = parser.parse_args()
    sea = source_table(name="sea", kind="simulated", channels=CHANNELS)
    with DaemonProcess(f'node = "demo"\n{sea}') as daemon, sync_playwright() as playwright:
        daemon.start()
        with Console([(daemon.endpoint, daemon.replay_endpoint)]) as console:
            daemon.wait_for(lambda message: message["type"] == "detection")
            print(f"{CHANNELS} channels, no page open:", cost(daemon, 20))
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1440, "height": 860})
            page.goto(console.url)
            print(f"{CHANNELS} channels, all shown:   ", cost(daemon, 60))

            page.fill("#operator", "night watch")
            page.locator("#calls li", has_text="upcall").first.click()
            began_s = time.time()
            page.keyboard.press("c")
            verdict = daemon.wait_for(lambda message: message["type"] == "verdict")
            print(f"From the key to another subscriber: {verdict['at'] - began_s:.2f} s")
            if options.screenshot:
                page.mouse.move(0, 0)
                page.wait_for_timeout(1500)
                picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
                picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(options.screenshot)

            daemon.wait_for(lambda message: message["type"] == "status", after=time.time())
            began_s = time.time()
            daemon.process.kill()
            page.wait_for_function("() => document.title.includes('NO LINK')", polling=50)
            print(f"From the daemon's death to NO LINK: {time.time() - began_s:.1f} s")


if __name__ == "__main__":
    main()
