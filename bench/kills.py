"""SIGKILL the real daemon again and again, with its disk filled and its link cut.

    python -m bench.kills [--rounds 100]

It needs the right to mount: run it as root, or under `unshare -Urm`. It fails unless the client
ends with every stored message, once and in order.
"""

import argparse
import sys

from edgewhale.benchmark.live_process import config_text, source_table
from tests.support.chaos import Trial


def real_daemon(state_dir, endpoint, replay_endpoint):
    sea = source_table(name="sea", kind="simulated", channels=4, speed=20)
    path = state_dir.parent.parent / "edgewhale.toml"
    path.write_text(config_text(sea, state_dir, endpoint, replay_endpoint))
    return [sys.executable, "-m", "edgewhale", "run", "--config", path]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for what, count in Trial(real_daemon, options.seed, longest_s=1).run(options.rounds).items():
        print(f"{count:>8,}  {what}")


if __name__ == "__main__":
    main()
