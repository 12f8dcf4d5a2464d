"""What a watch acts on: alerts, effort, verdicts, and the evidence for them."""

from typing import Literal

from pydantic import ConfigDict, Field

from edgewhale.messages.base import Measured, Message, Part, Seconds, StoredMessage, Utc

Coverage = Literal["ok", "warming", "masked", "unsupported", "shed", "deaf"]
Level = Literal["possible", "detected", "confirmed", "expired"]
NoiseUnit = Literal["dBFS", "dB re 1 uPa"]


class Position(Part):
    """Where the node was, not the whale. `age_s` is null for a position fixed in the config."""

    lat: float
    lon: float
    age_s: float | None = None


class Alert(StoredMessage):
    """Sent at each change of level. `expired` says that calls stopped, not that whales left."""

    type: Literal["alert"] = "alert"
    id: str
    species: str
    level: Level
    since: Utc
    last_call: Utc
    calls: list[int]
    reason: str
    position: Position | None = None

    @property
    def topic(self) -> str:
        return f"alert.{self.species}"


class AlertState(Part):
    """One species, now. `level` is null until its first alert."""

    level: Level | None = None
    id: str | None = None
    since: Utc | None = None
    last_call: Utc | None = None
    call_count: int = 0
    quiet_listened_s: Seconds = 0
    continuous_listening_s: Seconds = 0


class ChannelTally(Part):
    """`calls` is keyed like `right.upcall`, and `seconds` by species and then by coverage."""

    source: str
    channel: int
    calls: dict[str, int] = Field(default_factory=dict)
    seconds: dict[str, dict[Coverage | str, float]]
    noise_db: Measured | None = None
    noise_unit: NoiseUnit = "dBFS"


class Tally(StoredMessage):
    """A quarter of an hour, or the part of one in which the daemon ran. Tallies add up."""

    type: Literal["tally"] = "tally"
    start: Utc
    end: Utc
    channels: list[ChannelTally]
    position: Position | None = None


class Verdict(StoredMessage):
    """A person's ruling on the detection at (`of_journal`, `of`). The latest one stands."""

    type: Literal["verdict"] = "verdict"
    of: int
    of_journal: str = ""
    verdict: Literal["confirmed", "rejected"]
    by: str
    time: Utc | None = None


class _Binary(Part):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class Spectrogram(Message, _Binary):
    """Columns `step_s` apart from `start`, each of `rows` bytes from `low_hz` up to `high_hz`.

    The rows are evenly spaced in pitch. A byte `b` is `floor_db + b * step_db` dBFS per hertz.
    """

    type: Literal["spectrogram"] = "spectrogram"
    source: str
    channel: int
    start: Utc
    step_s: float
    rows: int
    low_hz: float
    high_hz: float
    floor_db: float
    step_db: float
    levels: bytes


class Lease(Part):
    """The reply to a `spectrogram` request: the channels that will be sent, and for how long."""

    source: str
    channels: list[int]
    lease_s: float


class Clip(_Binary):
    """The audio around a detection, as a mono WAV file whose first sample is at `start`."""

    journal: str
    of: int
    start: Utc
    rate_hz: int
    wav: bytes
