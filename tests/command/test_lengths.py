"""Named lengths in requests: one warmed range serves every length, and no bit changes."""

import pytest

from catalogue.tiny_networks import transformer
from harness.command import lines
from networks import Builder

ROWS = {"dtype": "f32", "shape": ["n", 3], "random": {"seed": 1}}
ABS = {"op": "abs", "inputs": [ROWS]}


def softmax(n):
    """Both the number of rows and their length vary."""
    g = Builder("float32")
    return g.request([g("softmax", g.input([n, 24])), g("softmax", g.input([3, n]))])


def block(n):
    return transformer(layers=1, tokens=n, context=64)


def attributes(n):
    g = Builder("int32")
    table = g.input([64, 6], -99, 99)
    head, tail = g("slice", table, starts=[0], ends=[n]), g("slice", table, starts=[n], ends=[64])
    row = g("broadcast_to", g.input([6], -99, 99), shape=[n, 6])
    fill = g("full", shape=[n, 1], dtype="int32", value=7)
    y = g("reshape", g("add_n", head, row, fill), shape=[2, n, 3])
    return g.request([y, tail, g("arange", stop=n)])


def two_lengths(m, k):
    g = Builder("float16")
    return g.request([g("matmul", g.input([m, k]), g.input([k, 8]))])


def at(request, **lengths):
    return request | {"lengths": lengths}


def outputs(kiln, requests, *arguments):
    outcome = kiln.run(lines(requests), "--lines", *arguments)
    assert outcome.status == 0, outcome.stderr
    return [reply["outputs"] for reply in outcome.replies]


def test_a_name_stands_for_an_extent(kiln):
    x = {"dtype": "i32", "shape": ["n", "m"], "data": [1, 2, 3, 4, 5, 6]}
    (y,) = outputs(kiln, [at({"op": "sum", "inputs": [x], "attrs": {"axes": [1]}}, n=3, m=2)])[0]
    assert (y["shape"], y["data"]) == ([3], [3, 7, 11])


def test_a_name_stands_for_a_position(kiln):
    request = {"op": "slice", "inputs": [[5, 6, 7, 8]], "attrs": {"starts": ["a"], "ends": ["b"]}}
    assert kiln.run(at(request, a=1, b=3)).data == [6, 7]


@pytest.mark.parametrize("make", [softmax, attributes])
def test_a_value_gives_the_bits_of_the_plain_request(kiln, make):
    lengths = [0, 1, 5, 64]
    named = outputs(kiln, [at(make("n"), n=n) for n in lengths])
    assert named == outputs(kiln, map(make, lengths))


def warm(kiln, request):
    """Returns the options that run from the bundle alone."""
    outcome = kiln("warm", "-", "--bundle", "range.bundle", stdin=request)
    assert outcome.status == 0, outcome.stderr
    assert outcome.json["failed"] == 0
    return "--bundle", "range.bundle", "--no-compile", "--cache-dir", "empty"


@pytest.mark.parametrize(
    ("make", "first", "last"), [(softmax, 1, 300), (attributes, 1, 64), (block, 1, 20)]
)
def test_a_warmed_range_serves_every_length_in_it(kiln, make, first, last):
    alone = warm(kiln, at(make("n"), n=[first, last]))
    lengths = range(first, last + 1)
    named = outputs(kiln, [at(make("n"), n=n) for n in lengths], *alone)
    plain = outputs(kiln, map(make, lengths), "--specialize", "dynamic")
    assert [n for n, a, b in zip(lengths, named, plain, strict=True) if a != b] == []


def test_two_ranges_serve_every_pair(kiln):
    alone = warm(kiln, at(two_lengths("m", "k"), m=[2, 5], k=[7, 9]))
    pairs = [(m, k) for m in range(2, 6) for k in range(7, 10)]
    named = outputs(kiln, [at(two_lengths("m", "k"), m=m, k=k) for m, k in pairs], *alone)
    assert named == outputs(kiln, [two_lengths(*pair) for pair in pairs], "--specialize", "dynamic")


def test_an_expression_of_a_range_and_a_value_is_warmed(kiln):
    def request(n):
        x = {"dtype": "i32", "shape": ["n * k"], "random": {"seed": 1, "low": 7, "high": 8}}
        return at({"op": "pad", "inputs": [x], "attrs": {"pads": [0, "n - 1"]}}, n=n, k=2)

    alone = warm(kiln, request([1, 4]))
    for n, (y,) in enumerate(outputs(kiln, [request(n) for n in (1, 2, 3, 4)], *alone), 1):
        assert y["data"] == [7] * 2 * n + [0] * (n - 1)


def test_a_range_takes_a_bounded_number_of_kernels(kiln):
    request = {"op": "softmax", "inputs": [{"dtype": "bf16", "shape": ["n", 4096]}]}
    outcome = kiln("explain", "-", "--json", "--target", "sm_90", stdin=at(request, n=[1, 8192]))
    assert outcome.status == 0, outcome.stderr
    sources = {kernel["source"] for report in outcome.json for kernel in report["kernels"]}
    assert 1 <= len(sources) <= 28  # Two for each power of two.


def refusal(outcome):
    assert outcome.status == 2, outcome.stderr
    assert outcome.stderr.strip()
    return outcome.stderr


@pytest.mark.parametrize("command", ["run", "explain", "warm"])
@pytest.mark.parametrize(
    "request_",
    [
        {"op": "abs", "inputs": [ROWS | {"shape": ["tokns", 3]}]},
        {"op": "reshape", "inputs": [ROWS | {"shape": [4, 3]}], "attrs": {"shape": ["tokns", 3]}},
    ],
    ids=["shape", "attribute"],
)
def test_an_unknown_name_is_refused_with_the_nearest(kiln, command, request_):
    message = refusal(kiln(command, "-", stdin=at(request_, tokens=4)))
    assert "tokns" in message
    assert "tokens" in message


def test_a_name_needs_lengths(kiln):
    assert "inputs[0].shape" in refusal(kiln.run(ABS))


def test_a_range_cannot_be_run(kiln):
    message = refusal(kiln.run(at(ABS, n=[1, 8])))
    assert "lengths" in message
    assert "range" in message


@pytest.mark.parametrize("command", ["explain", "warm"])
@pytest.mark.parametrize("bad", [[8, 1], [-1, 8], [-8, -1], -1, [], [1, 2, 3], 1.5, "m"], ids=str)
def test_a_bad_length_is_refused_with_its_place(kiln, command, bad):
    assert "lengths.n" in refusal(kiln(command, "-", stdin=at(ABS, n=bad)))


@pytest.mark.parametrize(
    "data", [[1, 2, 3, 4, 5, 6], [[1, 2, 3], [4, 5, 6]]], ids=["flat", "nested"]
)
def test_data_must_match_the_length(kiln, data):
    request = {"op": "abs", "inputs": [{"shape": ["n", 3], "data": data}]}
    assert kiln.run(at(request, n=2)).data == [1, 2, 3, 4, 5, 6]
    assert "inputs[0]" in refusal(kiln.run(at(request, n=3)))


def test_a_range_in_which_shapes_disagree_is_refused(kiln):
    request = {"op": "add", "inputs": [ROWS, ROWS | {"shape": [4, 3]}]}
    assert "broadcast" in refusal(kiln("warm", "-", stdin=at(request, n=[4, 6])))
