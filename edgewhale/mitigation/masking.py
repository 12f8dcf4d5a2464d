"""Noise levels, and the rule that says when noise buries a species' calls."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from edgewhale.arrays import Floats
from edgewhale.audio.resample import PASSBAND
from edgewhale.detection.spectrogram import hann, power_frames

FRAME_S = 1.024
FRAMES_KEPT = 15
"""A band's level is the median of this many frames, so that no call or thump moves it."""

LOWEST_HZ = 10
HEADROOM_DB = 20.0
"""No well-set recorder has its noise this near to full scale, whatever its usual level."""

SETTLING_S = 600
FALL_DB_AN_HOUR = 12.0
RISE_DB_AN_HOUR = 2.0
MASKED_RISE_DB_AN_HOUR = 0.25
HYSTERESIS_DB = 2.0

# The mean of the decibels of Gaussian noise's spectrum lies this far under its true level.
_LOG_BIAS_DB = 2.507
_SILENT_POWER = 1e-30


class NoiseMeter:
    """Measures a group of channels once a frame.

    A band's level is taken from the mean of its bins' decibels. Broadband noise reads true, and a
    hum, which hides little, counts for little.
    """

    def __init__(
        self, channels: int, rate_hz: int, top_hz: float, bands: Sequence[tuple[float, float]]
    ) -> None:
        self._window = hann(round(FRAME_S * rate_hz))
        self._window *= np.sqrt(2 / len(self._window) / np.square(self._window).sum())
        self._bins = slice(round(LOWEST_HZ * FRAME_S), round(top_hz * FRAME_S) + 1)
        hz = np.arange(self._bins.start, self._bins.stop) / FRAME_S
        inside = np.array([(low <= hz) & (hz <= high) for low, high in bands]).T
        widths = np.maximum(inside.sum(axis=0), 1)
        self._averaging = (inside / widths).astype(np.float32)
        self._width_db = (10 * np.log10(widths) + _LOG_BIAS_DB).astype(np.float32)
        self._frame = np.empty((channels, len(self._window)), np.float32)
        self._recent = np.empty((channels, len(bands), 0), np.float32)
        self.wanted = len(self._window)
        """How many more samples make a frame."""

    @property
    def steady(self) -> bool:
        return self._recent.shape[2] >= FRAMES_KEPT // 3

    def restart(self) -> None:
        self.wanted = len(self._window)
        self._recent = self._recent[..., :0]

    def feed(self, samples: Floats) -> tuple[Floats, Floats] | None:
        """Takes at most `wanted` samples, and gives None until a frame is whole.

        Then it gives each band's level in dBFS, `(channels, bands)`, and the frame's power.
        """
        length = len(self._window)
        self._frame[:, length - self.wanted :][:, : samples.shape[1]] = samples
        self.wanted -= samples.shape[1]
        if self.wanted:
            return None
        self.wanted = length
        with np.errstate(all="ignore"):
            power = power_frames(self._frame, self._window, length)[:, 0, self._bins]
        # A frame that holds something other than a number counts as far too loud.
        power = np.fmin(power, 1e12)
        levels = 10 * np.log10(power + _SILENT_POWER) @ self._averaging + self._width_db
        self._recent = np.dstack([self._recent[..., 1 - FRAMES_KEPT :], levels])
        return np.sort(self._recent)[..., self._recent.shape[2] // 2], power.sum(axis=1)


def top_hz(source_rate_hz: int, rate_hz: int) -> float:
    """The highest frequency that reaches the analysis unchanged."""
    return PASSBAND * min(source_rate_hz, rate_hz)


class MaskingRule:
    """A band is masked while it stands `rise_db` above its usual level, or above its ceiling.

    The usual level starts as the quietest of the first minutes and then drifts after the noise:
    down quickly, up slowly, and hardly at all while masked, so that a storm doesn't become usual.
    Arrays are `(channels, species)`, in dBFS.
    """

    def __init__(self, channels: int, rise_db: float, ceilings_db: Sequence[float]) -> None:
        self._rise_db = rise_db
        self._ceilings_db = np.minimum(ceilings_db, -HEADROOM_DB)
        self.usual_db = np.full((channels, len(ceilings_db)), np.inf)
        self.learned_s = np.zeros((channels, 1))
        self.masked = np.zeros(self.usual_db.shape, bool)

    def update(self, level_db: Floats, seconds: float, trusted: npt.NDArray[np.bool_]) -> None:
        """Only `trusted` channels, `(channels,)`, teach it their usual level."""
        limit_db = np.minimum(self.usual_db + self._rise_db, self._ceilings_db)
        self.masked = level_db > limit_db - HYSTERESIS_DB * self.masked
        hours = seconds / 3600
        rise_db = np.where(self.masked, MASKED_RISE_DB_AN_HOUR, RISE_DB_AN_HOUR) * hours
        drifted = np.clip(
            level_db, self.usual_db - FALL_DB_AN_HOUR * hours, self.usual_db + rise_db
        )
        settling = self.learned_s < SETTLING_S
        usual_db = np.where(settling, np.minimum(self.usual_db, level_db), drifted)
        self.usual_db = np.where(trusted[:, None], usual_db, self.usual_db)
        self.learned_s = self.learned_s + seconds * trusted[:, None]
