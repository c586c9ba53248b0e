"""Times float8, int8 and 4-bit products beside PyTorch on an NVIDIA GPU, and checks each."""

import argparse
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch

import kiln
import ours
import timing
import verdict
from problems import Request, step
from quantised import Quantised

BF16, F32, E4M3 = torch.bfloat16, torch.float32, torch.float8_e4m3fn
#: m, n and k.
LARGE = [(8192, 8192, 8192), (2048, 6144, 4096)]
FEW_ROWS = [(32, 28672, 4096), (16, 28672, 4096), (1, 28672, 4096), (1, 4096, 14336)]
OTHER_LAYERS = [
    *((1, 1024, 4096), (1, 4864, 896), (1, 128256, 4096), (4, 8192, 28672), (8, 6144, 4096)),
    *((16, 4096, 4096), (24, 18944, 3584), (32, 4096, 14336), (64, 11008, 4096)),
    *((64, 4096, 4096), (128, 14336, 4096), (256, 14336, 4096), (2048, 14336, 4096)),
]


@dataclass
class Contest:
    """The request's tensors in order, its result in float64, and PyTorch's ways to get that."""

    tensors: list[Any]
    expected: Any
    peers: dict[str, Callable[[], Any]]
    #: The bytes of the weights, with their scales and zero points.
    read: int


@dataclass
class Problem:
    name: str
    request: Request
    contest: Callable[[], Contest]


def float8_product(m: int, n: int, k: int, by_rows: bool) -> Problem:
    scales = [[m, 1], [1, n]] if by_rows else [[], []]
    inputs = {
        "a": {"dtype": "float8_e4m3fn", "shape": [m, k]},
        "w": {"dtype": "float8_e4m3fn", "shape": [n, k]},
        "rows": {"dtype": "float32", "shape": scales[0]},
        "columns": {"dtype": "float32", "shape": scales[1]},
    }
    ops = [
        step("matmul", "a w", "sums", transpose_b=True, dtype="float32"),
        step("multiply", "sums rows", "half"),
        step("multiply", "half columns", "scaled"),
        step("cast", "scaled", "y", dtype="bfloat16"),
    ]

    def contest() -> Contest:
        a, w = (torch.randn(count, k).to(E4M3) for count in (m, n))
        rows, columns = (torch.rand(shape) + 0.5 for shape in scales)
        peer = partial(torch._scaled_mm, a, w.T, rows, columns, out_dtype=BF16)
        peers = {"_scaled_mm": peer, "fast_accum": partial(peer, use_fast_accum=True)}
        expected = a.double() @ w.double().T * rows * columns
        return Contest([a, w, rows, columns], expected, dict(peers), w.nbytes)

    name = f"float8, {'row scales' if by_rows else 'one scale'} {m}x{n}x{k}"
    return Problem(name, {"inputs": inputs, "ops": ops}, contest)


def int8_product(m: int, n: int, k: int) -> Problem:
    inputs = {"a": {"dtype": "int8", "shape": [m, k]}, "w": {"dtype": "int8", "shape": [n, k]}}
    ops = [step("matmul", "a w", "y", transpose_b=True, dtype="int32")]

    def contest() -> Contest:
        a, w = (torch.randint(-99, 99, (count, k), dtype=torch.int8) for count in (m, n))
        peers = {"_int_mm": lambda: torch._int_mm(a, w.T)} if m > 16 else {}
        return Contest([a, w], a.double() @ w.double().T, dict(peers), w.nbytes)

    return Problem(f"int8 to int32 {m}x{n}x{k}", {"inputs": inputs, "ops": ops}, contest)


def random_input(name: str, dtype: str, shape: list[int]) -> Any:
    kind = getattr(torch, dtype)
    if name == "zeros" and dtype != "uint8":
        return torch.randint(0, 16, shape).to(kind)
    if kind.is_floating_point:
        return torch.randn(shape).to(kind)
    return torch.randint(0, 256, shape, dtype=torch.uint8).view(kind)


