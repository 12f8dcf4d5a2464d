import numpy as np
import pytest

from edgewhale.archive.catalogue import catalogue
from edgewhale.archive.notices import Notices
from edgewhale.audio.file_times import FileTimes
from edgewhale.detection.models import load_model
from tests.support.recordings import save


@pytest.mark.parametrize(
    ("names", "seconds", "streams"),
    [
        (["a_20240301_120010", "a_20240301_120000"], 10, [[1, 0]]),
        (["674.240301120000", "674.240301120010"], 10.4, [[0, 1]]),
        (["a_20240301_120000", "a_20240301_120010"], 9, [[0], [1]]),
        (["a_20240301_120000", "a_20240301_120005"], 10, [[0], [1]]),
        (["a_20240301_120000_100", "a_20240301_120010_600"], 10, [[0], [1]]),
        (["a_20240301_120000_CH1", "a_20240301_120010_CH2"], 10, [[0], [1]]),
        (["north/20240301_120000", "south/20240301_120010"], 10, [[0], [1]]),
        (["2024/03/01/20240301_235950", "2024/03/02/20240302_000000"], 10, [[0, 1]]),
        (
            [f"2024/{unit}/20240301_1200{s}" for unit in ("01", "02") for s in ("00", "10")],
            10,
            [[0, 1], [2, 3]],
        ),
        (["one", "two"], 10, [[0], [1]]),
    ],
)
def test_only_one_recorders_unbroken_audio_is_joined(tmp_path, names, seconds, streams):
    silence = np.zeros(round(seconds * 1000))
    paths = [save(tmp_path / f"{name}.wav", silence, 1000) for name in names]
    found = catalogue(paths, FileTimes(), [load_model("baleen")], Notices(print))
    assert [[paths.index(entry.file.path) for entry in stream] for stream in found] == streams
