"""Finding files under the paths that a user gives."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

Complain = Callable[[str], None]


def find_files(paths: Iterable[Path], suffixes: Collection[str], complain: Complain) -> list[Path]:
    """Each file once, in the order given, and by name within a folder.

    A path that gives no file is passed to `complain`, with the cause and the remedy.
    """
    seen: set[str] = set()

    def is_new(path: Path) -> bool:
        real = os.path.realpath(path)
        new = real not in seen
        seen.add(real)
        return new

    def unlisted(error: OSError) -> None:
        complain(f"{error.filename}: {error.strerror}; give a folder that you can read")

    def walk(top: Path) -> Iterator[Path]:
        for folder, folders, names in os.walk(top, onerror=unlisted, followlinks=True):
            # Hidden names are not recordings, though macOS's `._` files end as if they were.
            folders[:] = [f for f in sorted(folders) if f[0] != "." and is_new(Path(folder, f))]
            files = (Path(folder, name) for name in sorted(names) if name[0] != ".")
            yield from (file for file in files if file.suffix.lower() in suffixes)

    found: list[Path] = []
    for path in paths:
        if os.path.isdir(path) and not is_new(path):  # noqa: PTH112 (Path.is_dir can raise)
            continue
        files = list(walk(path)) if os.path.isdir(path) else [path]  # noqa: PTH112
        if not files:
            complain(f"{path}: holds no {', '.join(sorted(suffixes))} file; give another folder")
        found += filter(is_new, files)
    return found
