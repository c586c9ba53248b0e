"""The side-by-side benchmark on the host, with small problems and no clock."""

import math
import types

import pytest

import every_operator
import problems
import report
from harness.command import operators
from problems import call, tensor

kiln = pytest.importorskip("kiln._native") and pytest.importorskip("kiln")

X = tensor("bfloat16", [40, 33])


@pytest.fixture
def comparison(library, torch):
    torch.manual_seed(0)
    timer = types.SimpleNamespace(copy_bandwidth=lambda: 1.0, microseconds=lambda call: 1.0)
    return library("compare").Comparison(timer, "host", ["eager"], operators())


@pytest.mark.parametrize(
    "problem",
    [
        call("softmax", X, axis=1),
        call("argmax", X, axis=0),
        call("tanh_backward", X, X),
        call("maximum_n_backward", X, *[tensor("bfloat16", [40, 33], low=1, high=1.1)] * 3),
        call("diagonal_fill", shape=[40, 3], dtype="float32", value=1),
        call("random_normal", shape=[300, 300], dtype="float32"),
        call("unique_consecutive", tensor("int32", [99], low=0, high=2), size=99),
    ],
    ids=problems.describe,
)
def test_a_wrong_result_gets_no_report(comparison, problem):
    assert comparison.row(problem)["wrong"] == []
    right = comparison.runtimes["dynamic"]

    def spoilt(*inputs, **attributes):
        results = right.call(*inputs, **attributes)
        first = results[0] if isinstance(results, tuple) else results
        first[: len(first) // 4] += 1
        return results

    comparison.runtimes["dynamic"] = types.SimpleNamespace(call=spoilt)
    row = comparison.row(problem)
    assert row["wrong"] == ["dynamic"]
    with pytest.raises(SystemExit, match="wrong"):
        report.page([row])


@pytest.mark.parametrize(
    ("found", "wanted", "agree"),
    [
        ([1.0001, math.inf, math.nan], [1.0, math.inf, math.nan], True),
        ([2.0, math.inf], [1.0, math.inf], False),
        ([1.0, -math.inf], [1.0, math.inf], False),
        ([1.0, math.nan], [1.0, 0.0], False),
        ([1.0, 0.0], [1.0, math.nan], False),
        ([1e30, 1e30], [1e30, 2e30], False),
        ([2**24 + 1], [2**24], False),
        ([1.0], [1.0, 1.0], False),
    ],
)
def test_the_check_of_a_result(library, torch, found, wanted, agree):
    assert library("verdict").agree(torch.tensor(found), torch.tensor(wanted)) == agree


def test_the_suite_of_operators_loses_no_problem(library, torch):
    peers = library("torch_operators").peers_of(operators())
    assert len(every_operator.large_problems(operators(), peers)) >= 428


def test_each_recipe_meets_a_problem(library, torch):
    recipes = library("recipes")
    met = {
        name
        for request in problems.dense_problems()
        + every_operator.sample_requests(operators(), "small", "float32")
        if request.get("op", "matmul") in ("matmul", "conv", "cumsum")
        for name, recipe in recipes.RECIPES.items()
        if recipe(
            request,
            [
                torch.empty(x["shape"], device="meta")
                for x in problems.steps_of(request)[0].values()
            ],
        )
    }
    assert met == recipes.RECIPES.keys() - {"cub"}  # That one needs a GPU.


def test_the_report_shows_the_strongest_peer_and_how_much_a_mean_covers():
    rows = [
        {"name": "a", "wrong": [], "floor": 1, "kiln": 2, "eager": 8, "epilogue": 1, "cupy": 4},
        {"name": "b", "wrong": ["eager"], "floor": 1, "kiln": 2, "eager": 2},
    ]
    page = report.page(rows)
    assert "| `a` | 1.0 | 2.0 | 8.0 | 4.0 | 1.0 | 2.00 |" in page
    assert "| `b` | 1.0 | 2.0 | 2.0* |  |  | 1.00 |" in page
    assert "| CuPy | 1 of 2 | 4.00 | 0.50 | 0 |" in page
    assert "| The strongest peer on each | 2 of 2 | 1.41 | 1.41 | 1 |" in page


def test_the_suite_of_layers_has_two_halves_with_none_in_common(library, torch):
    fitted, unseen = library("layer_suite").suite().values()
    assert len(fitted) == len(unseen) >= 100
    assert not fitted.keys() & unseen.keys()


def test_a_layers_request_is_its_formula(library, torch):
    kinds, layers = library("layer_kinds"), library("layers")
    strided = kinds.Convolution((9,), 6, 4, 3, 2)
    transposed = kinds.Convolution((3, 4), 8, 3, 4, 2, transposed=True)
    runtime = kiln.Runtime(device="host")
    for layer in [
        *(kinds.linear(5, 8, 16, then) for then in ("gelu", "gated", "backward")),
        strided.layer(2, "backward"),
        transposed.layer(1, "relu"),
    ]:
        tensors = library("peers").random_inputs(layer.request)
        assert layers.is_right(
            layer, tensors, layers.ours.plan_for(runtime, layer.request)(*tensors)
        )


@pytest.mark.parametrize("name", ["prefill", "decode"])
def test_the_suites_decoder_is_one_graph_that_kiln_takes(library, torch, name):
    if torch.cuda.is_available():
        pytest.skip("the benchmark itself shows this on a GPU")
    with torch.no_grad():
        function, inputs = library("model_suite").WORKLOADS[name](tiny=True)
        copies = [each.clone() for each in inputs]
        fast = torch.compile(function, backend="kiln", fullgraph=True, options={"fallback": False})
        torch.testing.assert_close(fast(*inputs), function(*copies), atol=0.05, rtol=0.05)
    assert torch.equal(inputs[-1], copies[-1])
