import json
import textwrap
from typing import Annotated

from typer import Argument, Option

GRADES = {
    "real": "tested on real recordings",
    "spot-checked": "spot-checked on a few real calls",
    "simulated": "tested only on simulated calls",
}


def command(
    names: Annotated[
        list[str] | None,
        Argument(help="Names or folders. Default: every shipped model.", show_default=False),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="One JSON object for each model.")] = False,
) -> None:
    """List models: what each detects, how well that is proven, and its terms of use."""
    from edgewhale.detection.models import DEFAULT_MODELS, load_model, shipped_models
    from edgewhale.evaluation.text import aligned

    for name in names or sorted(shipped_models(), key=lambda name: name not in DEFAULT_MODELS):
        model = load_model(name)
        manifest = model.manifest
        if as_json:
            place = {"id": model.id, "default": name in DEFAULT_MODELS, "folder": str(model.folder)}
            print(json.dumps(place | manifest.model_dump(exclude={"design", "files"})), flush=True)
            continue
        calls = [
            (
                each.kind,
                f"{each.low_hz:g}-{each.high_hz:g} Hz",
                f"threshold {each.threshold:.3g}",
                GRADES[each.grade],
            )
            for each in manifest.calls
        ]
        lines = [
            *textwrap.wrap(manifest.summary, 96),
            *aligned(calls),
            f"Needs audio sampled at {manifest.min_rate_hz} Hz or more.",
            *textwrap.wrap(f"Terms: {manifest.terms}", 96),
            f"Folder: {model.folder}",
        ]
        title = model.id + " (default)" * (name in DEFAULT_MODELS)
        print(title, *lines, sep="\n  ", end="\n\n", flush=True)
