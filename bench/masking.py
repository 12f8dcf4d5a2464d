"""How much added noise it takes to bury real calls, beside what the masking rule says of it.

    python bench/masking.py --split val

Noise with each recording's own spectrum is added from its second minute on, so that every band
rises by a known amount. Recall is of the labelled calls after that, at the default thresholds.
"""

import argparse
from collections import Counter, defaultdict

import numpy as np
from alerts import like_noise
from options import add_corpus

from edgewhale.annotations.corpus import Corpus
from edgewhale.audio.files import read_audio
from edgewhale.config.mitigation import MitigationConfig
from edgewhale.detection.files import calls_in
from edgewhale.detection.models import DEFAULT_MODELS, load_model
from edgewhale.evaluation.matching import match
from edgewhale.evaluation.text import aligned
from edgewhale.mitigation.coverage import MASKED, Ear
from edgewhale.mitigation.species import list_species
from edgewhale.mitigation.spectrograms import Leases

RATE_HZ = 1000
RISES_DB = (0, 3, 6, 8, 10, 12, 15, 20)
DRAWS = 3
QUIET_S = 60
SETTLED_S = QUIET_S + 20


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_corpus(parser)
    parser.add_argument("--split", choices=("train", "val", "test"), default="val")
    options = parser.parse_args()
    models = [load_model(name) for name in DEFAULT_MODELS]
    config = MitigationConfig()
    every_species = list_species(models, config)
    rng = np.random.default_rng(0)
    labelled, found, masked = Counter(), defaultdict(Counter), defaultdict(list)
    for recording in Corpus(options.corpus).recordings(options.split):
        if recording.seconds < 3 * QUIET_S or recording.rate_hz < 250:
            continue
        labels = [call for call in recording.calls if call.sure and call.start_s > SETTLED_S]
        if not labels:
            continue
        # Far under full scale, so that only the rise is judged.
        samples = 0.01 * read_audio(recording.path, RATE_HZ)[0]
        gains = np.sqrt(10 ** (np.array(RISES_DB, np.float32) / 10) - 1)
        for _ in range(DRAWS):
            noise = like_noise(rng, samples)
            noise[: QUIET_S * RATE_HZ] = 0
            channels = samples + gains[:, None] * noise
            calls = calls_in([channels], models, RATE_HZ, len(channels))
            numbers = range(1, len(channels) + 1)
            rates = recording.rate_hz, RATE_HZ
            ear = Ear("a", numbers, *rates, None, every_species, config.masking, Leases())
            stretches = ear.hear(channels, 0).stretches
            codes = np.array([each.codes for each in stretches if each.start > SETTLED_S])
            for column, species in enumerate(every_species):
                for kind in {label.kind for label in labels if label.species == species.name}:
                    wanted = [label for label in labels if label.kind == kind]
                    labelled[kind] += len(wanted)
                    masked[kind].append(codes[..., column] == MASKED)
                    for channel in numbers:
                        own = [
                            call for call in calls if (call.channel, call.kind) == (channel, kind)
                        ]
                        found[kind][channel] += sum(bool(c) for _, c in match(wanted, own)[0])

    print(options.split, *(model.id for model in models), f"rise_db = {config.masking.rise_db:g}\n")
    rows = [["rise in noise, dB", *map(str, RISES_DB)]]
    for kind, total in sorted(labelled.items()):
        recalls = (f"{hits / total:.2f}" for hits in found[kind].values())
        shares = (f"{share:.2f}" for share in np.concatenate(masked[kind]).mean(axis=0))
        rows += [[f"{kind}: recall of {total // DRAWS}", *recalls], ["  time masked", *shares]]
    print(*aligned(rows), sep="\n")


if __name__ == "__main__":
    main()
