"""Constants that are folded at load: what the plan becomes, and that its results stay NumPy's."""

import json

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file

from harness.command import Kiln


class Model:
    """Builds a model's folder. Its one input, `x`, may have the length `n`."""

    def __init__(self, shape, dtype="float32", seed=0, longest=3):
        self.random = np.random.default_rng(seed)
        self.dtype, self.shape, self.weights, self.ops = dtype, shape, {}, []
        self.lengths = {"n": [0, longest]} if "n" in shape else {}

    def constant(self, *shape, dtype=None, low=-1):
        name = f"w{len(self.weights)}"
        self.weights[name] = self.random.uniform(low, 2, shape).astype(dtype or self.dtype)
        return name

    def __getitem__(self, name):
        return self.weights[name].astype("f8")

    def __call__(self, op, *inputs, **attrs):
        self.ops.append({"op": op, "inputs": inputs, "attrs": attrs})
        self.ops[-1]["outputs"] = [name := f"t{len(self.ops)}"]
        return name

    def save(self, kiln, *outputs):
        self.kiln = kiln
        save_file(self.weights, kiln.folder / "w.safetensors")
        inputs = {name: {"file": "w.safetensors", "constant": True} for name in self.weights}
        inputs["x"] = {"dtype": self.dtype, "shape": self.shape}
        head = {"format": "kiln model", "version": 1, "lengths": self.lengths}
        model = head | {"inputs": inputs, "ops": self.ops, "outputs": outputs}
        (kiln.folder / "model.json").write_text(json.dumps(model))

    def explain(self, *arguments):
        outcome = self.kiln("explain", ".", "--json", "--target", "sm_90", *arguments)
        assert outcome.status == 0, outcome.stderr
        return outcome.json[0]

    def body(self):
        return self.explain("--after", "simplify")["ir"]

    def check(self, oracle, lengths=(1, 3), tolerance=1e-5):
        for n in lengths if self.lengths else [None]:
            shape = [n if each == "n" else each for each in self.shape]
            x = self.random.uniform(-1, 1, shape).astype(self.dtype)
            given = {"shape": shape, "data": x.ravel().tolist()}
            outcome = self.kiln.run({"model": ".", "inputs": {"x": given}})
            assert outcome.status == 0, outcome.stderr
            for output, wanted in zip(outcome.json["outputs"], oracle(x.astype("f8")), strict=True):
                assert output["shape"] == list(wanted.shape)
                error = np.linalg.norm(np.array(output["data"]) - wanted.ravel())
                assert error <= tolerance * np.linalg.norm(wanted)


@pytest.fixture
def on_device(device, tmp_path, shared_cache):
    if device == "host64":
        pytest.skip("this does not depend on the wave size")
    return Kiln(tmp_path, shared_cache, device)


def convolve(x, w, groups):
    windows = sliding_window_view(x, w.shape[2:], axis=(2, 3))
    parts = zip(np.split(windows, groups, 1), np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("nchwij,mcij->nmhw", *part) for part in parts], 1)


