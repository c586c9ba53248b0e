"""Bad input gets status 2 and a message that names the cause, and changes no file."""

import io
import resource

import numpy as np
import pytest


def copy(tensor, **more):
    return {"op": "copy", "inputs": [tensor]} | more


def refusal(outcome, kind="invalid_argument"):
    assert (outcome.status, outcome.json["error"]["kind"]) == (2, kind)
    assert outcome.json["error"]["message"] in outcome.stderr
    return outcome.json["error"]["message"]


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ("", "empty"),
        ('{"op": "add",\n "inputs": [1 2]}', "line 2"),
        ('{"op": "add", "op": "sub"}', "'op' is repeated"),
        ('{"op": "copy"}'.encode("utf-16"), "UTF-16"),
        (b'{"op": "\xe9"}', "UTF-8"),
        ([], "expected an object"),
        ({"op": "substract"}, "did you mean 'subtract'"),
        ({"op": "add", "input": []}, "did you mean 'inputs'"),
        ({"op": "add", "inputs": [1]}, "was given 1"),
        ({"op": "add", "inputs": [[1, 2], [1, 2, 3]]}, "[2] and [3] do not broadcast"),
        ({"op": "elu", "inputs": [1], "attrs": {"alfa": 1}}, "did you mean 'alpha'"),
        ({"op": "elu", "inputs": [1], "attrs": {"alpha": "1); exit(1"}}, "must be a number"),
        ({"op": "logit", "inputs": [1], "attrs": {"eps": 0.5}}, "0 < eps < 0.5"),
        ({"op": "threshold", "inputs": [1]}, "needs the attribute"),
        (
            {"op": "transpose", "inputs": [[[1]]], "attrs": {"axes": [0, 2]}},
            "axis 2 is out of range",
        ),
        (copy({"dtype": "flaot32", "data": [1]}), "inputs[0].dtype: unknown dtype"),
        (copy({"dtype": "int8", "data": [1, 300]}), "value 1 is 300"),
        (copy({"dtype": "int8", "data": [1.5]}), "int8 does not hold"),
        (copy({"shape": [3], "data": [1, 2]}), "it has 2 values"),
        (copy({"data": [[1, 2], [3]]}), "inputs[0].data[1]"),
        (copy({"data": [1, "two"]}), "inputs[0].data[1]: expected a number"),
        (copy({"dtype": "f32", "shape": [-1], "random": {}}), "negative extent"),
        (copy({"dtype": "f32", "shape": [1]}), "one of data, file and random"),
        (copy({"data": [1], "random": {}}), "only one of"),
        (copy({"file": "absent.npy"}), "No such file"),
        (copy([1, 2], outputs=[{"strides": [0]}]), "may overlap"),
        (copy([1.5], outputs=[{"dtype": "int32"}]), "the result is float32"),
        ({"ops": [{"op": "abs", "inputs": ["y"], "outputs": ["y"]}]}, "unknown value 'y'"),
    ],
)
def test_a_bad_request(kiln, request_, cause):
    assert cause in refusal(kiln.run(request_))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: " " * (64 << 20) + "{}", "bytes"),
        (lambda: "[" * 1000000, "nested"),
        (lambda: copy({"shape": [1] * 9, "data": [1]}), "rank 9"),
        (lambda: copy({"shape": [2**40, 2**40], "random": {}}), "bytes for a tensor"),
        (lambda: copy({"shape": [3], "strides": [2**62], "random": {}}), "bytes for a tensor"),
        (lambda: copy({"shape": [2**37], "random": {}}), "the request's tensors take"),
        (lambda: copy({"shape": [2**25], "random": {}}), "give the outputs a file"),
        (lambda: {"op": "add_n", "inputs": [1] * 2000}, "2000 inputs"),
    ],
)
def test_a_request_past_a_limit(kiln, make, cause):
    assert cause in refusal(kiln.run(make()), "limit")


def test_a_result_past_the_limit_from_inputs_within_it(kiln):
    request = {
        "op": "lengths_pad",
        "inputs": [{"dtype": "int32", "shape": [6, 2**32, 5]}, {"dtype": "uint8", "shape": [1]}],
        "attrs": {"length": 2**31},
    }
    outcome = kiln("explain", "-", "--json", stdin=request)
    assert outcome.status == 2
    assert "int32 [2147483648, 4294967296, 5] is past the limit" in outcome.stderr


def saved(array, save=np.save):
    buffer = io.BytesIO()
    save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a .npy file"),
        (saved(np.zeros(4))[:-1], "31 bytes of elements"),
        (saved(np.zeros(4))[:40], "cut short"),
        (saved(np.zeros(4, complex)), "no dtype for its elements"),
        (saved(np.zeros(4, [("a", int)])), "records"),
        (saved(np.zeros(4), np.savez), "zip archive"),
    ],
    ids=range(6),
)
def test_a_bad_npy_file(kiln, content, cause):
    (kiln.folder / "x.npy").write_bytes(content)
    message = refusal(kiln.run(copy({"file": "x.npy"})))
    assert "x.npy" in message
    assert cause in message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "subcommand"),
        (["run"], "FILE"),
        (["run", "absent.json"], "absent.json"),
        (["run", "."], "directory"),
        (["run", "-", "--device", "gpu"], "unknown device 'gpu'"),
        (["run", "-", "--specialize", "fast"], "auto, exact, dynamic"),
        (["ops", "gleu"], "did you mean"),
        (["bench", "--only", "add"], "add_f32"),
    ],
)
def test_bad_usage(kiln, arguments, cause):
    assert cause in refusal(kiln(*arguments))


def test_a_failure_leaves_the_outputs_as_they_were(kiln):
    (kiln.folder / "small.npy").write_text("precious")
    request = {
        "inputs": {"a": [1.0], "b": {"shape": [1 << 20], "random": {}}},
        "ops": [{"op": "abs", "inputs": [name], "outputs": [name + "2"]} for name in "ab"],
        "outputs": [{"name": "a2", "file": "small.npy"}, {"name": "b2", "file": "large.npy"}],
    }
    outcome = kiln.run(
        request, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))
    )
    assert (outcome.status, outcome.json["error"]["kind"]) == (1, "io")
    assert [path.name for path in kiln.folder.iterdir()] == ["small.npy"]
    assert (kiln.folder / "small.npy").read_text() == "precious"