def weights_of(scheme: Quantised, given: dict[str, Any]) -> Any:
    """As [n, k], rounded to the activations' dtype."""

    def along_k(name: str) -> Any:
        x = given[name]
        if x.dtype == torch.uint8:
            x = torch.stack([x % 16, x // 16], -1).flatten(-2).to(F32)
            x = torch.where(x > 7, x - 16, x) if scheme.code == "int4" else x
        x = x.to(F32).reshape(scheme.n, -1) if scheme.n_first else x.to(F32).reshape(-1, scheme.n).T
        return x.reshape(scheme.n, scheme.k // (scheme.group or scheme.k), -1)

    zeros = along_k("zeros") if isinstance(scheme.zero, str) else scheme.zero or 0
    w = (along_k("codes") - zeros) * along_k("scales")
    w = w + along_k("offsets") if scheme.offset else w
    return w.flatten(1).to(getattr(torch, scheme.dtype))


def int4pack_call(scheme: Quantised, given: dict[str, Any]) -> Callable[[], Any]:
    """PyTorch's one scheme. It has the high half of a byte first, and a layout of its own."""
    codes = given["codes"]
    packed = torch._convert_weight_to_int4pack(codes // 16 + codes % 16 * 16, 8)
    pairs = torch.cat([given["scales"], given["offsets"]], 2).transpose(0, 1).contiguous()
    return lambda: torch._weight_int4pack_mm(given["x"], packed, scheme.group, pairs)


def quantised_product(scheme: Quantised) -> Problem:
    request = scheme.request()

    def contest() -> Contest:
        given = {name: random_input(name, **spec) for name, spec in request["inputs"].items()}
        x, w = given["x"], weights_of(scheme, given).contiguous()
        peers: dict[str, Callable[[], Any]] = {"unquantised": lambda: x @ w.T}
        if scheme.zero == 8 and scheme.offset:
            peers["int4pack"] = int4pack_call(scheme, given)
        read = sum(each.nbytes for each in given.values()) - x.nbytes
        return Contest([*given.values()], x.double() @ w.double().T, peers, read)

    return Problem(str(scheme), request, contest)


def narrow_problems() -> Iterator[Problem]:
    for size in LARGE + FEW_ROWS:
        yield from (float8_product(*size, by_rows) for by_rows in (False, True))
        yield int8_product(*size)
    schemes = [Quantised(*size, zero=8, offset=True) for size in FEW_ROWS + OTHER_LAYERS]
    for size in FEW_ROWS:
        schemes += [
            Quantised(*size, "int4"),
            Quantised(*size, zero="packed"),
            Quantised(*size, group=32, zero="float", dtype="float16"),
            Quantised(*size, zero="packed", n_first=False),
            Quantised(*size, "int8", group=0),
            Quantised(*size, "float8_e4m3fn"),
        ]
    schemes.append(Quantised(*FEW_ROWS[2], "int4", dtype="float32"))
    yield from map(quantised_product, schemes)


def row_of(problem: Problem, runtimes: dict[str, kiln.Runtime], timer: timing.Timer) -> Request:
    """A contender that fails the check keeps its time, and is marked."""
    contest = problem.contest()
    calls: dict[str, Callable[[], Any]] = {
        name: partial(ours.plan_for(runtime, problem.request), *contest.tensors)
        for name, runtime in runtimes.items()
    }
    calls |= contest.peers
    return {
        "name": problem.name,
        "wrong": [name for name in calls if not verdict.agree(calls[name](), contest.expected)],
        "read": contest.read,
        "microseconds": timer.in_turn(calls),
    }


def line_of(row: Request) -> str:
    times = row["microseconds"]
    m, n, k = map(int, row["name"].split()[-1].split("x"))
    rate = (
        f"{2 * m * n * k / times['kiln'] / 1e6:.0f} TFLOP/s"
        if m > 64
        else f"{row['read'] / times['kiln'] / 1e6:.2f} TB/s"
    )
    each = (f"{name} {us:.1f}{' WRONG' * (name in row['wrong'])}" for name, us in times.items())
    return f"{row['name']:60} {rate:>13}  {', '.join(each)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the problems whose names match this pattern")
    parser.add_argument("--out", type=Path, help="also write the results here, as JSON")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_default_device("cuda")

    problems = [each for each in narrow_problems() if re.search(options.only, each.name)]
    modes: dict[str, Literal["exact", "dynamic"]] = {"kiln": "exact", "dynamic": "dynamic"}
    for mode in modes.values():
        ours.warm([each.request for each in problems], mode)
    runtimes = {name: kiln.Runtime(device="cuda", specialize=mode) for name, mode in modes.items()}
    timer = timing.Timer()
    print(f"{torch.cuda.get_device_name()}; times are in microseconds, and the rate is Kiln's")
    rows = []
    for problem in problems:
        rows.append(row_of(problem, runtimes, timer))
        print(line_of(rows[-1]))
    if options.out:
        options.out.write_text(json.dumps(rows))
    if any(set(row["wrong"]) & set(modes) for row in rows):
        raise SystemExit("Kiln's result is wrong")


if __name__ == "__main__":
    main()
