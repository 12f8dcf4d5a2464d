"""Options that the scripts share."""

import os
from pathlib import Path


def add_corpus(parser):
    default = os.getenv("EDGEWHALE_CORPUS", "../shared/corpus")
    parser.add_argument("--corpus", type=Path, default=default)
