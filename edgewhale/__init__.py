"""Real-time detection of endangered whales' calls."""

import os

# ONNX Runtime reads this once, as it is imported, and otherwise sends telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
