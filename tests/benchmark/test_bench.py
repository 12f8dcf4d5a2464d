import pytest

from tests.support.recordings import edgewhale, save, sea


def test_bench_reports_every_row_and_fails_a_limit_that_the_machine_misses(tmp_path):
    wav = save(tmp_path / "sea.wav", sea(20, [5, 15]))
    result = edgewhale("bench", "--audio", wav, "--json", "--max-ms", 0)
    [figures] = result.objects
    assert [row["method"] for row in figures["table_vi"]] == ["CLEAN", "DAE", "DNCNN", "R-CNN"]
    both = figures["files"][0]
    assert (both["models"], both["calls_a_minute"]) == (["right-whale", "baleen"], 6)
    assert both["of_yardstick"] == pytest.approx(both["ms"] / figures["yardstick_ms"])
    assert "ONNX Runtime" in figures["hardware"]
    assert result.code == 1
    assert "over the limit of 0 ms" in result.err
