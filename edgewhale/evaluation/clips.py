"""Two-second clips, each judged alone by its best upcall score."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgewhale.annotations.corpus import Clip
from edgewhale.audio.files import open_audio
from edgewhale.detection.files import calls_in
from edgewhale.detection.models import Model
from edgewhale.evaluation.scores import share
from edgewhale.evaluation.statistics import area_under_curve

_BATCH = 128


@dataclass(frozen=True, slots=True)
class ClipScore:
    threshold: float
    upcalls: dict[Clip, float]
    others: dict[Clip, float]

    @property
    def auc(self) -> float:
        return area_under_curve(list(self.upcalls.values()), list(self.others.values()))

    def as_json(self, worst: int = 0) -> dict[str, Any]:
        missed = sorted((s, c.path) for c, s in self.upcalls.items() if s < self.threshold)
        false = sorted((s, c.path) for c, s in self.others.items() if s >= self.threshold)[::-1]
        return {
            "auc": self.auc,
            "recall": share(len(self.upcalls) - len(missed), len(self.upcalls)),
            "false_share": share(len(false), len(self.others)),
            "worst_misses": [{"file": str(path), "score": s} for s, path in missed[:worst]],
            "worst_false_alarms": [{"file": str(path), "score": s} for s, path in false[:worst]],
        }


def score_clips(model: Model, clips: Sequence[Clip], threshold: float) -> ClipScore:
    """Clips of one shape go through together as channels. One with no detection scores 0."""
    alike = defaultdict(list)
    for clip in clips:
        file = open_audio(clip.path)
        alike[file.rate_hz, file.frames].append((clip, file))
    best = dict.fromkeys(clips, 0.0)
    for (rate_hz, _), group in alike.items():
        for at in range(0, len(group), _BATCH):
            batch = group[at : at + _BATCH]
            samples = np.stack([file.read()[0] for _, file in batch])
            for call in calls_in([samples], [model], rate_hz, len(batch), min_score=0.0):
                if (call.species, call.call) == ("right", "upcall"):
                    clip = batch[call.channel - 1][0]
                    best[clip] = max(best[clip], call.score)
    return ClipScore(
        threshold,
        {clip: score for clip, score in best.items() if clip.upcall},
        {clip: score for clip, score in best.items() if not clip.upcall},
    )
