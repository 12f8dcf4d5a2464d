from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path, typer.Option("--config", "-c", metavar="FILE", help="The daemon's TOML file.")
]
DEFAULT_CONFIG = Path("/etc/edgewhale/edgewhale.toml")


def command(config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Listen to the config's sources, and publish what is heard."""
    from edgewhale.config.load import load_config

    loaded = load_config(config)

    from edgewhale.daemon.daemon import Daemon
    from edgewhale.daemon.logs import log_to_stderr

    log_to_stderr()
    daemon = Daemon(loaded)
    daemon.stop_on_signals()
    with daemon:
        daemon.run()
