"""The pages that list operators, against the operator table."""

import re
import subprocess
import sys

from harness.command import BIN, ROOT, operators


def test_the_reference_is_current():
    written = subprocess.check_output(
        [sys.executable, ROOT / "tools/write_reference.py", BIN / "kiln"], text=True
    )
    assert (ROOT / "docs/reference.md").read_text() == written


def test_the_porting_table_names_real_operators_and_attributes():
    calls = re.findall(r"`(\w+)\(([^`]*)\)`", (ROOT / "docs/porting.md").read_text())
    assert len(calls) > 50
    for name, arguments in calls:
        known = {rule["name"] for rule in operators()[name]["attributes"]}
        assert set(re.findall(r"(\w+)=", arguments)) <= known, name
