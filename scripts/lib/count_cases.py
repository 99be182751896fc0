"""Prints how many cases passed and failed in Meson's testlog.json or in a JUnit report."""

import json
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

CHECK_TOTALS = re.compile(r"^\d+%: Checks: (\d+), Failures: (\d+), Errors: (\d+)$", re.MULTILINE)


def count_meson(report: Path) -> tuple[int, int]:
    passed = failed = 0
    for line in report.read_text().splitlines():
        program = json.loads(line)
        totals = CHECK_TOTALS.search(program.get("stdout", ""))
        cases, failures, errors = map(int, totals.groups()) if totals else (1, 0, 0)
        # A program can fail outside its cases, by a leak or a timeout.
        bad = max(failures + errors, int(program["result"] != "OK"))
        passed += max(cases - bad, 0)
        failed += bad
    return passed, failed


def count_junit(report: Path) -> tuple[int, int]:
    passed = failed = 0
    for case in ElementTree.parse(report).iter("testcase"):
        outcomes = {child.tag for child in case}
        if outcomes & {"failure", "error"}:
            failed += 1
        elif "skipped" not in outcomes:
            passed += 1
    return passed, failed


def main() -> None:
    report = Path(sys.argv[1])
    count = count_meson if report.suffix == ".json" else count_junit
    print(*(count(report) if report.exists() else (0, 0)))


if __name__ == "__main__":
    main()
