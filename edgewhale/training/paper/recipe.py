"""The one recipe behind every row of Vickers et al.'s Table I."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edgewhale.arrays import Floats
from edgewhale.detection.paper.features import VICKERS, unit_log
from edgewhale.synthesis.sound import Rng
from edgewhale.training.paper.fitting import Losses, Run
from edgewhale.training.paper.material import Material
from edgewhale.training.paper.networks import DENOISERS, Classifier, Denoiser
from edgewhale.training.paper.protocol import CONDITIONS, Blocks, Condition


@dataclass(frozen=True)
class Configuration:
    """`exposure` says which noises training hears; `vestigial`, that the classifier hears them
    through the denoiser. Behind a denoiser, any other classifier is CLEAN's."""

    exposure: str
    denoiser: str | None = None
    vestigial: bool = False

    @property
    def name(self) -> str:
        if self.denoiser is None:
            return self.exposure
        return f"{self.denoiser}-{self.exposure}-{'VES' if self.vestigial else 'CLEAN'}".upper()

    @property
    def needs_condition(self) -> bool:
        return self.exposure in ("MATCH", "UNSEEN")

    def conditions(self, under_test: Condition | None) -> tuple[Condition, ...]:
        if not self.needs_condition:
            return CONDITIONS if self.exposure == "GENERIC" else ()
        assert under_test
        if self.exposure == "MATCH":
            return (under_test,)
        return tuple(other for other in CONDITIONS if other.noise != under_test.noise)


def _denoised_rows(denoiser: str) -> list[Configuration]:
    vestigial = [Configuration(each, denoiser, True) for each in ("MATCH", "GENERIC", "UNSEEN")]
    return [Configuration("MATCH", denoiser), *vestigial]


TABLE_I = (
    *(Configuration(exposure) for exposure in ("CLEAN", "MATCH", "GENERIC", "UNSEEN")),
    *_denoised_rows("dae"),
    *_denoised_rows("dncnn"),
)
CONFIGURATIONS = {each.name: each for each in (*TABLE_I, *_denoised_rows("dncnn-linear"))}


@dataclass(frozen=True)
class Budget:
    """Steps of training. A classifier's holds 32 blocks, a DAE's 16, and a DNCNN's 8 patches.

    `start` is for CLEAN's classifier and for a DAE that copies clean blocks. Neither has heard
    added noise, so every other classifier and DAE can begin from them.
    """

    start: int
    classifier: int
    dae: int
    dncnn: int
    dncnn_batches: int
    """The DNCNN is so slow that its vestigial classifier goes round and round this many batches."""

    def scaled(self, effort: float) -> "Budget":
        return Budget(*(max(1, round(steps * effort)) for steps in vars(self).values()))


SHIPPED = Budget(start=3000, classifier=3000, dae=6000, dncnn=4000, dncnn_batches=350)
GRID = Budget(start=3000, classifier=200, dae=500, dncnn=200, dncnn_batches=25)


@dataclass(frozen=True)
class System:
    denoiser: Denoiser | None
    classifier: Classifier

    @torch.no_grad()
    def probabilities(self, samples: Floats) -> Floats:
        """`(n, 2000)` to `(n, classes)`."""
        parts = [
            self.classifier(seen_through(self.denoiser, VICKERS.power(samples[at : at + 16])))
            for at in range(0, len(samples), 16)
        ]
        return torch.cat(parts).softmax(dim=1).numpy()


