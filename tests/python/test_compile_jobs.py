"""A plan's kernels compile in parallel."""

import threading

import numpy as np
import pytest

from harness.compiler import WatchedCompiler, wait_until

kiln = pytest.importorskip("kiln._native") and pytest.importorskip("kiln")


def test_each_compile_thread_can_log(cold_kiln, monkeypatch):
    compiler = WatchedCompiler(cold_kiln)
    monkeypatch.setenv("KILN_HOST_COMPILER", cold_kiln.env["KILN_HOST_COMPILER"])
    loggers, plans = set(), []
    runtime = kiln.Runtime(
        device="host",
        cache_dir=cold_kiln.cache,
        jobs=3,
        command="",
        log="info",
        on_log=lambda _, text: text.startswith("compiled") and loggers.add(threading.get_ident()),
    )
    graph, arrays = kiln.Graph(), [np.ones(size, np.float32) for size in (2, 3, 5)]
    outputs = [graph.call("negative", graph.input(x)) for x in arrays]
    compiler.hold()
    thread = threading.Thread(target=lambda: plans.append(runtime.prepare(graph, *outputs)))
    thread.start()
    try:
        wait_until(lambda: len(compiler.callers()) == 3)
    finally:
        compiler.release()
    while thread.is_alive():  # It competes for the GIL.
        runtime.stats()
    assert len(loggers) == 3
    assert [y.sum() for y in plans[0](*arrays)] == [-2, -3, -5]


def test_bad_jobs():
    with pytest.raises(kiln.Error, match="not a count"):
        kiln.Runtime(device="host", jobs=-1)
