"""Two-second blocks and noises for Vickers et al.'s systems, from one split of the corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgewhale.annotations.corpus import Corpus
from edgewhale.annotations.labels import Recording
from edgewhale.arrays import Floats
from edgewhale.audio.files import read_audio
from edgewhale.audio.resample import resample
from edgewhale.detection.paper.features import VICKERS, decibels
from edgewhale.detection.spectrogram import windows
from edgewhale.errors import UsageError
from edgewhale.synthesis.calls import simulate_call
from edgewhale.synthesis.scenes import add_sound, band_power
from edgewhale.synthesis.sound import RATE_HZ, Rng
from edgewhale.training.paper.networks import CLASSES
from edgewhale.training.paper.protocol import Blocks, Contaminator, NoiseBank

NOISE_SOURCES = {"tanker": "deepship", "trawler": "shipsear", "shot": "noisex"}

_NONE, _UPCALL, _GUNSHOT = range(len(CLASSES))


@dataclass(frozen=True)
class Material:
    clear: Blocks
    """What stands for the paper's clean recordings: noise is added to these."""
    natural: Blocks
    """Blocks with only the noise that they were recorded in, faint calls among them."""
    contaminate: Contaminator
    sources: tuple[str, ...] = ()


def training_material(corpus: Corpus, seed: int = 0) -> Material:
    """Each class occurs over Cape Cod's noise and over other sites', so the site tells little."""
    rng = np.random.default_rng(seed)
    clips, upcalls, empty = _cape_cod(corpus, "train")
    # Ships and impulses stay out, or no noise would be unseen.
    others = [
        recording
        for recording in corpus.recordings("train")
        if recording.lists_every("right.gunshot")
        and recording.content not in ("ship", "impulsive", "shot")
    ]
    quiet = _bank([each for each in others if each.content == "ambient"], "ambient sound")
    busy = _bank(others, "sound without right whales")

    def backgrounds(bank: NoiseBank, count: int) -> Floats:
        """Levels are not calibrated, so each takes that of a Cape Cod clip."""
        drawn = np.stack([bank.draw(rng) for _ in range(count)])
        gain = rng.choice(empty.std(axis=1), count) / drawn.std(axis=1)
        return np.asarray((drawn - drawn.mean(axis=1, keepdims=True)) * gain[:, None], np.float32)

    count = len(upcalls)
    clear = Blocks.join(
        [
            _labelled(upcalls, _UPCALL),
            planted(rng, backgrounds(quiet, count // 2), _UPCALL, loud=True),
            planted(rng, rng.choice(empty, count // 2), _GUNSHOT, loud=True),
            planted(rng, backgrounds(quiet, count // 2), _GUNSHOT, loud=True),
            _labelled(rng.permutation(empty)[:count], _NONE),
            _labelled(backgrounds(quiet, count // 2), _NONE),
        ]
    )
    natural = Blocks.join(
        [
            clips,
            planted(rng, backgrounds(quiet, count // 2), _UPCALL, loud=False),
            planted(rng, backgrounds(quiet, count // 4), _GUNSHOT, loud=False),
            _labelled(backgrounds(busy, 2 * count), _NONE),
        ]
    )
    sources = {"cape-cod", *NOISE_SOURCES.values(), *(each.source for each in others)}
    return Material(clear, natural, _contaminator(corpus, "train", clear), tuple(sorted(sources)))


def held_out_material(corpus: Corpus, split: str, each: int) -> Material:
    """`each` clear blocks of each class, and all of the split's Cape Cod clips.

    Only the gunshots are simulated.
    """
    rng = np.random.default_rng(list(split.encode()))
    clips, upcalls, empty = _cape_cod(corpus, split)
    upcalls, empty = rng.permutation(upcalls)[:each], rng.permutation(empty)
    gunshots = planted(rng, empty[-each:], _GUNSHOT, loud=True)
    clear = Blocks.join([_labelled(empty[:each], _NONE), _labelled(upcalls, _UPCALL), gunshots])
    return Material(clear, clips, _contaminator(corpus, split, clear))


def _cape_cod(corpus: Corpus, split: str) -> tuple[Blocks, Floats, Floats]:
    """Every clip; the clearer half of the upcalls; and the clips without one."""
    clips = corpus.clips(split)
    labels = np.array([clip.upcall for clip in clips], np.int64)
    if len(set(labels)) < 2:
        raise UsageError(f"{corpus.path} needs clips in cape-cod/{split}/upcall and /none")
    samples = np.stack([read_audio(clip.path, VICKERS.rate_hz)[0] for clip in clips])
    upcalls = samples[labels == _UPCALL]
    clarity = np.array([_clarity_db(upcall) for upcall in upcalls])
    return Blocks(samples, labels), upcalls[clarity >= np.median(clarity)], samples[labels == _NONE]


def _clarity_db(samples: Floats) -> float:
    """How far the best half second of ridge, from 70 to 250 Hz, stands over the clip's floor."""
    levels = decibels(VICKERS.power(samples))[:, 18:64]
    ridge = (levels - np.median(levels, axis=0)).max(axis=1)
    return float(windows(ridge, 16).mean(axis=1).max())


def _labelled(samples: Floats, label: int) -> Blocks:
    return Blocks(samples, np.full(len(samples), label))


def planted(rng: Rng, backgrounds: Floats, label: int, loud: bool) -> Blocks:
    """A loud call outweighs its whole background, so that the block's SNR is about the call's."""
    scenes = backgrounds.copy()
    for scene in scenes:
        sound = simulate_call(rng, CLASSES[label])
        # Recordings come through the resampler, which empties the top of the band. A call that
        # didn't would be known by that alone.
        doubled = resample(sound.samples, RATE_HZ, 2 * RATE_HZ)
        sound = replace(sound, samples=resample(doubled, 2 * RATE_HZ, RATE_HZ))
        snr_db = rng.uniform(-2, 12)
        if loud:
            in_band = band_power(scene, VICKERS.rate_hz, sound.low_hz, sound.high_hz)
            snr_db += min(10 * np.log10(scene.var() / in_band), 30)
        at_s = rng.uniform(0.1, max(0.1, VICKERS.block_s - sound.end_s))
        add_sound(scene, VICKERS.rate_hz, sound, CLASSES[label], at_s, snr_db)
    return _labelled(scenes, label)


def _contaminator(corpus: Corpus, split: str, clear: Blocks) -> Contaminator:
    recordings = corpus.recordings(split)
    banks = {
        noise: _bank([each for each in recordings if each.source == source], f"source {source}")
        for noise, source in NOISE_SOURCES.items()
    }
    return Contaminator(banks, clear.samples[clear.labels != _NONE].var(axis=1))


def _bank(recordings: Sequence[Recording], what: str) -> NoiseBank:
    if not any(recording.seconds >= VICKERS.block_s for recording in recordings):
        raise UsageError(f"a split of the corpus has no recording of {what}; see docs/papers.md")
    return NoiseBank([read_audio(each.path, VICKERS.rate_hz)[0] for each in recordings])
