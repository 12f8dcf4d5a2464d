"""The papers' models as streaming detectors: overlapping blocks, each judged alone, then merged."""

from typing import TYPE_CHECKING

import numpy as np

from edgewhale.arrays import Floats
from edgewhale.audio.resample import Resampler
from edgewhale.detection.call import Call
from edgewhale.detection.manifest import BlockClassifier, BlockRcnn
from edgewhale.detection.paper.boxes import snr_db
from edgewhale.detection.paper.finders import ClassFinder, Finder, Finding, RegionFinder
from edgewhale.detection.paper.merge import Merger, Sighting
from edgewhale.detection.spectrogram import windows

if TYPE_CHECKING:
    from edgewhale.detection.models import Model

_BLOCKS_AT_ONCE = 4  # More would spill the networks' activations out of the processor's cache.


def finder_of(model: "Model") -> Finder:
    design, types = model.manifest.design, model.manifest.calls
    if isinstance(design, BlockClassifier):
        return ClassFinder(design, types, model.networks)
    return RegionFinder(types, model.networks)


class BlockDetector:
    """Blocks start every `hop_s` from the stream's start, and one more ends at its end."""

    def __init__(
        self,
        model: "Model",
        design: BlockClassifier | BlockRcnn,
        rate_hz: int,
        channels: int,
        min_score: float | None,
    ) -> None:
        self._model_id = model.id
        self._finder = finder_of(model)
        self._layout = layout = self._finder.layout
        self._hop = round(design.hop_s * layout.rate_hz)
        self._min_score = min_score or 0.0
        self._least = [
            each.threshold if min_score is None else min(each.threshold, min_score)
            for each in model.manifest.calls
        ]
        self._resampler = Resampler(rate_hz, layout.rate_hz, channels)
        self._merger = Merger(layout.block_s, self._finder.wait_s)
        self._held = np.empty((channels, 0), np.float32)
        self._received = 0
        self._next_start = 0

    def feed(self, samples: Floats) -> list[Call]:
        return self._wanted(self._advance(self._resampler.feed(samples)))

    def finish(self) -> list[Call]:
        calls = self._advance(self._resampler.finish())
        length = self._layout.samples
        start = max(0, self._received - length)
        if self._received and start != self._next_start - self._hop:
            last = np.pad(self._held, [(0, 0), (0, length - self._held.shape[1])])
            calls += self._judge(last[:, None], start)
        return self._wanted(calls + self._merger.finish(self._received / self._layout.rate_hz))

    def _wanted(self, calls: list[Call]) -> list[Call]:
        return [call for call in calls if call.score >= self._min_score]

    def _advance(self, samples: Floats) -> list[Call]:
        held = np.concatenate([self._held, samples], axis=1)
        self._received += samples.shape[1]
        self._held = held[:, -self._layout.samples :].copy()
        start = self._next_start
        unseen = held[:, held.shape[1] - (self._received - start) :]
        blocks = windows(unseen, self._layout.samples, self._hop)
        self._next_start += blocks.shape[1] * self._hop
        return self._judge(blocks, start)

    def _judge(self, blocks: Floats, start: int) -> list[Call]:
        """`blocks` is `(channels, steps, samples)`, and its first step begins at sample `start`."""
        layout = self._layout
        channels, steps, _ = blocks.shape
        starts_s = [(start + step * self._hop) / layout.rate_hz for step in range(steps)]
        sightings: list[list[Sighting]] = [[] for _ in range(steps)]
        for first in range(0, channels * steps, _BLOCKS_AT_ONCE):
            numbers = np.arange(first, min(first + _BLOCKS_AT_ONCE, channels * steps))
            power, usable = layout.mended_power(blocks[numbers % channels, numbers // channels])
            numbers, power = numbers[usable], power[usable]
            for found in self._finder(power, self._least) if len(power) else ():
                step, row = divmod(int(numbers[found.block]), channels)
                sightings[step] += self._sighted(found, power[found.block], row, starts_s[step])
        return [
            call
            for seen, start_s in zip(sightings, starts_s, strict=True)
            for call in self._merger.advance(seen, start_s + layout.block_s)
        ]

    def _sighted(self, found: Finding, power: Floats, row: int, start_s: float) -> list[Sighting]:
        layout, box = self._layout, found.box
        call = Call(
            channel=row + 1,
            species=found.call_type.species,
            call=found.call_type.call,
            score=found.score,
            start_s=start_s + max(box.start_s, 0),
            end_s=min(start_s + min(box.end_s, layout.block_s), self._received / layout.rate_hz),
            low_hz=box.low_hz,
            high_hz=box.high_hz,
            snr_db=snr_db(layout, power, box),
            model=self._model_id,
        )
        room_s = min(box.start_s, layout.block_s - box.end_s)
        sighting = Sighting(
            call, room_s > self._finder.edge_s, call.score >= found.call_type.threshold
        )
        return [sighting] if call.end_s > call.start_s else []
