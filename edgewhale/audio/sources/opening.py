"""From a `[[source]]` table to the source that it describes."""

from edgewhale.audio.sources.device import DeviceSource
from edgewhale.audio.sources.events import Source
from edgewhale.audio.sources.pipe import PipeSource
from edgewhale.config.source import SourceConfig


def open_source(config: SourceConfig) -> Source:
    if config.kind == "device":
        return DeviceSource(config)
    if config.kind == "pipe":
        return PipeSource(config)
    # A buoy has no use for libsndfile or the simulator, and should not hold them in memory.
    from edgewhale.audio.sources.replay import FileSource, SimulatedSource

    return FileSource(config) if config.kind == "file" else SimulatedSource(config)
