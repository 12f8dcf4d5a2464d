import math

import pytest

from edgewhale.annotations.cells import TableError
from edgewhale.annotations.tables import read_table

BOX = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
CLEAN = (
    f"{BOX}\tSpecies\n"
    "1\tSpectrogram 1\t1\t3.25\t4.5\t80.125\t210\tbaleine noire é\n"
    "2\tSpectrogram 1\t2\t1234.5\t1235.75\t90\t1200\tfin\n"
)
CLEAN_ROWS = [
    ("baleine noire é", 3.25, 4.5, 80.125, 210, 1),
    ("fin", 1234.5, 1235.75, 90, 1200, 2),
]


@pytest.fixture
def read(tmp_path):
    def read(content, *arguments):
        path = tmp_path / "table.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, *arguments)

    return read


def quoted(text):
    return "".join(f'"{line}"\n'.replace("\t", '","') for line in text.splitlines())


SAVED = {
    "clean": CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "semicolons and decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "quoted decimal commas": quoted(CLEAN.replace(".", ",")),
    "thousands": CLEAN.replace("123", "1,23").replace("1200", "1,200"),
    "continental thousands": CLEAN.replace(".", ",")
    .replace("123", "1.23")
    .replace("1200", "1.200"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\t\t\t\n\n"),
    "title": "Bay survey, 2024\n\n" + CLEAN,
    "capitals": CLEAN.replace(BOX, BOX.upper()),
    "padding": CLEAN.replace("\t", " \t ").replace("\n", "\t\t\n"),
    "pasted twice": CLEAN + CLEAN,
    "clock times": CLEAN.replace("1234.5", "20:34.5").replace("1235.75", "0:20:35.75"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_reads_the_same_however_a_spreadsheet_saved_it(read, how):
    rows = read(SAVED[how])
    assert [
        (r.name, r.start_s, r.end_s, r.low_hz, r.high_hz, r.channel) for r in rows
    ] == CLEAN_ROWS


def test_a_selection_listed_for_each_view_counts_once(read):
    row = "1\t{} 1\t1\t3\t4\t80\t200\tup\n"
    assert len(read(f"{BOX}\tcalltype\n" + row.format("Waveform") + row.format("Spectrogram"))) == 1


def test_times_across_many_files_become_times_in_each(read):
    [row] = read(
        f"{BOX}\tBegin Path\tFile Offset (s)\tWhat\n"
        "1\tSpectrogram 1\t6\t995.5\t997\t80\t200\tC:\\data\\b.aif\t95.5\tup\n"
    )
    assert (row.file, row.start_s, row.end_s, row.name) == ("C:\\data\\b.aif", 95.5, 97, "up")


def test_a_quote_in_a_raven_note_swallows_no_rows(read):
    rows = read('Begin Time (s)\tEnd Time (s)\tNotes\n1\t2\t"faint\n3\t4\tok\n5\t6\tloud"\n')
    assert [row.start_s for row in rows] == [1, 3, 5]


@pytest.mark.parametrize("content", ["", f"{BOX}\tSpecies\t\r\n"])
def test_a_table_may_have_no_rows(read, content):
    assert read(content) == []


def test_audacity_labels_are_read_with_and_without_frequencies(read):
    first, second, point = read("1.5\t2.5\tup, faint\n\\\t80.0\t-1\n4\t5\tgun\n7\t7\n")
    assert (first.name, first.start_s, first.end_s, first.low_hz) == ("up, faint", 1.5, 2.5, 80)
    assert math.isnan(first.high_hz)
    assert math.isnan(second.low_hz)
    assert (point.name, point.start_s) == ("", 7)


def test_a_csv_may_give_species_call_and_status(read):
    [row] = read("file,call,species,start_s,end_s,status\na.flac,upcall,right,1,2,unsure\n")
    assert (row.name, row.sure, row.file) == ("right.upcall", False, "a.flac")


def test_the_user_chooses_among_columns_that_could_name_the_sound(read):
    table = "start,end,Delta Time (s),call variant,level\n1,2,1,9,3\n"
    with pytest.raises(TableError, match=r'one of "call variant", "level"$'):
        read(table)
    assert read(table, "Call Variant")[0].name == "9"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("start;end\n1,234;2,345\n", 'line 2: start is "1,234", which reads two ways'),
        ("start,end\n1,5,2,5\n", "line 2: more cells than headings"),
        ("start,end\n1,2\nsoon,3\n", 'line 3: start is "soon"'),
        ("start,end\n5,1\n", "line 2: it runs from 5 to 1 s"),
        ("start,end,channel\n1,2,0\n", "count from 1"),
        ("Begin Time (s),End Time (s),Begin File\n1,2,a\n70,71,b\n", "File Offset"),
        ("Begin Time (s),End Time (s),File Offset (s)\n70,71,10\n", "Begin File"),
        ("when,what\n1,up\n", "headings"),
        (b"PK\x03\x04\x00\x00\x81", "not a text table"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(TableError, match=cause):
        read(content)


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(10**8 + 1)
    with pytest.raises(TableError, match="limit of 100 MB"):
        read_table(tmp_path / "huge.txt")
