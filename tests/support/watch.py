"""A real watch on a real publisher, fed by hand instead of by a daemon."""

from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache

import numpy as np

from edgewhale.config.mitigation import MitigationConfig
from edgewhale.detection.models import DEFAULT_MODELS, load_model
from edgewhale.messages.mitigation import Alert
from edgewhale.mitigation.times import utc
from edgewhale.mitigation.watch import Watch
from edgewhale.stream.store import read_journal
from tests.support.stream import UPCALL, open_publisher

NOON = datetime(2027, 3, 29, 12, tzinfo=UTC).timestamp()
RATE_HZ = 1000


@cache
def default_models():
    return [load_model(name) for name in DEFAULT_MODELS]


def call_at(seconds, kind="right.upcall", **fields):
    """A one-second call, this long after noon."""
    species, call = kind.split(".")
    times = {"start": utc(NOON + seconds), "end": utc(NOON + seconds + 1)}
    return UPCALL.model_copy(update={"species": species, "call": call} | times | fields)


def hiss(seconds, level_dbfs=-60, channels=1):
    samples = np.random.default_rng(0).standard_normal((channels, round(seconds * RATE_HZ)), "f4")
    return samples * np.float32(10 ** (level_dbfs / 20))


class Rig:
    def __init__(self, publisher, state_dir, config, channels, source_rate_hz, sensitivity_db):
        self.publisher = publisher
        self.state_dir = state_dir
        self.watch = Watch(config, "buoy-7", "live", state_dir, default_models(), publisher.publish)
        numbers = range(1, channels + 1)
        self.ear = self.watch.ear("bow", numbers, source_rate_hz, RATE_HZ, sensitivity_db)
        self.watch.start()
        self.watch.serve(publisher)
        self.at_s = None

    def hear(self, seconds, from_s=None, level_dbfs=-60, **options):
        """Goes on from where it was, or after a gap from `from_s`."""
        fresh = from_s is not None or self.at_s is None
        start_s = (from_s or 0) if fresh else self.at_s
        samples = hiss(seconds, level_dbfs, len(self.ear.channels))
        self.watch.heard(self.ear.hear(samples, NOON + start_s, fresh, **options))
        self.at_s = start_s + seconds

    def detect(self, seconds, kind="right.upcall", excerpt=None, **fields):
        [stored] = self.publisher.publish([call_at(seconds, kind, **fields)])
        self.watch.detected(stored, excerpt)
        return stored

    def stored(self, kind):
        return list(read_journal(self.state_dir, kind))

    def levels(self):
        return [alert.level for alert in self.stored(Alert)]


@contextmanager
def open_rig(
    state_dir, channels=1, source_rate_hz=2000, sensitivity_db=None, publish=None, **config
):
    with open_publisher(state_dir, **publish or {}) as publisher:
        checked = MitigationConfig.model_validate(config)
        rig = Rig(publisher, state_dir, checked, channels, source_rate_hz, sensitivity_db)
        try:
            yield rig
        finally:
            rig.watch.close()


def heard_s(tallies, channel=0):
    seconds = [tally.channels[channel].seconds["right"] for tally in tallies]
    return sum(spent for row in seconds for how, spent in row.items() if how != "deaf")


def upcalls(tallies):
    return sum(row.calls.get("right.upcall", 0) for tally in tallies for row in tally.channels)
