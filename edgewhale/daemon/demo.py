"""The real daemon on a simulated sea, with a real subscriber, and a count of what it found."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from edgewhale.annotations.labels import Label
from edgewhale.audio.sources.replay import SimulatedSource
from edgewhale.config.daemon import Config
from edgewhale.config.publish import PublishConfig
from edgewhale.config.source import SimulatedConfig
from edgewhale.daemon.daemon import Daemon
from edgewhale.detection.call import Call
from edgewhale.evaluation.matching import match
from edgewhale.messages.detection import Detection, Finding
from edgewhale.messages.health import Status
from edgewhale.stream.events import Received
from edgewhale.stream.node import Node
from edgewhale.stream.subscriber import Subscriber

_ANY_PORT = "tcp://127.0.0.1:*"


@dataclass(slots=True)
class Score:
    planted: int = 0
    found: int = 0
    false: int = 0


class Demo:
    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self._calls: dict[tuple[str, int], list[Call]] = defaultdict(list)

    def listen(self) -> Iterator[Received]:
        """Runs the daemon, and gives what a subscriber receives until the sea ends."""
        node = Node(self.daemon.publisher.endpoint, self.daemon.publisher.replay_endpoint)
        with Subscriber(node, since=0) as subscriber, ThreadPoolExecutor(1) as thread:
            running = thread.submit(self.daemon.run)
            seq = 0
            try:
                while not running.done() or seq < self.daemon.publisher.place.seq:
                    event = subscriber.poll(0.2)
                    if isinstance(event, Received) and not isinstance(event.message, Status):
                        seq = getattr(event.message, "seq", seq)
                        self._note(event)
                        yield event
            finally:
                self.daemon.stop()
            running.result()

    def scores(self) -> dict[str, Score]:
        """For each type of call that was planted or detected."""
        (source,) = self.daemon.sources
        assert isinstance(source, SimulatedSource)
        labels: dict[tuple[str, int], list[Label]] = defaultdict(list)
        for planted in source.sea.planted:
            labels[planted.label.kind, planted.channel].append(planted.label)
        scores: dict[str, Score] = defaultdict(Score)
        for key in sorted(labels.keys() | self._calls.keys()):
            answers, unmatched = match(labels[key], self._calls[key])
            score = scores[key[0]]
            score.planted += len(answers)
            score.found += sum(call is not None for _, call in answers)
            score.false += len(unmatched)
        return scores

    def _note(self, event: Received) -> None:
        if isinstance(heard := event.message, Detection):
            call = Call(**{name: getattr(heard, name) for name in Finding.model_fields})
            self._calls[call.kind, call.channel].append(call)


@contextmanager
def open_demo(sea: SimulatedConfig) -> Iterator[Demo]:
    """On free ports and in a temporary folder, so that it can't disturb a real daemon."""
    with tempfile.TemporaryDirectory(prefix="edgewhale-demo-") as folder:
        publish = PublishConfig(endpoint=_ANY_PORT, replay_endpoint=_ANY_PORT)
        config = Config(node="demo", state_dir=Path(folder), source=(sea,), publish=publish)
        with Daemon(config) as daemon:
            yield Demo(daemon)
