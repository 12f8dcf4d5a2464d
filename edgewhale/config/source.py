"""The `[[source]]` tables: where audio comes from."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from edgewhale.config.base import ConfigPath, Section
from edgewhale.messages.base import Origin

MOST_CHANNELS = 16_384
_MOST_SAMPLES_A_SECOND = 50_000_000

PcmFormat = Literal["s16le", "s24le", "s32le", "f32le", "f64le", "s16be", "s24be", "s32be", "f32be"]
Rate = Annotated[int, Field(ge=250, le=768_000)]
ChannelCount = Annotated[int, Field(ge=1, le=MOST_CHANNELS)]
Speed = Annotated[float, Field(ge=0, allow_inf_nan=True)]
"""Times real time; 0 or `inf` is as fast as the audio can be analysed."""


class _Source(Section):
    name: str = Field(min_length=1, max_length=64)
    use_channels: tuple[ChannelCount, ...] | None = Field(None, min_length=1)
    dead_below_dbfs: float | None = Field(None, lt=0)
    sensitivity_db: float | None = Field(None, lt=0)
    """Of the hydrophone and everything after it, in dB re full scale per µPa."""

    def chosen(self, channels: int) -> tuple[int, ...]:
        """The numbers, from 1, of the channels to listen to out of this many."""
        chosen = tuple(sorted(set(self.use_channels or range(1, channels + 1))))
        if chosen[-1] > channels:
            raise ValueError(f"use_channels names channel {chosen[-1]}, but there are {channels}")
        return chosen


class _Counted(_Source):
    channels: ChannelCount = 1

    @model_validator(mode="after")
    def _chosen_channels_exist(self) -> Self:
        self.chosen(self.channels)
        return self


class _Sampled(_Counted):
    rate_hz: Rate

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.rate_hz * self.channels > _MOST_SAMPLES_A_SECOND:
            raise ValueError(
                f"rate_hz times channels is over {_MOST_SAMPLES_A_SECOND:,}; lower one of them"
            )
        return self


class DeviceConfig(_Sampled):
    origin: ClassVar[Origin] = "live"
    kind: Literal["device"]
    device: str = Field(pattern=r"\S")
    rate_hz: Rate = 48_000


class PipeConfig(_Sampled):
    """Raw interleaved samples, which carry no header to check `rate_hz` or `channels` against."""

    origin: ClassVar[Origin] = "live"
    kind: Literal["pipe"]
    format: PcmFormat = "s16le"
    path: ConfigPath | None = None
    command: Annotated[str | tuple[str, ...], Field(min_length=1)] | None = None
    reopen: bool = False
    when_behind: Literal["wait", "shed"] = "wait"

    @property
    def reads_stdin(self) -> bool:
        return self.path is None and self.command is None

    @model_validator(mode="after")
    def _has_one_input(self) -> Self:
        if self.path is not None and self.command is not None:
            raise ValueError("give path or command, not both")
        if self.reopen and self.reads_stdin:
            raise ValueError("standard input can't be reopened; give path or command")
        return self


class FileConfig(_Source):
    origin: ClassVar[Origin] = "file"
    kind: Literal["file"]
    path: ConfigPath
    speed: Speed = 1.0


class SimulatedConfig(_Counted):
    origin: ClassVar[Origin] = "simulated"
    kind: Literal["simulated"]
    speed: Speed = 1.0
    seed: int = Field(0, ge=0)
    seconds: float | None = Field(None, gt=0)


SourceConfig = Annotated[
    DeviceConfig | PipeConfig | FileConfig | SimulatedConfig, Field(discriminator="kind")
]
