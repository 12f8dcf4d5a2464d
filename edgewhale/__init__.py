"""Real-time detection of endangered whales' calls."""

import importlib
import os
from typing import TYPE_CHECKING

# ONNX Runtime reads this once, as it is imported, and otherwise sends telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from edgewhale.api import StreamDetector, detect, detect_file
    from edgewhale.detection.call import Call
    from edgewhale.errors import EdgewhaleError
    from edgewhale.stream.subscriber import Subscriber

__all__ = ["Call", "EdgewhaleError", "StreamDetector", "Subscriber", "detect", "detect_file"]

_HOMES = {
    "Call": "detection.call",
    "EdgewhaleError": "errors",
    "StreamDetector": "api",
    "Subscriber": "stream.subscriber",
    "detect": "api",
    "detect_file": "api",
}


def __getattr__(name: str) -> object:
    """Names load when first used, so that a subscriber never imports the detectors."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
