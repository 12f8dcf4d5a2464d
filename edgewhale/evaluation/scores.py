"""A model's record on labelled recordings, for one type of call."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from edgewhale.annotations.labels import Recording
from edgewhale.audio.files import open_audio
from edgewhale.detection.call import Call
from edgewhale.detection.files import calls_in
from edgewhale.detection.models import Model
from edgewhale.evaluation import statistics
from edgewhale.evaluation.matching import match

LOWEST_SCORE = 0.01
"""Detections are gathered down to this score, so that one pass serves every threshold."""


class Trial(NamedTuple):
    recording: Recording
    calls: Sequence[Call]


@dataclass(frozen=True, slots=True)
class Event:
    """A labelled call with its detection's score (None if it has none), or a false detection."""

    recording: Recording
    kind: str
    start_s: float
    end_s: float
    score: float | None

    @property
    def path(self) -> Path:
        return self.recording.path

    def reaches(self, threshold: float) -> bool:
        return self.score is not None and self.score >= threshold

    def as_json(self) -> dict[str, Any]:
        times = {"start_s": round(self.start_s, 2), "end_s": round(self.end_s, 2)}
        where = {"file": str(self.path), "channel": self.recording.channel}
        return {**where, **times, "score": self.score}


class Point(NamedTuple):
    threshold: float
    found: int
    false_alarms: int


@dataclass(frozen=True, slots=True)
class Score:
    """Recall counts every sure label. The rest count only the `hours` that list every call."""

    kind: str
    audio: str
    threshold: float
    hours: float
    labelled: tuple[Event, ...]
    unmatched: tuple[Event, ...]

    @property
    def misses(self) -> list[Event]:
        """The worst first."""
        missed = (event for event in self.labelled if not event.reaches(self.threshold))
        return sorted(missed, key=lambda event: event.score or 0)

    @property
    def false_alarms(self) -> list[Event]:
        """The worst first."""
        false = (event for event in self.unmatched if event.reaches(self.threshold))
        return sorted(false, key=lambda event: -(event.score or 0))

    @property
    def found(self) -> int:
        return len(self.labelled) - len(self.misses)

    @property
    def errors(self) -> int:
        return len(self.misses) + len(self.false_alarms)

    @property
    def recall(self) -> float | None:
        return self.found / len(self.labelled) if self.labelled else None

    @property
    def false_per_hour(self) -> float | None:
        return len(self.false_alarms) / self.hours if self.hours else None

    @property
    def average_precision(self) -> float | None:
        judged = self._judged()
        if not judged:
            return None
        return statistics.average_precision(_scores(judged), _scores(self.unmatched), len(judged))

    def curve(self) -> list[Point]:
        """What each threshold would give, from the lowest to one above every false detection."""
        hits, false = _scores(self.labelled), _scores(self.unmatched)
        above_false = (min(math.floor(score * 1e4 + 1) / 1e4, 1.0) for score in false)
        below_hits = (math.floor(score * 1e4) / 1e4 for score in hits)
        thresholds = sorted({LOWEST_SCORE, self.threshold, *below_hits, *above_false})
        counts = (statistics.at_least(scores, thresholds) for scores in (hits, false))
        return [Point(*point) for point in zip(thresholds, *counts, strict=True)]

    def point_for(self, false_per_hour: float) -> Point | None:
        """The most calls found within a false-alarm rate, with no false alarm to spare."""
        allowed = false_per_hour * self.hours
        within = [point for point in self.curve() if point.false_alarms <= allowed]
        if not (within and self.hours):
            return None
        best = max(within, key=lambda point: (point.found, -point.false_alarms))
        # Of the thresholds that do equally well here, the middle one is safest on other audio.
        equal = [point.threshold for point in within if point[1:] == best[1:]]
        return best._replace(threshold=round((equal[0] + equal[-1]) / 2, 4))

    def as_json(self, worst: int = 0) -> dict[str, Any]:
        false, judged = len(self.false_alarms), self._judged()
        right = sum(event.reaches(self.threshold) for event in judged)
        return {
            "kind": self.kind,
            "audio": self.audio,
            "threshold": self.threshold,
            "recall": share(self.found, len(self.labelled)),
            "precision": share(right, right + false) if judged else None,
            "average_precision": self.average_precision,
            "false_alarms": rate(false, self.hours),
            "worst_misses": [event.as_json() for event in self.misses[:worst]],
            "worst_false_alarms": [event.as_json() for event in self.false_alarms[:worst]],
        }

    def _judged(self) -> list[Event]:
        return [event for event in self.labelled if event.recording.lists_every(event.kind)]


def share(count: int, total: int) -> dict[str, Any] | None:
    if not total:
        return None
    low, high = statistics.share_interval(count, total)
    return {"value": count / total, "count": count, "of": total, "low": low, "high": high}


def rate(count: int, hours: float) -> dict[str, Any] | None:
    if not hours:
        return None
    at_most = statistics.count_upper_bound(count) / hours
    return {"per_hour": count / hours, "count": count, "hours": hours, "at_most": at_most}


def run_trials(model: Model, recordings: Iterable[Recording]) -> list[Trial]:
    """Recordings sampled too slowly for the model are left out."""
    lowest = min(LOWEST_SCORE, *(each.threshold for each in model.manifest.calls))
    trials = []
    for recording in recordings:
        if model.supports(recording.rate_hz):
            row = slice(recording.channel - 1, recording.channel)
            chunks = open_audio(recording.path).chunks(rows=row)
            trials.append(Trial(recording, calls_in(chunks, [model], recording.rate_hz, 1, lowest)))
    return trials


def score_trials(trials: Iterable[Trial], kind: str, threshold: float, audio: str = "all") -> Score:
    labelled: list[Event] = []
    unmatched: list[Event] = []
    seconds = 0.0
    for recording, calls in trials:
        pairs, extra = match(
            [label for label in recording.calls if label.kind == kind],
            [call for call in calls if call.kind == kind],
        )
        labelled += (
            Event(recording, kind, label.start_s, label.end_s, call.score if call else None)
            for label, call in pairs
        )
        if recording.lists_every(kind):
            seconds += recording.seconds
            unmatched += (Event(recording, kind, c.start_s, c.end_s, c.score) for c in extra)
    return Score(kind, audio, threshold, seconds / 3600, tuple(labelled), tuple(unmatched))


def score_model(model: Model, recordings: Iterable[Recording]) -> list[Score]:
    """A score for each of the model's call types, at its own threshold."""
    trials = run_trials(model, recordings)
    return [score_trials(trials, each.kind, each.threshold) for each in model.manifest.calls]


def _scores(events: Iterable[Event]) -> list[float]:
    return [event.score for event in events if event.score is not None]
