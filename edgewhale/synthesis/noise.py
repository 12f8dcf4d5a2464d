"""Simulated steady noise. Each function gives `length` samples at 1 kHz, of unit power."""

import numpy as np

from edgewhale.arrays import Floats
from edgewhale.synthesis.sound import (
    RATE_HZ,
    Curve,
    Rng,
    colour,
    hump_db,
    log_uniform,
    unit_power,
    voice,
    wander,
)


def white(rng: Rng, length: int) -> Floats:
    return rng.standard_normal(length, np.float32)


def ambient(rng: Rng, length: int) -> Floats:
    """Wind and distant shipping."""
    return unit_power(colour(white(rng, length), _slope_db(rng.uniform(1, 4), 40)))


def ship(rng: Rng, length: int) -> Floats:
    """Cavitation that throbs at the blade rate, under the lines of shaft and engine."""
    t = np.arange(length) / RATE_HZ
    throb = 1 + rng.uniform(0.1, 0.7) * np.sin(2 * np.pi * log_uniform(rng, 1, 12) * t)
    roar = unit_power(colour(white(rng, length) * throb, hump_db(rng.uniform(40, 150), 2.0)))
    shaft_hz = log_uniform(rng, 6, 45) * (1 + 0.004 * wander(rng, length, 2 + length // 4000))
    lines = unit_power(voice(rng, shaft_hz, list(rng.normal(0, 7, 14))))
    return unit_power(roar + lines * rng.uniform(0.2, 1))


def tow(rng: Rng, length: int) -> Floats:
    """A towed array: gusts of flow noise, cable strum, and the towing ship."""
    gusts = 10 ** (3 * wander(rng, length, 2 + length // 900) / 20)
    flow = unit_power(colour(white(rng, length) * gusts, _slope_db(rng.uniform(5, 9), 15)))
    return unit_power(flow + rng.uniform(0.1, 0.7) * strum(rng, length) + 0.2 * ship(rng, length))


def strum(rng: Rng, length: int) -> Floats:
    """A cable that sings in the current, in fits, at a pitch that follows the flow."""
    pitch_hz = log_uniform(rng, 4, 35) * (1 + 0.06 * wander(rng, length, 2 + length // 2500))
    fits = 10 ** (rng.uniform(4, 12) * wander(rng, length, 2 + length // 1200) / 20)
    harmonics_db = list(rng.normal(0, 4, 7) - rng.uniform(1, 5) * np.arange(7))
    return unit_power(voice(rng, pitch_hz, harmonics_db, rough_hz=rng.uniform(0.2, 2)) * fits)


def hum(rng: Rng, length: int) -> Floats:
    """Mains hum, a shaft line or a test tone."""
    return _line(rng, length, rng.choice([50, 60, rng.uniform(14, 30), log_uniform(rng, 10, 400)]))


def shaft_line(rng: Rng, length: int) -> Floats:
    """A steady tone at the very pitch of a blue whale's."""
    return _line(
        rng, length, rng.choice([rng.uniform(14, 20), rng.uniform(12, 29), rng.normal(43, 2)])
    )


def _line(rng: Rng, length: int, hz: float) -> Floats:
    harmonics_db = [0, *rng.uniform(-30, 0, rng.choice([0, 2, 7]))]
    fading = 10 ** (rng.choice([0, 2]) * wander(rng, length, 2 + length // 6000) / 20)
    return unit_power(voice(rng, np.full(length, hz), harmonics_db) * fading)


def _slope_db(db_an_octave: float, knee_hz: float) -> Curve:
    return np.asarray(-db_an_octave * np.log2(1 + np.linspace(0, RATE_HZ / 2, 257) / knee_hz))
