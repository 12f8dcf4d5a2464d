import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgewhale.cli.label_options import AllReviewed, Audio, Label, LabelColumn, Labels, warn
from edgewhale.errors import UsageError


def command(
    model: Annotated[str, Argument(help="The model to fine-tune, or to rebuild from the corpus.")],
    out: Annotated[Path, Option(help="The new model's folder.", show_default=False)],
    audio: Audio = None,
    labels: Labels = None,
    label: Label = None,
    label_column: LabelColumn = None,
    all_reviewed: AllReviewed = False,
    verdicts: Annotated[
        list[Path] | None, Option(help="A daemon's state folder, to learn from its verdicts.")
    ] = None,
    corpus: Annotated[Path | None, Option(help="Train from nothing, on this corpus.")] = None,
    without: Annotated[
        list[str] | None, Option(help="A source of the corpus to leave out; repeat it.")
    ] = None,
    keep_val: Annotated[
        bool, Option("--keep-val", help="Leave the corpus's val split out, to measure on it.")
    ] = False,
    effort: Annotated[float, Option(min=1e-4, max=100, help="Scales the number of steps.")] = 1.0,
    seed: Annotated[int, Option(min=0, max=2**31)] = 0,
) -> None:
    """Fine-tune a model on your labels or verdicts, or rebuild one from the corpus."""
    if bool(corpus) == bool(audio or verdicts):
        raise UsageError("give your recordings or --verdicts to fine-tune, or else --corpus")
    if (without or keep_val) if not corpus else (labels or label):
        raise UsageError("--without and --keep-val go with --corpus, and labels with recordings")
    import structlog
    import torch

    from edgewhale.training.staging import staged

    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    # The networks are too small for a second thread to pay.
    torch.set_num_threads(1)
    out = out.resolve()
    with staged(out, repr((model, corpus, without, keep_val, effort, seed))) as stage:
        if corpus:
            from edgewhale.annotations.corpus import Corpus
            from edgewhale.training.rebuild import rebuild

            rebuild(model, Corpus(corpus).without(without or []), stage, keep_val, effort, seed)
        else:
            from edgewhale.detection.models import load_model
            from edgewhale.evaluation.labelled import labelled_recordings
            from edgewhale.training.fine_tune import fine_tune
            from edgewhale.training.verdicts import verdict_recordings

            base = load_model(model)
            recordings = [each for folder in verdicts or [] for each in verdict_recordings(folder)]
            if audio:
                recordings += labelled_recordings(
                    audio,
                    labels or [],
                    [call.kind for call in base.manifest.calls],
                    rules=label or [],
                    label_column=label_column,
                    all_reviewed=all_reviewed,
                    notify=warn,
                )
            comparison = fine_tune(base, recordings, stage.folder, out.name, effort, seed)
            print(*comparison.lines(), sep="\n")
    print(f"The model is in {out}")
