"""The ways to put two-second clips into training scenes.

Clips with and without an upcall are treated alike, so that no seam gives the answer away.
"""

from collections.abc import Sequence

import numpy as np
from scipy.fft import next_fast_len

from edgewhale.annotations.labels import Label
from edgewhale.arrays import Floats
from edgewhale.synthesis import noise
from edgewhale.synthesis.sound import Rng, add_at, log_uniform, one_of, transpose
from edgewhale.training.cascade.library import CLIP_RATE_HZ, Snippet
from edgewhale.training.cascade.scene import Scene, Target, crowding

UPCALL_HZ = (70, 250)

_FAINTEST = 4
"""A clip is weakened until its clearest tone is this many times the noise, and no further."""
_MIDDLE_HZ = 140
_STRETCH, _PITCH = 0.09, 0.06
"""How far a take's length and its middle pitch stray, as standard deviations of their logs."""
_ANSWERED = 0.12


def alone(rng: Rng, snippets: Sequence[Snippet], rate_hz: int) -> Scene:
    """One clip, with no history."""
    snippet = one_of(rng, snippets)
    take, trim = _take(rng, snippet.samples, rate_hz), rng.integers(0, rate_hz // 8)
    scene = Scene(take[trim:], snippet.colour_db, frozenset({"right.upcall"}))
    if rng.random() < 0.5:
        scene.samples += noise.white(rng, len(scene.samples)) * np.sqrt(
            1 / _share(rng, snippet) - 1
        )
    _label(scene, snippet, (len(take) / 2 - trim) / rate_hz)
    return scene


def embed(rng: Rng, scene: Scene, snippets: Sequence[Snippet], rate_hz: int) -> None:
    """The background gives way to each clip, so that the noise stays level."""
    for at_s, snippet in _bout(rng, scene, snippets, rate_hz, least_pause_s=1.8):
        take = _take(rng, snippet.samples, rate_hz)
        edges = np.minimum(np.arange(len(take)), np.arange(len(take))[::-1])
        fade = _share(rng, snippet) * np.minimum(edges / (0.2 * rate_hz), 1)
        share, first = np.zeros_like(scene.samples), round(at_s * rate_hz) - len(take) // 2
        add_at(share, fade, first)
        scene.samples *= np.sqrt(1 - share)
        add_at(scene.samples, take * np.sqrt(fade), first)
        _label(scene, snippet, at_s)


def add_bare(rng: Rng, scene: Scene, snippets: Sequence[Snippet], rate_hz: int) -> None:
    """Strong clips without their noise, which may be louder and closer than any were heard."""
    strength = _FAINTEST * 10 ** (0.3 + min(rng.exponential(0.8), 3))
    for at_s, snippet in _bout(rng, scene, snippets, rate_hz, least_pause_s=1.2):
        _add_bare(rng, scene, snippet, rate_hz, at_s, strength * rng.uniform(0.7, 2))


def add_answers(rng: Rng, scene: Scene, snippets: Sequence[Snippet], rate_hz: int) -> None:
    """Another whale calls just before or after some of the scene's upcalls."""
    for label in [each.label for each in scene.targets if each.label.kind == "right.upcall"]:
        at_s = (label.start_s + label.end_s) / 2 + rng.choice([-1, 1]) * rng.uniform(0.9, 2.2)
        if rng.random() < _ANSWERED and not scene.has_call_near(at_s, 0.9):
            strength = _FAINTEST * 10 ** (0.2 + min(rng.exponential(0.5), 2))
            _add_bare(rng, scene, one_of(rng, snippets), rate_hz, at_s, strength)


def _add_bare(
    rng: Rng, scene: Scene, snippet: Snippet, rate_hz: int, at_s: float, strength: float
) -> None:
    assert snippet.bare is not None
    strength *= max(1, crowding(scene.samples, rate_hz, _span(at_s), UPCALL_HZ)) ** 0.6
    take = _take(rng, snippet.bare, rate_hz) * np.sqrt(strength / snippet.strength)
    add_at(scene.samples, take, round(at_s * rate_hz) - len(take) // 2)
    _label(scene, snippet, at_s)


def _take(rng: Rng, samples: Floats, rate_hz: int) -> Floats:
    """The clip as another whale might have made it: slower or faster, lower or higher."""
    seconds = len(samples) / CLIP_RATE_HZ
    length = next_fast_len(round(seconds * rate_hz * rng.lognormal(-0.01, _STRETCH)), real=True)
    shift_hz = _MIDDLE_HZ * (rng.lognormal(0, _PITCH) * length / (seconds * rate_hz) - 1)
    return transpose(samples, length, round(shift_hz * seconds))


def _bout(
    rng: Rng, scene: Scene, snippets: Sequence[Snippet], rate_hz: int, least_pause_s: float
) -> list[tuple[float, Snippet]]:
    longest_pause_s = log_uniform(rng, 2.5, 16)
    bout: list[tuple[float, Snippet]] = []
    at_s = rng.uniform(0.7, longest_pause_s)
    while at_s < len(scene.samples) / rate_hz - 0.7:
        # A whale repeats itself too, so a repeat alone must not mean song.
        again = bout and bout[-1][1].upcall and rng.random() < 0.15
        if not scene.has_call_near(at_s, least_pause_s):
            bout.append((at_s, bout[-1][1] if again else one_of(rng, snippets)))
        at_s += rng.uniform(least_pause_s, longest_pause_s)
    return bout


def _share(rng: Rng, snippet: Snippet) -> float:
    """How much of the noise is the clip's own: little, if its sound is strong."""
    least = min(1.0, _FAINTEST / max(snippet.strength - 1, 1e-3))
    return 1.0 if rng.random() < 0.3 else log_uniform(rng, least, 1)


def _span(centre_s: float) -> tuple[float, float]:
    return centre_s - 0.6, centre_s + 0.6


def _label(scene: Scene, snippet: Snippet, centre_s: float) -> None:
    """A clip's call has no box, and lies near its middle."""
    scene.clips_at_s.append(centre_s)
    if snippet.upcall:
        label = Label("right", "upcall", *_span(centre_s), np.nan, np.nan)
        scene.targets.append(Target(label, doubt_s=0.3))
