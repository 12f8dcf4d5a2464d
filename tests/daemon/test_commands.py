import os
import re
from importlib.metadata import version

import numpy as np
import soundfile

from edgewhale.benchmark.live_process import DaemonProcess, source_table
from edgewhale.cli.listing import describe
from edgewhale.messages.health import Status
from edgewhale.stream.events import Received
from edgewhale.stream.node import Node
from tests.support.daemon import (
    finish,
    pipe_table,
    reasons_are,
    run_program,
    write_config,
    write_in_real_time,
)
from tests.support.recordings import save, sea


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


def test_check_finds_what_would_go_wrong_only_at_sea(tmp_path):
    simulated = source_table(name="sea", kind="simulated", speed=0, seconds=5)
    assert run_program("run", "--config", write_config(tmp_path, simulated)).returncode == 0
    save(tmp_path / "a.wav", sea(5))
    result = check(
        tmp_path,
        source_table(name="tape", kind="file", path="a.wav", speed=0)
        + '[position]\nkind = "serial"\ndevice = "no-receiver"\n'
        + '[satellite]\noutbox = "a.wav/outbox"\n'
        + "[masking]\nabove_db = { right = 115 }\n",
    )
    lines = {line.split()[1]: line for line in result.stdout.splitlines()}
    assert result.returncode == 1
    assert re.match(r"FAIL.*journal of simulated audio", lines["journal:"])
    assert re.match(r"warn.*no-receiver", lines["position:"])
    assert re.match(r"FAIL.*a\.wav", lines["outbox:"])
    assert re.match(r"FAIL.*sensitivity_db", lines["masking:"])


def test_a_pipe_at_the_wrong_rate_does_not_count_as_listening():
    with DaemonProcess(pipe_table(rate_hz=2500)) as daemon:
        daemon.start()
        write_in_real_time(daemon, sea(18))
        said = daemon.wait_for(lambda m: reasons_are("wrong_rate")(m) and coverages(m) == {"deaf"})
        finish(daemon)
    line = describe(Received(Node(), Status.model_validate(said), b"", False, None))
    assert "1 wrong_rate" in line


def coverages(status):
    return set(status["channels"][0]["coverage"].values())
