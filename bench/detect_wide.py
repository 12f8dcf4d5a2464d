"""Times `edgewhale detect` on inputs of every shape, with its peak memory.

    python bench/detect_wide.py [--only day] [-- options for detect]

The audio is a busy real quarter of an hour (Stellwagen), repeated and resampled. It takes up to
700 MB of temporary space. Every figure includes start-up, which the 2-s clip shows alone.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from options import add_corpus

RECORDING = "recordings/stellwagen/NOPP6_EST_20090331_220000_CH10.flac"

# name: (files, seconds in each, channels, rate)
CASES = {
    "2-s clip": (1, 2, 1, 2000),
    "hour": (1, 3600, 1, 2000),
    "day": (1, 86_400, 1, 2000),
    "day in 96 joined files": (96, 900, 1, 2000),
    "64 channels": (1, 1350, 64, 2000),
    "1,024 channels": (1, 60, 1024, 2000),
    "250 Hz": (1, 86_400, 1, 250),
    "48 kHz": (1, 7200, 1, 48_000),
    "384 kHz": (1, 900, 1, 384_000),
    "1,000 clips": (1000, 2, 1, 2000),
    "10,000 clips": (10_000, 2, 1, 2000),
    "10,000 uneven clips": (10_000, 2, 1, 2000),
}


def make(name, folder, corpus):
    import numpy as np
    import soundfile

    from edgewhale.audio.files import read_audio
    from edgewhale.audio.resample import Resampler

    files, seconds, channels, rate_hz = CASES[name]
    sound = read_audio(corpus / RECORDING)[0]
    sound *= 0.5 / np.abs(sound).max()
    offsets = 27_017 * np.arange(channels)[:, None]
    for n in range(files):
        stem = f"20240301_{n // 4:02}{n % 4 * 15:02}00" if "joined" in name else n
        length = seconds * 2000 + (n % 997 - 498) * ("uneven" in name)
        resampler = Resampler(2000, rate_hz, channels)
        with soundfile.SoundFile(folder / f"{stem}.wav", "w", rate_hz, channels) as file:
            for at in range(0, length, 20_000):
                frames = n * length + np.arange(at, min(at + 20_000, length))
                file.write(resampler.feed(sound.take(offsets + frames, mode="wrap")).T)
            file.write(resampler.finish().T)


def run(folder, options):
    """Wall seconds, CPU seconds with any workers, and the largest process's peak in MB."""
    command = [sys.executable, "-m", "edgewhale", "detect", folder, "--out", folder / "calls.csv"]
    began = time.perf_counter()
    process = subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"detect failed: {command}")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add_corpus(parser)
    parser.add_argument("--only", action="append", choices=CASES)
    parser.add_argument("--make", type=Path, help="only write the audio, into this folder")
    parser.add_argument("options", nargs="*", help="passed to detect")
    arguments = parser.parse_args()
    if arguments.make:
        make(arguments.only[0], arguments.make, arguments.corpus)
        return
    print("| Input | Channel-hours | Wall s | CPU s | CPU ms per 2 s of a channel | Peak MB |")
    print("|---|---|---|---|---|---|")
    for name in arguments.only or CASES:
        files, seconds, channels, _ = CASES[name]
        with tempfile.TemporaryDirectory() as folder:
            # A child's peak memory starts from its parent's, so this process stays small.
            maker = [__file__, "--corpus", arguments.corpus, "--only", name, "--make", folder]
            subprocess.run([sys.executable, *maker], check=True)
            wall_s, cpu_s, peak_mb = run(Path(folder), arguments.options)
        audio_s = files * seconds * channels
        figures = (
            f"{audio_s / 3600:.3g} | {wall_s:.2f} | {cpu_s:.2f} | {2000 * cpu_s / audio_s:.2f}"
        )
        print(f"| {name} | {figures} | {peak_mb:.0f} |", flush=True)


if __name__ == "__main__":
    main()
