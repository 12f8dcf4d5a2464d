"""The config's tables for alerts, masking, evidence, position and satellite packets."""

from typing import Annotated, Literal

from pydantic import Field

from edgewhale.config.base import ConfigPath, Section

Port = Annotated[int, Field(ge=1, le=65535)]


class RuleConfig(Section):
    """`calls` of one type, such as `right.upcall`, within `window_s` make a `detected` alert."""

    call: str
    calls: int = Field(ge=1, le=100)
    window_s: float = Field(gt=0)


class AlertsConfig(Section):
    rule: tuple[RuleConfig, ...] = ()
    """Each replaces the model's own rule for its call type."""
    possible_only: tuple[str, ...] = ()
    possible_quiet_s: float = Field(default=900, gt=0)
    quiet_s: float = Field(default=1800, gt=0)
    same_call_s: float = Field(default=1.0, ge=0, le=30)
    """The time that sound takes to cross the array."""
    each_channel: bool = False
    """Whether one channel alone meets a rule however many there are, at a cost in false alerts."""


class MaskingConfig(Section):
    rise_db: float = Field(default=10, gt=0)
    """How far a species' band may stand above its usual level."""
    above_db: dict[str, float] = Field(default_factory=dict)
    """A ceiling for each species' band, in the channels' own unit."""


class EvidenceConfig(Section):
    quota_mb: float = Field(default=500, ge=0)


class FixedPosition(Section):
    kind: Literal["fixed"]
    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)


class Receiver(Section):
    max_age_s: float = Field(default=60, gt=0)


class SerialPosition(Receiver):
    kind: Literal["serial"]
    device: ConfigPath
    baud: int = Field(default=4800, gt=0)


class UdpPosition(Receiver):
    kind: Literal["udp"]
    host: str = "127.0.0.1"
    port: Port = 10110


class GpsdPosition(Receiver):
    kind: Literal["gpsd"]
    host: str = "127.0.0.1"
    port: Port = 2947


ReceiverConfig = SerialPosition | UdpPosition | GpsdPosition
PositionConfig = Annotated[FixedPosition | ReceiverConfig, Field(discriminator="kind")]


class SatelliteConfig(Section):
    outbox: ConfigPath
    bytes_per_hour: int = Field(default=2000, ge=340)
    packet_bytes: int = Field(default=340, ge=200, le=340)


class MitigationConfig(Section):
    alerts: AlertsConfig = AlertsConfig()
    masking: MaskingConfig = MaskingConfig()
    evidence: EvidenceConfig = EvidenceConfig()
    position: PositionConfig | None = None
    satellite: SatelliteConfig | None = None
