"""The plot of recall against false alarms an hour."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from edgewhale.errors import EdgewhaleError
from edgewhale.evaluation.report import Report


def plot_curves(reports: Sequence[Report], path: Path) -> None:
    """A line for each model and call type, with a dot at the model's own threshold."""
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for report in reports:
        for score in report.scores:
            if score.audio != "all" or not (score.labelled and score.hours):
                continue
            counts = f"{len(score.labelled)} calls, {score.hours:.3g} h"
            points = score.curve()[::-1]
            (line,) = axes.step(
                [point.false_alarms / score.hours for point in points],
                [point.found / len(score.labelled) for point in points],
                where="post",
                label=f"{report.model} {score.kind}: {counts}",
            )
            axes.plot(score.false_per_hour or 0, score.recall or 0, "o", color=line.get_color())
    axes.set_xscale("symlog", linthresh=1)
    axes.set(xlabel="false alarms an hour", ylabel="recall", ylim=(0, 1.02))
    axes.set_xlim(-0.05, max(10, axes.get_xlim()[1]))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_title("Dots mark the models' own thresholds", size="medium")
    axes.grid(alpha=0.3)
    if axes.lines:
        axes.legend(loc="lower right", fontsize="small")
    try:
        figure.savefig(path)
    except (OSError, ValueError) as error:
        raise EdgewhaleError(
            f"{path}: {error}; give a .png, .svg or .pdf that you can write"
        ) from error
