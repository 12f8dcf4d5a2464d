"""Simulated sounds that are easily taken for the four species' calls, and are not.

Each function gives `length` samples at 1 kHz, of unit power, that begin in mid-flow.
"""

import numpy as np

from edgewhale.arrays import Floats
from edgewhale.synthesis.sound import (
    RATE_HZ,
    Curve,
    Rng,
    add_at,
    colour,
    convolve,
    disperse,
    envelope,
    hump_db,
    log_uniform,
    progress,
    sea_response,
    unit_power,
    voice,
    wander,
)

_LEAD_IN = 12 * RATE_HZ
_SHAPES = ("whoop", "whoop", "cry", "dip", "rise", "fall", "moan", "arch", "warble", "grunt")


def song(rng: Rng, length: int, pitch: float = 1.0) -> Floats:
    """A humpback's or a bowhead's: a phrase of a few units, sung over and over."""
    units = [_unit(rng) for _ in range(rng.integers(2, 5))]
    phrase = [
        (*unit, pause_s)
        for unit in units
        for pause_s in [log_uniform(rng, 0.3, 3)] * rng.choice([1, 1, 1, 2, 3, 5])
    ]
    track = np.zeros(length + _LEAD_IN, np.float32)
    at = int(rng.integers(_LEAD_IN // 2))
    while at < len(track):
        for contour_hz, loudness, harmonics_db, rough_hz, pause_s in phrase:
            sung = voice(rng, contour_hz * pitch * rng.normal(1, 0.02), harmonics_db, rough_hz)
            add_at(track, sung * loudness * rng.uniform(0.7, 1.2), at)
            at += len(sung) + round(pause_s * rng.uniform(0.9, 1.1) * RATE_HZ)
    return _arrive(rng, track, length)


def deep_song(rng: Rng, length: int) -> Floats:
    """A song whose units reach down among the calls of blue, fin and sei whales."""
    return song(rng, length, pitch=rng.uniform(0.35, 0.7))


def _unit(rng: Rng) -> tuple[Curve, Curve, list[float], float]:
    shape = rng.choice(_SHAPES)
    x = progress(log_uniform(rng, 0.7, 3.0))
    pitch_hz = log_uniform(rng, 55, 380)
    rich = rng.random() < 0.65
    if shape == "whoop":  # Shorter and steeper than an upcall.
        x = progress(log_uniform(rng, 0.07, 0.55))
        contour = log_uniform(rng, 50, 220) + rng.uniform(90, 450) * x ** rng.uniform(1, 4)
    elif shape == "cry":  # As long as an upcall, but it climbs right out of the band.
        x = progress(rng.uniform(0.5, 1.5))
        contour = rng.uniform(90, 260) + rng.uniform(320, 600) * x ** rng.uniform(1, 3)
    elif shape == "dip":
        x = progress(rng.uniform(0.5, 1.4))
        contour = rng.uniform(130, 300) + rng.uniform(400, 2000) * (x - rng.uniform(0.4, 0.7)) ** 2
    elif shape == "rise":  # Near an upcall, but longer, higher, or lower and richer.
        way = rng.integers(3)
        x = progress(rng.uniform(2.0, 3.5) if way == 0 else rng.uniform(0.6, 1.5))
        start_hz = rng.uniform(*[(70, 220), (190, 330), (30, 60)][way])
        rise_hz = rng.uniform(*[(40, 200), (40, 200), (15, 60)][way])
        contour = start_hz + rise_hz * x ** rng.uniform(0.5, 3)
        rich |= way == 2
    elif shape == "fall":
        contour = pitch_hz * (1 + rng.uniform(0.2, 1.2) * (1 - x) ** rng.uniform(0.5, 3))
    elif shape == "arch":
        contour = pitch_hz * (1 + rng.uniform(0.1, 0.7) * np.sin(np.pi * x ** rng.uniform(0.7, 2)))
    elif shape == "warble":
        contour = pitch_hz * (1 + rng.uniform(0.03, 0.2) * np.sin(rng.uniform(10, 50) * x))
    elif shape == "grunt":
        x = progress(rng.uniform(0.15, 1.2))
        contour, rich = rng.uniform(25, 90) * (1 + rng.uniform(-0.3, 0.3) * x), True
    else:
        contour = pitch_hz * (1 + rng.uniform(-0.15, 0.1) * x + 0.03 * wander(rng, len(x), 5))
    fall_db = rng.uniform(-1, 3) if rich else rng.uniform(6, 25)
    harmonics_db = list(rng.normal(0, 3, 9) - fall_db * np.arange(9))
    loudness = envelope(rng, len(x)) * 10 ** ((rng.normal(0, 4) - max(harmonics_db)) / 20)
    return contour, loudness, harmonics_db, rng.uniform(0, 5)


def pulse_train(rng: Rng, length: int) -> Floats:
    """A minke whale's thumps, or a fish's knocks, speeding up or slowing down."""
    x = progress(rng.uniform(0.04, 0.2))
    pitch_hz = log_uniform(rng, 45, 220) * (1 - rng.uniform(0, 0.4) * x)
    pulse = voice(rng, pitch_hz, [0, *rng.uniform(-25, 0, 2)]) * np.sin(np.pi * x) ** 2
    interval_s, change = log_uniform(rng, 0.12, 0.9), rng.uniform(0.5, 1.8)
    first, span = rng.integers(0, length + _LEAD_IN // 2), rng.integers(_LEAD_IN, 4 * _LEAD_IN)
    track = np.zeros(length + _LEAD_IN, np.float32)
    at = int(first)
    while (done := (at - first) / span) < 1:
        add_at(track, pulse * np.sin(np.pi * done), at)
        at += round(interval_s * change**done * RATE_HZ)
    return _arrive(rng, track, length)


def swell(rng: Rng, length: int) -> Floats:
    """A mooring in a seaway. Each wave makes its line sing, higher as the flow is faster."""
    period = rng.uniform(2, 10) * RATE_HZ
    phase = np.cumsum(1 + 0.25 * wander(rng, length, 2 + length // 4000)) * np.pi / period
    flow = np.abs(np.sin(phase)) * (1 + 0.2 * wander(rng, length, 2 + round(length / period)))
    pitch_hz = log_uniform(rng, 12, 60) * (1 + rng.uniform(0.3, 0.9) * (flow - 1))
    note = voice(rng, pitch_hz, [0, *rng.uniform(-25, -5, 2)], rough_hz=rng.uniform(1, 12))
    rush = colour(
        rng.standard_normal(length), hump_db(log_uniform(rng, 10, 50), rng.uniform(0.5, 1.5))
    )
    sound = note + unit_power(rush) * log_uniform(rng, 0.1, 4)
    return unit_power(sound * np.abs(flow) ** rng.uniform(2, 8))


def clutter(rng: Rng, length: int) -> Floats:
    """Far-off animals with no pattern to them: scraps of song, and grunts."""
    track = np.zeros(length + _LEAD_IN, np.float32)
    for at in rng.integers(len(track), size=round(len(track) / RATE_HZ / rng.uniform(1, 6))):
        contour_hz, loudness, harmonics_db, rough_hz = _unit(rng)
        add_at(track, voice(rng, contour_hz, harmonics_db[:4], 2 * rough_hz) * loudness, at)
    return _arrive(rng, track, length)


def babble(rng: Rng, length: int) -> Floats:
    """Humpbacks feeding: flurries of yelps, groans and knocks, whose scraps line up by chance."""
    track = np.zeros(length + _LEAD_IN, np.float32)
    flurries = rng.integers(len(track), size=round(len(track) / RATE_HZ / rng.uniform(1.2, 4)))
    for at in flurries.repeat(rng.geometric(0.4, len(flurries))):
        kind = rng.random()
        if kind < 0.5:
            x = progress(log_uniform(rng, 0.08, 0.4))
            contour_hz = rng.uniform(50, 380) + rng.normal(50, 70) * x ** rng.uniform(1, 3)
            sound = voice(rng, np.abs(contour_hz), [0, rng.uniform(-25, 0)], rng.uniform(0, 10))
        elif kind < 0.8:
            x = progress(rng.uniform(0.4, 1.6))
            contour_hz = log_uniform(rng, 18, 70) * (1 + 0.12 * wander(rng, len(x), 4))
            sound = voice(rng, contour_hz, rng.normal(0, 5, 7).tolist(), rng.uniform(0, 3))
        else:
            centre_hz, octaves = rng.uniform(90, 400), rng.uniform(0.3, 2)
            sound = _impulse(rng, centre_hz, octaves, log_uniform(rng, 0.02, 0.3))
        sound = sound * envelope(rng, len(sound))
        sound *= rng.lognormal(0, 0.6) / np.linalg.norm(sound)
        add_at(track, sound, int(at + rng.integers(1500)))
    return _arrive(rng, track, length)


def piling(rng: Rng, length: int) -> Floats:
    blow = _impulse(rng, log_uniform(rng, 60, 350), rng.uniform(0.8, 2.5), rng.uniform(0.01, 0.12))
    if rng.random() < 0.6:
        blow = disperse(rng, blow, log_uniform(rng, 0.1, 1.2))
    return _beat(rng, blow, log_uniform(rng, 0.7, 3.5), length)


def airguns(rng: Rng, length: int) -> Floats:
    shot = _impulse(rng, log_uniform(rng, 15, 110), rng.uniform(0.7, 2), log_uniform(rng, 0.01, 1))
    bubble = rng.integers(70, 180)
    shot = shot + 0.5 * np.roll(shot, bubble) + 0.25 * np.roll(shot, 2 * bubble)
    if rng.random() < 0.6:
        shot = disperse(rng, shot, log_uniform(rng, 0.2, 2.5))
    return _beat(rng, shot, rng.uniform(5, 18), length)


def bumps(rng: Rng, length: int) -> Floats:
    """A mooring's knocks and scrapes, a recorder's clicks, and far-off rumbles."""
    track = np.zeros(length, np.float32)
    for _ in range(rng.integers(1, 3 + length // 2500)):
        kind = rng.integers(3)
        if kind == 0:
            bump = _impulse(rng, log_uniform(rng, 30, 400), 3, log_uniform(rng, 0.001, 0.02))
        elif kind == 1:
            bump = _impulse(rng, log_uniform(rng, 4, 120), 1.2, log_uniform(rng, 0.02, 0.5))
        else:
            count = round(log_uniform(rng, 0.4, 12) * RATE_HZ)
            spectrum_db = hump_db(log_uniform(rng, 5, 300), rng.uniform(0.7, 2))
            bump = colour(rng.standard_normal(count), spectrum_db) * envelope(rng, count, 4)
        bump *= log_uniform(rng, 0.1, 1) / np.linalg.norm(bump)
        add_at(track, bump, int(rng.integers(length)))
    return unit_power(track)


def _impulse(rng: Rng, centre_hz: float, octaves: float, decay_s: float) -> Curve:
    t = np.arange(round((0.5 + 5 * decay_s) * RATE_HZ)) / RATE_HZ
    burst = np.pad(rng.standard_normal(len(t)) * np.exp(-t / decay_s), (200, 0))
    return colour(burst, hump_db(centre_hz, octaves)).astype(float)


def _beat(rng: Rng, blow: Curve, period_s: float, length: int) -> Floats:
    track = np.zeros(length + _LEAD_IN, np.float32)
    period = period_s * RATE_HZ
    for at in np.arange(rng.uniform(0, period), len(track), period):
        add_at(track, blow * rng.uniform(0.8, 1.2), round(at + rng.normal(0, 0.015 * period)))
    return _arrive(rng, track, length)


def _arrive(rng: Rng, track: Floats, length: int) -> Floats:
    response = sea_response(rng, log_uniform(rng, 0.02, 0.6), log_uniform(rng, 0.05, 1.5))
    return unit_power(convolve(track.astype(float), response)[_LEAD_IN : _LEAD_IN + length])
