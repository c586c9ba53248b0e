"""Every option of every tunable gives the oracle's values."""

import dataclasses
import re

import pytest

from catalogue.tunables import few_problems, problems
from harness.cases import as_request
from harness.command import ROOT, target_of
from harness.tunables import explain, tunings_of


@pytest.mark.parametrize("problem", problems())
def test_every_option(runner, kiln, full, problem):
    if not full and runner.device.startswith("host") and problem not in few_problems():
        pytest.skip("without --full, the host takes a few problems that have every tunable")
    *others, last = cases = problems()[problem]
    request = as_request(cases)[0]
    tunings = tunings_of(kiln, request, target_of(runner.device), product=full)
    assert len(tunings) > 1
    if not full and runner.device == "host64":
        shared = tunings_of(kiln, request, "host")
        if not (tunings := [each for each in tunings if each not in shared]):
            pytest.skip("without --full, host64 takes only the options that host lacks")
    for tuning in tunings:
        tuned = [*others, dataclasses.replace(last, tuning=tuning)]
        runner.check(tuned) if full else runner.check_in("dynamic", tuned)


@pytest.mark.parametrize("target", ["host", "sm_90", "gfx942"])
def test_no_tunable_is_left_out(kiln, target):
    files = (ROOT / "runtime/families").rglob("*.cpp")
    planners = "".join(file.read_text() for file in files if file.parent.name != "user")
    names = re.findall(r'(?:\.|->)choose\(\s*"?([\w.]+)', planners)
    requests = [as_request(cases)[0] for cases in few_problems().values()]
    turned = {name for each in requests for at in tunings_of(kiln, each, target) for name in at}
    only_with_wgmma = set() if target == "sm_90" else {"contract.cluster"}
    assert {re.sub(r"\.\d+$|@.*", "", name) for name in turned} == set(names) - only_with_wgmma


def test_no_path_is_left_out(kiln):
    requests = [as_request(cases)[0] for cases in problems().values()]
    tuned = [each | {"tuning": at} for each in requests for at in tunings_of(kiln, each, "sm_90")]
    reports = explain(kiln, tuned, "sm_90")
    sources = {kernel["source"] for report in reports for kernel in report["kernels"]}
    for path in [
        *("map<", "transpose<", "columns<", "window<", "pool_backward<", "scan_rows<"),
        *("find_runs<", "place_digits<", "contract<", "contract_directly<"),
        *("contract_persistent<", "TmaOperand<", "contract_streamed<"),
        *("Hold::nowhere", "Hold::registers", "Hold::shared", "reduce_merge"),
    ]:
        assert any(path in source for source in sources), path
