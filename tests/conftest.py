import os
import re

import pytest

pytest.register_assert_rewrite("support")
pytest_plugins = ["support.services"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Under CI a skip is a failure, unless it is for a GPU, or for data that are kept outside the project."""
    report = yield
    if report.skipped and os.environ.get("CI") and not re.search(r"needs CUDA|\.\./shared/data", str(report.longrepr)):
        report.outcome, report.longrepr = "failed", f"skipped under CI: {report.longrepr}"
    return report
