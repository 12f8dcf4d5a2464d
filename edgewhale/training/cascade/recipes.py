"""What each default model is, and how it is taught."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from edgewhale.detection.manifest import AlertRule, CallType, Cascade, FrontEnd, Manifest

NON_COMMERCIAL = frozenset({"cape-cod", "noisex"})
_BOUTS_WITHOUT_CLIPS = 1.5


@dataclass(frozen=True, slots=True)
class Lesson:
    """How one type of call is taught."""

    typical_s: float
    faintest_db: float
    """The least energy of a simulated call, over the noise in one hertz."""
    chance: float
    """The share of scenes that get a bout of simulated calls."""
    pause_s: tuple[float, float]
    slack_s: float
    """How far from its moment a call may be proposed."""
    steady: bool = False
    """Whether a bout keeps a beat."""
    before_end_s: float = 0.7
    """A call's moment is its centre, or this long before its end if that is later."""
    early_odds: float = 0.0
    """The log of how much likelier a call is in a scene's first seconds than later on."""

    def moment_s(self, start_s: float, end_s: float) -> float:
        return max((start_s + end_s) / 2, end_s - self.before_end_s)


LESSONS = {
    "right.upcall": Lesson(1.25, 16, 0.3, (0.95, 25), 0.2, early_odds=1.1),
    "right.gunshot": Lesson(0.95, 25, 0.12, (4, 60), 0.2),
    "fin.pulse": Lesson(1.3, 16.5, 0.4, (7, 26), 0.35, steady=True),
    "fin.downsweep": Lesson(1.2, 18, 0.22, (4, 50), 0.35),
    "sei.downsweep": Lesson(1.7, 17.5, 0.3, (3, 40), 0.35),
    "blue.downsweep": Lesson(3.2, 19, 0.35, (7, 50), 0.5),
    "blue.tonal": Lesson(14, 19.5, 0.5, (28, 70), 1.0, before_end_s=-1.0),
}


@dataclass(frozen=True, slots=True)
class Recipe:
    manifest: Manifest
    steps: int
    without: frozenset[str] = frozenset()
    """Sources or groups of recordings that training leaves out."""
    splits: tuple[str, ...] = ("train", "val")
    strip_frames: int = 4096
    """How much audio one step of training sees."""
    scene_s: tuple[float, float] = (8, 60)
    real_call_share: float = 0.05
    """The share of scenes that are cut around a labelled call in a long recording."""
    bouts: float = 1.0
    """Scales how often its own calls are simulated. It needs more where it has no clips."""
    rate: float = 4e-3
    decay: float = 0.05
    adam: bool = False
    seed: int = 0

    @property
    def design(self) -> Cascade:
        assert isinstance(self.manifest.design, Cascade)
        return self.manifest.design

    @property
    def kinds(self) -> list[str]:
        return [call.kind for call in self.manifest.calls]

    @property
    def low_band(self) -> bool:
        """Whether the calls lie under 100 Hz, where other sounds mislead than among upcalls."""
        return "right.upcall" not in self.kinds


def _call(kind: str, band_hz: tuple[float, float], **rest: object) -> CallType:
    species, call = kind.split(".")
    fields = {"species": species, "call": call, "low_hz": band_hz[0], "high_hz": band_hz[1]}
    return CallType.model_validate(fields | rest)


def _within_15_minutes(calls: int) -> AlertRule:
    return AlertRule(calls=calls, window_s=900)


def terms_of(sources: Collection[str]) -> str:
    if barred := sorted(NON_COMMERCIAL.intersection(sources)):
        return f"Non-profit use, by the terms of its training audio from {' and '.join(barred)}."
    return (
        "Apache-2.0. No source of its training audio bars commercial use; several state no terms."
    )


_RIGHT_WHALE = Manifest(
    name="right-whale",
    summary="North Atlantic right whale upcalls and gunshots",
    terms=terms_of(NON_COMMERCIAL),
    rate_hz=1000,
    min_rate_hz=800,
    calls=(
        _call("right.upcall", (50, 350), threshold=0.7, grade="real", alert=_within_15_minutes(3)),
        _call("right.gunshot", (40, 410), threshold=0.85, grade="simulated"),
    ),
    design=Cascade(
        front_end=FrontEnd(
            rate_hz=1000,
            window=256,
            hop=64,
            first_bin=10,
            bins=96,
            floor_blocks=24,
            floor_detail=1.0,
            noise_over_floor=1.4,
        ),
        embedding=32,
        widths=(32, 64, 96),
        proposer_steps=6,
        trail_steps=112,
        patch_frames=32,
        delay_steps=3,
        flush_steps=5,
        gate=0.2,
    ),
)

_BALEEN = Manifest(
    name="baleen",
    summary="Fin, sei and blue whale calls",
    terms=terms_of([]),
    rate_hz=250,
    min_rate_hz=250,
    calls=(
        _call(
            "fin.pulse",
            (14, 32),
            threshold=0.9,
            grade="real",
            alert=AlertRule(calls=5, window_s=150),
        ),
        _call("fin.downsweep", (30, 80), threshold=0.85, grade="simulated"),
        _call(
            "sei.downsweep",
            (25, 100),
            threshold=0.8,
            grade="spot-checked",
            alert=_within_15_minutes(4),
        ),
        _call(
            "blue.downsweep",
            (20, 100),
            threshold=0.8,
            grade="spot-checked",
            alert=_within_15_minutes(4),
        ),
        _call(
            "blue.tonal",
            (12, 50),
            threshold=0.7,
            grade="spot-checked",
            alert=_within_15_minutes(3),
        ),
    ),
    design=Cascade(
        front_end=FrontEnd(
            rate_hz=250,
            window=128,
            hop=32,
            first_bin=5,
            bins=48,
            floor_blocks=64,
            floor_detail=0.5,
            noise_over_floor=1.6,
        ),
        embedding=48,
        widths=(32, 48, 64),
        proposer_steps=20,
        trail_steps=64,
        patch_frames=40,
        delay_steps=2,
        flush_steps=8,
        gate=0.2,
    ),
)

# The decay is strong so that the clips' wrong labels are not learned by heart.
_RIGHT_WHALE_RECIPE = Recipe(_RIGHT_WHALE, steps=9000, real_call_share=0.07, decay=0.2)

RECIPES = {
    "right-whale": _RIGHT_WHALE_RECIPE,
    "right-whale-open": replace(
        _RIGHT_WHALE_RECIPE,
        manifest=_RIGHT_WHALE.model_copy(update={"name": "right-whale-open"}),
        without=NON_COMMERCIAL,
        steps=7000,
        real_call_share=0.1,
        bouts=_BOUTS_WITHOUT_CLIPS,
    ),
    "baleen": Recipe(
        _BALEEN,
        steps=11_000,
        # That recording may play at twice its speed, at which blue whales' calls look like sei's.
        without=NON_COMMERCIAL | {"blue_arches"},
        scene_s=(16, 110),
        real_call_share=0.08,
        bouts=_BOUTS_WITHOUT_CLIPS,
    ),
}
