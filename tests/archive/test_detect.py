import os
import subprocess
import sys

import numpy as np
import pytest

from edgewhale.synthesis.sea import SimulatedSea
from tests.support.recordings import edgewhale, near, save, sea


def detect(*arguments):
    return edgewhale("detect", "--format", "jsonl", *arguments)


def starts(result):
    return [found["start_s"] for found in result.objects]


def test_a_detection_is_the_streams_message_with_its_file(tmp_path):
    path = save(tmp_path / "buoy_EST_20240301_120000.wav", sea(20, [8]))
    result = detect(path)
    [found] = result.objects
    assert found.keys() == {
        *("v", "type", "file", "channel", "species", "call", "score", "start", "end"),
        *("start_s", "end_s", "low_hz", "high_hz", "snr_db", "model"),
    }
    assert (found["file"], found["species"], found["call"]) == (str(path), "right", "upcall")
    assert found["start"] == f"2024-03-01T17:00:{found['start_s']:06.3f}Z"
    assert found["low_hz"] < 150 < found["high_hz"]
    assert result.code == 0
    assert "Analysed 0.0056 hours in 1 file" in result.err


def test_times_do_not_depend_on_the_machines_zone(tmp_path):
    path = save(tmp_path / "20240301_120000.wav", sea(6, [2]))
    command = [sys.executable, "-m", "edgewhale", "detect", path]
    out = subprocess.check_output(command, env=os.environ | {"TZ": "Asia/Tokyo"}, text=True)
    assert out.splitlines()[1].startswith("2024-03-01T12:00:0")


def test_an_ambiguous_name_gives_no_time_until_a_pattern_settles_it(tmp_path):
    path = save(tmp_path / "19042023_173700.wav", sea(6, [2]))
    unsure = detect(path)
    assert (unsure.objects[0]["start"], unsure.objects[0]["end"], unsure.code) == (None, None, 0)
    assert "--time-pattern" in unsure.err
    sure = detect(path, "--time-pattern", "%d%m%Y_%H%M%S", "--time-zone", "UTC+2")
    assert sure.objects[0]["start"].startswith("2023-04-19T15:37:0")


def test_the_same_sound_gives_the_same_calls_however_it_is_saved(tmp_path):
    forms = [
        (2000, "WAV", "PCM_16"),
        (1000, "AIFF", "PCM_24"),
        (44_150, "FLAC", "PCM_24"),
        (48_000, "WAVEX", "FLOAT"),
        (384_000, "RF64", "PCM_16"),
    ]
    results = []
    for rate_hz, format, subtype in forms:
        samples = sea(12, [3, 8], rate_hz)
        path = save(tmp_path / f"{rate_hz}.wav", samples, rate_hz, format=format, subtype=subtype)
        results.append(detect(path))
    assert starts(results[0]) == near([3, 8])
    for result in results[1:]:
        assert starts(result) == near(starts(results[0]), 0.02)
        scores = ([found["score"] for found in each.objects] for each in (result, results[0]))
        assert next(scores) == pytest.approx(next(scores), abs=0.01)


def test_each_channel_of_a_wide_file_keeps_its_calls(tmp_path):
    planted = {2: 3, 16: 9, 17: 6}
    rows = [sea(12, [planted[n]] if n in planted else [], seed=n) for n in range(1, 19)]
    result = detect(save(tmp_path / "array.wav", rows))
    assert [found["channel"] for found in result.objects] == [2, 17, 16]
    assert starts(result) == near([3, 6, 9])
    assert "0.0033 hours (0.0600 channel-hours)" in result.err


