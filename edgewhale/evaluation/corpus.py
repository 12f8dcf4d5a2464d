"""A model on one split of the corpus: the figures that the model cards give."""

import importlib.util
from collections.abc import Callable

from edgewhale.annotations.corpus import Corpus
from edgewhale.annotations.labels import Recording
from edgewhale.detection.models import Model
from edgewhale.errors import UsageError
from edgewhale.evaluation.clips import score_clips
from edgewhale.evaluation.report import Report
from edgewhale.evaluation.scenes import (
    OVERLAY_SNR_DB,
    SCENE_SNR_DB,
    backgrounds,
    overlay_trials,
    score_scenes,
)
from edgewhale.evaluation.scores import Score, Trial, run_trials, score_trials

SCENE_MINUTES = 60.0

_UPCALL_AUDIO: dict[str, Callable[[Recording], bool]] = {
    "Stellwagen": lambda each: each.source == "stellwagen",
    "all but humpbacks": lambda each: each.content != "humpback",
    "dense humpback song": lambda each: each.content == "humpback" and each.source == "samana",
    "other humpbacks": lambda each: each.content == "humpback" and each.source != "samana",
}


def evaluate_corpus(
    model: Model, corpus: Corpus, split: str, scene_minutes: float = SCENE_MINUTES
) -> Report:
    recordings = corpus.recordings(split)
    if not recordings:
        raise UsageError(f'{corpus.path} has no split "{split}"; give train, val or test')
    trials = run_trials(model, recordings)
    report = Report(model.id, f"the corpus's {split} split", [])
    for each in model.manifest.calls:
        scores = [score_trials(trials, each.kind, each.threshold)]
        scores += _parts(model, recordings, trials, each.kind, each.threshold)
        report.scores += [score for score in scores if score.labelled or score.hours]
        if each.kind == "right.upcall" and len({c.upcall for c in corpus.clips(split)}) == 2:
            report.clips = score_clips(model, corpus.clips(split), each.threshold)
    if len(trials) < len(recordings):
        slow = len(recordings) - len(trials)
        report.notes.append(f"{slow} recording(s) are sampled too slowly for this model.")
    if scene_minutes and not importlib.util.find_spec("pycocotools"):
        report.notes.append("Boxes were not scored: pip install pycocotools to score them.")
    elif scene_minutes:
        noises = backgrounds(recordings, "ambient", "ship")
        report.boxes = score_scenes(model, noises, scene_minutes)
        report.notes.append(
            f"Boxes are of simulated calls at {SCENE_SNR_DB[0]:g} to {SCENE_SNR_DB[1]:g} dB "
            f"in their band, over {scene_minutes:g} minutes drawn from {len(noises)} real noises."
        )
    return report


def _parts(
    model: Model, recordings: list[Recording], trials: list[Trial], kind: str, threshold: float
) -> list[Score]:
    """The rows for the audio on which a kind of call is judged apart."""
    if kind == "right.upcall":
        return [
            score_trials([each for each in trials if fits(each.recording)], kind, threshold, audio)
            for audio, fits in _UPCALL_AUDIO.items()
        ]
    if kind == "sei.downsweep":
        # The real ones were gated to silence or recorded on the animal, so they need a sea.
        ships = backgrounds(recordings, "ship")
        audio = f"each over {len(ships)} ships, {OVERLAY_SNR_DB:+g} dB"
        return [
            score_trials(overlay_trials(model, recordings, kind, ships), kind, threshold, audio)
        ]
    return []