class Recipe:
    """Trains each network once, however many configurations share it."""

    def __init__(self, material: Material, budget: Budget, run: Run) -> None:
        self._material, self._budget, self._run = material, budget, run
        self._denoiser = cache(self._train_denoiser)
        self._classifier = cache(self._train_classifier)

    def system(self, configuration: Configuration, under_test: Condition | None = None) -> System:
        conditions, kind = configuration.conditions(under_test), configuration.denoiser
        if kind is None:
            return System(None, self._classifier(None, conditions))
        heard = (kind, conditions) if configuration.vestigial else (None, ())
        return System(self._denoiser(kind, conditions), self._classifier(*heard))

    def _train_denoiser(self, kind: str, conditions: tuple[Condition, ...]) -> Denoiser:
        torch.manual_seed(self._run.seed)
        if kind != "dae":
            network, steps, size = DENOISERS[kind](), self._budget.dncnn, 8
        elif conditions:
            network, steps, size = copy.deepcopy(self._denoiser(kind, ())), self._budget.dae, 16
        else:
            network, steps, size = DENOISERS[kind](), self._budget.start, 16

        def losses(rng: Rng) -> dict[str, Tensor]:
            pair = self._pair(rng, size, conditions, network.linear)
            if network.patch:
                pair = _patches(rng, pair, network.patch)
            return {"loss": network.loss(*torch.from_numpy(pair))}

        self._fit(f"{kind}-{_label(conditions)}", network, losses, steps, rate=1e-3)
        return network

    def _pair(self, rng: Rng, size: int, conditions: tuple[Condition, ...], linear: bool) -> Floats:
        """Noisy and clean features, `(2, size, frames, bins)`."""
        clean = self._material.clear.draw(rng, size)
        noisy = self._material.contaminate(rng, clean, conditions)
        # A denoiser at sea also meets audio with nothing to take away.
        noisy[: size // 8] = clean.samples[: size // 8]
        power = _varied(rng, VICKERS.power(np.stack([noisy, clean.samples])))
        # Subtracting linear power needs both on one scale.
        return power / power[0].max(axis=(1, 2), keepdims=True) if linear else unit_log(power)

    def _train_classifier(self, kind: str | None, conditions: tuple[Condition, ...]) -> Classifier:
        torch.manual_seed(self._run.seed)
        denoiser = self._denoiser(kind, conditions) if kind else None
        network = copy.deepcopy(self._classifier(None, ())) if conditions else Classifier()
        steps = self._budget.classifier if conditions else self._budget.start

        def fresh(rng: Rng) -> tuple[Tensor, Tensor]:
            clear = self._material.clear.draw(rng, 20)
            noisy = Blocks(self._material.contaminate(rng, clear, conditions), clear.labels)
            blocks = Blocks.join([noisy, self._material.natural.draw(rng, 12)])
            with torch.no_grad():
                features = seen_through(denoiser, _varied(rng, VICKERS.power(blocks.samples)))
            return features, torch.from_numpy(blocks.labels)

        batch: _Batches = fresh
        if denoiser and denoiser.patch:
            batch = _recycled(fresh, self._budget.dncnn_batches)
            steps = min(steps, 4 * self._budget.dncnn_batches)

        def losses(rng: Rng) -> dict[str, Tensor]:
            features, labels = batch(rng)
            return {"loss": functional.cross_entropy(network(features), labels)}

        name = f"cnn-{_label(conditions)}" + (f"-after-{kind}" if kind else "")
        self._fit(name, network, losses, steps, rate=5e-4 if conditions else 1e-3)
        return network

    def _fit(self, name: str, network: nn.Module, losses: Losses, steps: int, rate: float) -> None:
        network.to(memory_format=torch.channels_last)
        self._run.fit(name, network, losses, steps, rate, adam=True)


def seen_through(denoiser: Denoiser | None, power: Floats) -> Tensor:
    """What the classifier is shown."""
    return denoiser(denoiser.features(power)) if denoiser else torch.from_numpy(unit_log(power))


_Batches = Callable[[Rng], tuple[Tensor, Tensor]]


def _recycled(fresh: _Batches, limit: int) -> _Batches:
    kept: list[tuple[Tensor, Tensor]] = []

    def batch(rng: Rng) -> tuple[Tensor, Tensor]:
        if len(kept) < limit:
            kept.append(fresh(rng))
            return kept[-1]
        features, labels = kept[rng.integers(limit)]
        return features.roll((int(rng.integers(-6, 7)), int(rng.integers(-1, 2))), (1, 2)), labels

    return batch


def _varied(rng: Rng, power: Floats) -> Floats:
    """Shift each block of `(..., n, frames, bins)` in time, and hear it through another recorder.

    Cape Cod's calls sit mid-clip and its clips lack low frequencies; other sites' don't.
    """
    count = power.shape[-3]
    frames = (np.arange(VICKERS.frames) + rng.integers(-10, 11, (count, 1))) % VICKERS.frames
    hz = np.arange(VICKERS.bins) * VICKERS.bin_hz
    bass_db = rng.uniform(-20, 45, (count, 1)).clip(0) * np.exp(
        -hz / rng.uniform(40, 150, (count, 1))
    )
    gain_db = bass_db + rng.normal(0, 5, (count, 1)) * hz / 500
    gain = (10 ** (gain_db / 10)).astype(np.float32)
    varied: Floats = power[..., np.arange(count)[:, None], frames, :] * gain[:, None]
    return varied


def _patches(rng: Rng, pair: Floats, side: int) -> Floats:
    """One square from each block of a pair, most often from the band that upcalls are in."""
    count = len(pair[0])
    frames = rng.integers(VICKERS.frames - side + 1, size=count)
    bins = rng.normal(25, 30, count).clip(0, VICKERS.bins - side).astype(int)
    corners = enumerate(zip(frames, bins, strict=True))
    return np.stack([pair[:, n, t : t + side, f : f + side] for n, (t, f) in corners], axis=1)


def _label(conditions: tuple[Condition, ...]) -> str:
    if len(conditions) == 1:
        return str(conditions[0])
    return "+".join(dict.fromkeys(condition.noise for condition in conditions)) or "clean"
