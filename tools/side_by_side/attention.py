"""Times attention beside cuDNN, FlashAttention and FlexAttention, and measures each one's error."""

import argparse
import concurrent.futures
import functools
import multiprocessing
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
import torch.nn.functional as functional
from spelled_attention import VARIANTS, Shape, Spelled
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

import kiln
import report
import timing
from ours import as_tuple, plan_for
from peers import Call, random_tensor
from verdict import agree

BACKENDS = {"cudnn": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}
Mode = Literal["exact", "dynamic"]
MODES: dict[str, Mode] = {"kiln": "exact", "dynamic": "dynamic"}
#: Of Kiln's error, over that of the most accurate peer.
MOST_ERROR = 2


@dataclass(frozen=True)
class Problem:
    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    d: int
    causal: bool = False
    backward: bool = False
    #: If Kiln's cache has room for more keys, and is told its lengths. The peers get only the keys.
    slots: int = 0
    dtype: str = "bfloat16"
    #: If Kiln is given it spelled out: which of the VARIANTS.
    spelled: str = ""

    def __str__(self) -> str:
        words = [
            f"b{self.batch} h{self.heads}/{self.key_heads} q{self.queries} k{self.keys} d{self.d}",
            "causal" * self.causal,
            f"in {self.slots} slots" * (self.slots > 0),
            self.dtype * (self.dtype != "bfloat16"),
            "backward" * self.backward,
            self.spelled,
        ]
        return " ".join(word for word in words if word)

    def tensors(self) -> list[Any]:
        """q, k, v and the incoming gradient."""
        torch.manual_seed(0)
        rows, keys = (self.heads, self.queries), (self.key_heads, self.keys)
        dtype = getattr(torch, self.dtype)
        return [torch.randn(self.batch, *x, self.d, dtype=dtype) for x in (rows, keys, keys, rows)]


TRAINED = [
    Problem(2, 32, 8, 8192, 8192, 128, True),
    Problem(8, 32, 8, 2048, 2048, 128, True),
    Problem(16, 12, 12, 1024, 1024, 64, True),
    Problem(64, 12, 12, 197, 197, 64),
]
ODD = [
    Problem(1, 28, 4, 7001, 7001, 128, True),
    Problem(6, 32, 32, 2049, 2049, 128, True, dtype="float16"),
    Problem(12, 16, 16, 1111, 1111, 64, True),
    Problem(48, 16, 16, 257, 257, 64),
]
SUITES = {
    "forward": [*TRAINED, Problem(4, 24, 24, 4096, 4096, 128), Problem(8, 8, 8, 4096, 77, 40)],
    "nearby": [
        *ODD,
        Problem(3, 24, 24, 4429, 4429, 128),
        Problem(4, 10, 10, 4096, 4096, 64, dtype="float16"),
        Problem(6, 8, 8, 1025, 77, 80),
        Problem(4, 32, 32, 2000, 2000, 96, True),
        Problem(2, 16, 8, 4096, 4096, 256, True),
        Problem(1, 32, 8, 512, 512, 128, True),
    ],
    "backward": [replace(each, backward=True) for each in TRAINED + ODD],
    "decode": [
        Problem(1, 32, 8, 1, 32768, 128),
        Problem(64, 32, 8, 1, 2048, 128),
        Problem(1, 32, 8, 1, 512, 128),
        Problem(3, 28, 4, 1, 20001, 128),
        Problem(37, 32, 32, 1, 1500, 128),
        Problem(16, 32, 8, 1, 8191, 64),
        Problem(1, 32, 8, 1, 700, 64),
    ],
    "cache": [
        Problem(batch, 32, 8, 1, 2048, 128, slots=slots)
        for batch in (1, 8, 64)
        for slots in (0, 2048, 16384)
    ],
    "spelled": [
        replace(problem, spelled=variant)
        for problem in (Problem(4, 32, 8, 4096, 4096, 128), Problem(16, 12, 12, 1001, 1001, 64))
        for variant in VARIANTS
    ],
}

WITH_FLEX = ("forward", "spelled")


@functools.cache
def runtime(mode: Mode) -> kiln.Runtime:
    return kiln.Runtime(device="cuda", specialize=mode)


def kiln_call(problem: Problem, mode: Mode, q: Any, k: Any, v: Any, g: Any) -> Call:
    inputs = [q, k, v]
    if problem.slots:
        spare = 0, 0, 0, problem.slots - problem.keys
        inputs[1:] = (functional.pad(x, spare, value=torch.nan) for x in (k, v))
        inputs.append(torch.full([problem.batch], problem.keys, dtype=torch.int32))
    name, first = ("attention_backward", [g]) if problem.backward else ("attention", [])
    return functools.partial(runtime(mode).call, name, *first, *inputs, causal=problem.causal)


def torch_call(problem: Problem, function: Callable[..., Any], *tensors: Any) -> Call:
    """A backward pass is timed alone, with all that its forward pass saved."""
    *inputs, g = tensors
    if not problem.backward:
        return lambda: function(*inputs)
    leaves = [x.detach().requires_grad_() for x in inputs]
    result = function(*leaves)
    return lambda: torch.autograd.grad(result, leaves, g, retain_graph=True)


def fused(problem: Problem, backend: SDPBackend) -> Callable[..., Any]:
    def call(*inputs: Any) -> Any:
        with sdpa_kernel(backend):
            return functional.scaled_dot_product_attention(
                *inputs, is_causal=problem.causal, enable_gqa=problem.heads != problem.key_heads
            )

    return call


