"""The progress bar of the command and of the Python package, on a pseudo-terminal."""

import json
import os
import re
import signal
import sys

import pytest

from harness.compiler import WatchedCompiler, wait_until
from harness.terminal import Terminal

SIZES = {"a": 2, "b": 3}
REQUEST = {
    "inputs": {name: {"dtype": "f32", "data": [1] * size} for name, size in SIZES.items()},
    "ops": [{"op": "negative", "inputs": [name], "outputs": [2 * name]} for name in SIZES],
    "outputs": [2 * name for name in SIZES],
}
PYTHON = """
import kiln, numpy
graph = kiln.Graph()
outputs = [graph.call("negative", graph.input(numpy.ones(size, "f"))) for size in (2, 3)]
try:
    kiln.Runtime().prepare(graph, *outputs)
except KeyboardInterrupt as interrupt:
    print("interrupted, during", interrupt.__context__)
"""
BAR = r"kiln: \[ +\] 0/2 kernels, \d+ s"


@pytest.fixture
def compiler(cold_kiln):
    return WatchedCompiler(cold_kiln)


@pytest.fixture(params=["run", "warm", "python"])
def start(request, cold_kiln, compiler):
    """Starts a program that needs two kernels, as a shell would start a job."""
    (cold_kiln.folder / "two.json").write_text(json.dumps(REQUEST))
    cold_kiln.env |= {"KILN_SPECIALIZE": "exact", "TERM": "xterm"}
    command, program = [request.param, "two.json"], "kiln"
    if request.param == "python":
        pytest.importorskip("kiln._native")
        command, program = ["-c", PYTHON], sys.executable

    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    return lambda **options: cold_kiln.start(
        *command, program=program, start_new_session=True, preexec_fn=prepare, **options
    )


def test_a_long_compile_shows_a_bar_and_leaves_only_the_log(start, compiler):
    compiler.hold()
    with Terminal() as terminal:
        process = start(stderr=terminal.device, env={"KILN_LOG": "info"})
        terminal.wait_for(BAR)
        compiler.release()
        process.communicate()
        lines = terminal.last_lines()
    assert process.returncode == 0
    assert all(line.startswith("kiln: info: ") and "kernels," not in line for line in lines)
    assert len([line for line in lines if re.fullmatch(r".* compiled \w+ .* ms", line)]) == 2


def test_ctrl_c_leaves_no_bar_and_no_error(start, compiler):
    compiler.hold()
    with Terminal() as terminal:
        process = start(stderr=terminal.device)
        terminal.wait_for(BAR)
        os.killpg(process.pid, signal.SIGINT)
        output, _ = process.communicate()
        assert terminal.last_lines() == []
    endings = [(-signal.SIGINT, b""), (0, b"interrupted, during None\n")]
    assert (process.returncode, output) == endings[process.args[1] == "-c"]


@pytest.mark.parametrize("start", ["python"], indirect=True)
def test_an_interrupt_of_python_alone_starts_no_more_kernels(start, compiler):
    compiler.hold()
    with Terminal() as terminal:
        process = start(stderr=terminal.device, env={"KILN_JOBS": "1"})
        terminal.wait_for(BAR)
        process.send_signal(signal.SIGINT)
        terminal.wait_for(r"\x1b\[K$")
        compiler.release()
        assert process.communicate()[0].startswith(b"interrupted")
        assert terminal.last_lines() == []
    assert len(compiler.callers()) == 1


@pytest.mark.parametrize("start", ["run"], indirect=True)
def test_a_bar_fits_its_terminal_and_shows_nowhere_else(start, compiler):
    compiler.hold()
    with Terminal(columns=24) as narrow, Terminal() as refused, Terminal() as dumb:
        silent = [
            start(env={"KILN_CACHE_DIR": "piped"}),
            start(stderr=refused.device, env={"KILN_CACHE_DIR": "off", "KILN_PROGRESS": "0"}),
            start(stderr=dumb.device, env={"KILN_CACHE_DIR": "dumb", "TERM": "dumb"}),
        ]
        wait_until(lambda: len(set(compiler.callers())) == 3)
        shown = start(stderr=narrow.device)  # The others have waited for longer.
        narrow.wait_for("0/2.*\r")
        for process in [*silent, shown]:
            os.killpg(process.pid, signal.SIGINT)
            assert not process.communicate()[1]
        assert narrow.last_lines() == refused.last_lines() == dumb.last_lines() == []
    assert refused.written == dumb.written == ""
    assert max(map(len, re.split("\r|\x1b\\[K", narrow.written))) == 23


def test_short_work_shows_nothing(kiln):
    (kiln.folder / "two.json").write_text(json.dumps(REQUEST))
    assert kiln("warm", "two.json", "--specialize", "exact").status == 0
    with Terminal() as terminal:
        options = {"stderr": terminal.device, "env": {"TERM": "xterm"}}
        kiln.start("warm", "two.json", "--specialize", "exact", **options).communicate()
        terminal.last_lines()
    assert terminal.written == ""
