"""How well a group of channels can hear each species, block by block."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, get_args

import numpy as np
import numpy.typing as npt

from edgewhale.arrays import Floats
from edgewhale.config.mitigation import MaskingConfig
from edgewhale.detection import WARM_UP_S
from edgewhale.messages.mitigation import Coverage, NoiseUnit, Spectrogram
from edgewhale.mitigation.masking import MaskingRule, NoiseMeter, top_hz
from edgewhale.mitigation.species import Species
from edgewhale.mitigation.spectrograms import Leases, Painter

COVERAGES: tuple[Coverage, ...] = get_args(Coverage)
OK, WARMING, MASKED, UNSUPPORTED, SHED, DEAF = range(len(COVERAGES))

Codes: TypeAlias = npt.NDArray[np.int8]
"""`(channels, species)`: indices into `COVERAGES`."""

_SILENCE_DB = -200.0
"""Only digital silence, or a constant, is this quiet."""


@dataclass(frozen=True, slots=True)
class Stretch:
    start: float
    end: float
    codes: Codes
    power: Floats
    """`(channels,)`: the mean square, as a share of full scale's. NaN where it is not known."""


@dataclass(frozen=True, slots=True)
class Heard:
    ear: "Ear"
    stretches: list[Stretch]
    spectrograms: list[Spectrogram]


class Ear:
    """`hear` belongs to the thread that analyses these channels. The rest is the watch's."""

    def __init__(
        self,
        source: str,
        channels: Sequence[int],
        source_rate_hz: int,
        rate_hz: int,
        sensitivity_db: float | None,
        species: Sequence[Species],
        config: MaskingConfig,
        leases: Leases,
    ) -> None:
        self.source = source
        self.channels = list(channels)
        self.unit: NoiseUnit = "dBFS" if sensitivity_db is None else "dB re 1 uPa"
        self.full_scale_db = -(sensitivity_db or 0.0)
        self._rate_hz = rate_hz
        self._names = [each.name for each in species]
        self._unsupported = np.array([not each.supported(source_rate_hz) for each in species])
        ceilings_db = [config.above_db.get(name, np.inf) for name in self._names]
        self.masking = MaskingRule(
            len(channels), config.rise_db, [level - self.full_scale_db for level in ceilings_db]
        )
        bands = [each.band_hz for each in species]
        self._meter = NoiseMeter(len(channels), rate_hz, top_hz(source_rate_hz, rate_hz), bands)
        self._painter = Painter(source, self.channels, rate_hz, leases)
        self._warm_s = np.zeros(len(species))
        self._power = np.full(len(channels), np.nan, np.float32)
        self._unmeasured_s = 0.0
        self._silent = np.zeros(len(channels), bool)
        self.latest = self._deaf()
        self.reached: float | None = None
        """How far the watch has been told of. None while the source is silent."""
        self.awaited = True
        """Neither heard nor known to be silent yet."""

    def hear(
        self,
        samples: Floats,
        start: float,
        fresh: bool = False,
        shed: Collection[str] = (),
        faulty: npt.NDArray[np.bool_] | None = None,
        pictures: bool = True,
    ) -> Heard:
        """`samples` is `(channels, n)`, and `fresh` says that a gap came before it."""
        if fresh:
            self._warm_s[:] = 0
            self._meter.restart()
        is_shed = np.array([name in shed for name in self._names])
        faulty = np.zeros(len(samples), bool) if faulty is None else faulty
        stretches = []
        done = 0
        # Cutting at the meter's frames makes the answer the same for any length of block.
        while done < samples.shape[1]:
            piece = samples[:, done : done + self._meter.wanted]
            stretches.append(self._judge(piece, start + done / self._rate_hz, is_shed, faulty))
            done += piece.shape[1]
        return Heard(self, stretches, self._painter.feed(samples, start, fresh, pictures))

    def note(self, stretch: Stretch) -> bool:
        """Whether any coverage changed."""
        changed = stretch.codes.tobytes() != self.latest.codes.tobytes()
        self.latest, self.reached, self.awaited = stretch, stretch.end, False
        return changed

    def fall_silent(self) -> None:
        self.latest, self.reached, self.awaited = self._deaf(), None, False

    def able(self) -> npt.NDArray[np.intp]:
        """For each species, how many channels could detect it."""
        if self.awaited:
            return len(self.channels) * (~self._unsupported).astype(np.intp)
        counts: npt.NDArray[np.intp] = (self.latest.codes <= MASKED).sum(axis=0)
        return counts

    def usual_dbfs(self) -> dict[str, dict[str, float]]:
        learned = self.masking.learned_s[:, 0] > 0
        rows = zip(self.channels, self.masking.usual_db.round(1).tolist(), learned, strict=True)
        return {
            f"{self.source}/{channel}": {
                name: level_db
                for name, level_db in zip(self._names, levels_db, strict=True)
                if level_db < np.inf
            }
            for channel, levels_db, known in rows
            if known
        }

    def recall(self, usual_dbfs: Mapping[str, Mapping[str, float]]) -> None:
        for row, channel in enumerate(self.channels):
            if levels_db := usual_dbfs.get(f"{self.source}/{channel}"):
                self.masking.usual_db[row] = [levels_db.get(name, np.inf) for name in self._names]
                self.masking.learned_s[row] = 1

    def coverage(self) -> list[dict[str, Coverage | str]]:
        """For each channel. Channels that are alike share one dictionary."""
        rows = list(map(tuple, self.latest.codes.tolist()))
        named: dict[tuple[int, ...], dict[str, Coverage | str]] = {
            row: {name: COVERAGES[code] for name, code in zip(self._names, row, strict=True)}
            for row in set(rows)
        }
        return [named[row] for row in rows]

    def noise_db(self) -> list[float | None]:
        return self.to_db(self.latest.power)

    def to_db(self, power: npt.NDArray[np.floating]) -> list[float | None]:
        with np.errstate(divide="ignore"):
            levels_db = 10 * np.log10(power) + self.full_scale_db
        known = np.isfinite(levels_db).tolist()
        return [db if sound else None for db, sound in zip(levels_db.tolist(), known, strict=True)]

    def _judge(
        self,
        piece: Floats,
        start: float,
        shed: npt.NDArray[np.bool_],
        faulty: npt.NDArray[np.bool_],
    ) -> Stretch:
        seconds = piece.shape[1] / self._rate_hz
        self._unmeasured_s += seconds
        codes = np.zeros(self.masking.masked.shape, np.int8)
        codes[self.masking.masked] = MASKED
        codes[:, self._warm_s < WARM_UP_S - 1e-6] = WARMING
        codes[:, shed] = SHED
        if measured := self._meter.feed(piece):
            level_db, power = measured
            self._silent = power < 10 ** (_SILENCE_DB / 10)
            self._power = np.where(self._silent, np.float32(np.nan), power)
            sound = ~(faulty | self._silent) & (level_db.max(axis=1) > _SILENCE_DB)
            self.masking.update(level_db, self._unmeasured_s, sound & self._meter.steady)
            self._unmeasured_s = 0
        codes[faulty | self._silent] = DEAF
        codes[:, self._unsupported] = UNSUPPORTED
        self._warm_s = np.where(shed, 0, self._warm_s + seconds)
        return Stretch(start, start + seconds, codes, self._power)

    def _deaf(self) -> Stretch:
        codes = np.where(self._unsupported, UNSUPPORTED, DEAF).astype(np.int8)
        unknown = np.full(len(self.channels), np.nan, np.float32)
        return Stretch(0, 0, np.tile(codes, (len(self.channels), 1)), unknown)
