import sys
import webbrowser
from contextlib import ExitStack
from typing import Annotated

import typer


def command(
    channels: Annotated[int, typer.Option(min=1, max=64, help="Hydrophones in the sea.")] = 4,
    seconds: Annotated[
        int | None,
        typer.Option(min=1, max=3600, help="Of audio: 96, or 3600 with --console."),
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(min=0, help="Times real time, and 0 for no limit: 8, or 1 with --console."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed makes another sea.")] = 0,
    console: Annotated[
        bool, typer.Option("--console", help="Open the operator's console on it.")
    ] = False,
) -> None:
    """Run the daemon on a simulated sea, and show what a subscriber receives."""
    from edgewhale.cli.listing import describe
    from edgewhale.config.source import SimulatedConfig
    from edgewhale.daemon.demo import open_demo
    from edgewhale.daemon.logs import log_to_stderr

    log_to_stderr("warning")
    seconds = seconds or (3600 if console else 96)
    if speed is None:
        speed = 1 if console else 8
    sea = SimulatedConfig(
        name="sea", kind="simulated", channels=channels, seconds=seconds, speed=speed, seed=seed
    )
    with open_demo(sea) as demo, ExitStack() as stack:
        demo.daemon.stop_on_signals()
        publisher = demo.daemon.publisher
        pace = f"{speed:g} times real time" if speed else "full speed"
        print(f"This audio is simulated: {seconds} s of ship noise and calls, at {pace}.")
        print(f"{channels} channels in; messages out on {publisher.endpoint}.\n", flush=True)
        if console:
            from edgewhale.console.server import Console

            page = Console([(publisher.endpoint, publisher.replay_endpoint)], port=0)
            url = stack.enter_context(page).url
            print(f"The console is at {url}; Ctrl-C ends the demo.\n", flush=True)
            if sys.stdout.isatty():
                webbrowser.open(url)
        for event in demo.listen():
            if line := describe(event):
                print(line, flush=True)
        scores = demo.scores()
    print(f"\n{'call':<16}{'planted':>8}{'found':>7}{'false':>7}")
    for kind, score in scores.items():
        print(f"{kind:<16}{score.planted:>8}{score.found:>7}{score.false:>7}")
    found = sum(score.found for score in scores.values())
    planted = sum(score.planted for score in scores.values())
    print(f"\nFound {found} of {planted} planted calls. For real audio, see edgewhale evaluate.")
