"""What attention takes around it in a graph, and which kernels serve its ranges and its records."""

import functools
import math
import resource

import pytest

import networks
from harness.tunables import explain
from networks import Builder
from networks.language import rotate

BATCH, TOKENS, HEADS, KEY_HEADS, D = 2, 512, 8, 2, 64


def block(rotary, spelled):
    """From a packed projection to the output projection."""
    g = Builder("bfloat16")
    counts = [HEADS, KEY_HEADS, KEY_HEADS]
    packed = g.linear(g.input([BATCH, TOKENS, 512]), 512, sum(counts) * D)
    parts = g.several(3, "split", packed, axis=-1, sizes=[count * D for count in counts])
    q, k, v = (
        g("transpose", g("reshape", part, shape=[BATCH, TOKENS, -1, D]), axes=[0, 2, 1, 3])
        for part in parts
    )
    if rotary:
        cos, sin = (g.input([TOKENS, D if rotary == "rotate_half" else D // 2]) for _ in "cs")
        q, k = (rotate(g, x, cos, sin, rotary, [BATCH, -1, TOKENS, D]) for x in (q, k))
    if spelled:
        q = g("reshape", q, shape=[BATCH, KEY_HEADS, -1, TOKENS, D])
        k, v = (g("expand_dims", x, axes=[2]) for x in (k, v))
        mixed = g("matmul", g("softmax", g("matmul", q, k, transpose_b=True)), v)
        mixed = g("reshape", mixed, shape=[BATCH, HEADS, TOKENS, D])
    else:
        mixed = g("attention", q, k, v, causal=True)
    mixed = g("reshape", g("transpose", mixed, axes=[0, 2, 1, 3]), shape=[BATCH, TOKENS, -1])
    return g.request([g.linear(mixed, HEADS * D, 512)])


@pytest.mark.parametrize("spelled", [False, True], ids=["operator", "spelled"])
@pytest.mark.parametrize("rotary", [None, *networks.ROTARY_SPELLINGS])
def test_nothing_is_copied_between_the_projections(kiln, rotary, spelled):
    (plan,) = explain(kiln, [block(rotary, spelled)], "sm_90")
    names = [kernel["name"] for kernel in plan["kernels"] if "merge" not in kernel["name"]]
    families = [name.split("_")[1] for name in names]
    assert families == ["contract", *["map"] * (2 if rotary else 0), "attention", "contract"]
    assert not any("copy" in name for name in names)


def test_repeated_key_heads_are_not_copied(kiln):
    g = Builder("bfloat16")
    shape = [BATCH, KEY_HEADS, HEADS // KEY_HEADS, TOKENS, D]

    def repeated():
        spread = g("broadcast_to", g.input([BATCH, KEY_HEADS, 1, TOKENS, D]), shape=shape)
        return g("reshape", spread, shape=[BATCH, HEADS, TOKENS, D])

    y = g("attention", g.input([BATCH, HEADS, TOKENS, D]), repeated(), repeated())
    report = kiln("explain", "-", "--target", "sm_90", "--json", stdin=g.request([y])).json
    assert {each["name"].split("_")[1] for each in report[0]["kernels"]} == {"attention"}


def test_a_step_of_decoding_copies_no_cache(kiln):
    g = Builder("bfloat16")
    slots, position = 4096, g.indices([1], 4096)
    caches = [g.input([BATCH, KEY_HEADS, slots, D]) for _ in "kv"]
    k, v = written = [
        g("update_slice", cache, g.input([BATCH, KEY_HEADS, 1, D]), position, axis=2)
        for cache in caches
    ]
    scores = g("matmul", g.input([BATCH, KEY_HEADS, 4, D]), k, transpose_b=True)
    seen = g("less_equal", g("arange", stop=slots), position)
    request = g.request([g("matmul", g("softmax", g("where", seen, scores, -math.inf)), v)])
    request["outputs"] += [{"name": x, "in_place": y} for x, y in zip(written, caches, strict=True)]
    (plan,) = explain(kiln, [request], "sm_90")
    assert any("attention" in kernel["name"] for kernel in plan["kernels"])
    assert plan["workspace_bytes"] < BATCH * KEY_HEADS * slots * D


def causal(n, layers=1):
    """All of its layers share one mask."""
    g = Builder("float16")
    x, key = g.input([2, n, 16]), g("arange", stop=n)
    mask = g("where", g("greater", key, g("expand_dims", key, axes=[1])), -math.inf, 0.0)
    for _ in range(layers):
        scores = g("add", g("divide", g("matmul", x, x, transpose_b=True), 4), mask)
        x = g("matmul", g("cast", g("softmax", scores), dtype="float16"), x)
    return g.request([x])


def test_a_record_warms_the_kernel_that_its_constants_chose(kiln):
    recorded = kiln.run(causal(20), "--specialize", "dynamic", "--record", "r.jsonl")
    assert kiln("warm", "r.jsonl", "--bundle", "b").status == 0
    replayed = kiln.run(causal(20), "--bundle", "b", "--no-compile", "--cache-dir", "")
    assert replayed.data == recorded.data
    assert replayed.stderr == ""  # The kernel for any constants would have warned.


def test_a_range_of_lengths_shares_its_kernels(kiln):
    request = causal("n") | {"lengths": {"n": [2, 700]}}
    outcome = kiln("explain", "-", "--json", "--target", "sm_90", stdin=request)
    kernels = {each["source"]: each["name"] for plan in outcome.json for each in plan["kernels"]}
    assert all("attention" in name for name in kernels.values())
    assert len(kernels) <= 24


def test_a_thousand_layers_are_fused_on_a_small_stack(kiln):
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_STACK, (512 << 10,) * 2)
    options = "--after", "fuse-attention", "--target", "sm_90"
    outcome = kiln("explain", "-", *options, stdin=causal(64, 1000), preexec_fn=limit)
    assert outcome.stdout.count("highest") == 1000
