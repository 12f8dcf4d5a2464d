import numpy as np
import pytest

from edgewhale.audio.resample import resample
from edgewhale.benchmark.live_process import DaemonProcess
from tests.conftest import ROOT
from tests.support.daemon import finish, pcm
from tests.support.papers import sea_with


def test_the_papers_example_config_hears_a_right_whale_and_a_fin_whale():
    config = (ROOT / "deploy/configs/papers.toml").read_text()
    sea = sea_with(16, ("right.upcall", 4), ("fin.pulse", 9))
    with DaemonProcess(config.replace('state_dir = "/var/lib/edgewhale"', "")) as daemon:
        daemon.start()
        daemon.write(pcm(resample(sea, 1000, 2000)))
        finish(daemon)
        heard = sorted(daemon.of_type("detection"), key=lambda call: call["start_s"])
    assert [(call["species"], call["call"], call["model"].split("@")[0]) for call in heard] == [
        ("right", "upcall", "paper-dae"),
        ("fin", "pulse", "paper-rcnn"),
    ]
    assert np.array([call["start_s"] for call in heard]) == pytest.approx([4, 9], abs=0.4)
