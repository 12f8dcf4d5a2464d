"""Presence and effort as a plot, in which time not listened to is hatched and never blank."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from edgewhale.errors import UsageError
from edgewhale.mitigation.presence import Channel, Row
from edgewhale.mitigation.times import utc

MOST_PANELS = 32

_HEARD = {"possible": "#e8b33c", "detected": "#e0602c", "confirmed": "#8c1238"}
_LISTENING = "#ffffff"
_UNHEARD: dict[str, dict[str, Any]] = {
    "masked by noise": {"facecolor": "#d9e4f0", "edgecolor": "#8fa8c4", "hatch": "..."},
    "not listening": {"facecolor": "#d4d4d4", "edgecolor": "#8a8a8a", "hatch": "////"},
}


def plot(rows: Sequence[Row], period: str, path: Path) -> None:
    panels: defaultdict[tuple[Channel | None, str], list[Row]] = defaultdict(list)
    for row in rows:
        panels[row.channel, row.species].append(row)
    if len(panels) > MOST_PANELS:
        raise UsageError(f"{len(panels)} panels are too many to plot; leave out --each-channel")
    figure = Figure(figsize=(11, 1.2 + 1.6 * len(panels)), layout="constrained")
    if path.suffix.lower()[1:] not in figure.canvas.get_supported_filetypes():
        raise UsageError(f"--plot {path}: end the name in .png, .svg or .pdf")
    grid = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, ((channel, species), series) in zip(grid, panels.items(), strict=True):
        where = f", {channel[0]} {channel[1]}" if channel else ""
        axes.set_title(f"{species.capitalize()} whale{where}", loc="left", parse_math=False)
        axes.set_ylabel(f"Calls per {period}")
        _draw(axes, series)
    locator = dates.AutoDateLocator(UTC)  # type: ignore[no-untyped-call]
    grid[-1].xaxis.set_major_locator(locator)
    grid[-1].xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, UTC))  # type: ignore[no-untyped-call]
    grid[-1].set_xlabel(f"UTC. Each {period}'s background is shared out by how it was spent.")
    origin = "" if rows[0].origin == "live" else f" ({rows[0].origin} audio)"
    figure.suptitle(f"{rows[0].node}{origin}", parse_math=False)
    keys = [Patch(color=colour, label=level) for level, colour in _HEARD.items()]
    keys.append(Patch(facecolor=_LISTENING, edgecolor="black", label="listening"))
    keys += [Patch(label=label, **style) for label, style in _UNHEARD.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    figure.savefig(path, dpi=110)


def _draw(axes: Axes, rows: Sequence[Row]) -> None:
    times = [utc(row.start) for row in rows] + [utc(rows[-1].end)]
    edges = dates.date2num(times)  # type: ignore[no-untyped-call]
    period_s = rows[0].end - rows[0].start
    calls = np.array([row.calls or 0 for row in rows])
    top = max(4, 1.1 * calls.max())
    listened = top * np.array([row.listened_s for row in rows]) / period_s
    masked = listened + top * np.array([row.masked_s for row in rows]) / period_s
    shares = (listened, masked), (masked, np.full(len(rows), top))
    for (low, high), style in zip(shares, _UNHEARD.values(), strict=True):
        low, high = np.append(low, 0), np.append(high, 0)
        axes.fill_between(edges, low, high, step="post", linewidth=0, **style)
    for level, colour in _HEARD.items():
        shown = np.flatnonzero([row.presence == level for row in rows])
        # An outline keeps one hour in a year wide enough to see, and a floor keeps one call tall.
        heights = np.maximum(calls[shown], 0.03 * top)
        width = edges[1] - edges[0]
        spans = np.stack([edges[shown] + 0.1 * width, edges[shown] + 0.9 * width], axis=1)
        steps = np.stack([heights, 0 * heights], axis=1)
        axes.fill_between(spans.ravel(), steps.ravel(), step="post", color=colour, linewidth=0.5)
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, top), facecolor=_LISTENING)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
