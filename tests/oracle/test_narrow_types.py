"""The float8 dtypes, and the `dtype` of a contraction's result."""

import numpy as np
import pytest

from catalogue.contractions import F16, F32, F64, I8, Layer, linear, tuned
from harness import dtypes
from harness.cases import Case, Expected
from harness.dtypes import BFLOAT16, FLOAT8

E4M3, E5M2 = FLOAT8
I32, I64, U8 = map(np.dtype, ["int32", "int64", "uint8"])


def some(dtype, *shape):
    return dtypes.random(np.random.default_rng(shape), dtype, shape)


def every_value(dtype):
    return np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)


def cast(x, dtype):
    return Case("cast", [x], [Expected(x.astype(np.float64), dtype)], {"dtype": dtype.name})


def check_bits(runner, cases):
    """Equal values are not enough, since zero has two signs."""
    for case, found in runner.check_in("dynamic", cases)[0]:
        wanted = dtypes.round_to(case.expected[0].values, found.dtype)
        numbers = ~np.isnan(wanted)
        assert found[numbers].tobytes() == wanted[numbers].tobytes(), case


def around_each_tie(narrow, wide):
    values = np.unique(every_value(narrow).astype(np.float64))
    values = values[np.isfinite(values)]
    ties = ((values[1:] + values[:-1]) / 2).astype(wide)
    edges = [*dtypes.edges(wide), 1.1 * values[-1], 1.1 * values[0]]
    return np.concatenate(
        [ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), edges], dtype=wide
    )


@pytest.mark.amd
def test_every_float8_widens_exactly(once):
    wide = [F16, BFLOAT16, F32, F64]
    check_bits(once, [cast(every_value(each), to) for each in FLOAT8 for to in wide])


@pytest.mark.amd
def test_every_16_bit_input_rounds_to_nearest_even_and_saturates(once):
    inputs = [every_value(each) for each in (F16, BFLOAT16, np.dtype("int16"))]
    check_bits(once, [cast(x, to) for x in inputs for to in FLOAT8])


@pytest.mark.amd
def test_wide_floats_and_the_other_float8_are_rounded_once(once):
    cases = [cast(around_each_tie(to, wide), to) for to in FLOAT8 for wide in (F32, F64)]
    check_bits(once, [*cases, cast(every_value(E4M3), E5M2), cast(every_value(E5M2), E4M3)])


def test_a_fused_cast_rounds(once):
    x = some(F32, 500)
    narrow = Case("cast", [x], [None], {"dtype": "e4m3"})
    back = Case("cast", [(narrow, 0)], [Expected(dtypes.round_to(x, E4M3), F32)], {"dtype": "f32"})
    once.check([back])


@pytest.mark.parametrize("dtype", FLOAT8, ids=str)
def test_numbers_in_json(kiln, dtype):
    values = np.concatenate([every_value(dtype).astype(np.float64), around_each_tie(dtype, F64)])
    values = values[np.isfinite(values)]
    given = {"dtype": dtype.name, "data": [*values.tolist(), "nan", "-inf"]}
    reply = kiln("run", "-", stdin={"op": "copy", "inputs": [given]}).json
    *found, nan, lowest = reply["outputs"][0]["data"]
    assert np.array_equal(dtypes.round_to(found, dtype), dtypes.round_to(values, dtype))
    assert (nan, lowest) == ("nan", -448 if dtype == E4M3 else "-inf")


def test_a_file_of_unnamed_bytes_needs_a_dtype(kiln, tmp_path):
    def copy(saved, **given):
        np.save(tmp_path / "x.npy", np.array([1.5, -3], saved))
        request = {"op": "copy", "inputs": [{"file": str(tmp_path / "x.npy")} | given]}
        return kiln("run", "-", stdin=request)

    assert copy(E5M2).json["outputs"][0]["data"] == [1.5, -3]
    assert copy(E4M3, dtype="float8_e4m3fn").json["outputs"][0]["data"] == [1.5, -3]
    assert "give that as the input's dtype" in copy(E4M3).json["error"]["message"]
    assert "holds float8_e5m2" in copy(E5M2, dtype="e4m3").json["error"]["message"]


