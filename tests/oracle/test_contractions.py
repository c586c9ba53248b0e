"""matmul, the convolutions, and what fuses into them."""

import dataclasses

import numpy as np
import pytest

from catalogue import contractions
from catalogue.contractions import F16, F32, F64, I8, Layer, edge_product, matmul, tuned
from harness import dtypes
from harness.cases import Case, Expected, as_request
from harness.command import target_of
from harness.tunables import explain

BOTH = ("exact", "dynamic")
DTYPES = [F16, dtypes.BFLOAT16, F32, F16, np.dtype("float64"), dtypes.BFLOAT16, np.dtype("int8")]


def some(dtype, *shape):
    return dtypes.random(np.random.default_rng(shape), np.dtype(dtype), shape)


@pytest.mark.parametrize("dtype", dtypes.ALL[1:], ids=str)
def test_operators(runner, full, dtype):
    if not full and dtype.name != ("int16" if runner.device == "host64" else "float64"):
        pytest.skip("one dtype for each wave size is enough without --full")
    runner.check(contractions.cases(dtype))


@pytest.mark.parametrize("part", range(6))
@pytest.mark.parametrize(
    "make", [contractions.random_matmul, contractions.random_layer], ids=["matmul", "layer"]
)
def test_random_shapes(runner, full, make, part):
    if not full and (runner.device == "host64") != (part % 2 == 1):
        pytest.skip("without --full, the wave sizes share the seeds")
    for seed in range(part, 84 if full else 6, 6):
        runner.check(make(seed, DTYPES[seed % 7], 300 if full else 140), [BOTH[seed // 2 % 2]])


@pytest.mark.parametrize("turned", [(False, True), (True, False)], ids=["K-major", "MN-major"])
@pytest.mark.parametrize(
    ("dtype", "tf32"),
    [(F16, False), (F32, True), (F32, False), (F64, False), (I8, False), (dtypes.FLOAT8[0], False)],
)
def test_every_tile(runner, full, kiln, dtype, tf32, turned):
    if not full:
        pytest.skip("without --full, each MMA atom runs in one tile")
    # Whole packs of bytes need extents that 16 divides.
    extents = {"m": 144, "n": 272, "k": 336} if dtype.itemsize == 1 else {}
    case = edge_product(dtype, turned, tf32, **extents)
    tunables = kiln(
        "explain", "-", "--json", "--target", target_of(runner.device), stdin=as_request([case])[0]
    ).json[0]["dials"]
    assert len(tunables[0]["options"]) > 5
    for tile in tunables[0]["options"]:
        runner.check([tuned(case, tile=tile, shares=1)])


@pytest.mark.parametrize("part", range(3), ids=["responses", "image", "filter"])
def test_every_tile_on_windows(runner, full, part):
    if not full or runner.device != "cuda":
        pytest.skip("only wgmma loads windows in a way of its own")
    forward, backward = Layer("conv", (13, 12), (3, 3), (40, 72), pads=1, layout="nhwc").cases(
        np.random.default_rng(0), F16
    )
    backward.expected = [
        each if i + 1 == part else None for i, each in enumerate(backward.expected)
    ]
    for tile in ["128x256", "256x128", "128x128", "64x256", "256x64", "128x64", "64x128", "64x64"]:
        runner.check([tuned(backward if part else forward, tile=f"wgmma {tile}", shares=1)])


def test_each_tuned_path_is_taken_on_some_target(kiln):
    """An option that a target lacks has no effect, so a misspelt one would test nothing."""
    tuned_cases = [cases[0] for cases in contractions.path_cases().values() if cases[0].tuning]
    assert tuned_cases
    for case in tuned_cases:
        reports = [explain(kiln, [as_request([case])[0]], each)[0] for each in ("sm_90", "gfx942")]
        chosen = [
            {tunable["name"]: tunable["chosen"] for tunable in each["dials"]} for each in reports
        ]
        wanted = {tunable: str(option) for tunable, option in case.tuning.items()}
        assert any(wanted.items() <= each.items() for each in chosen), case


def test_the_hosts_models_and_amds_fma_run_only_when_they_are_asked_for(kiln):
    request = as_request([edge_product(F16)])[0]
    for target, usual, other in [
        ("host", "fma", "mma"),
        ("host64", "fma", "mfma"),
        ("gfx942", "mfma", "fma"),
    ]:
        tile = kiln("explain", "-", "--json", "--target", target, stdin=request).json[0]["dials"][0]
        assert f"{other} 64x64" in tile["options"]
        assert tile["chosen"].split()[0] == usual


def test_float32_is_not_rounded_unless_that_is_asked_for(once):
    a = np.full((64, 64), 1 + 2.0**-20, F32)
    once.check([Case("matmul", [a, np.eye(64, dtype=F32)], [Expected(a, F32)])])


def test_halves_accumulate_in_float32(once):
    ones = np.ones((8, 8192), F16)
    once.check(
        [
            Case(
                "matmul",
                [ones, ones],
                [Expected(np.full((8, 8), 8192), F16)],
                {"transpose_b": True},
            )
        ]
    )


def test_an_address_changes_no_bit(once):
    def result(align):
        a, b = (
            {"dtype": "f16", "shape": shape, "random": {}, "align": align}
            for shape in ([72, 328], [328, 136])
        )
        return once.data("matmul", a, b)

    assert result(2) == result(16)


def test_empty_tensors_vectors_and_mixed_dtypes(once):
    rng = np.random.default_rng(0)
    no_k = matmul(some(F32, 3, 0), some(F32, 0, 2))
    once.check(
        [
            no_k,
            contractions.matmul_gradient(rng, no_k),
            matmul(some(F32, 0, 3, 2), some(F32, 2)),
            matmul(some(F32, 5), some(F32, 5)),
            matmul(some(F32, 1), some(F32, 1)),
            matmul(some(F16, 3, 5), some(F32, 5, 2)),
            *Layer("conv", (4,), (3,), batch=0, strides=2).cases(rng, F32),
            *Layer("conv_transpose", (4,), (3,), channels=(2, 0), strides=2).cases(rng, F32),
        ]
    )


def test_a_nan_reaches_only_its_own_windows(once):
    x = np.zeros((1, 1, 5), F32)
    x[0, 0, 2] = np.nan
    for op, strides, reached in [("conv", 1, [0, 1, 2]), ("conv_transpose", 2, [4, 5, 6])]:
        found = once.data(
            op,
            {"dtype": "f32", "data": [[[0, 0, "nan", 0, 0]]]},
            [[[1.0, 1.0, 1.0]]],
            strides=strides,
        )
        assert [i for i, value in enumerate(found) if value != 0] == reached


def then(case, op, function, *inputs, dtype=F16, **attrs):
    """An operator on a case's result. Its slope is at most about 1."""
    first = case.expected[0]
    values = function(first.values, *(dtypes.widen(x) for x in inputs))
    return Case(
        op, [(case, 0), *inputs], [Expected(values, dtype, 1, 2 * np.max(first.atol))], attrs
    )


@pytest.mark.parametrize(("split_k", "launches"), [(1, 1), (2, 2)])
def test_an_epilogue_costs_no_launch(once, kiln, split_k, launches):
    product = matmul(some(F16, 2, 20, 264), some(F16, 264, 48))
    biased = then(product, "add", np.add, some(F16, 48))
    summed = then(
        then(biased, "relu", lambda x: np.maximum(x, 0)), "add", np.add, some(F16, 2, 20, 48)
    )
    heads = then(summed, "reshape", lambda x: x.reshape(2, 20, 3, 16), shape=[2, 20, 3, 16])
    turned = then(heads, "transpose", lambda x: x.transpose(0, 2, 1, 3), axes=[0, 2, 1, 3])
    wide = then(turned, "cast", lambda x: x, dtype=F32)
    wide.attrs["dtype"] = "float32"
    case = tuned(wide, shares=split_k)
    assert once.check([case])["launches"] == launches
    for target in ("sm_80", "sm_90", "gfx942"):
        assert len(explain(kiln, [as_request([case])[0]], target)[0]["kernels"]) == launches


def test_a_product_that_is_needed_twice_is_computed_once(once, kiln):
    product = matmul(some(F32, 20, 30), some(F32, 30, 20))
    cases = [
        then(product, "reverse", np.flip, dtype=F32),
        then(product, "max", lambda x: x.max(1), dtype=F32, axes=[1]),
        then(product, "negative", np.negative, dtype=F32),
    ]
    once.check(cases)
    kernels = kiln("explain", "-", "--json", stdin=as_request(cases)[0]).json[0]["kernels"]
    assert sum("contract" in kernel["name"] for kernel in kernels) == 1


def test_a_residual_in_place_and_an_operand_in_place(once):
    a, b, c = ({"dtype": "f32", "shape": [20, 20], "random": {"seed": seed}} for seed in range(3))
    steps = [
        {"op": "matmul", "inputs": ["a", "b"], "outputs": ["p"]},
        {"op": "add", "inputs": ["p", "c"], "outputs": ["y"]},
    ]
    request = {"inputs": {"a": a, "b": b, "c": c}, "ops": steps}
    wanted = once.reply(request)["outputs"][0]["data"]
    assert (
        once.reply(request | {"outputs": [{"name": "y", "in_place": "c"}]})["outputs"][0]["data"]
        == wanted
    )
    assert (
        "overlaps"
        in once.reply(request | {"outputs": [{"name": "y", "in_place": "a"}]})["error"]["message"]
    )


def test_a_broadcast_operand_and_a_transposed_output(once):
    row = some(F32, 1, 24)
    case = matmul(np.broadcast_to(row, (20, 24)), some(F32, 24, 18))
    case.inputs[0] = Case("broadcast_to", [row], [None], {"shape": [20, 24]}), 0
    once.check([dataclasses.replace(case, output_layout={"strides": [1, 23]})])


def shaped(*shape, dtype="f32"):
    return {"dtype": dtype, "shape": shape, "random": {}}


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "cause"),
    [
        ("matmul", [shaped(2, 3), shaped(4, 2)], {}, "3 columns meet 4 rows"),
        ("matmul", [shaped(2, 2, 2), shaped(3, 2, 2)], {}, "broadcast"),
        ("matmul", [shaped(2), 2], {}, "rank 1 or more"),
        ("matmul", [[True], [True]], {}, "does not take bool"),
        ("conv", [shaped(2, 3), shaped(2, 3)], {}, "1 to 3 spatial axes"),
        ("conv", [shaped(1, 3, 5), shaped(2, 3)], {}, "must have rank 3"),
        ("conv", [shaped(1, 3, 5), shaped(2, 4, 2)], {}, "the weight is for 4"),
        ("conv", [shaped(1, 4, 5), shaped(3, 2, 2)], {"groups": 2}, "2 groups do not divide"),
        ("conv", [shaped(1, 4, 5), shaped(3, 2, 2)], {"groups": 0}, "0 groups do not divide"),
        ("conv", [shaped(1, 3, 5), shaped(2, 3, 6)], {}, "a window of 6 does not fit"),
        ("conv", [shaped(1, 3, 5), shaped(2, 3, 0)], {}, "is empty"),
        ("conv", [shaped(1, 3, 5), shaped(2, 3, 2)], {"kernel": 3}, "is not the weight's"),
        (
            "conv",
            [shaped(1, 3, 5), shaped(2, 3, 2), shaped(3)],
            {},
            "the bias must have the shape [2]",
        ),
        (
            "conv_transpose",
            [shaped(1, 3, 5), shaped(3, 2, 2)],
            {"output_padding": 1},
            "below the stride",
        ),
        ("conv_transpose", [shaped(1, 3, 1), shaped(3, 2, 2)], {"pads": 1}, "leaves no result"),
        ("locally_connected", [shaped(1, 3, 5), shaped(3, 2, 3, 2)], {}, "spatial extents [4]"),
    ],
)
def test_refusals(once, op, inputs, attrs, cause):
    assert cause in once.error(op, *inputs, **attrs)
