"""A user's function means the same whatever shares its kernel, and however its file was saved."""

import pytest

from harness.command import lines, require_compiler

DEFAULT = "#ifndef K\n#define K {}\n#endif\nfloat f(float x) {{ return x + K; }}"
GUARDED = "#ifndef F_H\n#define F_H\nfloat f(float x) {{ return x + {}; }}\n#endif"
HELPED = "float f(float x) {{ return x + step(); }}"
ADDS_1 = "float f(float x) { return x + 1; }"
ADDS_20 = "float f(float x) { return x + 20; }"


def alike(source):
    return source.format(1), source.format(20)


def before_a_default(source):
    return f"{source}\n{ADDS_1}", DEFAULT.format(20)


#: Alone, the first adds 1 and the second adds 20.
PAIRS = {
    "a default": alike(DEFAULT),
    "an include guard": alike(GUARDED),
    "a continued line": before_a_default("#def\\\nine \\\r\n K 1"),
    "comments in a directive": before_a_default("/* a */ # /* b\n */ define /* c */ K 1 // d"),
    "a digraph": before_a_default("%:define K 1"),
    "comments that are not": before_a_default(
        'constexpr char a = \'"\', b[] = "/*", c[] = R"x(" /* )")x";\n'
        "constexpr int d = 1'0; /* '\n // */\n#define K 1"
    ),
    "directives that are not": before_a_default("// #define and #undef or\n#define K 1"),
    "the names in the kernel": (
        "".join(f"#define {name} +\n" for name in ("a", "t0", "f32", "map", "kiln", "user1"))
        + ADDS_1,
        ADDS_20,
    ),
    "Kiln's macros": (
        "#undef KILN_INLINE\n#undef KILN_DEVICE\n#define KILN_DEVICE +\n" + ADDS_1,
        "KILN_DEVICE " + ADDS_20,
    ),
    "the dialect's macros": ("#ifndef __global__\n#define __global__\n#endif\n" + ADDS_1, ADDS_20),
    "a function that is a macro": alike(
        "float add(float x, float y) {{ return x + y; }}\n#define f(x) add(x, {})"
    ),
    "helpers": alike("float step() {{ return {}; }}\n" + HELPED),
    "using-directives": alike(
        "namespace own {{ float step() {{ return {}; }} }}\nusing namespace own;\n" + HELPED
    ),
    "helpers with C linkage": alike('extern "C" inline float step() {{ return {}; }}\n' + HELPED),
    "functions with C linkage": alike('extern "C" {{\nfloat f(float x) {{ return x + {}; }}\n}}'),
    "packing": (
        "#pragma pack(1)\n" + ADDS_1,
        "struct S { char a; int b[4]; };\nfloat f(float x) { return x + sizeof(S); }",
    ),
    "fast mathematics": (
        '#ifdef __clang__\n#pragma clang fp reassociate(on)\n#else\n#pragma GCC optimize("Ofast")\n'
        "#endif\n" + ADDS_1,
        "float f(float x) { return x + 20 + ((x + 1e30f) - 1e30f); }",
    ),
    "warnings as errors": (
        '#pragma GCC diagnostic error "-Wunused-variable"\n#pragma nv_diag_error 177\n' + ADDS_1,
        "float f(float x) { int unused; return x + 20; }",
    ),
}


def chain(*sources):
    steps = [
        {
            "op": "custom",
            "inputs": [f"x{i}"],
            "attrs": {"name": "f", "source": source},
            "outputs": [f"x{i + 1}"],
        }
        for i, source in enumerate(sources)
    ]
    return {"inputs": {"x0": [100.0, 200.0]}, "ops": steps}


@pytest.mark.parametrize("pair", PAIRS)
def test_one_source_does_not_reach_into_another(once, pair):
    reply = once.reply(chain(*PAIRS[pair]))
    assert "error" not in reply, reply
    assert (reply["outputs"][0]["data"], reply["stats"]["launches"]) == ([121, 221], 1)


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_nor_under_a_gpus_compiler(cold_kiln, target):
    """With no GPU to run on, a last source has the compiler confirm that no macro is left."""
    require_compiler(target)
    witness = "#if defined(K) || defined(F_H) || defined(f)\n#error\n#endif\n" + PAIRS["packing"][1]
    witness += "\nstatic_assert(sizeof(S) == 20);"
    requests = lines(chain(*pair, witness) for pair in PAIRS.values())
    outcome = cold_kiln("warm", "-", "--target", target, "--specialize", "exact", stdin=requests)
    assert (outcome.stderr, outcome.json["compiled"]) == ("", len(PAIRS))


def test_a_library_function_can_still_be_declared(kiln):
    source = 'extern "C" float cbrtf(float);\nfloat f(float x) { return cbrtf(x * x * x); }'
    assert kiln.run(chain(source)).data == pytest.approx([100, 200])


CLEAN = "#define STEP \\\n  3\n// A comment.\nfloat f(float x) { return x + STEP; }\n"


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r")],
    ids=["byte-order mark", "CRLF", "CR"],
)
def test_a_source_as_people_save_it_is_the_same_kernel(runner, saved):
    runner.reply(chain(CLEAN))
    reply = runner.reply(chain(saved))
    assert "error" not in reply, reply
    assert (reply["outputs"][0]["data"], reply["stats"]["compiled"]) == ([103, 203], 0)


def test_a_byte_order_mark_hides_no_include(runner):
    assert "includes the file" in runner.error(
        "custom", 1, name="f", source='\ufeff#include "/a.h"'
    )


@pytest.mark.parametrize("target", ["host", "sm_90", "gfx942"])
def test_a_function_may_use_the_dialect(kiln, target):
    require_compiler(target)
    source = """#include <cmath>
        #include <cstdint>
        #include <cuda_fp16.h>
        float f(float x) { return float(__float2half(std::sqrt(x))) + __popc(uint32_t(x)); }"""
    ops = [
        {
            "op": "custom",
            "inputs": ["x"],
            "attrs": {"name": "f", "source": source},
            "outputs": ["y"],
        },
        {"op": "sum", "inputs": ["y"], "outputs": ["z"]},
    ]
    request = {"inputs": {"x": [9.0, 49.0]}, "ops": ops}
    outcome = kiln("warm", "-", "--target", target, "--specialize", "exact", stdin=request)
    assert outcome.status == 0, outcome.stderr
    assert kiln.run(request, "--specialize", "exact").data == [3 + 2 + 7 + 3]
