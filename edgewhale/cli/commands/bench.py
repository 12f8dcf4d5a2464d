import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from edgewhale.errors import EdgewhaleError, UsageError

_LEAST_S, _MOST_S = 10, 600
_TRIAL_S = 60


def command(
    audio: Annotated[
        Path | None, Option(help="Time on this file's first channel. Default: a simulated sea.")
    ] = None,
    live: Annotated[
        bool, Option("--live", help="Also measure the daemon's capacity, in about five minutes.")
    ] = False,
    max_ms: Annotated[
        float | None, Option(min=0, help="Fail if 2 s of a 2-kHz channel take more CPU than this.")
    ] = None,
    min_channels: Annotated[
        int | None, Option(min=1, help="Fail if the machine holds fewer 2-kHz channels.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="One JSON object.")] = False,
) -> None:
    """Time the papers' models and the defaults on this machine."""
    from edgewhale.audio.files import open_audio
    from edgewhale.benchmark.survey import RATES_HZ, survey
    from edgewhale.detection.models import DEFAULT_MODELS, load_model
    from edgewhale.synthesis.sea import SimulatedSea

    if audio:
        file = open_audio(audio)
        if file.seconds < _LEAST_S or file.rate_hz < RATES_HZ[0] // 2:
            raise UsageError(f"{audio}: give at least {_LEAST_S} s, sampled at 1 kHz or more")
        sound = file.read(0, min(file.frames, _MOST_S * file.rate_hz))[0]
        rate_hz, name = file.rate_hz, audio.name
    else:
        rate_hz, name = SimulatedSea.rate_hz, "a simulated sea"
        sound = SimulatedSea(1).read(_MOST_S * rate_hz)[0]
    print("edgewhale: timing; leave the machine otherwise idle", file=sys.stderr)
    models = [load_model(model) for model in DEFAULT_MODELS]
    found = survey(models, sound, rate_hz, name, _TRIAL_S if live else 0)
    print(json.dumps(found.as_json()) if as_json else "\n".join(found.lines()), flush=True)
    if max_ms is not None and found.costs[0].ms > max_ms:
        raise EdgewhaleError(f"{found.costs[0].ms:.3f} ms is over the limit of {max_ms:g} ms")
    if min_channels and found.channels < min_channels:
        raise EdgewhaleError(
            f"{found.channels} channels are fewer than the {min_channels} asked for"
        )
