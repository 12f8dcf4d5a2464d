"""Whether fine-tuning helped, by audio that it never heard."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edgewhale.annotations.labels import Recording
from edgewhale.errors import UsageError
from edgewhale.evaluation.scores import Score
from edgewhale.evaluation.text import aligned

_HELD_OUT_SHARE = 0.25


@dataclass(frozen=True, slots=True)
class Comparison:
    held_out: Sequence[Recording]
    before: Sequence[Score]
    after: Sequence[Score]

    @property
    def is_worse(self) -> bool:
        """More errors in all, or fewer calls found of any type."""
        pairs = list(zip(self.before, self.after, strict=True))
        more_errors = sum(new.errors - old.errors for old, new in pairs) > 0
        return more_errors or any(new.found < old.found for old, new in pairs)

    def lines(self) -> Iterator[str]:
        minutes = sum(recording.seconds for recording in self.held_out) / 60
        yield f"Held out from training: {minutes:.1f} minutes, in {len(self.held_out)} file(s)"
        rows = [["call", "labelled", "found before", "after", "false before", "after"]]
        for old, new in zip(self.before, self.after, strict=True):
            counts = old.found, new.found, len(old.false_alarms), len(new.false_alarms)
            rows.append([old.kind, str(len(old.labelled)), *map(str, counts)])
        yield from aligned(rows)
        before, after = (sum(s.errors for s in scores) for scores in (self.before, self.after))
        if self.is_worse:
            yield "The new model is WORSE: it finds fewer calls or makes more errors."
        elif after < before:
            yield f"The new model is better: {after} errors, down from {before}."
        else:
            yield f"The new model is no better and no worse: {after} errors."
        if not any(score.labelled for score in self.before):
            yield "The held-out audio has no labelled call, so a loss of recall would not show."


def hold_out(recordings: Sequence[Recording], seed: int) -> tuple[list[Recording], list[Recording]]:
    """Those to train on and those to test on. Groups with calls and without are shared evenly."""
    seconds: defaultdict[str, float] = defaultdict(float)
    for recording in recordings:
        seconds[recording.group] += recording.seconds
    groups = sorted(seconds)
    if len(groups) < 2:
        raise UsageError(
            "fine-tuning needs at least two recordings, or verdicts from two different quarters "
            "of an hour, so that one can be held out to check the result"
        )
    with_calls = {r.group for r in recordings if any(label.sure for label in r.calls)}
    shuffled = [groups[n] for n in np.random.default_rng(seed).permutation(len(groups))]
    held: set[str] = set()
    for has_calls in (True, False):
        alike = [group for group in shuffled if (group in with_calls) == has_calls]
        room_s = _HELD_OUT_SHARE * sum(seconds[group] for group in alike)
        if len(alike) > 1 and min(seconds[group] for group in alike) > room_s:
            held.add(min(alike, key=seconds.__getitem__))
        for group in alike:
            if seconds[group] <= room_s:
                held.add(group)
                room_s -= seconds[group]
    held = held or set(groups) - with_calls
    return [r for r in recordings if r.group not in held], [
        r for r in recordings if r.group in held
    ]
