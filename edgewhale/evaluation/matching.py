"""Which detection answers which label."""

import bisect
from collections.abc import Sequence

from edgewhale.annotations.labels import Label
from edgewhale.detection.call import Call

TOLERANCE_S = 0.5


def match(
    labels: Sequence[Label], calls: Sequence[Call]
) -> tuple[list[tuple[Label, Call | None]], list[Call]]:
    """Each sure label with its detection, if any, and the detections that answer nothing.

    A detection can answer a label when its centre is within `TOLERANCE_S` of it. The highest
    scores choose first, so the outcome above a threshold doesn't depend on what lies below it.
    A second detection of one call answers nothing; one on an unsure label is left out.
    """
    labels = sorted(labels, key=lambda label: label.start_s)
    starts = [label.start_s for label in labels]
    longest_s = max((label.end_s - label.start_s for label in labels), default=0)
    answers: dict[int, Call] = {}
    unmatched = []
    for call in sorted(calls, key=lambda call: -call.score):
        centre_s = _centre_s(call)
        first = bisect.bisect_left(starts, centre_s - TOLERANCE_S - longest_s)
        last = bisect.bisect_right(starts, centre_s + TOLERANCE_S)
        near = [at for at in range(first, last) if centre_s <= labels[at].end_s + TOLERANCE_S]
        if free := [at for at in near if labels[at].sure and at not in answers]:
            _, nearest = min((abs(_centre_s(labels[at]) - centre_s), at) for at in free)
            answers[nearest] = call
        elif all(labels[at].sure for at in near):
            unmatched.append(call)
    return [(label, answers.get(at)) for at, label in enumerate(labels) if label.sure], unmatched


def _centre_s(box: Label | Call) -> float:
    return (box.start_s + box.end_s) / 2
