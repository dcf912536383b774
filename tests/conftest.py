"""With WHERERAN_NO_SKIPS set, as in CI, a test that is skipped fails."""

import os

import pytest


def without_skip(report):
    if report.skipped and os.environ.get("WHERERAN_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"WHERERAN_NO_SKIPS is set, and this test did not run to its end: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return without_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return without_skip((yield))
