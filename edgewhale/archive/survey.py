"""A run over streams: shards go out to workers, and calls come back in order, file by file."""

import bisect
import itertools
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from edgewhale.archive.catalogue import Entry, Stream
from edgewhale.archive.notices import Notices
from edgewhale.archive.resume import Ledger
from edgewhale.archive.shards import SHARD_S, Shard, cut
from edgewhale.archive.work import Outcome
from edgewhale.archive.workers import Pending, Workers
from edgewhale.detection import HISTORY_S
from edgewhale.detection.call import Call

_MOST_SHARDS_A_TASK = 128


@dataclass(slots=True)
class Totals:
    files: int = 0
    seconds: float = 0.0
    channel_seconds: float = 0.0
    resumed_channel_seconds: float = 0.0
    calls: Counter[str] = field(default_factory=Counter)


@dataclass(slots=True)
class Survey:
    """`advance` hears of each shard's seconds times its channels, when it is done."""

    workers: Workers
    ledger: Ledger
    notices: Notices
    advance: Callable[[float], None] = lambda _: None
    shard_s: int = SHARD_S
    totals: Totals = field(default_factory=Totals)

    def run(self, streams: Sequence[Stream]) -> Iterator[tuple[Entry, Iterator[Call]]]:
        """Every file, with the calls that start in it, timed from its start.

        Use each file's calls before taking the next file.
        """
        shards = (s for each in streams for s in cut([e.file for e in each], self.shard_s))
        outcomes = self._outcomes(shards)
        for stream in streams:
            for at, events in itertools.groupby(_by_file(stream, outcomes), lambda each: each[0]):
                self.totals.files += 1
                yield stream[at], (call for _, call in events if call)

    def _outcomes(self, shards: Iterable[Shard]) -> Iterator[tuple[Shard, Outcome]]:
        """In order, with only a few tasks out for each worker, so that memory stays level."""
        out: deque[Iterator[tuple[Shard, Outcome]]] = deque()
        for task in _tasks(shards, self.shard_s):
            keys = [self.ledger.key(shard) for shard in task]
            known = [self.ledger.recall(key) for key in keys]
            new = [shard for shard, outcome in zip(task, known, strict=True) if not outcome]
            out.append(self._collect(task, keys, known, self.workers.submit(new) if new else None))
            if not new or len(out) >= 3 * self.workers.count():
                yield from out.popleft()
        yield from itertools.chain.from_iterable(out)

    def _collect(
        self,
        task: list[Shard],
        keys: list[bytes],
        known: list[Outcome | None],
        pending: Pending | None,
    ) -> Iterator[tuple[Shard, Outcome]]:
        fresh = pending.result() if pending else []
        new_keys = (key for key, outcome in zip(keys, known, strict=True) if not outcome)
        self.ledger.record(zip(new_keys, fresh, strict=True))
        for shard, recalled in zip(task, known, strict=True):
            outcome = recalled or fresh.pop(0)
            self._count(shard, outcome, resumed=bool(recalled))
            yield shard, outcome

    def _count(self, shard: Shard, outcome: Outcome, resumed: bool) -> None:
        for failure in outcome.failures:
            self.notices.fail(failure)
        heard_s = shard.seconds - outcome.lost_s
        self.totals.seconds += heard_s * shard.is_last_of_its_time
        self.totals.channel_seconds += heard_s * len(shard.rows)
        self.totals.resumed_channel_seconds += heard_s * len(shard.rows) * resumed
        self.totals.calls.update(call.kind for call in outcome.calls)
        self.advance(shard.seconds * len(shard.rows))


def _tasks(shards: Iterable[Shard], shard_s: int) -> Iterator[list[Shard]]:
    """Short shards travel together, since each task costs a message and a write to the ledger."""
    task: list[Shard] = []
    seconds = 0.0
    for shard in shards:
        task.append(shard)
        seconds += shard.seconds * len(shard.rows)
        if seconds >= shard_s / 8 or len(task) == _MOST_SHARDS_A_TASK:
            yield task
            task, seconds = [], 0.0
    if task:
        yield task


def _by_file(
    stream: Stream, outcomes: Iterator[tuple[Shard, Outcome]]
) -> Iterator[tuple[int, Call | None]]:
    """Each file's place in the stream with None, and then with each of its calls."""
    frames = itertools.accumulate((entry.file.frames for entry in stream[:-1]), initial=0)
    starts_s = [frame / stream[0].file.rate_hz for frame in frames]
    announced = 0
    for call in _in_order(outcomes):
        at = max(0, bisect.bisect_right(starts_s, call.start_s) - 1)
        yield from ((each, None) for each in range(announced, at + 1))
        announced = at + 1
        start_s, end_s = (round(s - starts_s[at], 4) for s in (call.start_s, call.end_s))
        yield at, replace(call, start_s=start_s, end_s=end_s)
    yield from ((each, None) for each in range(announced, len(stream)))


def _in_order(outcomes: Iterator[tuple[Shard, Outcome]]) -> Iterator[Call]:
    """One stream's calls by their starts. The next shard may hold one that starts in this one."""
    held: list[Call] = []
    for shard, outcome in outcomes:
        held += outcome.calls
        if shard.is_last_of_its_time:
            held.sort(key=lambda call: (call.start_s, call.channel, call.species, call.call))
            safe = bisect.bisect(held, shard.stop_s - HISTORY_S, key=lambda call: call.start_s)
            yield from held[:safe]
            del held[:safe]
            if shard.stop_s == float("inf"):
                return
