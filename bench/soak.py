"""A week of audio through the real daemon, as fast as it will go.

    python -m bench.soak [--days 7] [--rate-hz 2000] [--channels 1]

The audio is a simulated loop of 17 minutes with upcalls in it. It fails unless memory, threads and
file handles stay flat, and each lap's calls get the same stamps as the second lap's, to the
millisecond.
"""

import argparse
import math
import time
from collections import defaultdict

import numpy as np
import psutil

from edgewhale.benchmark.live_process import DaemonProcess
from edgewhale.messages.detection import Detection
from edgewhale.messages.health import Gap
from edgewhale.stream.store import read_journal
from tests.support.daemon import (
    finish,
    pcm,
    pipe_table,
)
from tests.support.recordings import sea

LAP_S = 1024
"""A multiple of the detectors' grid, so that every lap is analysed alike."""
READINGS = 14
MOST_GROWTH_MB = 5


def soak(laps, rate_hz, channels):
    lap = pcm(*[sea(LAP_S, range(30, 1000, 97), rate_hz=rate_hz)] * channels)
    config = "[evidence]\nquota_mb = 5\n" + pipe_table(channels, rate_hz=rate_hz)
    readings = []
    with DaemonProcess(config) as daemon:
        daemon.start()
        process = psutil.Process(daemon.process.pid)
        print("   day  memory_mb  threads  handles")
        for done in range(1, laps + 1):
            daemon.write(lap)
            if done % math.ceil(laps / READINGS) == 0 or done == laps:
                reading = process.memory_info().rss / 1e6, process.num_threads(), process.num_fds()
                readings.append(reading)
                print("{:6.2f}{:11.1f}{:9}{:9}".format(done * LAP_S / 86400, *reading), flush=True)
        finish(daemon)
        assert not list(read_journal(daemon.state_dir, Gap))
        calls = list(read_journal(daemon.state_dir, Detection))
    memory_mb, threads, handles = np.max(readings[-3:], axis=0) - np.max(readings[:3], axis=0)
    assert memory_mb < MOST_GROWTH_MB
    assert threads <= 0
    assert handles <= 1  # A clip may be being written.
    return calls


def check_stamps(calls, laps):
    zeros_utc = [call.start.timestamp() - call.start_s for call in calls]
    assert np.ptp(zeros_utc) < 0.0025
    starts_s = defaultdict(list)
    for call in calls:
        starts_s[call.start_s // LAP_S].append(call.start_s % LAP_S)
    assert starts_s[1]
    for lap in range(1, laps):
        np.testing.assert_allclose(sorted(starts_s[lap]), sorted(starts_s[1]), rtol=0, atol=0.0015)
    print(f"{len(calls):,} calls, {len(starts_s[1])} a lap, at the same millisecond in each")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=7)
    parser.add_argument("--rate-hz", type=int, default=2000)
    parser.add_argument("--channels", type=int, default=1)
    options = parser.parse_args()
    laps, began_s = math.ceil(options.days * 86400 / LAP_S), time.monotonic()
    check_stamps(soak(laps, options.rate_hz, options.channels), laps)
    print(f"{laps * LAP_S / (time.monotonic() - began_s):,.0f} times real time")


if __name__ == "__main__":
    main()
