import numpy as np
import pytest
import soundfile

from edgewhale.annotations.names import LabelMap
from edgewhale.errors import EdgewhaleError
from edgewhale.evaluation.labelled import labelled_recordings
from edgewhale.synthesis.calls import KINDS
from tests.support.recordings import edgewhale, near, save, sea

RAVEN = "Selection\tChannel\tBegin Time (s)\tEnd Time (s)\tBegin Path\tFile Offset (s)\tSpecies\n"


def test_a_users_labels_give_counts_mistakes_a_threshold_and_a_plot(tmp_path):
    save(tmp_path / "a.wav", sea(36, [5, 15, 25]))
    (tmp_path / "a.txt").write_text("5\t6\tNARW\n15\t16\tnarw \n20\t21\tboat\n31\t32\tNARW\n")
    rules = ("--label", "NARW=right.upcall", "--label", "*=other")
    options = (*rules, "--worst", 3, "--false-per-hour", 100)
    [report] = edgewhale("evaluate", tmp_path, *options, "--json").objects
    [row] = report["events"]
    assert (row["kind"], row["recall"]["count"], row["recall"]["of"]) == ("right.upcall", 2, 3)
    assert (row["false_alarms"]["count"], row["false_alarms"]["per_hour"]) == (1, 100)
    assert [each["start_s"] for each in row["worst_misses"]] == [31]
    assert [each["start_s"] for each in row["worst_false_alarms"]] == near([25])
    text = edgewhale("evaluate", tmp_path, *options, "--plot", tmp_path / "curve.svg").out
    assert "2/3 67% [9-99]" in text
    assert f"--min-score right.upcall={report['suggestions'][0]['threshold']:g}" in text
    assert "false alarms an hour" in (tmp_path / "curve.svg").read_text()


def test_a_name_with_no_meaning_is_refused_and_not_taken_for_noise(tmp_path):
    save(tmp_path / "a.wav", sea(6))
    (tmp_path / "a.txt").write_text("1\t2\tupcall\n3\t4\tupcal\n")
    result = edgewhale("evaluate", tmp_path)
    assert result.code == 2
    assert '"upcal" (1)' in result.err
    assert '"upcall"' not in result.err


@pytest.mark.parametrize(
    ("table", "rule"),
    [("1\t2\tNARW\n3\t4\tupcall\n", "NRAW"), ("1\t2\tNARW\n3\t4\tboat\n", "Eg")],
)
def test_a_mistyped_rule_does_not_hand_the_calls_to_the_wildcard(tmp_path, table, rule):
    save(tmp_path / "a.wav", sea(6))
    (tmp_path / "a.txt").write_text(table)
    result = edgewhale("evaluate", tmp_path, "--label", f"{rule}=upcall", "--label", "*=other")
    assert result.code == 2
    assert f'no label is called "{rule.lower()}", and * would take "NARW" (1)' in result.err


def test_a_rule_may_name_a_call_that_these_tables_lack():
    meanings = LabelMap(["NARW=right.upcall", "Bb=sei.downsweep", "*=other"], KINDS)
    meanings.check(["NARW", "boat"])
    assert meanings.named_kinds == {"right.upcall", "sei.downsweep"}


@pytest.mark.parametrize(
    ("rules", "name", "meaning"),
    [
        (["NARW=right.upcall", "*=other"], "narw ?", ("right.upcall", False)),
        (["NARW=upcall"], "NARW", ("right.upcall", True)),
        ([], "upcall??", ("right.upcall", False)),
        (["*=right.upcall"], "Eg?", ("right.upcall", False)),
        (["NARW=right.upcall", "NARW?=other"], "NARW?", (None, True)),
        (["NARW?=right.upcall"], "NARW?", ("right.upcall", True)),
    ],
)
def test_a_question_mark_makes_a_label_unsure_unless_a_rule_says_otherwise(rules, name, meaning):
    assert LabelMap(rules, KINDS).meaning(name) == meaning


def test_tables_that_detect_wrote_are_no_labels_and_it_says_so(tmp_path):
    save(tmp_path / "a.wav", sea(6, [2]))
    edgewhale("detect", tmp_path, "--format", "raven", "--out", f"{tmp_path}/tables/")
    result = edgewhale("evaluate", tmp_path, "--labels", tmp_path / "tables")
    assert result.code == 1
    assert "left out 1 table(s) that detect wrote" in result.err


