"""Fine-tuning to a site that the base model never heard, measured on that site's other days.

    python bench/site_tuning.py runs/base --site samana

The base is trained briefly, without the site or `val`, unless its folder is already there. The
held-out recordings are short, so they are also played at other speeds, as other whales might sound.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import recall_snr
import torch
from options import add_corpus

from edgewhale.annotations.corpus import Corpus
from edgewhale.audio.files import open_audio
from edgewhale.detection.files import calls_in
from edgewhale.detection.models import load_model
from edgewhale.evaluation.corpus import evaluate_corpus
from edgewhale.evaluation.scores import Trial, score_trials
from edgewhale.evaluation.text import aligned
from edgewhale.synthesis import confusers
from edgewhale.training.cascade import composer
from edgewhale.training.fine_tune import fine_tune
from edgewhale.training.rebuild import rebuild
from edgewhale.training.staging import staged

BASE_EFFORT = 0.15
SPEEDS = (1, 0.9, 0.95, 1.05, 1.1)


def forget_simulated_song():
    """For the base and the tuning alike, so that any gain comes from the site's own audio."""
    del composer.INTRUDERS[confusers.song], composer.INTRUDERS[confusers.clutter]
    composer.BABBLE_SHARE = 0


def played(model, recording, speed):
    chunks = open_audio(recording.path).chunks()
    calls = calls_in(chunks, [model], round(recording.rate_hz * speed), 1)
    return Trial(
        recording, [replace(c, start_s=c.start_s * speed, end_s=c.end_s * speed) for c in calls]
    )


def errors(model, trials):
    scores = [score_trials(trials, each.kind, each.threshold) for each in model.manifest.calls]
    return f"{sum(len(s.false_alarms) for s in scores)} + {sum(len(s.misses) for s in scores)}"


def found_over_site(model, corpus, split, recordings):
    """The split's clearest Cape Cod upcalls, each at every SNR of the recall plots."""
    upcalls = recall_snr.in_turn(recall_snr.real_upcalls(corpus, split))
    site, scenes = recall_snr.recorded(recordings), recall_snr.CLEAREST
    _, *counts = recall_snr.measure(model, "right.upcall", upcalls, site, 0, scenes)["warm"]
    return f"{sum(counts)} of {scenes * len(counts)}"


def measure(model, corpus, split, recordings):
    trials = [played(model, each, speed) for speed in SPEEDS for each in recordings]
    report = evaluate_corpus(model, corpus, split, scene_minutes=0)
    stellwagen, clips = report.score("right.upcall", "Stellwagen"), report.clips.as_json()
    return {
        "false + missed": errors(model, trials[: len(recordings)]),
        "at five speeds": errors(model, trials),
        "found over the site": found_over_site(model, corpus, split, recordings),
        "Stellwagen found": f"{stellwagen.found} of {len(stellwagen.labelled)}",
        "Cape Cod found": "{count} of {of}".format(**clips["recall"]),
        "false upcalls, all sites": str(len(report.score("right.upcall").false_alarms)),
        "false clips": "{count} of {of}".format(**clips["false_share"]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", type=Path)
    parser.add_argument("--site", default="samana")
    parser.add_argument("--no-simulated-song", action="store_true")
    add_corpus(parser)
    parser.add_argument("--splits", nargs="+", default=["val", "test"])
    parser.add_argument("--seed", type=int, default=0, help="of the fine-tuning")
    options = parser.parse_args()
    torch.set_num_threads(1)
    corpus = Corpus(options.corpus)
    if options.no_simulated_song:
        forget_simulated_song()
    if not options.base.exists():
        with staged(options.base, f"{options.site} {options.no_simulated_song}") as stage:
            rebuild("right-whale", corpus.without([options.site]), stage, True, BASE_EFFORT, 0)
    base = load_model(options.base)
    if options.site in base.manifest.sources:
        parser.error(f"{base.id} was trained on {options.site}")

    def at_site(split):
        return [each for each in corpus.recordings(split) if each.source == options.site]

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        began_s = time.process_time()
        comparison = fine_tune(
            base, at_site("train"), Path(folder), options.site, 1, options.seed, at_site("val")
        )
        print(f"Fine-tuned in {time.process_time() - began_s:.0f} s of CPU")
        print(*comparison.lines(), sep="\n")
        for split in options.splits:
            for name, model in (("before", base), ("after", load_model(folder))):
                figures = measure(model, corpus, split, at_site(split))
                rows.append([f"{split}, {name}", *figures.values()])
    print(*aligned([["", *figures], *rows]), sep="\n")


if __name__ == "__main__":
    main()
