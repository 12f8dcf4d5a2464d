import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def corpus_path():
    path = Path(os.environ.get("EDGEWHALE_CORPUS", ROOT.parent / "shared" / "corpus"))
    if not (path / "recordings.csv").exists():
        pytest.skip(f"no corpus at {path}; set EDGEWHALE_CORPUS")
    return path


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


def _fail_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report
