"""What `systemd_vm.py` runs as root inside its virtual machine, once at each of two boots."""

import ctypes
import json
import os
import signal
import struct
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

INSTALL = "/proof/bundle/deploy/install.sh"
QUICK_INSTALL = f"PIP_COMPILE=false {INSTALL}"
CONFIG = Path("/etc/edgewhale/edgewhale.toml")
JOURNAL = Path("/var/lib/edgewhale/journal.sqlite")
BEFORE_THE_CUT = Path("/proof/place.json")
WATCHDOG_S = 30


def run(command, check=True):
    result = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert not (check and result.returncode), f"{command}: {result.stdout}{result.stderr}"
    return result


def service(name):
    return run(f"systemctl show --value --property {name} edgewhale").stdout.strip()


def ok(promise, holds=True):
    assert holds, f"not so: {promise}"
    print(f"ok  {promise}")


def until(condition, timeout_s=180):
    began = time.monotonic()
    while not condition():
        assert time.monotonic() < began + timeout_s, "timed out"
        time.sleep(0.5)
    return time.monotonic() - began


def first(type_, wanted=lambda message: True, options=()):
    command = ["timeout", "180", "edgewhale", "watch", "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as watch:
        try:
            for message in map(json.loads, watch.stdout):
                if message["type"] == type_ and wanted(message):
                    return message
        finally:
            watch.terminate()
    raise AssertionError(f"no such {type_} came")


def listening(status):
    return status["channels"][0]["listening"]


@contextmanager
def sea_playing():
    with subprocess.Popen(["aplay", "-q", "-D", "plughw:Loopback,0", "/proof/sea.wav"]) as player:
        try:
            yield
        finally:
            player.terminate()


def hear_a_call():
    with sea_playing():
        call = first("detection", lambda message: message["species"] == "right")
    ok(f"a right whale {call['call']} played into the card is published, as {call['origin']}")


def install_with_no_card():
    default = Path("/proof/bundle/deploy/configs/default.toml").read_text()
    Path("/proof/node.toml").write_text(default.replace("USB Audio", "Loopback hw:0,1"))
    run(f"{INSTALL} --config /proof/node.toml")
    ok("the bundle installs with no network and no pip", service("ActiveState") == "active")
    ok("it runs as its own user", Path(f"/proc/{service('MainPID')}").owner() == "edgewhale")
    ok(
        "systemd-analyze verify is silent",
        not run("systemd-analyze verify edgewhale.service").stderr,
    )
    first("status", lambda status: status["channels"][0]["reason"] == "missing")
    time.sleep(WATCHDOG_S + 10)
    ok("a missing card is published, and is no reason to restart", service("NRestarts") == "0")


def plug_the_card_in():
    run("modprobe snd-aloop && udevadm settle")
    Path("/etc/modules-load.d/loopback.conf").write_text("snd-aloop\n")
    began = time.monotonic()
    with sea_playing():
        first("status", listening)
    ok(f"a card that comes late is heard after {time.monotonic() - began:.1f} s")
    hear_a_call()


def upgrade():
    config, before = CONFIG.read_text(), first("status")
    release = Path("/opt/edgewhale/current").resolve()
    run(INSTALL)
    after = first("status")
    ok("a second install replaces the release", not release.exists())
    ok("and keeps the config", CONFIG.read_text() == config)
    ok("and the journal", after["journal"] == before["journal"] and after["durable"])


def cut_the_power():
    run("sync")
    with sea_playing():
        call = first("detection")
        with BEFORE_THE_CUT.open("w") as file:
            json.dump(call, file)
            file.flush()
            os.fsync(file.fileno())
        print("    cutting the power")
        time.sleep(0.1)
        Path("/proc/sysrq-trigger").write_text("b")


def start_at_boot():
    ok("it starts at boot", (service("ActiveState"), service("NRestarts")) == ("active", "0"))
    call = json.loads(BEFORE_THE_CUT.read_text())
    since = ["--since", str(call["seq"] - 1)]
    ok("the call just before the power cut is replayed", first("detection", options=since) == call)
    gap = first("gap", options=since)
    ok(f"the time without power is a gap ({gap['reason']})", gap["journal"] == call["journal"])
    hear_a_call()


def synchronise_the_clock():
    ok("the clock is reported as unsynchronised", not first("status")["clock_synced"])
    # struct timex, with ADJ_MAXERROR | ADJ_STATUS set to zeros, as a time daemon would.
    assert ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(struct.pack("i", 0x14), 512)) >= 0
    first("status", lambda status: status["clock_synced"])
    ok("and as synchronised once it is")


