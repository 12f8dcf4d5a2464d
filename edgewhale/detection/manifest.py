"""`manifest.json`: what a model folder says about itself."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

FORMAT = 1
MANIFEST_FILE = "manifest.json"


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class AlertRule(Part):
    """A species is `detected` on this many calls within the window."""

    calls: int = Field(ge=1)
    window_s: float = Field(gt=0)


class CallType(Part):
    """With no `alert` rule, calls of this type raise no more than `possible`."""

    species: str
    call: str
    threshold: float = Field(gt=0, le=1)
    low_hz: float
    high_hz: float
    grade: Literal["real", "spot-checked", "simulated"]
    alert: AlertRule | None = None

    @property
    def kind(self) -> str:
        return f"{self.species}.{self.call}"


class FrontEnd(Part):
    """How audio becomes levels over the noise floor. Lengths are in samples of `rate_hz`."""

    rate_hz: int
    window: int
    hop: int
    first_bin: int
    bins: int
    floor_blocks: int
    """How far back the noise floor looks."""
    floor_detail: float
    """The share of a steady narrow line that the floor takes out, in decibels."""
    noise_over_floor: float
    """How far the mean power of steady noise stands over its floor, which is a low quantile."""

    @property
    def hop_s(self) -> float:
        return self.hop / self.rate_hz

    @property
    def bin_hz(self) -> float:
        return self.rate_hz / self.window

    @property
    def kept_bins(self) -> slice:
        return slice(self.first_bin, self.first_bin + self.bins)

    @property
    def band_hz(self) -> tuple[float, float]:
        return (self.first_bin - 0.5) * self.bin_hz, (
            self.first_bin + self.bins - 0.5
        ) * self.bin_hz


class Cascade(Part):
    """Propose, then verify. The networks take a step every four frames."""

    kind: Literal["cascade"] = "cascade"
    front_end: FrontEnd
    embedding: int
    """How many numbers the proposer describes a step with."""
    widths: tuple[int, int, int]
    """The channels of the verifier's three stages."""
    proposer_steps: int
    trail_steps: int
    patch_frames: int
    delay_steps: int
    """How long after the moment that it describes a proposal is verified."""
    flush_steps: int
    """How much silence the end of a stream is followed with, so that its last call is verified."""
    gate: float
    """A proposal weaker than this scales its call's score down in proportion."""


class BlockClassifier(Part):
    """Vickers et al.: two-second blocks go through any denoiser, then a classifier."""

    kind: Literal["block-classifier"] = "block-classifier"
    hop_s: float = Field(default=0.5, ge=0.01, le=2)
    denoiser: Literal["log", "linear"] | None = None
    """Which power the denoiser reads."""


class BlockRcnn(Part):
    """Thomas et al.: five-second blocks go through an R-CNN."""

    kind: Literal["block-rcnn"] = "block-rcnn"
    hop_s: float = Field(default=1.0, ge=0.01, le=2)


Design = Annotated[Cascade | BlockClassifier | BlockRcnn, Field(discriminator="kind")]
_NETWORKS: dict[str, tuple[str, ...]] = {
    "cascade": ("proposer", "verifier"),
    "block-classifier": ("classifier",),
    "block-rcnn": ("rcnn",),
}


class Manifest(Part):
    format: Literal[1] = 1
    name: str
    summary: str
    terms: str
    sources: tuple[str, ...] = ()
    rate_hz: int
    """The rate that the model works at."""
    min_rate_hz: int
    """The slowest source whose band covers its calls."""
    calls: tuple[CallType, ...]
    design: Design
    files: dict[str, str] = {}
    """The SHA-256 of each ONNX file."""

    def unlisted(self) -> list[str]:
        """The files that the design runs and `files` leaves out."""
        needed = _NETWORKS[self.design.kind]
        if isinstance(self.design, BlockClassifier) and self.design.denoiser:
            needed = (*needed, "denoiser")
        return [f"{name}.onnx" for name in needed if f"{name}.onnx" not in self.files]
