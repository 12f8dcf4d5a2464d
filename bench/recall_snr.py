"""Recall against SNR, with and without history, as figures and a plot for a model card.

    python bench/recall_snr.py --model right-whale --split val --plot recall.png

Upcalls are real, and other calls simulated. Each scene is heard twice: warm, after half a minute of
its background, and cold, from a second or two before the call. The cost of context is the recall
lost by being warm. The "no call" column shows how often the background alone would count as a hit.
"""

import argparse
import itertools
import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from options import add_corpus
from scipy import ndimage, signal

from edgewhale.annotations.corpus import Corpus
from edgewhale.audio.files import read_audio
from edgewhale.detection.files import calls_in
from edgewhale.detection.models import load_model
from edgewhale.evaluation.matching import match
from edgewhale.evaluation.scenes import backgrounds
from edgewhale.evaluation.statistics import share_interval
from edgewhale.evaluation.text import aligned
from edgewhale.synthesis import confusers, noise
from edgewhale.synthesis.calls import simulate_call
from edgewhale.synthesis.scenes import add_sound
from edgewhale.synthesis.sound import RATE_HZ, Sound

SNRS_DB = (-10, -5, 0, 5, 10, 15)
NO_CALL_DB = -200
CALL_AT_S = 33
COLD_FROM_S = CALL_AT_S - 1
CLEAREST = 60
BOUT = "a rapid bout"


def real_upcalls(corpus, split):
    """The split's clearest upcall clips with their own noise masked out. No model picks them."""
    stft = signal.ShortTimeFFT(signal.windows.hann(128, sym=False), 16, RATE_HZ)
    found = []
    for clip in corpus.clips(split):
        if not clip.upcall:
            continue
        samples = read_audio(clip.path, RATE_HZ)[0]
        spectrum = stft.stft(samples - samples.mean())
        power = np.abs(spectrum) ** 2
        floor = ndimage.median_filter(np.median(power, axis=1), 7, mode="nearest")[:, None]
        over = ndimage.uniform_filter(power / floor, 3)
        patches, _ = ndimage.label((over > 5) & ((stft.f >= 50) & (stft.f <= 350))[:, None])
        if not patches.any():
            continue
        weights = np.bincount(patches.ravel(), np.log1p(over.clip(0)).ravel())
        mask = patches == 1 + weights[1:].argmax()
        bins, frames = np.nonzero(mask)
        times_s = stft.t(len(samples))[frames]
        start_s, end_s = max(times_s.min(), 0), min(times_s.max(), len(samples) / RATE_HZ)
        if not 0.6 <= end_s - start_s <= 1.7 or np.corrcoef(frames, bins)[0, 1] < 0.5:
            continue
        soft = ndimage.uniform_filter(ndimage.binary_dilation(mask).astype(float), 3)
        clean = stft.istft(spectrum * soft, k1=len(samples)).astype(np.float32)
        sound = Sound(clean, start_s, end_s, stft.f[bins.min()], stft.f[bins.max()])
        found.append((np.median(over[mask]), sound))
    return [sound for _, sound in sorted(found, key=lambda each: -each[0])[:CLEAREST]]


def in_turn(sounds):
    turns = itertools.cycle(sounds)
    return lambda _: next(turns)


def recorded(recordings):
    """Draws random stretches. A recording that is too short is looped."""
    sounds = [read_audio(each.path, RATE_HZ)[0] for each in recordings]

    def draw(rng, length):
        sound = sounds[rng.integers(len(sounds))]
        at = rng.integers(len(sound) - length if len(sound) > length else len(sound))
        return np.take(sound, np.arange(at, at + length), mode="wrap")

    return draw


def conditions(recordings):
    """Each background's name, and how to draw it. One that the split lacks is simulated."""

    def real_or_simulated(name, word, simulate):
        if real := [each for each in recordings if word in each.path.name.lower()]:
            return name, recorded(real)
        return f"simulated {name}", lambda rng, n: 3 * simulate(rng, n) + noise.ambient(rng, n)

    ambient = recorded(backgrounds(recordings, "ambient"))
    song = [each for each in backgrounds(recordings, "humpback") if each.source == "samana"]
    return [
        ("ambient noise", ambient),
        ("ship noise", recorded(backgrounds(recordings, "ship"))),
        ("simulated tow noise", noise.tow),
        real_or_simulated("piling", "piledriving", confusers.piling),
        real_or_simulated("airguns", "airgun", confusers.airguns),
        ("humpback song", recorded(song)),
        (BOUT, ambient),
    ]


