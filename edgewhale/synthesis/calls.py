"""Simulated calls of the four species, drawn more widely than the published shapes."""

from collections.abc import Callable

import numpy as np

from edgewhale.synthesis.sound import (
    RATE_HZ,
    Curve,
    Rng,
    Sound,
    colour,
    convolve,
    disperse,
    envelope,
    hump_db,
    log_uniform,
    progress,
    sea_response,
    voice,
    wander,
)


def simulate_call(rng: Rng, kind: str) -> Sound:
    """One call of a kind such as `right.upcall`, as it arrives, with unit power in its box."""
    return _MAKERS[kind](rng)


def _boxed(samples: Curve, seconds: float, margin_s: float, low_hz: float, high_hz: float) -> Sound:
    """The box has a margin around the contour, as analysts' boxes do."""
    margin = round(margin_s * RATE_HZ)
    padded = np.pad(samples, margin)
    end_s = seconds + 2 * margin_s
    power = np.sum(padded[: round(end_s * RATE_HZ)] ** 2) / (end_s * RATE_HZ)
    scaled = (padded / np.sqrt(power)).astype(np.float32)
    return Sound(scaled, 0.0, end_s, float(low_hz), float(high_hz))


def _swept(samples: Curve, contour_hz: Curve, margin_s: float, margin_hz: float) -> Sound:
    low_hz, high_hz = contour_hz.min() - margin_hz, contour_hz.max() + margin_hz
    return _boxed(samples, len(contour_hz) / RATE_HZ, margin_s, low_hz, high_hz)


def _harmonics(rng: Rng, chance: float, loudest_db: float, count: int) -> list[float]:
    if rng.random() > chance:
        return [0.0]
    second_db, fall_db = rng.uniform(-22, loudest_db), rng.uniform(1, 8)
    return [0.0, *(second_db - fall_db * n + rng.normal(0, 2) for n in range(count - 1))]


def _upcall(rng: Rng) -> Sound:
    x = progress(float(np.clip(rng.normal(1.02, 0.24), 0.55, 1.7)))
    start_hz = float(np.clip(rng.normal(100, 20), 58, 165))
    rise_hz = float(np.clip(rng.lognormal(np.log(105), 0.42), 38, 250))
    contour = start_hz + rise_hz * x ** log_uniform(rng, 0.75, 3.8)
    if rng.random() < 0.35:
        contour += rng.uniform(0, 18) * (1 - x / rng.uniform(0.15, 0.4)).clip(0) ** 2
    if rng.random() < 0.2:
        contour -= rng.uniform(0, 0.25) * rise_hz * ((x - 0.8) / 0.2).clip(0) ** 2
    contour += rng.uniform(0, 3) * wander(rng, len(x), 7)
    samples = voice(rng, contour, _harmonics(rng, 0.55, 0, 4), rough_hz=rng.uniform(0, 5))
    samples *= envelope(rng, len(x), tilt_db=10)
    if rng.random() < 0.3:
        samples = disperse(rng, samples, rng.uniform(0.05, 0.45))
    response = sea_response(rng, log_uniform(rng, 0.02, 0.3), log_uniform(rng, 0.04, 0.5))
    return _swept(convolve(samples, response), contour, 0.12, 12)


def _gunshot(rng: Rng) -> Sound:
    seconds = rng.uniform(0.6, 1.3)
    t = progress(1.5 * seconds) * 1.5 * seconds
    crack = rng.standard_normal(len(t)) * np.exp(-t / rng.uniform(0.004, 0.025))
    crack += np.roll(crack, rng.integers(25, 180)) * rng.uniform(0.2, 0.8)
    tail = rng.standard_normal(len(t)) * np.exp(-3.5 * t / seconds) * rng.uniform(0.03, 0.2)
    if rng.random() < 0.5:
        crack = 3 * disperse(rng, crack, rng.uniform(0.25, 0.8) * seconds)[: len(t)]
    spectrum_db = hump_db(rng.uniform(150, 450), rng.uniform(1.6, 3.5))
    samples = colour(np.pad(crack + tail, (0, 100)), spectrum_db).astype(float)
    return _boxed(samples, seconds - 0.1, 0.05, 40, 410)


def _fin_pulse(rng: Rng) -> Sound:
    x = progress(rng.uniform(0.7, 1.25))
    form = rng.random()
    if form < 0.22:  # The backbeat.
        top_hz = rng.uniform(17.5, 21)
        bottom_hz = top_hz - rng.uniform(0.5, 4)
    else:
        top_hz = rng.uniform(22, 26) if form < 0.7 else rng.uniform(26, 36)
        bottom_hz = rng.uniform(15.5, 19.5)
    contour = bottom_hz + (top_hz - bottom_hz) * (1 - x) ** rng.uniform(1, 2.2)
    samples = voice(rng, contour) * np.sin(np.pi * x) ** rng.uniform(0.5, 1.5)
    if rng.random() < 0.25:
        note_hz = rng.choice([rng.uniform(120, 140), rng.uniform(84, 100)])
        note = voice(rng, np.full(len(x), note_hz)) * np.sin(np.pi * (2 * x).clip(0, 1)) ** 2
        samples += note * log_uniform(rng, 0.03, 0.5)
    response = sea_response(rng, log_uniform(rng, 0.05, 2.5), log_uniform(rng, 0.1, 2.5))
    return _swept(convolve(samples, response), contour, 0.15, 2)


