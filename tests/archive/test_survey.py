"""Shards, resuming and workers, with shards of a minute so that little audio is needed."""

import itertools
import os
import subprocess
import sys
import time
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import psutil
import pytest

import edgewhale as api
from edgewhale.archive.catalogue import catalogue
from edgewhale.archive.notices import Notices
from edgewhale.archive.resume import open_ledger
from edgewhale.archive.shards import cut
from edgewhale.archive.survey import Survey
from edgewhale.archive.work import Settings
from edgewhale.archive.workers import local_workers
from edgewhale.audio.file_times import FileTimes
from edgewhale.audio.files import AudioFile
from edgewhale.errors import EdgewhaleError
from edgewhale.synthesis.calls import KINDS
from edgewhale.synthesis.scenes import scatter_calls
from tests.support.recordings import edgewhale, save, sea


def survey(paths, settings, ledger_path=None, stop_after=None):
    notices = Notices(print)
    streams = catalogue(paths, FileTimes(), settings.load(), notices)
    with open_ledger(ledger_path, settings) as ledger, local_workers(settings, 1) as workers:
        run = Survey(workers, ledger, notices, shard_s=64)
        found = []
        for entry, calls in run.run(streams):
            for call in calls:
                found.append((entry.file.path, call))
                if len(found) == stop_after:
                    raise KeyboardInterrupt
    return found, run.totals


@pytest.mark.parametrize("seed", range(3))
def test_cutting_a_stream_into_files_and_shards_changes_no_call(tmp_path, seed):
    rng = np.random.default_rng(seed)
    whole, _ = scatter_calls(rng, sea(450, seed=seed), 2000, KINDS, (8, 18), (0.5, 3))
    edges_s = [0, *sorted(rng.choice(range(1, 450), 4, replace=False)), 450]
    starts_s = {}
    for start_s, stop_s in itertools.pairwise(edges_s):
        path = tmp_path / f"20240301_12{start_s // 60:02}{start_s % 60:02}.wav"
        starts_s[save(path, whole[start_s * 2000 : stop_s * 2000], subtype="FLOAT")] = start_s
    found, totals = survey(list(starts_s), Settings.of(None, 0.1))
    expected = api.detect(whole, 2000, min_score=0.1)
    assert len(expected) > 30
    assert [
        astuple(replace(c, start_s=c.start_s + starts_s[path], end_s=c.end_s + starts_s[path]))
        for path, c in found
    ] == [pytest.approx(astuple(call), abs=0.01) for call in expected]
    assert (totals.files, totals.seconds) == (5, 450)


def test_shards_cover_any_stream_exactly_once():
    rng = np.random.default_rng(0)
    for _ in range(200):
        lengths = rng.integers(0, 50_000, rng.integers(1, 6)) * rng.integers(0, 2)
        channels = int(rng.integers(1, 40))
        files = [AudioFile(Path(str(n)), 100, channels, int(n)) for n in lengths]
        shards = list(cut(files, 128))
        assert sum(s.seconds * len(s.rows) for s in shards) == pytest.approx(
            sum(lengths) / 100 * channels
        )
        assert all(shard.origin_s % 64 == 0 for shard in shards)


class TestResuming:
    @pytest.fixture
    def interrupted(self, tmp_path):
        path = save(tmp_path / "a.wav", sea(640, range(10, 640, 50)))
        with pytest.raises(KeyboardInterrupt):
            survey([path], Settings.of(None, None), tmp_path / "ledger", stop_after=4)
        return path

    def test_does_only_what_is_left_and_gives_the_same_calls(self, tmp_path, interrupted):
        found, totals = survey([interrupted], Settings.of(None, None), tmp_path / "ledger")
        assert 0 < totals.resumed_channel_seconds < 640
        assert found == survey([interrupted], Settings.of(None, None))[0]
        assert not (tmp_path / "ledger").exists()

    def test_starts_again_with_another_threshold(self, tmp_path, interrupted):
        _, totals = survey([interrupted], Settings.of(None, 0.5), tmp_path / "ledger")
        assert totals.resumed_channel_seconds == 0

    def test_starts_again_on_a_file_that_has_changed(self, tmp_path, interrupted):
        save(interrupted, sea(640))
        assert survey([interrupted], Settings.of(None, None), tmp_path / "ledger")[0] == []

    def test_refuses_a_second_run_at_the_same_time(self, tmp_path):
        settings = Settings.of(None, None)
        with open_ledger(tmp_path / "ledger", settings), pytest.raises(EdgewhaleError) as raised:
            open_ledger(tmp_path / "ledger", settings).__enter__()
        assert "another run" in str(raised.value)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Twenty files that are each a task, and the table that an undisturbed run gives."""
    folder = tmp_path_factory.mktemp("archive")
    for n in range(20):
        save(folder / f"{n:02}.wav", sea(450, [20 + 20 * n], 1000, seed=n), 1000)
    table = edgewhale("detect", folder, "--format", "csv", "--jobs", 1).out
    assert len(table.splitlines()) == 21
    return folder, table


def start(*arguments, **options):
    return subprocess.Popen([sys.executable, "-m", *map(str, arguments)], text=True, **options)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_killed_run_leaves_no_table_and_no_worker_and_resumes(archive, tmp_path):
    folder, table = archive
    out, partial = tmp_path / "calls.csv", tmp_path / "calls.csv.partial"
    with start("edgewhale", "detect", folder, "--out", out, "--jobs", 3) as run:
        wait_for(lambda: partial.exists() and partial.read_text().count("\n") > 1)
        workers = psutil.Process(run.pid).children()
        run.kill()
    assert len(workers) >= 3
    wait_for(lambda: all(not w.is_running() or w.status() == "zombie" for w in workers))
    assert not out.exists()
    assert "Resumed with" in edgewhale("detect", folder, "--out", out).err
    assert out.read_text() == table
    assert os.listdir(tmp_path) == ["calls.csv"]  # noqa: PTH208


def test_a_cluster_gives_the_same_table_though_a_worker_is_killed(archive, tmp_path):
    from distributed import Client, LocalCluster

    folder, table = archive
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster) as client:
        address = cluster.scheduler_address
        flags = ("--no-nanny", "--no-dashboard", "--nthreads", 1, "--host", "127.0.0.1")
        workers = [
            start("distributed.cli.dask_worker", address, "--name", name, *flags, cwd=tmp_path)
            for name in ("doomed", "spared")
        ]
        try:
            client.wait_for_workers(2, timeout=120)
            doomed = next(w for w in cluster.scheduler.workers.values() if w.name == "doomed")
            arguments = (folder.name, "--format", "csv", "--scheduler", address)
            with start(
                "edgewhale", "detect", *arguments, stdout=subprocess.PIPE, cwd=folder.parent
            ) as run:
                wait_for(lambda: doomed.processing)
                workers[0].kill()
                out = run.communicate(timeout=120)[0]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert (run.returncode, out) == (0, table.replace(f"{folder.parent}/", ""))
