import csv
import os
import threading

import pytest

from edgewhale.annotations.tables import read_table
from tests.support.recordings import edgewhale, near, save, sea


@pytest.fixture
def audio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "in" / "north" / "a.wav", sea(10, [3]))
    save(tmp_path / "in" / "south" / "a.wav", sea(10))
    save(tmp_path / "in" / "south" / "b.wav", [sea(10), sea(10, [6])])
    return "in"


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_crowsetta_opens_a_raven_table_whose_times_run_through_the_files(audio, tmp_path):
    import crowsetta

    edgewhale("detect", audio, "--format", "raven", "--out", "calls.txt")
    raven = crowsetta.formats.bbox.Raven.from_file("calls.txt")
    assert [box.onset for box in raven.to_bbox()] == near([3, 26])
    assert {box.label for box in raven.to_bbox()} == {"right.upcall"}
    assert list(raven.df["Selection"]) == [1, 2]
    assert list(raven.df["Channel"]) == [1, 2]
    assert list(raven.df["File Offset (s)"]) == near([3, 6])


@pytest.mark.parametrize("name", ["calls.csv", "calls.selections.txt"])
def test_a_table_written_here_reads_back_as_labels(audio, tmp_path, name):
    edgewhale("detect", audio, "--out", name)
    rows = read_table(tmp_path / name)
    assert [(tmp_path / row.file, row.channel, row.name) for row in rows] == [
        (tmp_path / "in/north/a.wav", 1, "right.upcall"),
        (tmp_path / "in/south/b.wav", 2, "right.upcall"),
    ]
    assert [row.start_s for row in rows] == near([3, 6])


def test_a_folder_gets_a_table_for_every_recording_even_a_quiet_one(audio, tmp_path):
    assert edgewhale("detect", audio, "--format", "audacity", "--out", "labels/").code == 0
    names = [f"{name}.wav.edgewhale.labels.txt" for name in ("north/a", "south/a", "south/b")]
    assert files_in(tmp_path / "labels") == names
    [label], quiet, _ = (read_table(tmp_path / "labels" / name) for name in names)
    assert (label.name, [label.start_s], quiet) == ("right.upcall", near([3]), [])
    assert label.low_hz < 150 < label.high_hz


def test_audacity_labels_for_many_files_need_a_folder(audio):
    result = edgewhale("detect", audio, "--format", "audacity")
    assert (result.code, result.out) == (2, "")


@pytest.mark.parametrize(("format", "separator"), [("csv", ","), ("raven", "\t")])
def test_a_files_name_stays_text_in_a_spreadsheet(tmp_path, monkeypatch, format, separator):
    monkeypatch.chdir(tmp_path)
    name = '=1+1,"x"\t.wav'
    save(tmp_path / name, sea(6, [2]))
    lines = edgewhale("detect", name, "--format", format).out.splitlines()
    header, row = csv.reader(lines, delimiter=separator)
    assert len(header) == len(row)
    assert f"./{name}" in row
    assert not any(cell.startswith("=") for cell in row)


def test_a_name_that_is_not_text_is_spelt_out(tmp_path):
    save(tmp_path / "a.wav", sea(6, [2])).rename(tmp_path / os.fsdecode(b"ba\xeda.wav"))
    [found] = edgewhale("detect", tmp_path, "--format", "jsonl").objects
    assert found["file"].endswith(r"ba\xeda.wav")


@pytest.mark.parametrize("out", ["take", "link.csv", "other.wav"])
def test_output_never_overwrites_a_recording(tmp_path, out):
    for name in ("take", "other.wav"):
        save(tmp_path / name, sea(3), format="WAV")
    (tmp_path / "link.csv").symlink_to("take")
    before = (tmp_path / out).read_bytes()
    assert edgewhale("detect", tmp_path / "take", "--out", tmp_path / out).code == 2
    assert (tmp_path / out).read_bytes() == before


def test_a_run_that_reads_nothing_leaves_the_last_table_alone(tmp_path):
    (tmp_path / "calls.csv").write_text("earlier")
    assert edgewhale("detect", tmp_path / "gone.wav", "--out", tmp_path / "calls.csv").code == 1
    assert (tmp_path / "calls.csv").read_text() == "earlier"


def test_a_named_pipe_is_written_to_and_not_replaced(audio, tmp_path):
    os.mkfifo("pipe")
    read = []
    reader = threading.Thread(target=lambda: read.append((tmp_path / "pipe").read_text()))
    reader.start()
    edgewhale("detect", audio, "--out", "pipe", "--format", "jsonl")
    reader.join()
    assert read[0].count("upcall") == 2


def test_a_place_that_cannot_be_written_is_one_line(audio):
    result = edgewhale("detect", "in/south/b.wav", "--out", "in/north/a.wav/calls.csv")
    assert result.code == 1
    assert "where you can write" in result.err.splitlines()[-1]


def test_plot_draws_each_minute_and_channel_that_has_a_call(audio, tmp_path):
    result = edgewhale("detect", audio, "--plot", "pictures")
    assert len(result.out.splitlines()) == 3
    names = ["north/a.wav.ch1.000000s.png", "south/b.wav.ch2.000000s.png"]
    assert files_in(tmp_path / "pictures") == names
