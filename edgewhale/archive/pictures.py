"""Spectrograms with the calls boxed: one picture for each minute and channel that has any."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from edgewhale.archive.catalogue import Entry
from edgewhale.archive.destination import mirrored
from edgewhale.arrays import Floats
from edgewhale.audio.files import AudioFile, UnreadableAudioError
from edgewhale.audio.resample import Resampler
from edgewhale.detection.call import Call
from edgewhale.detection.spectrogram import hann, power_frames
from edgewhale.messages.base import iso_utc

PAGE_S = 60
_MARGIN_S = 2
_RATE_HZ = 1000
_HOP = 50
# Upcalls need a short window and the baleen whales' low calls a long one.
_PANELS = (((60, 440), 256), ((10, 60), 1024))


class Pictures:
    def __init__(self, folder: Path, root: Path) -> None:
        self._folder, self._root = folder, root
        folder.mkdir(parents=True, exist_ok=True)

    def passing(self, entry: Entry, calls: Iterable[Call]) -> Iterator[Call]:
        """Hands a file's calls on, and draws each page once its last call has gone by."""
        page: list[Call] = []
        for call in calls:
            if page and call.start_s // PAGE_S != page[0].start_s // PAGE_S:
                self._draw_page(entry, page)
                page = []
            page.append(call)
            yield call
        self._draw_page(entry, page)

    def _draw_page(self, entry: Entry, page: list[Call]) -> None:
        by_channel = defaultdict(list)
        for call in page:
            by_channel[call.channel].append(call)
        for channel, calls in by_channel.items():
            start_s = int(calls[0].start_s // PAGE_S) * PAGE_S
            stop_s = max(start_s + PAGE_S, *(call.end_s for call in calls)) + _MARGIN_S
            from_s = max(0, start_s - _MARGIN_S)
            try:
                samples = _excerpt(entry.file, channel, from_s, stop_s)
            except UnreadableAudioError:
                continue  # The analysis has reported it.
            figure = _draw(samples, from_s, calls)
            at = f", {iso_utc(time)}" if (time := entry.time_at(start_s)) else ""
            figure.suptitle(f"{Path(entry.name).name}, channel {channel}{at}", parse_math=False)
            ending = f".ch{channel}.{start_s:06d}s.png"
            figure.savefig(mirrored(entry, self._root, self._folder, ending))


def _excerpt(file: AudioFile, channel: int, from_s: float, to_s: float) -> Floats:
    resampler = Resampler(file.rate_hz, _RATE_HZ, 1)
    frames = (round(seconds * file.rate_hz) for seconds in (from_s, to_s))
    chunks = file.chunks(None, next(frames), next(frames), slice(channel - 1, channel))
    parts = [resampler.feed(np.nan_to_num(chunk, posinf=0, neginf=0)) for chunk in chunks]
    samples: Floats = np.hstack([*parts, resampler.finish()])[0]
    return samples


def _draw(samples: Floats, from_s: float, calls: list[Call]) -> Figure:
    figure = Figure(figsize=(14, 5))
    margins = {"left": 0.05, "right": 0.99, "top": 0.92, "bottom": 0.1, "hspace": 0}
    panels = figure.subplots(2, sharex=True, height_ratios=(5, 2), gridspec_kw=margins)
    to_s = from_s + len(samples) / _RATE_HZ
    for axes, (band_hz, length) in zip(panels, _PANELS, strict=True):
        padded = np.pad(samples - samples.mean(), length // 2)
        levels_db = 10 * np.log10(power_frames(padded, hann(length), _HOP).T + 1e-20)
        levels_db -= np.percentile(levels_db, 30, axis=1, keepdims=True)
        half_bin_hz = _RATE_HZ / length / 2
        extent = (from_s, to_s, -half_bin_hz, _RATE_HZ / 2 + half_bin_hz)
        axes.imshow(
            levels_db, "Greys", origin="lower", aspect="auto", extent=extent, vmin=3, vmax=27
        )
        for call in calls:
            size = (call.end_s - call.start_s, call.high_hz - call.low_hz)
            axes.add_patch(Rectangle((call.start_s, call.low_hz), *size, fill=False, color="C3"))
            if band_hz[0] <= (top_hz := min(call.high_hz, 400)) < band_hz[1]:
                text = f"{call.species} {call.call}\n{call.score:.2f}"
                axes.text(call.start_s, top_hz, text, color="C3", size=8, va="bottom")
        axes.set(xlim=(from_s, to_s), ylim=band_hz, ylabel="Hz")
    panels[-1].set_xlabel("seconds from the start of the file")
    return figure
