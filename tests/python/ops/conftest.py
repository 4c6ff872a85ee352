"""Seeds each test, and reports how many OpInfo samples were checked and how many were not."""

import collections

import pytest
import torch


@pytest.fixture(autouse=True)
def _seeded():
    torch.default_generator.manual_seed(0)


def pytest_terminal_summary(terminalreporter):
    counts = collections.Counter()
    for outcome in ("passed", "failed"):
        for report in terminalreporter.getreports(outcome):
            counts.update(dict(report.user_properties).get("opinfo_samples", {}))
    if checked := counts.pop("checked", 0):
        reasons = ", ".join(f"{count} {reason}" for reason, count in counts.most_common())
        terminalreporter.write_line(
            f"OpInfo: {checked} samples checked; not offered: {reasons or 0}"
        )
