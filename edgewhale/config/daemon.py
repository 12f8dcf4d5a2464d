"""The whole config file."""

import os
import socket
from collections import Counter
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from edgewhale.config.base import ConfigPath, Section, beside_config
from edgewhale.config.mitigation import MitigationConfig
from edgewhale.config.publish import PublishConfig
from edgewhale.config.source import SourceConfig
from edgewhale.machine import cores
from edgewhale.messages.base import Origin


def _default_state_dir() -> Path:
    """systemd's `StateDirectory=`, or else the user's own."""
    return Path(os.environ.get("STATE_DIRECTORY") or Path.home() / ".local/state/edgewhale")


class ThreadsConfig(Section):
    ingest: int = Field(4, ge=1, le=64)
    """For each source. With more channels than this, a thread serves several."""
    workers: int = Field(default_factory=cores, ge=1, le=1024)


class Config(MitigationConfig):
    node: str = Field(default_factory=socket.gethostname, min_length=1, max_length=64)
    state_dir: ConfigPath = Field(default_factory=_default_state_dir)
    models: tuple[str, ...] | None = Field(None, min_length=1)
    """Names or folders, the most important first. Left out, the default models."""
    source: tuple[SourceConfig, ...] = Field(min_length=1)
    publish: PublishConfig = Field(default_factory=PublishConfig)
    threads: ThreadsConfig = Field(default_factory=ThreadsConfig)

    @property
    def origin(self) -> Origin:
        return self.source[0].origin

    @field_validator("models")
    @classmethod
    def _find_folders(cls, models: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        found = (str(beside_config(Path(name), info)) if "/" in name else name for name in models)
        return tuple(dict.fromkeys(found))

    @model_validator(mode="after")
    def _sources_go_together(self) -> Self:
        name, count = Counter(source.name for source in self.source).most_common(1)[0]
        if count > 1:
            raise ValueError(f'{count} sources are named "{name}"; give each its own name')
        origins = sorted({source.origin for source in self.source})
        if len(origins) > 1:
            raise ValueError(
                f"the sources mix {' and '.join(origins)} audio; "
                "run each origin in its own daemon, with its own state_dir"
            )
        if sum(source.kind == "pipe" and source.reads_stdin for source in self.source) > 1:
            raise ValueError("only one source can read standard input; give path or command")
        return self
