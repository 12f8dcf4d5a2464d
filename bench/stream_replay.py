"""The speed of the journal, of replay, and of publishing while clients misbehave.

    python bench/stream_replay.py --messages 1000000

The readers run in processes of their own, over loopback TCP.
"""

import argparse
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import zmq

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from edgewhale.stream.events import Received
from edgewhale.stream.node import Node
from edgewhale.stream.publisher import Publisher
from edgewhale.stream.subscriber import Subscriber
from tests.support.stream import UPCALL, node_of, open_publisher

BATCH = 1000
PESTS = {
    "malformed requests": b"\xff" * 1000,
    "oversized requests": b" " * 1_000_000,
    "replays that are never read": b'{"request": "replay", "since": 0}',
}


def report(what: str, count: int, began: float, process: psutil.Process, cpu_before=0.0) -> None:
    seconds, cpu_s = time.monotonic() - began, sum(process.cpu_times()[:2]) - cpu_before
    rss_mb = process.memory_info().rss / 1e6
    print(
        f"{what}: {count:,} in {seconds:.1f} s, {cpu_s:.1f} s of CPU, {rss_mb:.0f} MB", flush=True
    )


def read_typed(node: Node, since: int, last_seq: int) -> None:
    began, process = time.monotonic(), psutil.Process()
    cpu_before = sum(process.cpu_times()[:2])
    with Subscriber(node, since=since) as events:
        messages = (event.message for event in events if isinstance(event, Received))
        for seq, message in zip(range(since + 1, last_seq + 1), messages, strict=False):
            assert message.seq == seq
    report("Subscriber", last_seq - since, began, process, cpu_before)


def read_with_watch(node: Node, count: int, *options: str) -> None:
    began = time.monotonic()
    where = [node.endpoint, "--replay", node.requests_endpoint, "--since", "0"]
    command = [sys.executable, "-m", "edgewhale", "watch", *where, *options]
    with psutil.Popen(command, stdout=subprocess.PIPE) as watch:
        for _ in range(count):
            assert watch.stdout.readline()
        report(" ".join(["watch", *options]), count, began, watch)
        watch.kill()


def pester(node: Node, body: bytes) -> None:
    context = zmq.Context()
    stuck, greedy = context.socket(zmq.SUB), context.socket(zmq.DEALER)
    stuck.rcvhwm = greedy.rcvhwm = greedy.sndhwm = 1
    stuck.subscribe(b"")
    stuck.connect(node.endpoint)
    greedy.connect(node.requests_endpoint)
    while True:
        greedy.send(body)


def time_publishing(publisher: Publisher, among: str) -> None:
    times_ms = []
    began, cpu_before = time.monotonic(), time.process_time()
    for _ in range(300):
        time.sleep(0.01)
        before = time.perf_counter()
        publisher.publish([UPCALL])
        times_ms.append(1000 * (time.perf_counter() - before))
    load = (time.process_time() - cpu_before) / (time.monotonic() - began)
    median, tail = statistics.median(times_ms), statistics.quantiles(times_ms, n=100)[-1]
    print(
        f"store and publish, with {among}: {median:.1f} ms, p99 {tail:.1f} ms, {load:.0%} of a core"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--messages", type=int, default=1_000_000)
    count = parser.parse_args().messages // BATCH * BATCH
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        open_publisher(Path(folder), journal_quota_mb=count / 1000 + 10) as publisher,
    ):
        node, began, process = node_of(publisher), time.monotonic(), psutil.Process()
        for _ in range(count // BATCH):
            publisher.publish([UPCALL] * BATCH)
        report("store and publish", count, began, process)
        print(f"on disk: {(Path(folder) / 'journal.sqlite').stat().st_size / count:.0f} bytes each")
        for since in (count - count // 10, 0):
            began, cpu_before = time.monotonic(), sum(process.cpu_times()[:2])
            reader = spawn.Process(target=read_typed, args=(node, since, count))
            reader.start()
            reader.join()
            report("  the node, meanwhile", count - since, began, process, cpu_before)
        read_with_watch(node, count, "--json")
        read_with_watch(node, count)
        time_publishing(publisher, "no clients")
        for name, body in PESTS.items():
            pest = spawn.Process(target=pester, args=(node, body), daemon=True)
            pest.start()
            time.sleep(2)
            time_publishing(publisher, f"a stuck subscriber and a flood of {name}")
            pest.kill()
            pest.join()


if __name__ == "__main__":
    main()