def measure(model, kind, draw_call, draw_noise, earlier_calls, scenes):
    """The calls found at each SNR. Every SNR gets the same calls and the same backgrounds."""
    length = (CALL_AT_S + (30 if kind.startswith("blue") else 6)) * RATE_HZ
    rng = np.random.default_rng(0)
    seas = np.stack([draw_noise(rng, length) for _ in range(scenes)])
    voices, labels = np.zeros_like(seas), []
    for sea, voice in zip(seas, voices, strict=True):
        times_s = CALL_AT_S + rng.random() - np.cumsum([0, *rng.uniform(2, 4, earlier_calls)])
        for at_s in reversed(times_s):
            # Each level is set against the background alone, not against its neighbours.
            sound, mixed = draw_call(rng), sea.copy()
            label = add_sound(mixed, RATE_HZ, sound, kind, at_s - sound.start_s, 0)
            voice += mixed - sea
        labels.append(label)
    found = {"cold": [], "warm": []}
    for snr_db in (NO_CALL_DB, *SNRS_DB):
        audio = seas + voices * np.float32(10 ** (snr_db / 20))
        for state, from_s in (("cold", COLD_FROM_S), ("warm", 0)):
            calls = calls_in([audio[:, from_s * RATE_HZ :]], [model], RATE_HZ, scenes)
            its = [call for call in calls if call.kind == kind]
            found[state].append(count_found(labels, its, from_s))
    return found


def count_found(labels, calls, from_s):
    count = 0
    for channel, label in enumerate(labels, 1):
        moved = replace(label, start_s=label.start_s - from_s, end_s=label.end_s - from_s)
        [(_, answer)], _ = match([moved], [call for call in calls if call.channel == channel])
        count += answer is not None
    return count


def measure_all(model, corpus, split, scenes):
    recordings = corpus.recordings(split)
    rows = []
    for kind in (each.kind for each in model.manifest.calls):
        if kind == "right.upcall":
            what, draw = "real upcalls", in_turn(real_upcalls(corpus, split))
            settings = conditions(recordings)
        else:
            what, draw = f"simulated {kind}", partial(simulate_call, kind=kind)
            sea = recorded(backgrounds(recordings, "ambient", "ship"))
            settings = [("ambient and ship noise", sea)]
        for name, draw_noise in settings:
            found = measure(model, kind, draw, draw_noise, 6 if name == BOUT else 0, scenes)
            lost = sum(found["cold"][1:]) - sum(found["warm"][1:])
            cost = 100 * lost / (scenes * len(SNRS_DB))
            rows.append({"calls": what, "in": name, **found, "context_cost_points": cost})
    return rows


def plot(rows, scenes, title, path):
    columns = 4 if len(rows) > 6 else 3
    lines = -(-len(rows) // columns)
    figure = Figure(figsize=(3 * columns, 0.6 + 2.4 * lines), layout="constrained")
    panels = figure.subplots(lines, columns, sharey=True, squeeze=False).ravel()
    for axes, row in zip(panels, rows, strict=False):
        for state, style in (("warm", "o-"), ("cold", "s--")):
            counts = row[state][1:]
            axes.plot(SNRS_DB, np.divide(counts, scenes), style, markersize=4, label=state)
            bounds = np.transpose([share_interval(count, scenes) for count in counts])
            axes.fill_between(SNRS_DB, *bounds, alpha=0.15)
        axes.set_title(f"{row['calls']}\nin {row['in']}", size="medium")
        axes.set(ylim=(0, 1.03), xticks=SNRS_DB)
        axes.grid(alpha=0.3)
    for axes in panels[len(rows) :]:
        axes.remove()
    panels[0].legend(loc="lower right")
    figure.suptitle(f"{title}; bands are 95% intervals")
    figure.supxlabel("SNR in the call's band (dB)")
    figure.supylabel("recall")
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="right-whale")
    add_corpus(parser)
    parser.add_argument("--split", default="val")
    parser.add_argument("--scenes", type=int, default=60, help="for each background and SNR")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    model = load_model(options.model)
    rows = measure_all(model, Corpus(options.corpus), options.split, options.scenes)
    title = f"{model.id}, {options.split} split, {options.scenes} scenes a point"
    if options.plot:
        plot(rows, options.scenes, title, options.plot)
    if options.json:
        print(json.dumps({"title": title, "snr_db": [None, *SNRS_DB], "rows": rows}))
        return
    table = [["calls", "in", "no call", *(f"{snr:+} dB" for snr in SNRS_DB), "cost of context"]]
    for row in rows:
        counts = (f"{cold}/{warm}" for cold, warm in zip(row["cold"], row["warm"], strict=True))
        cost = f"{row['context_cost_points']:+.1f} points"
        table.append([row["calls"], row["in"], *counts, cost])
    print(f"{title}: calls found, cold/warm", *aligned(table), sep="\n")


if __name__ == "__main__":
    main()
