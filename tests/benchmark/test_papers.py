import json
import subprocess
import sys

_WITHOUT_TRAINING_LIBRARIES = """
import json, sys
sys.modules.update(torch=None, onnx=None)
from edgewhale.benchmark.papers import table_vi, yardstick_ms
print(json.dumps([yardstick_ms(0), [row.as_json() for row in table_vi(0)]]))
"""


def test_the_yardstick_and_table_vi_need_neither_pytorch_nor_onnx():
    output = subprocess.check_output([sys.executable, "-c", _WITHOUT_TRAINING_LIBRARIES])
    yardstick_ms, rows = json.loads(output)
    assert yardstick_ms > 0
    assert [(row["method"], row["denoising_ms"] > 0, row["block_s"]) for row in rows] == [
        ("CLEAN", False, 2),
        ("DAE", True, 2),
        ("DNCNN", True, 2),
        ("R-CNN", False, 5),
    ]
    assert [round(row["paper_total_ms"], 2) for row in rows[:3]] == [3.35, 9.75, 56.37]
    assert all(row["channels"] == int(1000 * row["block_s"] / row["total_ms"]) for row in rows)
