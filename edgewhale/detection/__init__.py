"""Spectrograms, model folders and streaming detectors."""

BLOCK_S = 0.512
"""Detectors advance in blocks of this length, counted from the start of the stream."""

WARM_UP_BLOCKS = 4
WARM_UP_S = WARM_UP_BLOCKS * BLOCK_S
"""A new stream says nothing until it has heard this much, or has ended. Nothing is skipped."""

GRID_S = 64
"""The shortest whole number of seconds that is also a whole number of blocks."""

HISTORY_S = 128
"""No result depends on audio older than this."""