def test_other_operators_say_to_cast(once):
    x = {"dtype": "e4m3", "data": [1, 2]}
    for op, inputs in [
        ("add", [x, 1]),
        ("sum", [x]),
        ("sort", [x]),
        ("matmul_backward", [1, x, x]),
    ]:
        assert "does not take float8_e4m3fn" in (message := once.error(op, *inputs))
        assert "cast it" in message
    assert "does not make float8_e5m2" in once.error("arange", stop=3, dtype="e5m2")


def product(a, b, result, **attrs):
    return Case("matmul", [a, b], [linear(np.matmul, [a, b], result)], attrs)


@pytest.mark.amd
def test_float8_products_give_bfloat16_unless_told_otherwise(runner):
    a, b = some(E4M3, 40, 96), some(E4M3, 96, 48)
    runner.check([product(a, b, BFLOAT16), product(a[:2, :9], b[:9], F32, dtype="f32")])


@pytest.mark.amd
@pytest.mark.parametrize("dtype", FLOAT8, ids=str)
def test_every_float8_reaches_the_matrix_cores_unchanged(runner, dtype):
    """Each row has one value, at each place of a word in turn, so a NaN spoils no other."""
    values = every_value(dtype)
    a = np.zeros((256, 16), dtype)
    a[np.arange(256), np.arange(256) % 5] = values
    wanted = np.repeat(values.astype(F32)[:, None], 32, axis=1)
    case = Case("matmul", [a, np.ones((16, 32), dtype)], [Expected(wanted, F32)], {"dtype": "f32"})
    atom = {"host": "mma", "host64": "mfma"}.get(runner.device)
    runner.check([tuned(case, tile=f"{atom} 64x64") if atom else case])


def test_factors_of_two_dtypes_keep_their_values(once):
    a, integers = some(E4M3, 3, 8), some(I8, 8, 3)
    others = [(some(E5M2, 8, 3), BFLOAT16), (some(F16, 8, 3), F16), (integers, BFLOAT16)]
    once.check([product(a, b, result) for b, result in others])


@pytest.mark.amd
def test_int8_products_are_exact_in_int32(runner):
    a, b = np.full((24, 1200), -128, I8), some(I8, 1200, 40)
    a[1:], b[:, 0] = some(I8, 23, 1200), -127
    runner.check([product(a, b, I32, dtype="int32")])


def test_the_sums_are_converted_to_the_dtype(once):
    def converted(a, b, dtype):
        sums = a.astype(np.float64) @ b.astype(np.float64)
        return Case("matmul", [a, b], [Expected(sums, dtype)], {"dtype": dtype.name})

    whole = some(I8, 3, 8)
    large = np.full((3, 3), 2**20, I32)
    once.check(
        [
            converted(whole, whole.T, F32),
            converted(whole.view(U8), whole.T.view(U8), I32),
            converted(whole.astype(F16), whole.T.astype(F16), F32),
            converted(whole.astype(F32), whole.T.astype(F32), E4M3),
            converted(large, large, I64),
            converted(large.astype(F32) + 1, large.astype(F32) + 1, F64),
        ]
    )


@pytest.mark.parametrize("op", ["conv", "conv_transpose"])
def test_a_bias_does_not_widen_narrow_factors(once, op):
    layer = Layer(op, (5, 4), (3, 2), strides=2)
    wide = layer.cases(np.random.default_rng(0), F32)[0]
    shapes = [each.shape for each in wide.inputs]

    def forward(x, w, bias):
        sums = layer.solve(x, w, None) if op == "conv" else layer.solve(None, w, x)
        return sums + bias[:, None, None]

    def case(factors, bias, result, **attrs):
        inputs = [some(factors, *shapes[0]), some(factors, *shapes[1]), some(bias, *shapes[2])]
        return Case(op, inputs, [linear(forward, inputs, result)], wide.attrs | attrs)

    once.check([case(E4M3, F32, BFLOAT16), case(I8, I32, I32, dtype="int32")])
