import itertools

import numpy as np
import pytest

from catalogue import elementwise, everything
from harness import dtypes
from harness.cases import Case, Expected
from harness.command import operators

by_dtype = pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)


def test_every_operator_has_an_oracle():
    assert everything.tested_operators() == set(operators())


@by_dtype
def test_operators(runner, dtype):
    runner.check_many(elementwise.cases(dtype) + elementwise.cast_cases(dtype))


def test_promotion_of_every_pair(runner):
    rng = np.random.default_rng(0)
    vectors = [rng.integers(0, 100, 37).astype(dtype) for dtype in dtypes.ALL]
    cases = []
    for a, b in itertools.combinations(vectors, 2):
        if (dtype := dtypes.promote(a.dtype, b.dtype)) is not None:
            cases.append(Case("add", [a, b], [Expected(a.astype(dtype) + b.astype(dtype), dtype)]))
    runner.check_many(cases)


@pytest.mark.parametrize("dtype", dtypes.FLOATS[:2], ids=str)
def test_unary_operators_on_every_16_bit_value(runner, dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    runner.check_many([each.case(x) for each in elementwise.UNARY if each.accepts(dtype)])


def test_dtypes_that_make_no_sense_are_refused(runner):
    shapes = {"max_pool": [1, 1, 1], "avg_pool": [1, 1, 1], "batch_norm": [2, 1], "glu": [2]}
    shapes |= dict.fromkeys(["conv", "conv_transpose", "locally_connected"], [1, 1, 1])
    settings = {"shape": [1, 1], "kernel": 1, "depth": 2, "threshold": 0, "value": 0}
    refused = set()
    for op, described in operators().items():
        rules = {rule["name"]: rule for rule in described["attributes"]}
        for dtype in {each.name for each in dtypes.ALL} - set(described["dtypes"]):
            x = {
                "dtype": dtype,
                "shape": shapes.get(op.removesuffix("_backward"), [1]),
                "random": {},
            }
            inputs = [
                x if name in ("x", "a", "b") else x | {"shape": [1]}
                for name in described["inputs"]
                if "?" not in name
            ]
            attrs = {name: settings[name] for name, rule in rules.items() if rule["required"]}
            if op.startswith("random_"):
                attrs["dtype"] = dtype
            assert dtype in runner.error(op, *inputs, **attrs), op
            refused.add((op, dtype))
    assert refused >= {("subtract", "bool"), ("bitwise_and", "float32"), ("random_normal", "int8")}
