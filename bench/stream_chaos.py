"""Kills of the real daemon at random moments, among full disks, cut links and client restarts.

    sudo .venv/bin/python bench/stream_chaos.py --kills 100

It passes if the client ends with every stored message, once and in order, and no pair of journal
and seq was ever used for two messages. Root is for mounting the small disk that it fills.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.support.chaos import Trial, bare_node

CONFIG = """
state_dir = "{}"
publish = {{ endpoint = "{}", replay_endpoint = "{}" }}
source = [{{ name = "sea", kind = "simulated", channels = 4, speed = 20 }}]
"""


def daemon(state_dir: Path, endpoint: str, replay_endpoint: str) -> list[str | Path]:
    config = state_dir.parent / "edgewhale.toml"
    config.write_text(CONFIG.format(state_dir, endpoint, replay_endpoint))
    return [sys.executable, "-m", "edgewhale", "run", "--config", config]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--bare",
        action="store_true",
        help="the publisher alone, so that more kills land in a write",
    )
    options = parser.parse_args()
    trial = Trial(bare_node if options.bare else daemon, options.seed, 0.3 if options.bare else 1.0)
    for what, count in trial.run(options.kills).items():
        print(f"{count:8,}  {what}")
    print("PASSED")


if __name__ == "__main__":
    main()
