"""What a detector finds."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Call:
    """One call on one channel. Channels count from 1, and times from the first sample fed."""

    channel: int
    species: str
    call: str
    score: float
    start_s: float
    end_s: float
    low_hz: float
    high_hz: float
    snr_db: float
    model: str

    @property
    def kind(self) -> str:
        return f"{self.species}.{self.call}"
