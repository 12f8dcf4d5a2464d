import typer

from edgewhale.cli.commands.run import DEFAULT_CONFIG, ConfigOption


def command(config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Try a node before it goes to sea: config, models, audio, sockets, disk, clock and CPU."""
    from edgewhale.config.load import load_config
    from edgewhale.daemon.logs import log_to_stderr
    from edgewhale.daemon.preflight import preflight

    log_to_stderr("error")
    failed = False
    for check in preflight(load_config(config)):
        print(f"{check.verdict:<4}  {check.topic}: {check.text}", flush=True)
        failed |= check.verdict == "FAIL"
    if failed:
        raise typer.Exit(1)
