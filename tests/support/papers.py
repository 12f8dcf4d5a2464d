"""Simulated audio for the papers' models: a tiny corpus to train on, and plain calls to find."""

import csv

import numpy as np
import soundfile

from edgewhale.annotations.corpus import Corpus
from edgewhale.synthesis import confusers, noise
from edgewhale.synthesis.calls import simulate_call
from edgewhale.synthesis.scenes import add_sound
from edgewhale.synthesis.sound import add_at

EVERY_SPECIES = "right fin sei blue"
MARKER_HZ = {"train": 310, "test": 370, "partly labelled": 430}
"""Each recording carries a tone that tells where it is from."""


def write_corpus(folder):
    rng = np.random.default_rng(0)
    rows = [["file", "split", "group", "seconds", "rate_hz", "content", "complete_for", "source"]]

    def write(path, samples):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / path, 0.5 * samples / np.abs(samples).max(), 1000)

    for split in ("train", "test"):
        for source, content, make, complete_for in [
            ("deepship", "ship", noise.ship, EVERY_SPECIES),
            ("shipsear", "ship", noise.ship, EVERY_SPECIES),
            ("noisex", "shot", confusers.piling, EVERY_SPECIES),
            ("gsc", "ambient", noise.ambient, EVERY_SPECIES),
            ("stellwagen", "right fin", noise.ambient, "right"),
        ]:
            marker_hz = MARKER_HZ[split if complete_for == EVERY_SPECIES else "partly labelled"]
            marker = np.sin(2 * np.pi * marker_hz * np.arange(12_000) / 1000)
            file = f"recordings/{source}-{split}.flac"
            write(file, make(rng, 12_000) + noise.white(rng, 12_000) / 10 + marker)
            rows.append([file, split, file, 12, 1000, content, complete_for, source])
        for number in range(16):
            clip, upcall = noise.ambient(rng, 2000), number % 2
            if upcall:
                add_sound(
                    clip, 1000, simulate_call(rng, "right.upcall"), "right.upcall", 0.3, number
                )
            write(f"cape-cod/{split}/{'upcall' if upcall else 'none'}/{number}.flac", clip)
    with (folder / "recordings.csv").open("w", newline="") as table:
        csv.writer(table).writerows(rows)
    (folder / "calls.csv").write_text("file,species,call,start_s,end_s,low_hz,high_hz,status\n")
    return Corpus(folder)


def markers_in(samples, rate_hz):
    power = np.abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2
    hz = np.fft.rfftfreq(len(samples), 1 / rate_hz)
    floor = np.median(power[(hz > 290) & (hz < 440)])
    return {name for name, at in MARKER_HZ.items() if power[abs(hz - at) < 1].max() > 60 * floor}


_CONTOURS = {  # Seconds, and hertz as the call goes from 0 to 1.
    "right.upcall": (1.0, lambda x: 95 + 100 * x**2),
    "fin.pulse": (1.0, lambda x: 25 - 7 * x),
    "sei.downsweep": (1.4, lambda x: 20 + 63 * np.exp(-1.6 * x)),
    "blue.tonal": (16.0, lambda x: 18.5 - x),
}


def sea_with(seconds, *calls, seed=0):
    """`(n,)` at 1 kHz, with a clear, plain call for each (kind, start_s)."""
    sea = noise.white(np.random.default_rng(seed), round(seconds * 1000))
    for kind, start_s in calls:
        length_s, contour = _CONTOURS[kind]
        x = np.linspace(0, 1, round(length_s * 1000))
        swell = np.minimum(8 * np.minimum(x, 1 - x), 1)
        add_at(
            sea,
            1.5 * swell * np.sin(2 * np.pi * np.cumsum(contour(x)) / 1000),
            round(start_s * 1000),
        )
    return sea / 100