def flex(problem: Problem, score: Any = None, mask: Any = None) -> Callable[..., Any]:
    """Its block mask is made ahead, and is not timed."""
    torch.compiler.reset()
    blocks = mask and create_block_mask(mask, None, None, problem.queries, problem.keys)
    compiled = torch.compile(flex_attention, dynamic=False)
    return functools.partial(compiled, score_mod=score, block_mask=blocks, enable_gqa=True)


def is_past(_batch: Any, _head: Any, query: Any, key: Any) -> Any:
    return key <= query


def contenders(problem: Problem, tensors: list[Any], with_flex: bool) -> dict[str, Call]:
    functions = {name: fused(problem, backend) for name, backend in BACKENDS.items()}
    if with_flex:
        functions["flex"] = flex(problem, mask=is_past if problem.causal else None)
    return {
        **{name: kiln_call(problem, mode, *tensors) for name, mode in MODES.items()},
        **{name: torch_call(problem, each, *tensors) for name, each in functions.items()},
    }


def last_group(problem: Problem, x: Any) -> Any:
    """Of the last sequence: as much as float64 has room for."""
    return x[-1:, -x.shape[1] // problem.key_heads :].double()


def errors_of(found: list[Any], wanted: Any) -> list[float]:
    """The root mean square and the largest, for each result."""
    differences = [(x - y).abs() for x, y in zip(found, as_tuple(wanted), strict=True)]
    return [float(size) for x in differences for size in (x.square().mean().sqrt(), x.max())]


def row(problem: Problem, timer: timing.Timer, with_flex: bool) -> report.Row:
    if problem.spelled:
        return spelled_row(problem, timer)
    tensors = problem.tensors()
    calls = contenders(problem, tensors, with_flex)
    wide = [last_group(problem, x) for x in tensors]
    wanted = torch_call(problem, fused(problem, SDPBackend.MATH), *wide)()
    errors = {
        name: errors_of([last_group(problem, x) for x in as_tuple(call())], wanted)
        for name, call in calls.items()
    }
    least = [min(each) for each in zip(*(errors[name] for name in BACKENDS), strict=True)]
    ratios = {name: max(x / y for x, y in zip(errors[name], least, strict=True)) for name in calls}
    return {
        "name": str(problem),
        "error": ratios["kiln"],
        "wrong": [name for name, ratio in ratios.items() if not ratio <= MOST_ERROR],
        **timer.in_turn(calls),
    }


def spelled_contenders(problem: Problem) -> dict[str, Call]:
    sizes = problem.batch, problem.heads, problem.key_heads, problem.queries, problem.keys
    spelled: Spelled = VARIANTS[problem.spelled](Shape(*sizes, problem.d, problem.dtype))
    more = [random_tensor(spec) for spec in list(spelled.request["inputs"].values())[3:]]
    inputs = problem.tensors()[:3]
    calls: dict[str, Call] = {
        name: functools.partial(plan_for(runtime(mode), spelled.request), *inputs, *more)
        for name, mode in MODES.items()
    }
    if spelled.attributes is not None:
        call = runtime("exact").call
        calls["operator"] = functools.partial(
            call, "attention", *inputs, *more, **spelled.attributes
        )
    peer = flex(problem, spelled.score_mod(*more), spelled.mask_mod)
    return calls | {"flex": functools.partial(peer, *inputs)}


def spelled_row(problem: Problem, timer: timing.Timer) -> report.Row:
    """FlexAttention is the oracle here."""
    calls = spelled_contenders(problem)
    wrong = [name for name, call in calls.items() if not agree(call(), calls["flex"]())]
    return {"name": str(problem), "wrong": wrong, **timer.in_turn(calls)}


def compile_ahead(problem: Problem) -> None:
    torch.set_default_device("cuda")
    calls = (
        spelled_contenders(problem)
        if problem.spelled
        else contenders(problem, problem.tensors(), with_flex=True)
    )
    for call in calls.values():
        call()


def summary(rows: list[report.Row]) -> str:
    mean = statistics.geometric_mean(map(report.over_strongest, rows))
    errors = [each["error"] for each in rows if "error" in each]
    accuracy = f" Its largest error over theirs: {max(errors):.2f}." if errors else ""
    return f"Kiln over the strongest: {mean:.2f}.{accuracy}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--only", default="", help="the problems whose names match this pattern")
    options = parser.parse_args()
    chosen = {
        suite: [each for each in SUITES[suite] if re.search(options.only, str(each))]
        for suite in options.suites
    }
    # Compiling FlexAttention takes far longer than all the timing.
    slow = [problem for suite in chosen if suite in WITH_FLEX for problem in chosen[suite]]
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(mp_context=context) as pool:
        list(pool.map(compile_ahead, slow))

    torch.set_default_device("cuda")
    timer = timing.Timer()
    print(torch.cuda.get_device_name())
    wrong = []
    for suite, problems in chosen.items():
        rows = [row(problem, timer, suite in WITH_FLEX) for problem in problems]
        print(f"\n## {suite}\n\n{report.table(rows)}\n\n{summary(rows)}", flush=True)
        wrong += [each["name"] for each in rows if report.OURS.keys() & each["wrong"]]
    if wrong:
        raise SystemExit("\n".join(["Kiln's error is too large in:", *wrong]))


if __name__ == "__main__":
    main()
