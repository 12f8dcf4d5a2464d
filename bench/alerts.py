"""Alerts on real recordings, and false `detected` alerts a day on 1 and on 8 channels.

    python bench/alerts.py --split val

Call-free recordings are short, so each is analysed alone and their detections are laid end to end
on one clock, drawn at random for days on end. On "8 apart" every channel gets its own draw. On
"8 together" all hear the same recording, each with its own self-noise 10 dB down. Drawing again
adds no evidence: the hours behind each figure are those of the distinct audio.
"""

import argparse
from collections import Counter
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import scipy.fft
from options import add_corpus

from edgewhale.annotations.corpus import Corpus
from edgewhale.audio.files import open_audio
from edgewhale.config.mitigation import AlertsConfig, MitigationConfig
from edgewhale.detection.files import calls_in
from edgewhale.detection.models import DEFAULT_MODELS, load_model
from edgewhale.evaluation.statistics import count_upper_bound
from edgewhale.evaluation.text import aligned
from edgewhale.messages.detection import Detection
from edgewhale.mitigation.alerts import SpeciesAlert
from edgewhale.mitigation.species import list_species
from edgewhale.mitigation.times import utc

ARRAY = 8
SELF_NOISE_DB = -10
DAYS = 30
CONFUSERS = ("humpback", "ship", "impulsive", "shot")


def detected_alerts(species, calls, channels, each_channel=False):
    """How many these calls raise, each dismissed at once: one left standing hides the next."""
    fresh = partial(
        SpeciesAlert, species.name, species.rules, AlertsConfig(each_channel=each_channel)
    )
    alert, raised = fresh(), 0
    own = sorted((call for call in calls if call.species == species.name), key=lambda c: c.end_s)
    for seq, call in enumerate(own, 1):
        times = {"start": utc(call.start_s), "end": utc(call.end_s)}
        change = alert.detect(Detection(**asdict(call), **times, source="a", seq=seq), channels)
        if change and change.level == "detected":
            alert, raised = fresh(), raised + 1
    return raised


def like_noise(rng, samples):
    """Gaussian noise with the spectrum of the samples' quieter half."""
    length = min(len(samples), 1024)
    frames = samples[: len(samples) // length * length].reshape(-1, length)
    window = np.hanning(length)
    power = np.median(np.abs(scipy.fft.rfft(frames * window)) ** 2, axis=0) / np.log(2)
    white = scipy.fft.rfft(rng.standard_normal(len(samples)))
    shape = np.interp(np.linspace(0, 1, len(white)), np.linspace(0, 1, len(power)), power)
    return scipy.fft.irfft(white * np.sqrt(shape / np.sum(window**2)), len(samples)).astype("f4")


def on_an_array(rng, models, recording):
    samples = open_audio(recording.path).read()[0]
    gain = 10 ** (SELF_NOISE_DB / 20)
    channels = np.stack([samples + gain * like_noise(rng, samples) for _ in range(ARRAY)])
    return calls_in([channels], models, recording.rate_hz, ARRAY)


def end_to_end(rng, pieces, channel=None):
    """`pieces` are (seconds, calls). They are drawn at random until `DAYS` have passed."""
    calls, at_s = [], 0.0
    while at_s < DAYS * 86400:
        for index in rng.integers(len(pieces), size=len(pieces)):
            seconds, found = pieces[index]
            calls += [
                replace(
                    call,
                    start_s=call.start_s + at_s,
                    end_s=call.end_s + at_s,
                    channel=channel or call.channel,
                )
                for call in found
            ]
            at_s += seconds
    return calls, at_s / 86400


def show_recordings(every_species, found):
    rows = [["recording", "holds", "minutes", "calls", "detected alerts"]]
    confusers = Counter()
    for recording, calls in found.items():
        raised = [each.name for each in every_species if detected_alerts(each, calls, 1)]
        wrong = [name for name in raised if name in recording.complete_for]
        wrong = [name for name in wrong if all(c.species != name for c in recording.calls)]
        if recording.content in CONFUSERS:
            confusers.update(recordings=1, seconds=recording.seconds, alerts=len(raised))
        if raised or recording.source == "stellwagen":
            counts = Counter(call.species for call in calls)
            rows.append(
                [
                    f"{recording.source}/{recording.path.stem}",
                    recording.content,
                    f"{recording.seconds / 60:.1f}",
                    " ".join(f"{name} {count}" for name, count in counts.items()),
                    " ".join(name + " (FALSE)" * (name in wrong) for name in raised) or "none",
                ]
            )
    print(*aligned(rows), sep="\n")
    print(
        f"\n{confusers['recordings']} humpback, ship and impulsive recordings, "
        f"{confusers['seconds'] / 60:.0f} minutes: {confusers['alerts']} detected alerts\n"
    )


def show_false_alerts(rng, models, every_species, found):
    arrays = {}
    heads = "1 channel", "8 apart", "8 apart, each_channel", "8 together", "1 of those, mean"
    rows = [["species", "hours", "false calls", *heads, "95% bound, 1 channel"]]
    for species in every_species:
        free = [
            recording
            for recording in found
            if species.name in recording.complete_for
            and not recording.calls
            and species.supported(recording.rate_hz)
        ]
        arrays |= {each: on_an_array(rng, models, each) for each in free if each not in arrays}
        alone, arrayed = (
            [(each.seconds, [c for c in of[each] if c.species == species.name]) for each in free]
            for of in (found, arrays)
        )
        hours = sum(each.seconds for each in free) / 3600
        single, days = end_to_end(rng, alone)
        apart = [call for n in range(ARRAY) for call in end_to_end(rng, alone, n + 1)[0]]
        together, _ = end_to_end(rng, arrayed)
        trials = (single, 1), (apart, ARRAY), (apart, ARRAY, True), (together, ARRAY)
        rates = [detected_alerts(species, *trial) / days for trial in trials]
        rows_of = ([call for call in together if call.channel == n + 1] for n in range(ARRAY))
        rates.append(np.mean([detected_alerts(species, row, 1) for row in rows_of]) / days)
        bound = count_upper_bound(round(rates[0] * hours / 24)) * 24 / hours
        false = sum(len(calls) for _, calls in alone)
        rows.append([species.name, f"{hours:.2f}", str(false)])
        rows[-1] += [f"{rate:.1f}" for rate in (*rates, bound)]
    print("False detected alerts a day, each dismissed at once:")
    print(*aligned(rows), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_corpus(parser)
    parser.add_argument("--split", choices=("val", "test"), default="val")
    parser.add_argument("--model", action="append")
    options = parser.parse_args()
    models = [load_model(name) for name in options.model or DEFAULT_MODELS]
    every_species = list_species(models, MitigationConfig())
    found = {
        recording: calls_in(open_audio(recording.path).chunks(), models, recording.rate_hz, 1)
        for recording in Corpus(options.corpus).recordings(options.split)
    }
    print(options.split, *(model.id for model in models), "\n")
    show_recordings(every_species, found)
    show_false_alerts(np.random.default_rng(0), models, every_species, found)


if __name__ == "__main__":
    main()
