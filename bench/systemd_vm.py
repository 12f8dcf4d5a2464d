"""The installer and the unit under a real systemd: Debian emulated by QEMU, with no network.

    sudo .venv/bin/python bench/systemd_vm.py

It needs debootstrap, qemu-system-x86 and e2fsprogs. `systemd_vm_guest.py` does the checking.
The hydrophone is ALSA's loopback card, playing a simulated sea.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import soundfile
from target import ROOT, debian, unpack_bundle

from edgewhale.audio.resample import resample
from edgewhale.synthesis.sea import SimulatedSea

PACKAGES = "systemd-sysv,udev,kmod,linux-image-amd64,python3,libportaudio2,alsa-utils"
PROOF_UNIT = """
[Unit]
After=multi-user.target
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
ExecStart=/usr/bin/python3 -u /proof/systemd_vm_guest.py
StandardOutput=file:/dev/ttyS0
"""


def make_image(system: Path, scratch: Path) -> Path:
    tree, image = scratch / "tree", scratch / "disk.img"
    subprocess.run(["cp", "--archive", "--link", system, tree], check=True)
    proof = tree / "proof"
    unpack_bundle("x86_64", proof)
    shutil.copy(ROOT / "bench/systemd_vm_guest.py", proof)
    sea = SimulatedSea(channels=1, seed=1)
    sound = resample(sea.read(120 * sea.rate_hz), sea.rate_hz, 48_000)
    soundfile.write(proof / "sea.wav", sound.T, 48_000, "PCM_16")
    (tree / "etc/systemd/system/proof.service").write_text(PROOF_UNIT)
    subprocess.run(["mkfs.ext4", "-q", "-d", tree, image, "3G"], check=True, stdout=sys.stderr)
    return image


def boot(system: Path, image: Path) -> bool:
    """The guest cuts its own power once on the way, and QEMU starts it again."""
    kernel = "root=/dev/vda rw systemd.wants=proof.service"
    command = [
        *("timeout", "3600", "qemu-system-x86_64", "-accel", "tcg", "-cpu", "Nehalem"),
        # The guest's clock counts its instructions, so a busy host can't make it time out.
        *("-icount", "shift=0"),
        *("-m", "1024", "-nic", "none", "-display", "none", "-serial", "stdio"),
        *("-kernel", system / "vmlinuz", "-initrd", system / "initrd.img", "-append", kernel),
        *("-drive", f"file={image},format=raw,if=virtio"),
    ]
    verdicts = set()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as machine:
        for line in machine.stdout or ():
            print(line.decode(errors="replace").rstrip(), flush=True)
            verdicts.add(line[:6])
    return b"PASSED" in verdicts and b"FAILED" not in verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--work", type=Path, default=ROOT / "runs/vm", help="keeps Debian")
    work = parser.parse_args().work.resolve()
    system = debian(work, "amd64", PACKAGES)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        sys.exit(0 if boot(system, make_image(system, Path(scratch))) else 1)


if __name__ == "__main__":
    main()
