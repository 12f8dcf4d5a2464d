"""Our Table I of Vickers et al., with confusion matrices and precision-recall curves.

    python bench/paper_table_i.py CORPUS [--runs runs/paper] [--part shipped|grid] [--noises ...]

`shipped` scores the shipped models, and the CLEAN and LSA baselines, in all 16 conditions, on Cape
Cod and on Stellwagen. `grid` trains all twelve rows on one small budget. Networks are kept in the
runs folder, with the figures as JSON, so a second run trains nothing.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from edgewhale.annotations.corpus import Corpus
from edgewhale.audio.files import read_audio
from edgewhale.detection.models import load_model
from edgewhale.detection.paper.detector import finder_of
from edgewhale.detection.paper.features import VICKERS
from edgewhale.evaluation.statistics import average_precision
from edgewhale.evaluation.text import aligned
from edgewhale.training.paper.fitting import Run
from edgewhale.training.paper.lsa import denoise_lsa
from edgewhale.training.paper.material import held_out_material, training_material
from edgewhale.training.paper.protocol import CONDITIONS, NOISES, Blocks, Condition
from edgewhale.training.paper.recipe import CONFIGURATIONS, GRID, SHIPPED, TABLE_I, Recipe
from edgewhale.training.paper.train import SHIPPED_ROWS

PUBLISHED = (72.98, 83.26, 82.24, 72.81, 82.80, 85.18, 83.52, 73.45, 79.57, 84.71, 81.45, 72.85)
GRID_SNR_DB = -5
BLOCKS_A_CLASS = 100
LINEAR = CONFIGURATIONS["DNCNN-LINEAR-MATCH-VES"]


def figures(probabilities, labels):
    """Classes run no whale, upcall, gunshot. The curve is for "a whale, of either call"."""
    confusion = np.zeros((3, 3), int)
    np.add.at(confusion, (labels, probabilities.argmax(axis=1)), 1)
    whale = probabilities[:, 1:].sum(axis=1)
    calls, others = whale[labels > 0].tolist(), whale[labels == 0].tolist()
    found = np.cumsum(labels[np.argsort(-whale)] > 0)
    return {
        "accuracy": 100 * np.trace(confusion) / len(labels),
        "confusion": confusion.tolist(),
        "average_precision": average_precision(calls, others, len(calls)),
        "recall": (found / len(calls)).round(4).tolist(),
        "precision": (found / np.arange(1, len(found) + 1)).round(4).tolist(),
    }


def noisy_blocks(material, condition):
    rng = np.random.default_rng(list(str(condition).encode()))
    return Blocks(material.contaminate(rng, material.clear, [condition]), material.clear.labels)


def stellwagen_blocks(corpus):
    """A block round each upcall and, as in the paper, an empty one five seconds later."""
    blocks, labels = [], []
    for recording in corpus.recordings("test"):
        if recording.source == "stellwagen":
            samples = read_audio(recording.path, VICKERS.rate_hz)[0]
            upcalls = [call for call in recording.calls if call.kind == "right.upcall"]
            for call in (call for call in upcalls if call.sure):
                empty_s = call.end_s + 5
                while any(c.start_s - 2.5 < empty_s < c.end_s + 0.5 for c in upcalls):
                    empty_s += 1
                for label, start_s in enumerate([empty_s, (call.start_s + call.end_s) / 2 - 1]):
                    start = int(np.clip(start_s, 0, recording.seconds - 2) * VICKERS.rate_hz)
                    blocks.append(samples[start : start + VICKERS.samples])
                    labels.append(label)
    return Blocks(np.stack(blocks), np.array(labels))


def as_shipped(name):
    finder = finder_of(load_model(name))

    def probabilities(samples):
        features = finder.features(VICKERS.power(samples))
        return np.concatenate([finder.probabilities(finder.denoised(x[None])) for x in features])

    return probabilities


def shipped_part(corpus, training, test, run, conditions):
    clean = Recipe(training, SHIPPED, run).system(CONFIGURATIONS["CLEAN"]).probabilities
    systems = {"CLEAN": clean, "LSA": lambda samples: clean(denoise_lsa(samples))}
    systems |= {row: as_shipped(name) for name, row in SHIPPED_ROWS.items()}
    sets = {str(condition): noisy_blocks(test, condition) for condition in conditions}
    sets |= {"clear": test.clear, "Cape Cod": test.natural, "Stellwagen": stellwagen_blocks(corpus)}
    return {
        row: {name: figures(system(each.samples), each.labels) for name, each in sets.items()}
        for row, system in systems.items()
    }


def grid_part(corpus, training, test, run, conditions):
    recipe, results = Recipe(training, GRID, run), {}
    cells = [(row, condition) for condition in conditions for row in TABLE_I]
    # The paper compares the two forms of DNCNN in white noise.
    cells += [(LINEAR, condition) for condition in conditions if condition.noise == "white"]
    for row, condition in cells:
        blocks = noisy_blocks(test, condition)
        found = recipe.system(row, condition).probabilities(blocks.samples)
        results.setdefault(row.name, {})[str(condition)] = figures(found, blocks.labels)
    return results


def print_tables(results, conditions):
    published = {row.name: f"{value:.2f}" for row, value in zip(TABLE_I, PUBLISHED, strict=True)}
    sets = list(results["CLEAN"])
    table = [["accuracy, %", "paper", "mean", *sets]]
    for row, cells in results.items():
        noisy = [cells[str(each)]["accuracy"] for each in conditions if str(each) in cells]
        mean = f"{np.mean(noisy):.1f}" if len(noisy) == len(conditions) else "-"
        each = [f"{cells[name]['accuracy']:.1f}" if name in cells else "not run" for name in sets]
        table.append([row, published.get(row, "-"), mean, *each])
    print("\n".join(aligned(table)), end="\n\n")
    shown = [name for name in sets if name[-2:] in ("-5", "od", "en")]
    table = [["confusion: true none / upcall / gunshot", *shown]]
    for row, cells in results.items():
        matrices = [cells[name]["confusion"] if name in cells else [] for name in shown]
        table.append([row, *(" / ".join(" ".join(map(str, r)) for r in m) for m in matrices)])
    print("\n".join(aligned(table)), end="\n\n")


def plot_curves(results, sets, path):
    figure = Figure(figsize=(4 * len(sets) + 2.5, 3.8), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(sets), squeeze=False)[0], sets, strict=True):
        for number, (row, cells) in enumerate(results.items()):
            if name in cells:
                style = {"label": row, "linestyle": "--" if number >= 10 else "-", "linewidth": 1}
                axes.plot(cells[name]["recall"], cells[name]["precision"], **style)
        axes.set(title=name, xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0.5, 1.01))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right", fontsize=8)
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--runs", type=Path, default=Path("runs/paper"))
    parser.add_argument("--part", choices=["shipped", "grid"])
    parser.add_argument("--noises", nargs="+", choices=NOISES, default=NOISES, help="for the grid")
    arguments = parser.parse_args()
    grid = [Condition(noise, GRID_SNR_DB) for noise in arguments.noises]
    corpus = Corpus(arguments.corpus)
    training, test = training_material(corpus), held_out_material(corpus, "test", BLOCKS_A_CLASS)
    parts = {
        "shipped": (shipped_part, CONDITIONS, ["Cape Cod", "Stellwagen"]),
        "grid": (grid_part, grid, [str(each) for each in grid]),
    }
    for name in [arguments.part] if arguments.part else parts:
        measure, conditions, plotted = parts[name]
        results = measure(corpus, training, test, Run(arguments.runs), conditions)
        (arguments.runs / f"table-i-{name}.json").write_text(json.dumps(results))
        plot_curves(results, plotted, arguments.runs / f"table-i-{name}.png")
        print_tables(results, conditions)


if __name__ == "__main__":
    main()
