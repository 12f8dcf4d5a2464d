import re
from pathlib import Path

import pytest

from edgewhale.config.load import load_config
from edgewhale.errors import UsageError

CONTRACT = """\
node = "buoy-7"
state_dir = "/var/lib/edgewhale"
models = ["right-whale", "baleen"]

[[source]]
name = "bow"
kind = "device"
device = "USB Audio"
rate_hz = 48000
channels = 2

[publish]
endpoint = "tcp://127.0.0.1:5556"
replay_endpoint = "tcp://127.0.0.1:5557"
"""
STDIN = '[[source]]\nname = "{}"\nkind = "pipe"\nrate_hz = 2000\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "node.toml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "node.toml")

    return load


def test_the_contracts_config_is_read(load):
    config = load(CONTRACT)
    (source,) = config.source
    assert (config.node, config.origin, config.state_dir) == (
        "buoy-7",
        "live",
        Path("/var/lib/edgewhale"),
    )
    assert (source.device, source.rate_hz, source.chosen(2)) == ("USB Audio", 48000, (1, 2))


def test_a_file_saved_by_notepad_is_the_same(load):
    assert load(CONTRACT.replace("\n", "\r\n"), "utf-8-sig") == load(CONTRACT)


def test_relative_paths_start_from_the_config_file(load, tmp_path):
    config = load(
        'state_dir = "state"\nmodels = ["baleen", "./mine"]\n'
        '[[source]]\nname = "tape"\nkind = "file"\npath = "a.wav"\n'
    )
    assert (config.state_dir, config.source[0].path) == (tmp_path / "state", tmp_path / "a.wav")
    assert config.models == ("baleen", str(tmp_path / "mine"))


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("node =", "nod =", 'unknown key "nod"; did you mean "node"?'),
        ("rate_hz", "rate", 'source "bow": unknown key "rate"; did you mean "rate_hz"?'),
        ("device =", "devise =", 'source "bow": unknown key "devise"; did you mean "device"?'),
        ("kind =", "knid =", 'source "bow": set kind to "device", "pipe"'),
        ("[publish]", "[publsh]", 'unknown key "publsh"; did you mean "publish"?'),
        ("[publish]", '[publish]\nnode = "x"', 'publish: unknown key "node"; move it to the top'),
        ("channels = 2", "speed = 2", 'source "bow": unknown key "speed"; it belongs to'),
        ("[publish]", "[alerts.rule]\n[publish]", "write [[alerts.rule]], with double brackets"),
        ("[publish]", '[position]\nkind = "gps"\n[publish]', 'position: set kind to "fixed"'),
        ("[publish]", '[position]\nkind = "fixed"\n[publish]', "position: lat is missing"),
        ('device = "USB Audio"', "", 'source "bow": device is missing'),
        ('"USB Audio"', "1", 'source "bow": device: should be a valid string, not 1'),
        ("48000", "48", 'source "bow": rate_hz: should be greater than or equal to 250, not 48'),
        ("48000", "48,000", "is not valid TOML"),
        ("channels = 2", "channels = 2\nuse_channels = [3]", "names channel 3, but there are 2"),
        ("channels = 2", "use_channels = [0]", 'source "bow": use_channels: should be greater'),
        ("channels = 2", "channels = 2000", "rate_hz times channels is over 50,000,000"),
        ("[[source]]", "[source]", "write [[source]], with double brackets"),
        ('["right-whale", "baleen"]', '"baleen"', "models: write a list"),
        ("127.0.0.1:5556", "0.0.0.0:5556", "publish: tcp://0.0.0.0:5556 is open to the network"),
        ("[publish]", STDIN.format("bow") + "[publish]", '2 sources are named "bow"'),
        ("[publish]", STDIN.format("a") + STDIN.format("b") + "[publish]", "only one source"),
        ("[publish]", '[[source]]\nname = "x"\nkind = "simulated"\n[publish]', "mix live and"),
    ],
)
def test_a_mistake_is_one_line_that_says_where_it_is(load, right, wrong, said):
    with pytest.raises(UsageError, match=re.escape(said)) as caught:
        load(CONTRACT.replace(right, wrong))
    assert "node.toml" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_config_with_no_source_says_what_to_add(load):
    with pytest.raises(UsageError, match=re.escape("add a [[source]] table")):
        load("")


def test_utf_16_is_refused_by_name(load):
    with pytest.raises(UsageError, match="save it as UTF-8"):
        load(CONTRACT, "utf-16")