def freeze():
    frozen = service("MainPID")
    os.kill(int(frozen), signal.SIGSTOP)
    took_s = until(lambda: service("MainPID") != frozen and service("SubState") == "running")
    by_watchdog = "Watchdog timeout" in run("journalctl -b -u edgewhale").stdout
    ok(f"frozen, it is restarted by the watchdog in {took_s:.0f} s", by_watchdog)
    hear_a_call()


def check_and_add_keys():
    run("systemctl stop edgewhale")
    ok("it stops cleanly", service("Result") == "success")
    with sea_playing():
        report = run("runuser -u edgewhale -- edgewhale check", check=False).stdout
    print(report, end="")
    failures = [
        line for line in report.splitlines() if "FAIL" in line and "cpu:" not in line.lower()
    ]
    ok("edgewhale check passes, an emulator's speed aside", "channel 1" in report and not failures)
    run(f"runuser -u edgewhale -- edgewhale keys /etc/edgewhale/keys --read bridge >> {CONFIG}")
    run("systemctl start edgewhale")
    keys = [
        "--server-key",
        "/etc/edgewhale/keys/node.pub",
        "--key",
        "/etc/edgewhale/keys/bridge.key",
    ]
    first("gap", options=["--since", "0", *keys])
    stranger = run("timeout -s INT 15 edgewhale watch --json --since 0", check=False)
    ok("with keys, only their holder is served", not stranger.stdout and "let" in stranger.stderr)


def break_the_config():
    good, release = CONFIG.read_text(), Path("/opt/edgewhale/current").resolve()
    CONFIG.write_text("nod = 'typo'\n" + good)
    refused = run(QUICK_INSTALL, check=False).returncode == 2
    unchanged = list(Path("/opt/edgewhale").glob("release-*")) == [release]
    ok("an upgrade that can't read the config changes nothing", refused and unchanged)
    run("systemctl restart edgewhale", check=False)
    time.sleep(8)
    ok(
        "a bad config is not retried",
        (service("SubState"), service("NRestarts")) == ("failed", "0"),
    )
    CONFIG.write_text(good)
    run("systemctl start edgewhale")


def roll_back():
    unit = Path("/proof/bundle/systemd/edgewhale.service")
    unit.write_text(unit.read_text().replace("edgewhale run", "false"))
    run("cd /proof/bundle && sha256sum TARGET > SHA256SUMS")
    release = Path("/opt/edgewhale/current").resolve()
    failed = run(QUICK_INSTALL, check=False).returncode == 1
    back = Path("/opt/edgewhale/current").resolve() == release and service("SubState") == "running"
    ok("a release that won't start gives way to the earlier one", failed and back)


def uninstall():
    run(f"{INSTALL} --uninstall && {INSTALL} --uninstall")
    gone = service("LoadState") == "not-found" and not Path("/opt/edgewhale").exists()
    ok("uninstalling keeps the config and data", gone and CONFIG.exists() and JOURNAL.exists())
    run(f"{INSTALL} --uninstall --purge")
    no_user = run("id edgewhale", check=False).returncode
    ok("purging leaves nothing", no_user and not (CONFIG.parent.exists() or JOURNAL.exists()))


FIRST_BOOT = [install_with_no_card, plug_the_card_in, upgrade, cut_the_power]
SECOND_BOOT = [
    *(start_at_boot, synchronise_the_clock, freeze, check_and_add_keys),
    *(break_the_config, roll_back, uninstall),
]

if __name__ == "__main__":
    if not Path("/etc/systemd/system/proof.service").exists():
        sys.exit("this is for the virtual machine only; run bench/systemd_vm.py")
    passed = True
    print("    booted")
    for step in SECOND_BOOT if BEFORE_THE_CUT.exists() else FIRST_BOOT:
        try:
            step()
        except Exception as error:
            passed = False
            print(f"FAILED in {step.__name__}: {error!r}")
            print(run("journalctl -b -u edgewhale -n 30 -o cat").stdout)
    print("PASSED" if passed else "FAILED")
    time.sleep(1)
