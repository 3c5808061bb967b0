"""A pytest plugin for `make faults` and `make fuzz`: it adds up what the tests tried."""

import re
from collections import Counter

_counts = Counter()


def pytest_runtest_logreport(report):
    if report.when != "teardown":
        return
    _counts.update({name: count for name, count in report.user_properties if isinstance(count, int)})
    statistics = getattr(report, "_hypothesis_stats", "")
    if examples := sum(map(int, re.findall(r"(\d+) passing", statistics))):
        _counts[f"inputs fuzzed: {report.nodeid.rpartition('::')[0]}"] += examples
        _counts["inputs fuzzed, in all"] += examples


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("counts")
    for name, count in sorted(_counts.items()):
        terminalreporter.line(f"{count:9,}  {name}")