def test_short_clips_give_together_what_each_gives_alone(tmp_path):
    paths = [
        save(tmp_path / f"{n}.wav", sea(2 + n // 4, [0.5] * (n % 2), seed=n)) for n in range(6)
    ]
    together = detect(tmp_path).objects
    assert [found["file"] for found in together] == [str(path) for path in paths[1::2]]
    alone = [found for path in paths for found in detect(path).objects]
    assert together == [pytest.approx(found, abs=0.002) for found in alone]


def test_a_call_across_two_joined_files_is_found_once_and_whole(tmp_path):
    whole = sea(40, [5, 19.5, 30])
    first = save(tmp_path / "2024-03-01" / "a_20240301_235940.wav", whole[:40_000])
    second = save(tmp_path / "2024-03-02" / "a_20240302_000000.wav", whole[40_000:])
    found = detect(second, first).objects
    assert [each["file"] for each in found] == [str(first), str(first), str(second)]
    assert [each["start_s"] for each in found] == near([5, 19.5, 10])
    uncut = detect(save(tmp_path / "b_20240301_235940.wav", whole)).objects
    for field in ("start", "end", "score"):
        assert [each[field] for each in found] == [each[field] for each in uncut]


def test_a_bad_file_is_named_and_the_rest_are_analysed(tmp_path):
    (tmp_path / "a.wav").write_text("not audio")
    (tmp_path / "._b.wav").write_text("a resource fork")
    save(tmp_path / "b.WAV", sea(6, [2]))
    result = detect(tmp_path, tmp_path / "gone.wav", tmp_path / "b.WAV")
    assert (result.code, starts(result)) == (1, near([2]))
    assert "a.wav: not readable as audio" in result.err
    assert "gone.wav: No such file" in result.err
    assert "2 inputs could not be read" in result.err


def test_a_folder_with_no_audio_is_a_failure_in_one_line(tmp_path):
    result = detect(tmp_path)
    assert (result.code, len(result.err.splitlines())) == (1, 1)


def test_a_file_cut_short_is_read_as_far_as_it_goes(tmp_path):
    path = save(tmp_path / "a.wav", sea(20, [3, 15]))
    path.write_bytes(path.read_bytes()[:40_044])
    result = detect(path)
    assert (result.code, starts(result)) == (0, near([3]))
    assert "cut short; reading the 10.0 s" in result.err


def test_damage_in_one_joined_file_keeps_the_times_of_the_next(tmp_path):
    broken = save(tmp_path / "20240301_120000.flac", sea(20))
    save(tmp_path / "20240301_120020.flac", sea(20, [10]))
    data = bytearray(broken.read_bytes())
    data[10_000:20_000] = bytes(10_000)
    broken.write_bytes(data)
    result = detect(tmp_path)
    assert (result.code, starts(result)) == (1, near([10]))
    assert str(broken) in result.err
    assert "Analysed 0.0056 hours" in result.err


def test_detection_goes_on_after_samples_that_are_not_numbers(tmp_path):
    samples = sea(20, [15])
    samples[8000:9000] = np.nan
    assert starts(detect(save(tmp_path / "a.wav", samples, subtype="FLOAT"))) == near([15])


def test_a_model_that_the_rate_cannot_serve_is_a_warning(tmp_path):
    result = detect(save(tmp_path / "slow.wav", sea(10, rate_hz=250), 250))
    assert result.code == 0
    assert "skipping right-whale" in result.err
    assert "skipping baleen" not in result.err


def test_min_score_replaces_the_thresholds(tmp_path):
    path = save(tmp_path / "a.wav", sea(20, [8]))
    assert detect(path, "--min-score", 1).objects == []
    assert len(detect(path, "--min-score", 0).objects) > len(detect(path).objects) == 1


def test_models_shows_terms_and_how_well_each_call_is_proven():
    listed = {each["name"]: each for each in edgewhale("models", "--json").objects}
    text = " ".join(edgewhale("models").out.split())
    assert listed["right-whale"]["default"]
    assert all(each["id"] in text and each["terms"][:30] in text for each in listed.values())
    assert "tested on real recordings" in text


def test_one_kinds_threshold_leaves_the_others_alone(tmp_path):
    path = save(tmp_path / "sea.wav", SimulatedSea(2, seed=2).read(60_000), 1000)
    usual = detect(path).objects
    others = [found for found in usual if found["call"] != "upcall"]
    assert 0 < len(others) < len(usual)
    kept = detect(path, "--min-score", "right.upcall=1", "--jobs", 3).objects
    assert [(c["call"], c["start_s"]) for c in kept] == [(c["call"], c["start_s"]) for c in others]


@pytest.mark.parametrize(
    ("scores", "cause"),
    [
        (["nan"], "from 0 to 1"),
        (["right.upcall=90"], "from 0 to 1"),
        (["upcall=0.9"], "use blue.downsweep"),
        (["0.5", "right.upcall=0.9"], "either once"),
    ],
)
def test_a_wrong_min_score_is_refused(tmp_path, scores, cause):
    result = detect(save(tmp_path / "a.wav", sea(3)), *(f"--min-score={each}" for each in scores))
    assert result.code == 2
    assert cause in result.err


def test_a_table_that_is_replaced_is_kept_however_often_the_run_is_repeated(tmp_path):
    path, out = save(tmp_path / "a.wav", sea(6, [2])), tmp_path / "a.Table.1.selections.txt"
    out.write_text("an afternoon's work")
    for _ in range(2):
        assert edgewhale("detect", path, "--out", out).code == 0
        assert "right.upcall" in out.read_text()
        assert out.with_name(f"{out.name}.bak").read_text() == "an afternoon's work"


def test_text_is_never_saved_under_a_workbooks_name(tmp_path):
    result = edgewhale("detect", save(tmp_path / "a.wav", sea(3)), "--out", tmp_path / "a.xlsx")
    assert (result.code, ".csv" in result.err) == (2, True)
