"""A Debian system and an offline bundle, for the proofs that run edgewhale on another machine."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def debian(work: Path, arch: str, packages: str, *options: str) -> Path:
    """Debian 12 with these packages. It is kept in `work`, and made only once."""
    folder, done = work / f"debian-{arch}", work / f"debian-{arch}.done"
    if not done.exists():
        work.mkdir(parents=True, exist_ok=True)
        choice = ["--variant=minbase", f"--arch={arch}", f"--include={packages}", *options]
        subprocess.run(["debootstrap", *choice, "bookworm", folder], check=True, stdout=sys.stderr)
        done.touch()
    return folder


def unpack_bundle(machine: str, folder: Path) -> Path:
    """Make this checkout's bundle, and unpack it as `folder/bundle`."""
    archive = subprocess.check_output(
        [ROOT / "deploy/bundle.sh", machine, "3.11", folder],
        env=os.environ | {"PYTHON": sys.executable},
        text=True,
    ).strip()
    with tarfile.open(archive) as bundle:
        bundle.extractall(folder, filter="tar")
    Path(archive).unlink()
    return Path(archive).with_suffix("").rename(folder / "bundle")
