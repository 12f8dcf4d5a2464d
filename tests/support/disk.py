"""A small file system that can really be filled."""

import errno
import subprocess
from contextlib import contextmanager

import pytest


class Disk:
    def __init__(self, path):
        self.path = path

    def fill(self):
        try:
            with (self.path / "filler").open("ab", buffering=0) as file:
                while True:
                    file.write(bytes(65536))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise

    def free(self):
        (self.path / "filler").unlink(missing_ok=True)


@contextmanager
def small_disk(path, size_mb=32):
    path.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={size_mb}m", "tmpfs", path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a full disk needs the right to mount; run as root or under unshare -Urm")
    try:
        yield Disk(path)
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)
