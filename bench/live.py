"""The live daemon on the corpus's real audio, in real time.

    python -m bench.live [footprint] [capacity] [worst] [tones] [overload] [recovery]

footprint  one and four 48-kHz channels from a private PulseAudio: CPU, memory, start-up, latency
capacity   this many channels at 2 kHz of busy and of quiet audio; with --search, the most held
worst      the same with song, piling, and simulated calls end to end, on every channel
tones      the latency of blue whales' long tones, simulated, on 100 channels
overload   --channels times four, to show what is shed and in what order
recovery   how soon a card's stall and unplug are published, and how soon it is heard again
"""

import argparse
import itertools
import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from bench.options import add_corpus
from edgewhale.annotations.corpus import Corpus
from edgewhale.audio.files import read_audio
from edgewhale.audio.resample import resample
from edgewhale.benchmark.live import capacity, device_trial, pipe_trial
from edgewhale.benchmark.live_process import DaemonProcess, source_table
from edgewhale.daemon.worst_case import crowded_sea
from edgewhale.synthesis import noise
from edgewhale.synthesis.scenes import scatter_calls
from tests.support.daemon import is_a, reasons_are, utc
from tests.support.pulse import Card

RATE_HZ = 2000
PARTS = ("footprint", "capacity", "worst", "tones", "overload", "recovery")
HEAD = (
    "audio       channels  rate_hz   cores  memory_mb  start_s   calls  p99_s  tonal_s  lag_s"
    "  gaps  held  shed"
)


def sounds(corpus):
    recordings = corpus.recordings("test")

    def longest(word):
        chosen = (each for each in recordings if word in each.content and not each.calls)
        return max(chosen, key=lambda each: each.seconds)

    chosen = {
        "busy": max(recordings, key=lambda r: sum(c.kind == "right.upcall" for c in r.calls)),
        "quiet": longest("ambient"),
        "song": longest("humpback"),
        "piling": longest("impulsive"),
    }
    loaded = {name: read_audio(each.path, RATE_HZ)[0] for name, each in chosen.items()}
    loaded["crowded"] = resample(crowded_sea(120), 1000, RATE_HZ)
    rng = np.random.default_rng(0)
    tones, _ = scatter_calls(rng, noise.ambient(rng, 300_000), 1000, ["blue.tonal"], (8, 12))
    loaded["tones"] = resample(tones, 1000, RATE_HZ)
    return {name: 0.5 * sound / np.abs(sound).max() for name, sound in loaded.items()}


def show(audio, trial):
    p99, tonal = (f"{s:.2f}" if s else "-" for s in (trial.latency_s, trial.tonal_latency_s))
    print(
        f"{audio:<12}{trial.channels:>8}{trial.rate_hz:>9}{trial.cores:>8.4f}"
        f"{trial.memory_mb:>11.0f}{trial.start_s:>9.2f}{trial.calls:>8}{p99:>7}{tonal:>9}"
        f"{trial.longest_lag_s:>7.2f}{trial.gaps:>6}{'yes' if trial.held else 'no':>6}"
        f"  {' '.join(trial.shed)}",
        flush=True,
    )


@contextmanager
def playing(sound):
    """A card called "bow", and the environment in which a program sees it."""
    with tempfile.TemporaryDirectory() as folder, Card(Path(folder), "bow") as card:
        soundfile.write(f"{folder}/sea.wav", sound, RATE_HZ)
        card.plug_in(playing=f"{folder}/sea.wav")
        yield card, os.environ | {"HOME": folder}


def recovery(sound):
    print("\nfault      published_s  back_s  gap_s  without_audio_s")
    table = source_table(name="bow", kind="device", device="bow")
    with playing(sound) as (card, environment), DaemonProcess(table) as daemon:
        daemon.start(environment)
        daemon.wait_for(reasons_are(None))
        faults = [("stalled", card.stall, card.resume), ("unplugged", card.unplug, card.plug_in)]
        for away_s, (reason, fail, mend) in itertools.product((1, 4.5, 9), faults):
            time.sleep(2)
            failed_at = time.time()
            fail()
            told_at = daemon.wait_for(reasons_are(reason), after=failed_at)["at"]
            time.sleep(away_s)
            mended_at = time.time()
            mend()
            back_at = daemon.wait_for(reasons_are(None), after=mended_at)["at"]
            gap = daemon.wait_for(is_a("gap", reason=reason), after=mended_at)
            print(
                f"{reason:<11}{told_at - failed_at:>11.2f}{back_at - mended_at:>8.2f}"
                f"{utc(gap['end']) - utc(gap['start']):>7.2f}{back_at - failed_at:>17.2f}"
            )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=PARTS)
    add_corpus(parser)
    parser.add_argument("--channels", type=int, default=2000)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--search", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part called {unknown.pop()}")
    audio, seconds = sounds(Corpus(options.corpus)), options.seconds
    print(HEAD)
    if "footprint" in options.parts:
        for channels in (1, 4):
            with playing(audio["busy"]) as (_, environment):
                show("busy, card", device_trial("bow", 48_000, channels, seconds, environment))
    names = ["busy", "quiet"] * ("capacity" in options.parts)
    names += ["song", "piling", "crowded"] * ("worst" in options.parts)
    for name in names:
        if options.search:
            for trial in capacity(audio[name], RATE_HZ, seconds):
                show(name, trial)
        else:
            show(name, pipe_trial(audio[name], RATE_HZ, options.channels, seconds))
    if "tones" in options.parts:
        show("tones", pipe_trial(audio["tones"], RATE_HZ, 100, seconds))
    if "overload" in options.parts:
        show("crowded", pipe_trial(audio["crowded"], RATE_HZ, 4 * options.channels, seconds / 2))
    if "recovery" in options.parts:
        recovery(audio["busy"])


if __name__ == "__main__":
    main()