@pytest.mark.parametrize(("dtype", "groups"), [("float32", 1), ("float16", 2)])
def test_a_batch_norm_moves_into_the_convolution(on_device, dtype, groups):
    m = Model(["n", 4, 5, 5], dtype)
    w, bias = m.constant(6, 4 // groups, 3, 3), m.constant(6)
    norm = [m.constant(6, low=0.5) for _ in range(4)]
    m.save(on_device, m("relu", m("batch_norm", m("conv", "x", w, bias, groups=groups), *norm)))
    assert [word for word in ("rsqrt", "multiply", "subtract") if word in m.body()] == []
    assert m.explain()["constant_bytes"] == m.weights[w].nbytes + 6 * 4

    def oracle(x):
        b, scale, shift, mean, variance = (m[each][:, None, None] for each in [bias, *norm])
        y = (convolve(x, m[w], groups) + b - mean) / np.sqrt(variance + 1e-5) * scale + shift
        return [np.maximum(y, 0)]

    m.check(oracle, (0, 1, 3), 1e-5 if dtype == "float32" else 2e-3)


def test_projections_of_one_operand_are_packed(on_device):
    m = Model(["n", 8])
    (wq, wk, wv), bq, bv = (m.constant(8, 8) for _ in "qkv"), m.constant(8), m.constant(8)
    q = m("multiply", m("add", m("matmul", "x", wq), bq), 0.5)
    k, v = m("matmul", "x", wk), m("add", m("matmul", "x", wv), bv)
    heads = [m("reshape", each, shape=[1, 1, "n", 8]) for each in (q, k, v)]
    m.save(on_device, m("attention", *heads, scale=0.125))
    assert m.body().count("contract") == 1

    def oracle(x):
        weights = np.exp((x @ m[wq] + m[bq]) * 0.5 @ (x @ m[wk]).T * 0.125)
        return [(weights / weights.sum(1, keepdims=True) @ (x @ m[wv] + m[bv]))[None, None]]

    m.check(oracle, (1, 2, 3))


def test_products_that_would_lose_their_epilogues_stay_apart(kiln):
    m = Model([4, 8])
    gate, up = (m("matmul", "x", m.constant(8, 16)) for _ in range(2))
    m.save(kiln, m("multiply", m("silu", gate), up))
    assert m.body().count("contract") == 2
    assert m.explain()["prelude"] == []


def test_what_depends_only_on_constants_is_computed_once(on_device):
    m = Model(["n", 8])
    w, a, b, table = m.constant(8, 8), m.constant(8, 2), m.constant(2, 8), m.constant(3, 8)
    merged = m("add", w, m("matmul", a, b))
    rows = m("slice", m("cos", table), starts=[0], ends=["n"])
    m.save(on_device, m("add", m("matmul", "x", merged), m("exp", rows)))
    body = m.body()
    assert (body.count("contract"), "cos" in body, "exp" in body) == (1, False, True)
    assert m.explain()["constant_bytes"] == (64 + 24) * 4
    m.check(lambda x: [x @ (m[w] + m[a] @ m[b]) + np.exp(np.cos(m[table][: len(x)]))], (1, 2, 3))


def test_quantised_and_shared_weights_do_not_grow(kiln):
    m = Model([2, 64], "float16")
    quantised, scales, shared = m.constant(64, 64, dtype="int8"), m.constant(64), m.constant(64, 64)
    y = m("matmul", "x", m("multiply", m("cast", quantised, dtype="float16"), scales))
    m.save(kiln, m("multiply", m("matmul", m("matmul", y, shared), shared), scales))
    assert m.explain()["constant_bytes"] == sum(each.nbytes for each in m.weights.values())


def test_a_mask_of_indices_stays_where_attention_can_see_it(kiln):
    m = Model([32, 16])
    places = m("arange", stop=32)
    sees = m("greater_equal", m("reshape", places, shape=[32, 1]), places)
    scores = m("where", sees, m("matmul", "x", "x", transpose_b=True), "-inf")
    m.save(kiln, m("add", m("matmul", m("softmax", scores), "x"), m.constant(16)))
    assert "highest" in m.explain("--after", "fuse-attention")["ir"]


def test_a_filter_takes_the_layout_that_its_product_wants(on_device):
    m = Model([1, 16, 9, 9], "float16")
    w = m.constant(16, 16, 3, 3)
    m.save(on_device, m("conv", "x", w))
    assert "operand [16, 3, 3, 16] as f16[144, 48, 16, 1]" in m.explain("--after", "lay-out")["ir"]
    m.check(lambda x: [convolve(x, m[w], 1)], tolerance=2e-3)


@pytest.mark.parametrize("seed", range(4))
def test_random_chains_after_products(on_device, thorough, seed):
    """Scales and shifts along any axis, among views, whether or not they can be folded."""
    if seed > 1 and not thorough:
        pytest.skip("the other seeds are left to --thorough")
    m = Model(["n", 4, 4], seed=seed)
    functions = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply}
    functions["divide"] = np.divide

    def branch():
        w, on_left = m.constant(4, 4), m.random.random() < 0.3
        y = m("matmul", w, "x") if on_left else m("matmul", "x", w)
        steps = [lambda x: m[w] @ x if on_left else x @ m[w]]
        for op in m.random.choice([*functions, "transpose"], 4):
            if op == "transpose":
                y = m("transpose", y, axes=[0, 2, 1])
                steps.append(lambda y: y.transpose(0, 2, 1))
                continue
            c = m.constant(*[(4,), (4,), (4, 1), ()][m.random.integers(4)], low=0.5)
            order = -1 if op == "subtract" and m.random.random() < 0.3 else 1
            y = m(op, *[y, c][::order])
            steps.append(lambda y, f=functions[op], c=c, order=order: f(*[y, m[c]][::order]))
        return m("cumsum", y, axis=1), [*steps, lambda y: y.cumsum(1)]

    outputs, chains = zip(*(branch() for _ in range(6)), strict=True)
    m.save(on_device, *outputs)

    def through(steps, x):
        for step in steps:
            x = step(x)
        return x

    m.check(lambda x: [through(steps, x) for steps in chains])
