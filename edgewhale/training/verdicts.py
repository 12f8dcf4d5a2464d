"""The console's verdicts, as labelled recordings."""

from pathlib import Path

import numpy as np

from edgewhale.annotations.labels import Label, Recording
from edgewhale.audio.files import open_audio
from edgewhale.errors import UsageError
from edgewhale.mitigation.evidence import JudgedClip, judged_clips

_JUDGED_MARGIN_S = 1.0


def verdict_recordings(state_dir: Path) -> list[Recording]:
    """A verdict speaks of one sound. The rest of its clip is marked unsure."""
    recordings = [_recording(clip) for clip in judged_clips(state_dir)]
    if not recordings:
        raise UsageError(
            f"{state_dir} holds no clip with a verdict; give the daemon's state folder, "
            "after confirming or rejecting calls in the console"
        )
    return recordings


def _recording(clip: JudgedClip) -> Recording:
    call, audio = clip.detection, open_audio(clip.path)

    def label(start_s: float, end_s: float, sure: bool) -> Label:
        return Label(call.species, call.call, start_s, end_s, np.nan, np.nan, sure)

    around = [
        (0.0, clip.start_s - _JUDGED_MARGIN_S),
        (clip.end_s + _JUDGED_MARGIN_S, audio.seconds),
    ]
    labels = [
        label(start_s, end_s, sure=False) for start_s, end_s in around if end_s - start_s > 0.5
    ]
    if clip.verdict.verdict == "confirmed":
        labels.append(label(clip.start_s, clip.end_s, sure=True))
    return Recording(
        path=clip.path,
        split="",
        # Clips from one quarter of an hour share their noise and their whale.
        group=f"{call.start:%Y-%m-%d %H}:{call.start.minute // 15 * 15:02d}",
        seconds=audio.seconds,
        rate_hz=audio.rate_hz,
        content="",
        complete_for=frozenset({f"{call.species}.{call.call}"}),
        source="verdicts",
        calls=tuple(labels),
    )