class TestPairing:
    @pytest.fixture
    def pair(self, tmp_path):
        def pair(audio, tables, **options):
            for name, channels in audio.items():
                save(tmp_path / name, np.zeros((channels, 10_000)), 1000)
            for name, text in tables.items():
                (tmp_path / name).write_text(text)
            found = labelled_recordings(
                [tmp_path], [tmp_path], KINDS, notify=pair.notices.append, **options
            )
            return {
                (str(each.path.relative_to(tmp_path)), each.channel): [
                    label.start_s for label in each.calls if label.sure
                ]
                for each in found
            }

        pair.notices = []
        return pair

    def test_a_table_goes_with_the_longest_name_that_it_begins_with(self, pair):
        tables = {"a_1.Table.1.selections.txt": "1\t2\tupcall\n", "a_10_labels.txt": ""}
        found = pair({"a.wav": 1, "a_1.wav": 1, "a_10.wav": 1}, tables)
        assert found == {("a_1.wav", 1): [1], ("a_10.wav", 1): []}
        assert "left out 1 audio file" in pair.notices[0]

    def test_audio_with_no_table_counts_when_it_was_all_reviewed(self, pair):
        found = pair({"a.wav": 1, "b.wav": 1}, {"a.txt": "1\t2\tupcall\n"}, all_reviewed=True)
        assert found == {("a.wav", 1): [1], ("b.wav", 1): []}

    def test_rows_find_their_files_though_moved_and_converted(self, pair):
        rows = "1\t2\t3\t4\tD:\\north\\A.aif\t3\tupcall\n2\t6\t15\t16\tD:\\b.aif\t5\tupcall\n"
        audio = {"north/a.flac": 3, "south/a.flac": 3, "b.wav": 1}
        assert pair(audio, {"t.txt": RAVEN + rows}) == {("north/a.flac", 2): [3], ("b.wav", 1): [5]}

    def test_a_copy_of_a_table_and_detects_own_tables_add_nothing(self, pair):
        tables = {
            "a.txt": "1\t2\tupcall\n",
            "a.csv": "start,end,label\n1,2,upcall\n",
            "a.wav.edgewhale.labels.txt": "5\t6\tright.upcall\n",
            "recorder.txt": "battery low\n",
        }
        assert pair({"a.wav": 1}, tables) == {("a.wav", 1): [1]}

    def test_a_rule_can_make_a_label_unsure(self, pair):
        tables = {"a.txt": "1\t2\tupcall\n3\t4\tmaybe\n"}
        assert pair({"a.wav": 1}, tables, rules=["maybe=right.upcall?"]) == {("a.wav", 1): [1]}

    @pytest.mark.parametrize(
        ("audio", "table", "cause"),
        [
            ({"a.wav": 1}, "50\t51\tupcall\n", "past the end"),
            ({"a.wav": 2}, RAVEN + "1\t3\t1\t2\ta.wav\t1\tupcall\n", "no channel 3"),
            ({"x/a.wav": 1, "y/a.wav": 1}, "1\t2\tupcall\n", "could label"),
            ({"b.wav": 1, "c.wav": 1}, "1\t2\tupcall\n", "no table matches"),
        ],
    )
    def test_a_table_that_does_not_fit_its_audio_is_refused(self, pair, audio, table, cause):
        with pytest.raises(EdgewhaleError, match=cause):
            pair(audio, {"a.txt": table})

    def test_audio_with_no_tables_asks_for_them(self, tmp_path):
        soundfile.write(tmp_path / "a.wav", [0.0] * 1000, 1000)
        with pytest.raises(EdgewhaleError, match="with --labels"):
            labelled_recordings([tmp_path], [], ["right.upcall"], notify=print)


def test_the_corpus_gives_every_row_with_its_counts(corpus_path):
    result = edgewhale("evaluate", "--corpus", corpus_path, "--scene-minutes", 4, "--json")
    right, baleen = result.objects
    rows = {(row["kind"], row["audio"]): row for row in right["events"] + baleen["events"]}
    assert rows["right.upcall", "Stellwagen"]["recall"]["of"] == 18
    assert rows["right.upcall", "Stellwagen"]["average_precision"] > 0.7
    assert rows["right.upcall", "dense humpback song"]["false_alarms"]["hours"] == 600 / 3600
    assert rows["fin.pulse", "all"]["recall"]["of"] == 60
    assert rows["sei.downsweep", "each over 2 ships, +10 dB"]["recall"]["of"] == 6
    assert baleen["recall_by_species"]["blue"]["of"] == 20
    assert right["clips"]["auc"] > 0.9
    assert right["simulated_boxes"]["right"]["at_half"] > 0.5
