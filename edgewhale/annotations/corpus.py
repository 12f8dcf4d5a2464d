"""A labelled corpus: long recordings with their calls, and two-second upcall clips."""

import csv
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from edgewhale.annotations.labels import Label, Recording
from edgewhale.errors import UsageError

CLIP_SOURCE = "cape-cod"


@dataclass(frozen=True, slots=True)
class Clip:
    path: Path
    upcall: bool


class Corpus:
    def __init__(self, path: Path, left_out: frozenset[str] = frozenset()) -> None:
        self.path = path
        self.left_out = left_out
        for table in ("recordings.csv", "calls.csv"):
            if not (path / table).is_file():
                raise UsageError(f"{path} has no {table}; give the folder that holds the corpus")

    def without(self, names: Collection[str]) -> "Corpus":
        """The corpus less some sources, or groups of recordings."""
        rows = self._rows("recordings.csv")
        sources = {CLIP_SOURCE, *(row["source"] for row in rows)}
        if unknown := set(names) - sources - {row["group"] for row in rows}:
            raise UsageError(
                f'{self.path} has no source "{min(unknown)}"; it has {", ".join(sorted(sources))}'
            )
        return Corpus(self.path, self.left_out | frozenset(names))

    def recordings(self, split: str) -> list[Recording]:
        calls = defaultdict(list)
        for row in self._rows("calls.csv"):
            box = (float(row[name] or "nan") for name in ("start_s", "end_s", "low_hz", "high_hz"))
            start_s, end_s, low_hz, high_hz = box
            sure = row["status"] == "call"
            label = Label(row["species"], row["call"], start_s, end_s, low_hz, high_hz, sure)
            calls[row["file"]].append(label)
        return [
            Recording(
                path=self.path / row["file"],
                split=split,
                group=row["group"],
                seconds=float(row["seconds"]),
                rate_hz=int(row["rate_hz"]),
                content=row["content"],
                complete_for=frozenset(row["complete_for"].split()),
                source=row["source"],
                calls=tuple(calls[row["file"]]),
            )
            for row in self._rows("recordings.csv")
            if row["split"] == split and not {row["source"], row["group"]} & self.left_out
        ]

    def clips(self, split: str) -> list[Clip]:
        if CLIP_SOURCE in self.left_out:
            return []
        paths = sorted((self.path / CLIP_SOURCE / split).glob("*/*.flac"))
        return [Clip(path, path.parent.name == "upcall") for path in paths]

    def _rows(self, table: str) -> list[dict[str, str]]:
        with (self.path / table).open(newline="", encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))
