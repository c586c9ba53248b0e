"""The side-by-side benchmark's problems, made small: Kiln must compute what PyTorch and its
autograd do."""

import numpy as np
import pytest

import every_operator
from problems import describe

PROBLEMS = [
    request
    for request in every_operator.elementwise("float64", 1001)
    + every_operator.others("float64", 4, 6)
    if not request["op"].startswith(("random", "dropout"))
]


@pytest.mark.parametrize("problem", PROBLEMS, ids=describe)
def test_against_pytorch(runner, full, problem):
    if not full:
        pytest.skip("only --full needs PyTorch")
    torch = pytest.importorskip("torch")
    if problem["op"] == "nms":
        pytest.importorskip("torchvision")
    import peers

    torch.manual_seed(0)
    tensors = [peers.random_tensor(spec) for spec in problem["inputs"]]
    files = [{"file": str(runner.folder / f"{number}.npy")} for number in range(len(tensors))]
    for file, tensor in zip(files, tensors, strict=True):
        np.save(file["file"], tensor.numpy())
    attrs = {key: value for key, value in problem["attrs"].items() if key != "size"}
    reply = runner.reply(problem | {"inputs": files, "attrs": attrs})
    wanted = peers.call_for("eager", problem, tensors)()
    wanted = wanted if isinstance(wanted, tuple) else (wanted,)
    for found, expected in zip(reply["outputs"][: len(wanted)], wanted, strict=True):
        # Kiln's float16 replies have only the digits that tell one value from the next.
        values = np.array(found["data"], found["dtype"])
        assert values.dtype == expected.numpy().dtype
        np.testing.assert_allclose(values, expected.numpy().ravel(), rtol=1e-7, atol=1e-10)
