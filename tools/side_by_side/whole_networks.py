"""Whole networks: their plans, the time to plan and to compile, and a range of lengths."""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

import kiln
import networks
import ours
import peers
from networks import Request
from report import markdown

LONGEST = 8192
SAMPLED_LENGTHS = 32


def chain(op: str, count: int, every_layer: bool) -> Request:
    g = networks.Builder("bfloat16")
    values = [g.input([64, 64])]
    for _ in range(count):
        values.append(g(op, values[-1], *([g.weight(64, 64)] if op == "matmul" else [])))
    return g.request(values[1:] if every_layer else values[-1:])


def explain(request: Request) -> tuple[Request, float]:
    """With the seconds that the whole command takes, on a stack of 512 KiB."""
    command = ["prlimit", f"--stack={512 << 10}", "kiln", "explain", "-", "--json"]
    command += ["--target", "sm_90", "--specialize", "exact", "--cache-dir", ""]
    text = json.dumps(request).encode()
    start = time.perf_counter()
    report = subprocess.check_output(command, input=text)
    seconds = time.perf_counter() - start
    return json.loads(report)[0], seconds


def plans() -> str:
    requests = {
        "Transformer, 2 layers": networks.transformer(layers=2),
        "Transformer, 32 layers": networks.transformer(),
        "BERT-base": networks.bert(),
        "ResNet-50": networks.resnet(),
        "LSTM": networks.lstm(),
    }
    rows = []
    for name, request in requests.items():
        plan = explain(request)[0]
        counts = [request["ops"], plan["kernels"], {each["source"] for each in plan["kernels"]}]
        rows.append(
            [name, *(str(len(each)) for each in counts), f"{plan['workspace_bytes'] / 1e9:.3f}"]
        )
    return markdown(["Network", "Operators", "Launches", "Distinct kernels", "Workspace, GB"], rows)


def launch_milliseconds(request: Request) -> float:
    """Until the kernels are done, since a long plan fills the driver's queue."""
    tensors = peers.random_inputs(request)
    plan = ours.plan_for(kiln.Runtime(device="cuda"), request)
    outputs = plan(*tensors)

    def once() -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        plan(*tensors, out=outputs)
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e3

    return statistics.median(once() for _ in range(5))


def scaling() -> str:
    def transformer(operators: int, every_layer: bool) -> Request:
        return networks.transformer(operators // 41, 64, 256, 4, 512, 100, every_layer=every_layer)

    rows = []
    for kind in ("transformer", "matmul", "softmax", "tanh"):
        for every in (False, True):
            requests = [
                transformer(count, every) if kind == "transformer" else chain(kind, count, every)
                for count in (1000, 10_000)
            ]
            seconds = [min(explain(request)[1] for _ in range(3)) for request in requests]
            launches = [launch_milliseconds(request) for request in requests]
            rows.append(
                [kind, "all" if every else "one", *(f"{x:.2f}" for x in seconds + launches)]
            )
    titles = ["Explain 1,000, s", "10,000", "Launch 1,000, ms", "10,000"]
    return markdown(["Operators", "Returned", *titles], rows)


def cold() -> str:
    ways: dict[str, dict[str, Any]] = {
        "workers": {"command": shutil.which("kiln")},
        "threads": {"command": ""},
        "one at a time": {"jobs": 1},
    }
    rows = []
    for layout in ("nchw", "nhwc"):
        for title, options in ways.items():
            runtime = kiln.Runtime(device="cuda", cache_dir="", **options)
            start = time.perf_counter()
            ours.plan_for(runtime, networks.resnet(layout=layout))
            seconds = time.perf_counter() - start
            rows.append([layout, title, str(runtime.stats()["compiled"]), f"{seconds:.1f}"])
    return markdown(["ResNet-50", "Compiled by", "Kernels", "Seconds"], rows)


def block(tokens: networks.Extent) -> Request:
    return networks.transformer(layers=1, tokens=tokens, vocabulary=256, context=LONGEST)


def gpu_milliseconds(plan: kiln.Plan, tensors: list[Any]) -> float:
    def once() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        plan(*tensors)
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end))

    return statistics.median(once() for _ in range(9))


def lengths() -> str:
    request = block("n") | {"lengths": {"n": [1, LONGEST]}}
    longest = peers.random_inputs(block(LONGEST))

    def tensors_at(n: int) -> list[Any]:
        specs = request["inputs"].values()
        return [
            x[:n] if spec["shape"] == ["n"] else x for x, spec in zip(longest, specs, strict=True)
        ]

    with tempfile.TemporaryDirectory() as folder:
        bundle = Path(folder) / "block.bundle"
        command = ["kiln", "warm", "-", "--device", "cuda", "--cache-dir", ""]
        command += ["--bundle", str(bundle)]
        start = time.perf_counter()
        warmed = json.loads(subprocess.check_output(command, input=json.dumps(request).encode()))
        facts = {
            "Kernels": warmed["compiled"],
            "Seconds to warm": round(time.perf_counter() - start, 1),
            "The bundle, MB": round(bundle.stat().st_size / 1e6, 2),
        }
        shipped = kiln.Runtime(device="cuda", cache_dir="", bundle=bundle, no_compile=True)
    plan = ours.plan_for(shipped, request)
    facts["Lengths that ran"] = sum(
        bool(plan(*tensors_at(n)).isfinite().all()) for n in range(1, LONGEST + 1)
    )

    rng = random.Random(0)
    picked = {
        "even": [rng.randint(1, LONGEST) for _ in range(SAMPLED_LENGTHS)],
        "logarithmic": [round(LONGEST ** rng.random()) for _ in range(SAMPLED_LENGTHS)],
    }
    ours.warm([block(n) for each in picked.values() for n in each], "exact")
    exact = kiln.Runtime(device="cuda", specialize="exact")
    for spread, each in picked.items():
        ratios = []
        for n in each:
            plain, tensors = ours.plan_for(exact, block(n)), tensors_at(n)
            if not torch.equal(plan(*tensors), plain(*tensors)):
                raise SystemExit(f"the range and the exact plan give different bits at {n}")
            ratios.append(gpu_milliseconds(plan, tensors) / gpu_milliseconds(plain, tensors))
        facts[f"Time over exact, {spread} lengths: mean; worst"] = (
            f"{statistics.mean(ratios):.3f}; {max(ratios):.3f}"
        )
    return markdown(
        [f"A block for 1 to {LONGEST:,} tokens", ""],
        [[key, str(value)] for key, value in facts.items()],
    )


def main() -> None:
    parts = {"plans": plans, "scaling": scaling, "cold": cold, "lengths": lengths}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    chosen = parser.parse_args().part
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # NVRTC's own cache would shorten a repeated compile.
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    print(parts[chosen]())


if __name__ == "__main__":
    main()
