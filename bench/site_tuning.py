"""Fine-tuning to a site that the base model never heard: Samana, with its humpback song.

    edgewhale train right-whale --corpus ../shared/corpus --without samana --keep-val \\
        --effort 0.15 --out base
    python bench/site_tuning.py base

The site has no upcalls, so recall is checked on Stellwagen's and Cape Cod's. Its held-out
recordings are short, so they are also played at other speeds, as other singers might sound.
"""

import argparse
import tempfile
import time
from pathlib import Path

import torch
from options import add_corpus

from edgewhale.annotations.corpus import Corpus
from edgewhale.audio.files import open_audio
from edgewhale.detection.files import calls_in
from edgewhale.detection.models import load_model
from edgewhale.evaluation.corpus import evaluate_corpus
from edgewhale.evaluation.text import aligned
from edgewhale.training.fine_tune import fine_tune

SITE = "samana"
SPEEDS = (1, 0.9, 0.95, 1.05, 1.1)


def at_site(corpus, split):
    return [each for each in corpus.recordings(split) if each.source == SITE]


def false_calls(model, recordings, speed):
    return sum(
        len(calls_in(open_audio(each.path).chunks(), [model], round(each.rate_hz * speed), 1))
        for each in recordings
    )


def measure(model, corpus, split):
    false = [false_calls(model, at_site(corpus, split), speed) for speed in SPEEDS]
    report = evaluate_corpus(model, corpus, split, scene_minutes=0)
    stellwagen = report.score("right.upcall", "Stellwagen")
    return [
        str(false[0]),
        str(sum(false)),
        f"{stellwagen.found} of {len(stellwagen.labelled)}",
        f"{report.clips.auc:.4f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", type=Path)
    add_corpus(parser)
    parser.add_argument("--splits", nargs="+", default=["val", "test"])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    corpus, base = Corpus(arguments.corpus), load_model(arguments.base)
    if SITE in base.manifest.sources:
        parser.error(f"{base.id} was trained on {SITE}")
    rows = [["", "false calls", "at five speeds", "Stellwagen upcalls found", "Cape Cod AUC"]]
    with tempfile.TemporaryDirectory() as folder:
        began_s = time.process_time()
        comparison = fine_tune(
            base, at_site(corpus, "train"), Path(folder), SITE, held_out=at_site(corpus, "val")
        )
        print(f"Fine-tuned in {time.process_time() - began_s:.0f} s of CPU")
        print(*comparison.lines(), sep="\n")
        for split in arguments.splits:
            for name, model in (("before", base), ("after", load_model(folder))):
                rows.append([f"{split}, {name}", *measure(model, corpus, split)])
    print(*aligned(rows), sep="\n")


if __name__ == "__main__":
    main()
