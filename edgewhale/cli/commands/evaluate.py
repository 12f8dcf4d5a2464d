import json
from pathlib import Path
from typing import Annotated

from typer import Option

from edgewhale.cli.label_options import AllReviewed, Audio, Label, LabelColumn, Labels, warn
from edgewhale.errors import UsageError


def command(
    audio: Audio = None,
    labels: Labels = None,
    label: Label = None,
    label_column: LabelColumn = None,
    all_reviewed: AllReviewed = False,
    corpus: Annotated[Path | None, Option(help="The corpus, instead of your own audio.")] = None,
    split: Annotated[str, Option(help="The corpus's train, val or test.")] = "val",
    scene_minutes: Annotated[
        float, Option(min=0, max=6000, help="Simulated scenes on which to score boxes.")
    ] = 60,
    model: Annotated[
        list[str] | None, Option(help="A name or a folder; repeat it. Default: the defaults.")
    ] = None,
    false_per_hour: Annotated[
        float | None, Option(min=0, help="Suggest the threshold for this false-alarm rate.")
    ] = None,
    worst: Annotated[int, Option(min=0, help="List this many misses and false alarms.")] = 0,
    plot: Annotated[Path | None, Option(help="Draw recall against false alarms here.")] = None,
    as_json: Annotated[bool, Option("--json", help="One JSON object for each model.")] = False,
) -> None:
    """Measure models against labelled calls: your own, or the corpus's."""
    from edgewhale.annotations.corpus import Corpus
    from edgewhale.detection.models import DEFAULT_MODELS, load_model
    from edgewhale.evaluation.corpus import evaluate_corpus
    from edgewhale.evaluation.labelled import evaluate_labelled, labelled_recordings
    from edgewhale.evaluation.text import report_lines
    from edgewhale.synthesis.calls import KINDS

    if bool(corpus) == bool(audio) or (corpus and (labels or label)):
        raise UsageError("give either your recordings, with --labels, or --corpus")
    if plot:
        from edgewhale.evaluation.curves import plot_curves
    models = [load_model(name) for name in dict.fromkeys(model or DEFAULT_MODELS)]
    if corpus:
        measured = (evaluate_corpus(each, Corpus(corpus), split, scene_minutes) for each in models)
    else:
        recordings = labelled_recordings(
            audio or [],
            labels or [],
            list(
                dict.fromkeys([*(c.kind for each in models for c in each.manifest.calls), *KINDS])
            ),
            rules=label or [],
            label_column=label_column,
            all_reviewed=all_reviewed,
            notify=warn,
        )
        measured = (evaluate_labelled(each, recordings) for each in models)
    reports = []
    for report in measured:
        if report.scores or report.notes:
            reports.append(report)
            figures = report.as_json(worst, false_per_hour)
            lines = [json.dumps(figures)] if as_json else [*report_lines(figures), ""]
            print(*lines, sep="\n", flush=True)
    if not reports:
        raise UsageError("no model given detects the calls that are labelled; see edgewhale models")
    if plot:
        plot_curves(reports, plot)
