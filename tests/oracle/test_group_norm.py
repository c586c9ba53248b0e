import numpy as np
import pytest

from catalogue import group_norms, layouts
from catalogue.group_norms import group_norm
from harness import dtypes
from harness.cases import Case, Expected, Laid
from harness.tunables import explain


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_operators(runner, full, dtype):
    if not full and dtype.name != ("int8" if runner.device == "host64" else "float64"):
        pytest.skip("one dtype for each wave size is enough without --full")
    runner.check_many(group_norms.cases(dtype))


def test_random_shapes_and_layouts(runner, full):
    for seed in range(runner.device == "host64", 120 if full else 4, 2):
        rng = np.random.default_rng(seed)
        count, run = int(rng.choice([1, 3, 4, 8, 32])), int(rng.choice([1, 2, 3, 4, 10, 16, 30]))
        layout = "nchw" if seed % 3 == 2 else "nhwc"
        shape = [
            int(rng.integers(1, 4)),
            *rng.integers(9, 40, rng.choice([0, 1, 2, 2, 2])).tolist(),
        ]
        shape.insert(1 if layout == "nchw" else len(shape), count * run)
        x = dtypes.random(rng, dtypes.FLOATS[rng.integers(4)], shape)
        laid = Laid(x, layouts.random_layout(rng, x) if seed % 5 == 3 else {})
        affine = dtypes.random(rng, x.dtype, (int(rng.integers(3)), count * run))
        runner.check([group_norm(laid, count, layout, *affine)])


def test_empty_images(runner):
    images = [np.zeros(shape, np.float32) for shape in [(0, 4, 3), (2, 0, 3), (2, 4, 0)]]
    runner.check([Case("group_norm", [x], [Expected(x, x.dtype)], {"groups": 2}) for x in images])


@pytest.mark.parametrize(
    ("layout", "shape"), [("nchw", [2, 512, 128, 128]), ("nhwc", [2, 64, 64, 320])]
)
def test_a_cluster_holds_what_a_block_cannot(kiln, layout, shape):
    request = {
        "inputs": {"x": {"dtype": "f16", "shape": shape}},
        "ops": [
            {
                "op": "group_norm",
                "inputs": ["x"],
                "attrs": {"groups": 32, "layout": layout},
                "outputs": ["n"],
            },
            {"op": "silu", "inputs": ["n"], "outputs": ["y"]},
        ],
    }
    ((kernel,),) = (plan["kernels"] for plan in explain(kiln, [request], "sm_90"))
    assert "Clustered<" in kernel["source"]


def test_refusals(runner):
    x = [[1.0, 2.0, 3.0]]
    assert "3 channels do not divide into 2 groups" in runner.error("group_norm", x, groups=2)
    assert "into 0 groups" in runner.error("group_norm", x, groups=0)
    assert "the weight must have the shape [3]" in runner.error("group_norm", x, [1], groups=1)
    assert "a batch and channels" in runner.error("group_norm", x[0], groups=1)
