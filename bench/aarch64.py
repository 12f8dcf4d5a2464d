"""`detect` from the aarch64 bundle, under emulation, against this machine's.

    python bench/aarch64.py RECORDING...

It needs debootstrap and qemu-user-static. The processor emulated is a Cortex-A53, the oldest in use
on such boards. A simulated sea at 48 kHz is added to the recordings, to bring in every species.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import soundfile
from target import ROOT, debian, unpack_bundle

from edgewhale.audio.resample import resample
from edgewhale.synthesis.sea import SimulatedSea

LABELS = ("file", "channel", "species", "call", "model")
TOLERANCES = {
    "score": 0.01,
    "start_s": 0.05,
    "end_s": 0.05,
    "low_hz": 4,
    "high_hz": 4,
    "snr_db": 0.3,
}
CPUINFO = """processor\t: {}
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd03
CPU revision\t: 4

"""


def emulated_python(work: Path, scratch: Path) -> list[str | Path]:
    packages = debian(work, "arm64", "python3", "--download-only") / "var/cache/apt/archives"
    system = work / "system-arm64"
    if not system.exists():
        for package in packages.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, scratch / "system"], check=True)
        (scratch / "system").rename(system)
    # QEMU would show this machine's own, and ONNX Runtime crashes on one that is not an Arm's.
    (system / "proc").mkdir(exist_ok=True)
    (system / "proc/cpuinfo").write_text("".join(map(CPUINFO.format, range(os.cpu_count() or 1))))
    for wheel in (unpack_bundle("aarch64", scratch) / "wheels").glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(scratch / "site")
    emulator = ["qemu-aarch64-static", "-cpu", "cortex-a53", "-L", system]
    settings = ["-E", f"PYTHONPATH={scratch / 'site'}", "-E", f"PYTHONHOME={system / 'usr'}"]
    return [*emulator, *settings, system / "usr/bin/python3.11", "-P", "-S"]


def detect(python: list[str | Path], recordings: list[Path]) -> list[dict]:
    command = [*python, "-m", "edgewhale", "detect", "--jobs", "1", "--format", "jsonl"]
    lines = subprocess.check_output([*command, *recordings]).splitlines()
    calls = [json.loads(line) for line in lines]
    return sorted(calls, key=lambda call: (*(call[name] for name in LABELS), call["start_s"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("recordings", nargs="*", type=Path)
    parser.add_argument("--work", type=Path, default=ROOT / "runs/vm", help="keeps Debian")
    options = parser.parse_args()
    work = options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=work) as folder:
        scratch = Path(folder)
        sea = SimulatedSea(channels=4, seed=1)
        sound = resample(sea.read(64 * sea.rate_hz), sea.rate_hz, 48_000)
        soundfile.write(scratch / "sea.wav", sound.T, 48_000, "PCM_24")
        recordings = [scratch / "sea.wav", *options.recordings]
        python = emulated_python(work, scratch)
        machine = subprocess.check_output([*python, "-c", "import os; print(os.uname().machine)"])
        here, there = detect([sys.executable], recordings), detect(python, recordings)
    print(f"{len(here)} calls here, {len(there)} on {machine.decode().strip()}")
    same = [[call[name] for name in LABELS] for call in here] == [
        [call[name] for name in LABELS] for call in there
    ]
    if not (here and same):
        sys.exit("FAILED: the calls differ, or there are none")
    for name, tolerance in TOLERANCES.items():
        worst = max(abs(a[name] - b[name]) for a, b in zip(here, there, strict=True))
        print(f"largest difference in {name}: {worst:.2g} (allowed {tolerance})")
        same &= worst <= tolerance
    print("PASSED" if same else "FAILED")
    sys.exit(not same)


if __name__ == "__main__":
    main()
