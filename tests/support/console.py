"""`edgewhale console` in its own process."""

import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def console(publishers, *options):
    """Gives the process, with the page's address as its `url`."""
    command = [sys.executable, "-m", "edgewhale", "console", "--port", "0", *map(str, options)]
    for publisher in publishers:
        command += [publisher.endpoint, "--replay", publisher.replay_endpoint]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.url = process.stdout.readline().strip()
            yield process
        finally:
            process.kill()
