"""GPU time, measured for Kiln and for a peer in the same way."""

import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from problems import Request

REPETITIONS = 31


def time_kiln(command: str, requests: list[Request] | None, mode: str) -> list[dict[str, Any]]:
    """Of the reference workloads, whose outputs it checks, or else of these requests."""
    arguments = ["--json", "--device", "cuda", "--specialize", mode]
    with tempfile.TemporaryDirectory() as folder:
        if requests is not None:
            file = Path(folder, "requests.jsonl")
            file.write_text("".join(json.dumps(request) + "\n" for request in requests))
            subprocess.run(
                [command, "warm", file, *arguments], check=True, stdout=subprocess.DEVNULL
            )
            arguments += [str(file), "--no-check"]
        report = json.loads(subprocess.check_output([command, "bench", *arguments]))
    if report["clock"] != "CUPTI":
        raise SystemExit(
            "kiln did not find CUPTI, so its times would not be comparable; set CUDA_HOME"
        )
    return list(report["results"])


class PeerTimer:
    """Before each call, one kernel reads 128 MiB. That flushes L2, and marks the call's start."""

    def __init__(self) -> None:
        self.ballast = torch.zeros(2**12, 2**12, dtype=torch.int64, device="cuda")
        self.marker = self.trace(self.flush)[-1][0]

    def flush(self) -> None:
        self.ballast.amin(dim=1)
        torch.cuda.synchronize()

    @staticmethod
    def trace(work: Callable[[], Any]) -> list[tuple[str, float]]:
        """The name and microseconds of each kernel, copy and fill, in order."""
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
            work()
        events = [e for e in profiler.events() if e.device_type.name == "CUDA"]
        return [(e.name, e.device_time) for e in sorted(events, key=lambda e: e.time_range.start)]

    def microseconds(self, call: Callable[[], Any]) -> float:
        def repeat(count: int) -> None:
            for _ in range(count):
                self.flush()
                call()
                torch.cuda.synchronize()

        repeat(2)
        calls: list[list[float]] = [[]]
        for name, time in self.trace(lambda: repeat(REPETITIONS)):
            calls.append([]) if name == self.marker else calls[-1].append(time)
        return statistics.median(sum(times) for times in calls[1:])

    def copy_bandwidth(self) -> float:
        """In bytes read and written for each microsecond."""
        source = torch.randn(2**28, device="cuda")
        target = torch.empty_like(source)
        return float(2 * source.nbytes / self.microseconds(lambda: target.copy_(source)))
