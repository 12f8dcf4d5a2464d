"""Labelled calls and the recordings that hold them, whoever labelled them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Label:
    """A labelled call, with NaN for frequencies that its table doesn't give.

    One that is not `sure` counts neither as a hit nor as a miss.
    """

    species: str
    call: str
    start_s: float
    end_s: float
    low_hz: float
    high_hz: float
    sure: bool = True

    @property
    def kind(self) -> str:
        return f"{self.species}.{self.call}"


@dataclass(frozen=True, slots=True)
class Recording:
    """One channel of a file. `complete_for` names the species or kinds that `calls` has all of."""

    path: Path
    split: str
    group: str
    seconds: float
    rate_hz: int
    content: str
    complete_for: frozenset[str]
    source: str
    calls: tuple[Label, ...]
    channel: int = 1

    def lists_every(self, kind: str) -> bool:
        """Whether the unlabelled audio is known to hold no call of this kind."""
        if kind in self.complete_for:
            return True
        if kind == "right.gunshot":
            return self.complete_for >= {"right", "fin", "sei", "blue"}
        return kind.partition(".")[0] in self.complete_for
