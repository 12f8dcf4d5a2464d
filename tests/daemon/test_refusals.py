"""What a user can mend is one line, and an exit status that tells systemd whether to retry."""

import shutil
import socket

import pytest

from edgewhale.benchmark.live_process import source_table
from edgewhale.detection.models import SHIPPED
from tests.support.daemon import (
    ANY_PORT,
    pipe_table,
    run_program,
    write_config,
)
from tests.support.recordings import save, sea


@pytest.fixture
def refusal(tmp_path):
    def refusal(rest, endpoint=ANY_PORT):
        path = write_config(tmp_path, rest, endpoint) if rest else tmp_path / "node.toml"
        result = run_program("run", "--config", path)
        (line,) = result.stderr.splitlines()
        assert "; " in line, "a remedy follows the cause"
        return result.returncode, line

    return refusal


@pytest.mark.parametrize(
    ("config", "status", "said"),
    [
        (None, 2, "node.toml: No such file"),
        ('nod = "x"\n' + pipe_table(), 2, 'did you mean "node"?'),
        (source_table(name="tape", kind="file", path="lost.wav"), 1, "lost.wav: No such file"),
        (source_table(name="tape", kind="file", path="node.toml"), 1, "not readable as audio"),
        (pipe_table(path="lost.raw"), 1, "can't read"),
    ],
    ids=["no config", "mistyped key", "no file", "not audio", "no pipe"],
)
def test_a_bad_config_or_input(refusal, config, status, said):
    returned, line = refusal(config)
    assert returned == status
    assert said in line


def test_a_wav_file_down_a_pipe_is_not_mistaken_for_samples(tmp_path):
    save(tmp_path / "sea.wav", sea(1))
    result = run_program("run", "-c", write_config(tmp_path, pipe_table(path="sea.wav")))
    assert result.returncode == 1
    assert "this is a WAV file, not raw samples; " in result.stderr.splitlines()[-1]


def test_a_port_in_use(refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        endpoint = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        status, line = refusal(pipe_table(), endpoint)
    assert status == 1
    assert endpoint in line


def test_a_model_whose_hash_is_wrong(refusal, tmp_path):
    folder = shutil.copytree(SHIPPED / "right-whale", tmp_path / "mine")
    next(folder.glob("*.onnx")).write_bytes(b"damaged")
    status, line = refusal('models = ["./mine"]\n' + pipe_table())
    assert status == 2
    assert "SHA-256" in line
