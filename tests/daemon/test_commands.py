import os
import re
from importlib.metadata import version

import numpy as np
import soundfile

from edgewhale.benchmark.live_process import source_table
from tests.support.daemon import (
    run_program,
    write_config,
)
from tests.support.recordings import sea


def check(tmp_path, tables):
    environment = os.environ | {"HOME": str(tmp_path)}
    return run_program("check", "--config", write_config(tmp_path, tables), env=environment)


def test_the_demo_says_it_is_simulated_shows_calls_and_counts_them():
    result = run_program("demo", "--seconds", 48, "--speed", 0)
    assert (result.returncode, result.stderr) == (0, "")
    assert "simulated" in result.stdout.splitlines()[0]
    found, planted = map(int, re.search(r"Found (\d+) of (\d+) planted", result.stdout).groups())
    assert planted / 2 < found <= planted
    assert len(re.findall(r"right.upcall", result.stdout)) > 3


def test_check_passes_a_sound_node_and_leaves_nothing_behind(tmp_path):
    result = check(tmp_path, source_table(name="sea", kind="simulated", speed=0))
    assert result.returncode == 0, result.stdout + result.stderr
    topics = {re.match(r"\w+ +(\w+)", line)[1] for line in result.stdout.splitlines()}
    assert topics == {"config", "model", "source", "sockets", "disk", "clock", "cpu"}
    assert not (tmp_path / "state").exists()


def test_check_names_each_fault_and_fails(tmp_path):
    audio = sea(6)
    audio = np.stack([audio, 0 * audio, (300 * audio).clip(-1, 1)], axis=1)
    soundfile.write(tmp_path / "sea.raw", audio, 2000, "PCM_16")
    (tmp_path / "state").write_text("a file, not a folder")
    pipe = source_table(name="array", kind="pipe", path="sea.raw", rate_hz=2000, channels=3)
    result = check(tmp_path, pipe + source_table(name="bow", kind="device", device="No Such Card"))
    failures = [line[6:] for line in result.stdout.splitlines() if line.startswith("FAIL")]
    assert result.returncode == 1
    assert [failure.partition(";")[0] for failure in failures] == [
        'source "array": channel 2: dead',
        'source "array": channel 3: clipped',
        'source "bow": missing: no free input device matches "No Such Card"',
        f"disk: can't write in {tmp_path}/state",
    ]
    assert result.stdout.splitlines()[-1].startswith("warn  cpu: not judged")


def test_the_program_names_its_release_and_takes_h_for_help():
    assert run_program("--version").stdout == f"edgewhale {version('edgewhale')}\n"
    assert "--config" in run_program("run", "-h").stdout
