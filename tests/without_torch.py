"""A pytest plugin for a venv without torch: skips a test that cardrl tells to install it."""

import re

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    said = report.longreprtext + report.capstderr if report.failed else ""
    if re.search(r'pip install "\.\[(train|sb3)\]"', said):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, "needs torch")
    return report
