"""Everything that was measured of one model."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any

from edgewhale.evaluation.clips import ClipScore
from edgewhale.evaluation.coco import BoxPrecision
from edgewhale.evaluation.scores import Score, rate, share


@dataclass(slots=True)
class Report:
    model: str
    audio: str
    scores: list[Score]
    clips: ClipScore | None = None
    boxes: dict[str, BoxPrecision] = field(default_factory=dict)
    """By species, on simulated scenes."""
    notes: list[str] = field(default_factory=list)

    def score(self, kind: str, audio: str = "all") -> Score:
        return next(each for each in self.scores if (each.kind, each.audio) == (kind, audio))

    def as_json(self, worst: int = 0, false_per_hour: float | None = None) -> dict[str, Any]:
        wanted = [] if false_per_hour is None else [s for s in self.scores if s.audio == "all"]
        return {
            "model": self.model,
            "audio": self.audio,
            "events": [score.as_json(worst) for score in self.scores],
            "recall_by_species": self._recall_by_species(),
            "clips": self.clips and self.clips.as_json(worst),
            "simulated_boxes": {species: asdict(each) for species, each in self.boxes.items()},
            "suggestions": [_suggestion(score, false_per_hour or 0) for score in wanted],
            "notes": self.notes,
        }

    def _recall_by_species(self) -> dict[str, Any]:
        """For each species that has labels of more than one type."""
        types = defaultdict(list)
        for score in self.scores:
            if score.audio == "all" and score.labelled:
                types[score.kind.partition(".")[0]].append(score)
        return {
            species: share(sum(s.found for s in scores), sum(len(s.labelled) for s in scores))
            for species, scores in types.items()
            if len(scores) > 1
        }


def _suggestion(score: Score, false_per_hour: float) -> dict[str, Any]:
    point = score.point_for(false_per_hour)
    return {
        "kind": score.kind,
        "wanted_per_hour": false_per_hour,
        "threshold": point and point.threshold,
        "recall": point and share(point.found, len(score.labelled)),
        "false_alarms": point and rate(point.false_alarms, score.hours),
    }
