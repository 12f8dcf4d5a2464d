"""What can be checked without a machine to install on. `bench/systemd_vm.py` does the rest."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from edgewhale.config.load import load_config
from edgewhale.config.publish import is_local

ROOT = Path(__file__).parents[2]
UNIT = ROOT / "systemd/edgewhale.service"


def run(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    environment = os.environ | {"PYTHON": sys.executable}
    result = subprocess.run([program, *arguments], capture_output=True, text=True, env=environment)
    return result.returncode, result.stdout + result.stderr


def test_systemd_has_nothing_to_say_against_the_unit():
    assert run("systemd-analyze", "verify", UNIT) == (0, "")


def test_the_unit_is_tightly_confined():
    _, report = run("systemd-analyze", "security", "--offline=true", UNIT)
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1]) <= 2.5


def system_calls(names):
    """These names, with groups such as `@clock` spelled out."""
    groups = [name for name in names if name.startswith("@")]
    listing = run("systemd-analyze", "syscall-filter", *groups)[1] if groups else ""
    members = re.findall(r"(?m)^ +([@\w-]+)$", listing)
    return set(names) | (system_calls(members) if members else set())


def test_the_unit_allows_every_system_call_that_the_daemon_makes(tmp_path):
    allowed = set()
    for minus, names in re.findall(r"(?m)^SystemCallFilter=(~?)(.*)", UNIT.read_text()):
        calls = system_calls(names.split())
        allowed = allowed - calls if minus else allowed | calls
    (tmp_path / "node.toml").write_text(
        """
        state_dir = "state"
        publish = { endpoint = "tcp://127.0.0.1:*", replay_endpoint = "tcp://127.0.0.1:*" }
        source = [{ name = "sea", kind = "simulated", speed = 0, seconds = 30 }]
        """
    )
    daemon = [sys.executable, "-m", "edgewhale", "run", "--config", tmp_path / "node.toml"]
    code, said = run("strace", "-f", "-c", "-U", "name", "-o", tmp_path / "calls", *daemon)
    assert code == 0, said
    made = set(re.findall(r"(?m)^\w+$", (tmp_path / "calls").read_text())) - {"syscall", "total"}
    assert {"bind", "flock"} <= made
    # SQLite calls fchown only when it runs as root.
    assert made - allowed <= {"fchown"}


def test_the_scripts_pass_shellcheck():
    assert run("shellcheck", *ROOT.glob("deploy/*.sh")) == (0, "")


@pytest.mark.parametrize("name", ["default", "buoy", "glider", "towed-array"])
def test_an_example_config_loads_and_keeps_within_the_units_confinement(name):
    config = load_config(ROOT / f"deploy/configs/{name}.toml")
    assert config.origin == "live"
    assert config.state_dir == Path("/var/lib/edgewhale")
    assert config.satellite is None or config.satellite.outbox.is_relative_to(config.state_dir)
    assert is_local(config.publish.endpoint)


def test_the_buoys_commented_settings_load_too(tmp_path):
    text = (ROOT / "deploy/configs/buoy.toml").read_text()
    (tmp_path / "buoy.toml").write_text(re.sub(r"(?m)^# (\[|\w+ = )", r"\1", text))
    config = load_config(tmp_path / "buoy.toml")
    assert (config.position.lat, config.source[0].sensitivity_db) == (42.35, -170)


@pytest.mark.parametrize(
    ("target", "damaged", "complaint"),
    [("vax 3.11", False, "this bundle is for vax 3.11"), ("vax 3.11", True, "is damaged")],
)
def test_a_wrong_or_damaged_bundle_is_refused(tmp_path, target, damaged, complaint):
    (tmp_path / "wheels").mkdir()
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    (tmp_path / "TARGET").write_text(target + "x" * damaged)
    (tmp_path / "SHA256SUMS").write_text(f"{hashlib.sha256(target.encode()).hexdigest()}  TARGET\n")
    code, said = run(tmp_path / "deploy/install.sh")
    assert (code, said.count("\n")) == (1, 1)
    assert complaint in said


@pytest.mark.parametrize(
    "arguments",
    [["install.sh", "--purge"], ["install.sh", "--config", "none.toml"], ["bundle.sh", "armv7l"]],
)
def test_bad_usage_is_refused(arguments):
    assert run(ROOT / "deploy" / arguments[0], *arguments[1:])[0] == 2
