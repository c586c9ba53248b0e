"""What AMD's disassembly shows of the kernels other than products. None needs a GPU."""

import functools
import re

import pytest

from catalogue import everything
from harness.disassembly import TARGETS, WAIT_FOR_LOAD, command, count, listings

#: One of each wave size.
MAIN_TARGETS = ["gfx942", "gfx1100"]

#: Access to scratch, which gfx90a makes through a buffer, and spills to AGPRs or to a VGPR's lanes.
SPILL = r"scratch_\w+|buffer_(?:load|store)\w+|v_accvgpr_write\w+|v_writelane\w+"
WIDE_LOAD = r"global_load_(?:dwordx4|b128)"


def listing(target, op, dtype, shape, mode="exact", **attrs):
    request = {"op": op, "inputs": [{"dtype": dtype, "shape": shape}], "attrs": attrs}
    ((_, text),) = listings(target, [request], mode)
    return text


@functools.cache
def workloads():
    return {request["id"]: request for request in command("bench", "--list").replies}


@functools.cache
def workload(target, name):
    """A reference workload's first kernel."""
    return listings(target, [workloads()[name]])[0][1]


def users_of(pattern, kernels):
    assert kernels
    return [name for name, text in kernels if count(pattern, text) > 0]


def loads_before_a_wait(text):
    """For each run of wide loads that a wait ends, its length."""
    runs = [count(WIDE_LOAD, part) for part in re.split(WAIT_FOR_LOAD, text)]
    return [length for length in runs if length > 0]


@pytest.mark.parametrize("mode", ["exact", "dynamic"])
@pytest.mark.parametrize("target", TARGETS)
def test_the_reference_workloads_spill_no_register(target, mode, full):
    if mode == "dynamic" and target != "gfx942" and not full:
        pytest.skip("--full has the other targets' dynamic kernels")
    kernels = listings(target, workloads().values(), mode)
    assert users_of(SPILL, kernels) == []
    # Each of these would say that the compiler had lost track of an address space, or a lane.
    assert users_of("flat_|ds_bpermute", kernels) == []


@pytest.mark.parametrize("mode", ["exact", "dynamic"])
@pytest.mark.parametrize("target", TARGETS)
def test_no_kernel_path_uses_scratch(target, mode, full):
    if not full:
        pytest.skip("--full compiles every path for every target")
    kernels = listings(target, everything.path_requests(), mode)
    assert users_of("scratch_|buffer_store|flat_", kernels) == []


@pytest.mark.parametrize("target", TARGETS)
def test_a_use_of_scratch_is_seen(target):
    source = """__global__ void histogram(int* x) {
      int counts[999] = {};
      for (int i = 0; i < x[0]; ++i) ++counts[x[i]];
      x[threadIdx.x] = counts[x[threadIdx.x]];
    }"""
    kernels = listings(target, [{"version": 1, "kernels": ["histogram"], "source": source}])
    assert users_of(SPILL, kernels) == ["histogram"]


@pytest.mark.parametrize("target", TARGETS)
def test_an_odd_transpose_loads_whole_packs_and_uses_no_scratch(target):
    for text in (
        listing(target, "transpose", "int16", [301, 259], axes=[1, 0]),
        listing(target, "transpose", "int8", [3, 391, 157], "dynamic", axes=[0, 2, 1]),
    ):
        assert count(SPILL, text) == 0
        assert count(WIDE_LOAD, text) > 0


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_a_softmax_weight_is_one_instruction(target):
    text = workload(target, "softmax_4096_bf16")
    assert count("v_exp_f32", text) > 0
    # exp2f compares its argument with -126, to scale the results that would be subnormal.
    limit = "0xc2fc0000"
    assert limit in listing(target, "gelu", "f32", [4096])
    assert limit not in text


@pytest.mark.parametrize(
    ("target", "between_rows"),
    [("gfx942", ["row_bcast:15", "row_bcast:31"]), ("gfx1100", ["v_permlanex16"])],
)
def test_lanes_meet_by_dpp(target, between_rows):
    scan = listing(target, "cumsum", "float32", [64, 1024], axis=1)
    for text in (workload(target, "sum_all_f32"), scan):
        steps = [f"row_shr:{distance} " for distance in (1, 2, 4, 8)]
        assert [step for step in [*steps, *between_rows, "v_readlane"] if step not in text] == []
        assert count("ds_bpermute|ds_swizzle", text) == 0


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_loads_are_in_flight_together(target):
    for name, least in [("sum_all_f32", 4), ("nchw_to_nhwc_f16", 2), ("maximum_outer_f32", 2)]:
        assert min(loads_before_a_wait(workload(target, name))) >= least, name


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_a_pack_is_one_load(target):
    for name, packs in [("add_misaligned_f16", 2), ("concat_inner_f16", 1)]:
        text = workload(target, name)
        assert count("global_load", text) == count(WIDE_LOAD, text) == packs, name


def test_an_address_that_is_compared_stays_global():
    inputs = [{"dtype": "float32", "shape": [700, 8]}, {"dtype": "int64", "shape": [9]}]
    request = {"op": "sparse_lp_regularize", "inputs": inputs, "attrs": {"p": 2, "lambda": 0.1}}
    copies = [each for each in listings("gfx942", [request]) if "unless_in_place" in each[0]]
    assert users_of("flat_", copies) == []


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_padding_and_rounding_take_no_branch(target):
    # The one branch is for threads past the end.
    for name in ("max_pool_3x3s2_f16", "gelu_bf16"):
        assert count("s_cbranch", workload(target, name)) == 1, name


def test_a_kernel_with_llvms_fault_is_compiled_again_or_refused():
    fault = r"""asm volatile("s_and_saveexec_b64 s[8:9], vcc\n s_cbranch_execz 1f\n s_nop 7\n"
                             "1: v_mov_b32 v9, v8\n s_or_b64 exec, exec, s[8:9]");"""

    def request(condition):
        source = f"__global__ void k() {{\n#if {condition}\n{fault}\n#endif\n}}"
        return {"kernels": ["k"], "source": source}

    ((_, text),) = listings("gfx942", [request("!defined(__OPTIMIZE_SIZE__)")])
    assert count("s_cbranch_execz", text) == 0
    outcome = command("explain", "-", "--target", "gfx942", "--assembly", stdin=request("1"))
    assert (outcome.status, "hipRTC miscompiled the kernel" in outcome.stderr) == (1, True)
