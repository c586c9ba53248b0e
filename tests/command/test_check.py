"""`kiln check`."""

import shutil

from harness.command import Kiln, operators


def test_every_operator_passes(tmp_path, shared_cache, device, full, thorough):
    dtypes = [] if full or not device.startswith("host") else ["--dtype", "f16,i8"]
    is_sampled = {"host": not thorough, "host64": not full}.get(device, False)
    only = ["--only", "sum,argsort,cumsum"] if is_sampled else []
    outcome = Kiln(tmp_path, shared_cache, device)("check", "--json", *dtypes, *only)
    assert (outcome.status, outcome.json["failures"]) == (0, [])
    checked = [
        name
        for name, row in operators().items()
        if not dtypes or {"float16", "int8"} & set(row["dtypes"])
    ]
    assert only or outcome.json["operators"] == sorted(checked)


def test_an_operator_of_bytes_alone_passes(kiln):
    outcome = kiln("check", "--json", "--only", "unpack_int4")
    assert (outcome.status, outcome.json["operators"]) == (0, ["unpack_int4"])


def test_a_wrong_result_is_printed_as_a_request_that_replays_it(cold_kiln):
    compiler = cold_kiln.folder / "miscompile"
    compiler.write_text(f'#!/bin/sh\nexec {shutil.which("g++")} -Dcosf=coshf "$@"\n')
    compiler.chmod(0o755)
    cold_kiln.env["KILN_HOST_COMPILER"] = str(compiler)
    outcome = cold_kiln("check", "--only", "sin,cos", "--dtype", "float32")
    assert outcome.status == 1
    comments = [line.split(":")[0] for line in outcome.stdout.splitlines() if line[:2] == "//"]
    assert comments[:-1] == ["// cos", "// cos", "// sin_backward"]
    assert "3 cases passed, and 3 failed" in outcome.stdout

    replay = cold_kiln("run", "-", "--lines", stdin=outcome.stdout)
    assert [reply["stats"]["compiled"] for reply in replay.replies] == [0, 0, 0]
    assert min(replay.replies[0]["outputs"][0]["data"]) >= 1


def test_a_choice_of_nothing_is_an_error(kiln):
    assert "did you mean 'softmax'" in kiln("check", "--only", "sofmax").stderr
    assert kiln("check", "--only", "bitwise_or", "--dtype", "float32").status == 2
