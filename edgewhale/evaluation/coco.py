"""Average precision of time-frequency boxes, as pycocotools works it out for pictures."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from edgewhale.annotations.labels import Label
from edgewhale.detection.call import Call


@dataclass(frozen=True, slots=True)
class BoxPrecision:
    boxes: int
    at_half: float
    """AP@.5: a detection is right when it shares half of its union with a label."""
    mean: float
    """AP@[.5:.95]: the mean over ten ever stricter overlaps."""
    recall_at_half: float
    recall_mean: float


def box_precision(
    scenes: Sequence[tuple[Sequence[Label], Sequence[Call]]],
) -> dict[str, BoxPrecision]:
    """For each labelled species. A scene is one channel's labels and detections."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    species = sorted({label.species for labels, _ in scenes for label in labels if label.sure})
    if not species:
        return {}

    def data_set(boxes: list[tuple[int, Label | Call]]) -> Any:
        coco = COCO()
        coco.dataset = {
            "images": [{"id": scene} for scene in range(len(scenes))],
            "categories": [{"id": category} for category in range(len(species))],
            "annotations": [
                # pycocotools takes an id of 0 to mean "unmatched".
                {"id": number, "image_id": scene, "category_id": species.index(box.species)}
                | _fields(box)
                for number, (scene, box) in enumerate(boxes, 1)
                if box.species in species
            ],
        }
        coco.createIndex()
        return coco

    with contextlib.redirect_stdout(io.StringIO()):
        truth = data_set([(at, box) for at, (labels, _) in enumerate(scenes) for box in labels])
        found = data_set([(at, box) for at, (_, calls) in enumerate(scenes) for box in calls])
        judge = COCOeval(truth, found, "bbox")
        judge.params.areaRng, judge.params.areaRngLbl = [[0, float("inf")]], ["all"]
        judge.params.maxDets = [max(1, *(len(calls) for _, calls in scenes))]
        judge.evaluate()
        judge.accumulate()
    precision = judge.eval["precision"]  # (overlaps, recalls, categories, areas, limits)
    recall = judge.eval["recall"]  # (overlaps, categories, areas, limits)
    sure = [label.species for labels, _ in scenes for label in labels if label.sure]
    return {
        name: BoxPrecision(
            boxes=sure.count(name),
            at_half=float(precision[0, :, at].mean()),
            mean=float(precision[:, :, at].mean()),
            recall_at_half=float(recall[0, at].mean()),
            recall_mean=float(recall[:, at].mean()),
        )
        for at, name in enumerate(species)
    }


def _fields(box: Label | Call) -> dict[str, Any]:
    length_s, band_hz = box.end_s - box.start_s, box.high_hz - box.low_hz
    fields = {"bbox": [box.start_s, box.low_hz, length_s, band_hz], "area": length_s * band_hz}
    if isinstance(box, Call):
        return fields | {"score": box.score}
    return fields | {"iscrowd": int(not box.sure)}
