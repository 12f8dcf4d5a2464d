"""What to give up, and in what order, when live audio comes faster than it can be analysed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

BEHIND_S = 1.5
"""A backlog that keeping up never makes, since it is three of the detectors' blocks."""

_STEP_S = 1.0
_FIRST_CALM_S = 20.0
_LONGEST_CALM_S = 600.0


@dataclass(frozen=True, slots=True)
class Shed:
    console: bool = False
    models: frozenset[str] = frozenset()


class Shedder:
    """Console work goes first, then models from the end of the list. The first model stays.

    Work comes back a step at a time after a calm spell, which doubles when that was too soon.
    """

    def __init__(self, models: Sequence[str]) -> None:
        kept_counts = range(len(models), 0, -1)
        self._steps = [Shed(), *(Shed(True, frozenset(models[kept:])) for kept in kept_counts)]
        self._step = 0
        self._calm_s = _FIRST_CALM_S
        self._behind_at_s = self._judged_at_s = self._restored_at_s = -math.inf
        self._judged_backlog_s = 0.0

    @property
    def shed(self) -> Shed:
        return self._steps[self._step]

    def update(self, backlog_s: float, now_s: float) -> bool:
        """Whether `shed` has changed."""
        before = self._step
        if backlog_s > BEHIND_S:
            self._fall_behind(backlog_s, now_s)
        else:
            self._judged_backlog_s = 0.0
            if self._step and now_s - max(self._behind_at_s, self._restored_at_s) > self._calm_s:
                self._step -= 1
                self._restored_at_s = now_s
        return self._step != before

    def _fall_behind(self, backlog_s: float, now_s: float) -> None:
        if now_s - self._behind_at_s > _LONGEST_CALM_S * 2:
            self._calm_s = _FIRST_CALM_S
        elif self._behind_at_s < self._restored_at_s > now_s - self._calm_s:
            self._calm_s = min(2 * self._calm_s, _LONGEST_CALM_S)
        self._behind_at_s = now_s
        if now_s - self._judged_at_s >= _STEP_S:
            # A backlog that is already shrinking costs no species.
            if backlog_s >= self._judged_backlog_s:
                self._step = min(self._step + 1, len(self._steps) - 1)
            self._judged_at_s, self._judged_backlog_s = now_s, backlog_s
