"""Three ways to put two-second clips into training scenes.

Clips with and without an upcall are treated alike, so that no seam gives the answer away.
"""

from collections.abc import Sequence

import numpy as np

from edgewhale.annotations.corpus import Label
from edgewhale.synthesis import noise
from edgewhale.synthesis.sound import Rng, add_at, log_uniform, one_of
from edgewhale.training.cascade.library import Snippet
from edgewhale.training.cascade.scene import Scene, Target

_FAINTEST = 5
"""A clip is weakened until its clearest tone is this many times the noise, and no further."""


def alone(rng: Rng, snippets: Sequence[Snippet], rate_hz: int) -> Scene:
    """One clip, with no history."""
    snippet = one_of(rng, snippets)
    take, trim = one_of(rng, snippet.takes), rng.integers(0, rate_hz // 8)
    scene = Scene(take[trim:].copy(), snippet.colour_db, frozenset({"right.upcall"}))
    if rng.random() < 0.5:
        scene.samples += noise.white(rng, len(scene.samples)) * np.sqrt(
            1 / _share(rng, snippet) - 1
        )
    _label(scene, snippet, (len(take) / 2 - trim) / rate_hz)
    return scene


def embed(rng: Rng, scene: Scene, snippets: Sequence[Snippet], rate_hz: int) -> None:
    """The background gives way to each clip, so that the noise stays level."""
    for at_s, snippet in _bout(rng, scene, snippets, rate_hz, least_pause_s=1.8):
        take = one_of(rng, snippet.takes)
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
        if snippet.bare is not None:
            gain = np.sqrt(strength * rng.uniform(0.7, 2) / snippet.strength)
            add_at(
                scene.samples, gain * snippet.bare, round(at_s * rate_hz) - len(snippet.bare) // 2
            )
            _label(scene, snippet, at_s)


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


def _label(scene: Scene, snippet: Snippet, centre_s: float) -> None:
    """A clip's call has no box, and lies near its middle."""
    scene.clips_at_s.append(centre_s)
    if snippet.upcall:
        label = Label("right", "upcall", centre_s - 0.6, centre_s + 0.6, np.nan, np.nan)
        scene.targets.append(Target(label, doubt_s=0.3))