def _downsweep(rng: Rng, contour_hz: Curve, harmonics_db: list[float], margin_s: float) -> Sound:
    samples = voice(rng, contour_hz, harmonics_db, rough_hz=rng.uniform(0, 1))
    samples *= envelope(rng, len(contour_hz), ripple_db=2.5)
    if rng.random() < 0.2:
        samples = disperse(rng, samples, rng.uniform(0.05, 0.4))
    response = sea_response(rng, log_uniform(rng, 0.05, 2.5), log_uniform(rng, 0.05, 1.0))
    return _swept(convolve(samples, response), contour_hz, margin_s, 4)


def _fin_downsweep(rng: Rng) -> Sound:
    x = progress(rng.uniform(0.3, 0.95))
    top_hz = rng.uniform(50, 78)
    contour = top_hz - rng.uniform(10, min(30, top_hz - 32)) * x ** rng.uniform(0.7, 1.3)
    return _downsweep(rng, contour, [0], 0.3)


def _sei_downsweep(rng: Rng) -> Sound:
    if rng.random() < 0.8:
        seconds = rng.uniform(1.1, 1.8)
        fall = np.exp(-progress(seconds) * seconds / rng.uniform(0.55, 1.1))
        top_hz, bottom_hz = rng.uniform(72, 100), rng.uniform(27, 42)
    else:  # The low form.
        fall = np.exp(-progress(rng.uniform(0.9, 1.9)) * rng.uniform(0.8, 2))
        top_hz, bottom_hz = rng.uniform(46, 56), rng.uniform(27, 33)
    contour = bottom_hz + (top_hz - bottom_hz) * (fall - fall[-1]) / (1 - fall[-1])
    return _downsweep(rng, contour, _harmonics(rng, 0.4, -6, 3), 0.15)


def _blue_downsweep(rng: Rng) -> Sound:
    x = progress(log_uniform(rng, 1.2, 6.0))
    top_hz = rng.uniform(52, 98)
    fall_hz = rng.uniform(0.28, 0.68) * top_hz
    if rng.random() < 0.25:  # An arch.
        peak, roundness = rng.uniform(0.2, 0.5), rng.uniform(1, 2)
        rise = (1 - x / peak).clip(0) ** roundness * rng.uniform(0.2, 1)
        fall = ((x - peak) / (1 - peak)).clip(0) ** roundness
        contour = (top_hz - fall_hz * (rise + fall)) * rng.uniform(1, 1.25)
    else:
        contour = top_hz - fall_hz * x ** log_uniform(rng, 0.9, 2.8)
    contour += rng.uniform(0, 1.2) * wander(rng, len(x), 6)
    return _downsweep(rng, contour, _harmonics(rng, 0.25, -8, 2), 0.25)


def _blue_tonal(rng: Rng) -> Sound:
    x = progress(rng.uniform(7, 20))
    ocean = rng.random()
    harmonics_db, top_harmonic = _harmonics(rng, 0.3, -12, 4), 1
    if ocean < 0.4:  # North Atlantic: A is flat, B slopes down, and AB joins them.
        bend = rng.choice([0, rng.uniform(0.4, 0.7)])
        fall_hz = rng.choice([0.2, rng.uniform(0.5, 3)])
        contour = rng.uniform(16, 19.5) - fall_hz * ((x - bend) / (1 - bend)).clip(0)
    elif ocean < 0.8:  # North-east Pacific B.
        contour = rng.uniform(13.8, 16) - rng.uniform(0.1, 0.9) * x ** rng.uniform(0.3, 1.2)
        harmonics_db = [rng.uniform(-25, 0), rng.uniform(-28, -6), 0, *rng.uniform(-35, -10, 4)]
        top_harmonic = 3
    else:  # Antarctic: the first unit alone, or the whole Z.
        contour = rng.uniform(25, 28.5) - 0.3 * x
        if rng.random() < 0.5:
            contour -= (contour[0] - 19) * ((x - 0.5) / 0.1).clip(0, 1) + (x - 0.6).clip(0) * 2
    samples = voice(rng, contour, harmonics_db, rough_hz=rng.uniform(0, 0.3))
    edges = np.minimum(x / rng.uniform(0.03, 0.2), (1 - x) / rng.uniform(0.03, 0.15)).clip(0, 1)
    samples *= edges * 10 ** ((2 * wander(rng, len(x), 8) + rng.uniform(-5, 5) * x) / 20)
    response = sea_response(rng, log_uniform(rng, 0.1, 3), log_uniform(rng, 0.2, 2.5))
    low_hz, high_hz = contour.min() - 2, top_harmonic * contour.max() + 2
    return _boxed(convolve(samples, response), len(x) / RATE_HZ, 0.3, low_hz, high_hz)


_MAKERS: dict[str, Callable[[Rng], Sound]] = {
    "right.upcall": _upcall,
    "right.gunshot": _gunshot,
    "fin.pulse": _fin_pulse,
    "fin.downsweep": _fin_downsweep,
    "sei.downsweep": _sei_downsweep,
    "blue.tonal": _blue_tonal,
    "blue.downsweep": _blue_downsweep,
}
KINDS = tuple(_MAKERS)
