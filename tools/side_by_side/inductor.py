"""Fills torch.compile's cache on all the cores, so that a suite need not wait for each compile."""

import functools
import multiprocessing
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch._inductor import config


def configure() -> None:
    # A kernel must be tuned where it is timed, with the GPU to itself.
    config.autotune_local_cache = False
    torch.set_default_device("cuda")


def run_once(call_of: Callable[[Any], Callable[[], Any]], problem: Any) -> None:
    config.compile_threads = 1
    torch.compiler.reset()
    call_of(problem)()
    torch.cuda.empty_cache()


def warm(call_of: Callable[[Any], Callable[[], Any]], problems: Iterable[Any]) -> None:
    """`call_of` gives a problem's compiled call. It is pickled, as the problems are."""
    configure()
    with multiprocessing.get_context("spawn").Pool(initializer=configure) as pool:
        pool.map(functools.partial(run_once, call_of), problems, chunksize=1)
