"""One event for each call, decided without waiting for what comes next."""

from collections import defaultdict

from edgewhale.detection.call import Call

_MEMORY_S = 30


class Merger:
    """Drops a call that repeats an earlier one which was stronger, or strong enough to report.

    So the calls that pass a model's own threshold are the same at any lower `--min-score`.
    """

    def __init__(self, thresholds: dict[tuple[str, str], float]) -> None:
        self._thresholds = thresholds
        self._recent: defaultdict[int, list[Call]] = defaultdict(list)

    def is_new(self, call: Call) -> bool:
        recent = [
            seen for seen in self._recent[call.channel] if seen.end_s > call.end_s - _MEMORY_S
        ]
        self._recent[call.channel] = [*recent, call]
        return not any(
            seen.end_s > call.start_s
            and seen.score >= min(call.score, self._thresholds[seen.species, seen.call])
            and _same_sound(seen, call)
            for seen in recent
        )


def _same_sound(a: Call, b: Call) -> bool:
    seconds = max(0.0, min(a.end_s, b.end_s) - max(a.start_s, b.start_s))
    if (a.species, a.call) == (b.species, b.call):
        return seconds > 0.55 * min(a.end_s - a.start_s, b.end_s - b.start_s)
    shared = seconds * max(0.0, min(a.high_hz, b.high_hz) - max(a.low_hz, b.low_hz))
    return shared > 0.4 * max((c.end_s - c.start_s) * (c.high_hz - c.low_hz) for c in (a, b))
