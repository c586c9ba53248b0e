"""Time, measured for Kiln and for a peer in the same way."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

import kiln
from report import Row
from verdict import agree

REPETITIONS = 31


class Timer:
    """Before each call, one kernel reads 128 MiB. That flushes L2, and marks the call's start."""

    def __init__(self) -> None:
        self.ballast = torch.zeros(2**12, 2**12, dtype=torch.int64, device="cuda")
        self.marker = self.trace(self.flush)[-1][0]

    def flush(self) -> None:
        self.ballast.amin(dim=1)
        torch.cuda.synchronize()

    @staticmethod
    def trace(work: Callable[[], Any]) -> list[tuple[str, float]]:
        """The name and microseconds of each kernel, copy and fill, in order.

        A kernel that starts early counts from the end of the one ahead of it.
        """
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
            work()
        events = [e for e in profiler.events() if e.device_type.name == "CUDA"]
        times, busy_until = [], float("-inf")
        for event in sorted(events, key=lambda e: e.time_range.start):
            start = max(event.time_range.start, busy_until)
            busy_until = max(event.time_range.end, start)
            times.append((event.name, busy_until - start))
        return times

    def microseconds(self, call: Callable[[], Any]) -> float:
        return self.in_turn({"": call})[""]

    def in_turn(self, calls: dict[str, Callable[[], Any]]) -> dict[str, float]:
        """They take turns, so that all suffer alike when the card's power limit slows it."""

        def repeat(count: int) -> None:
            for call in [*calls.values()] * count:
                self.flush()
                call()
                torch.cuda.synchronize()

        repeat(2)
        times: list[float] = []
        for name, taken in self.trace(lambda: repeat(REPETITIONS)):
            if name == self.marker:
                times.append(0)
            elif times:
                times[-1] += taken
        # Counted from the end, since the profiler can miss its first kernels.
        return {
            name: statistics.median(times[i - len(calls) :: -len(calls)])
            for i, name in enumerate(calls)
        }

    def copy_bandwidth(self) -> float:
        """In bytes read and written for each microsecond."""
        source = torch.randn(2**28, device="cuda")
        target = torch.empty_like(source)
        return float(2 * source.nbytes / self.microseconds(lambda: target.copy_(source)))


def cost_of_calls() -> list[Row]:
    """The CPU's microseconds for a repeated call on tensors too small to hold it up."""
    a, b, c = (torch.randn(64, 64, dtype=torch.float16, device="cuda") for _ in range(3))
    contests: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
        "add": (lambda: kiln.call("add", a, b), lambda: torch.add(a, b)),
        "add, into out": (lambda: kiln.call("add", a, b, out=c), lambda: torch.add(a, b, out=c)),
        "gelu": (lambda: kiln.call("gelu", a), lambda: torch.nn.functional.gelu(a)),
        "softmax": (lambda: kiln.call("softmax", a, axis=1), lambda: torch.softmax(a, 1)),
        "matmul": (lambda: kiln.call("matmul", a, b), lambda: torch.matmul(a, b)),
    }

    def burst(call: Callable[[], Any], count: int = 500) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) / count * 1e6

    rows = []
    for name, pair in contests.items():
        if not agree(*(call().clone() for call in pair)):
            raise SystemExit(f"Kiln's result is wrong in {name}")
        ours, theirs = zip(*([burst(call) for call in pair] for _ in range(101)), strict=True)
        rows.append(
            {"name": name, "kiln": statistics.median(ours), "eager": statistics.median(theirs)}
        )
    return rows
