"""CURVE keys. A key file holds one key, as its 40 characters of Z85."""

import os
from pathlib import Path

import zmq

from edgewhale.config.publish import check_key
from edgewhale.errors import EdgewhaleError, UsageError


def read_key(path: Path) -> bytes:
    try:
        return check_key(path.read_text("utf-8-sig").strip()).encode()
    except OSError as error:
        raise UsageError(
            f"can't read the key file {path}: {error.strerror}; check its path and owner"
        ) from error
    except ValueError as error:
        raise UsageError(f"{path} holds no key; make one with edgewhale keys") from error


def read_secret_key(path: Path) -> bytes:
    if path.suffix == ".pub":
        raise UsageError(f"{path} is a public key; give {path.with_suffix('.key')}")
    return read_key(path)


def ensure_pair(folder: Path, name: str) -> str:
    """Make NAME.key, unless it is there, and NAME.pub. Returns the public key."""
    secret_path = folder / f"{name}.key"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not secret_path.exists():
            descriptor = os.open(secret_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with os.fdopen(descriptor, "wb") as file:
                file.write(zmq.curve_keypair()[1] + b"\n")
        public = zmq.curve_public(read_key(secret_path)).decode()
        (folder / f"{name}.pub").write_text(public + "\n")
    except OSError as error:
        raise EdgewhaleError(
            f"can't write keys in {folder}: {error.strerror}; give a folder that you may write in"
        ) from error
    return public
