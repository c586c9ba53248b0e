"""Sources as files, the options that people pass, and NVIDIA's own headers."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

from catalogue.own_operators import write_files
from harness.command import Kiln, require_compiler, system

TARGETS = ["host", "sm_90", "gfx942"]
PROJECT = {
    "src/k.cu": """#include <lib/outer.h>
        #include "../common/inner.h"
        #include "value.h"
        #if __has_include("later.h")
        #include "later.h"
        #endif
        #if 0
        #include "../../absent.h"
        #endif
        static_assert(BESIDE_SOURCE + BESIDE_HEADER + COMPUTED == 7, "");
        __global__ void k(int* x) { *x = Inner::value; }""",
    "src/value.h": "#define BESIDE_SOURCE 1\n#define NAME <ROOT/computed.h>\n#include NAME\n",
    "include/lib/outer.h": '#pragma once\n#define ROOT lib/WAY\n#include "value.h"\n',
    "include/lib/value.h": '#include "../../common/inner.h"\n#define BESIDE_HEADER 2\n',
    "include/lib/one/computed.h": "#define COMPUTED 4\n",
    "common/inner.h": "#pragma once\n#define WAY one\nstruct Inner { enum { value }; };\n",
    "k.json": json.dumps({"file": "src/k.cu", "include_dirs": ["include"], "kernels": ["k"]}),
}


def warm(kiln, target, source, env=None, *more, **record):
    require_compiler(target)
    record = {"source": source, "kernels": ["k"]} | record
    return kiln("warm", "-", "--target", target, *more, stdin=record, env=env)


@pytest.mark.parametrize("target", TARGETS)
def test_an_edit_is_a_miss_and_a_move_is_a_hit(cold_kiln, target):
    require_compiler(target)
    folder = cold_kiln.folder / "one"

    def compiles():
        outcome = cold_kiln("warm", folder / "k.json", "--target", target)
        assert outcome.status == 0, outcome.stderr
        return outcome.json["compiled"]

    write_files(folder, PROJECT)
    assert compiles() == 1
    folder = shutil.move(folder, cold_kiln.folder / "another place")
    write_files(folder, {"include/lib/unread.h": "nonsense"})
    assert compiles() == 0
    for name in ("common/inner.h", "include/lib/one/computed.h", "src/later.h"):
        write_files(folder, {name: PROJECT.get(name, "") + "// Edited.\n"})
        assert (compiles(), compiles()) == (1, 0)


@pytest.mark.parametrize("target", TARGETS)
def test_an_error_points_at_the_users_file_and_line(cold_kiln, target):
    require_compiler(target)
    files = {
        "k.cu": '#include "lib/bad.h"\n\n__global__ void k() { wrong_here; }\n',
        "lib/bad.h": "#include <stdint.h>\n__device__ int x = wrong_there;\n",
    }
    write_files(cold_kiln.folder, files)
    record = {"file": "k.cu", "kernels": ["k"], "options": ["-DA=1", "-DB=2"]}
    log = cold_kiln("warm", "-", "--target", target, stdin=record).stderr.replace("(", ":")
    assert ("\nk.cu:3" in log, "\nlib/bad.h:2" in log) == (True, True), log


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "options",
    [
        "--use_fast_math -lineinfo --maxrregcount=32 -std=c++20 -O3 -w",
        "-use_fast_math --generate-line-info --maxrregcount 40 --std c++11 -Xptxas -O2 -rdc=true",
        "--fmad=false --ftz=true --prec-div=false --prec-sqrt=true --expt-relaxed-constexpr -G",
        "-ffast-math -g -munsafe-fp-atomics --extra-device-vectorization --restrict",
    ],
)
def test_options_that_people_pass(kiln, target, options):
    standard = 202002 if "c++20" in options else 201703
    source = f"""static_assert(__cplusplus == {standard}, "");
        __global__ void k(float* x) {{ *x = expf(*x) / x[1]; }}"""
    outcome = warm(kiln, target, source, options=options.split())
    assert (outcome.status, outcome.stderr) == (0, "")


@pytest.mark.parametrize("target", TARGETS)
def test_short_macros_collide_with_no_prelude(kiln, target):
    names = "A B N U V To From a b i n value block lane mask address arguments count".split()
    source = """#include <kiln/platform.h>
        #ifdef GONE
        #error
        #endif
        static_assert(TWICE(N) == 6 && FLAG == 1, "");
        T half_of(T given) { return given / 2; }
        __global__ void k(T* out) { out[threadIdx.x] = half_of(kiln::shuffle(out[0], value)); }"""
    options = [
        "-DT=float",
        "-D",
        "FLAG",
        "-DTWICE(q)=(2*(q))",
        "-DGONE",
        "-UGONE",
    ]
    outcome = warm(kiln, target, source, options=options + [f"-D{name}=3" for name in names])
    assert (outcome.status, outcome.stderr) == (0, "")


@pytest.mark.parametrize(
    ("target", "header", "advice"),
    [
        ("host", "cub/cub.cuh", "only NVIDIA's targets have it"),
        ("gfx942", "mma.h", "only NVIDIA's targets have it"),
        ("sm_90", "cub/cub.cuh", "PyPI's nvidia-cuda-cccl"),
        ("sm_90", "mma.h", "conda-forge's cuda-cudart-dev"),
        ("sm_90", "cute/tensor.hpp", "PyPI's nvidia-cutlass"),
    ],
)
def test_a_missing_header_of_nvidias_says_how_to_get_it(kiln, target, header, advice):
    env = {"KILN_CUDA_INCLUDE_PATH": kiln.folder}
    outcome = warm(kiln, target, f"#include <{header}>\n__global__ void k() {{}}", env)
    assert (outcome.status, advice in outcome.stderr) == (1, True), outcome.stderr
    guarded = f"#if 0\n#include <{header}>\n#endif\n__global__ void k() {{}}"
    assert warm(kiln, target, guarded, env).status == 0


#: Stands in for an installation of NVIDIA's headers.
INSTALLED = {
    "cub/first.cuh": '#include "detail/second.cuh"\n',
    "cub/detail/second.cuh": '#include "third.cuh"\n#include <thrust/system.h>\n',
    "cub/detail/third.cuh": "#include <cuda_fp16.h>\n",
    "thrust/system.h": "#define ROOT thrust/one\n#define NAME <ROOT/tag.h>\n#include NAME\n",
    "thrust/one/tag.h": "#define TAG 1\n",
    "cuda_fp16.h": "#define INSTALLED_HALF 1\n",
    "cuda/std/version": "",
}
USES_INSTALLED = (
    "#include <cub/first.cuh>\n__global__ void k(int* x) { *x = TAG + INSTALLED_HALF; }"
)


def test_the_key_covers_installed_headers_and_a_bundle_needs_none(cold_kiln, tmp_path):
    folder = tmp_path / "toolkit"

    def compiles(*more):
        outcome = warm(
            cold_kiln, "sm_90", USES_INSTALLED, {"KILN_CUDA_INCLUDE_PATH": folder}, *more
        )
        assert outcome.status == 0, outcome.stderr
        return outcome.json["compiled"]

    write_files(folder, INSTALLED)
    assert compiles() == 1
    folder = shutil.move(folder, tmp_path / "moved")
    assert compiles() == 0
    for name in ("cub/detail/third.cuh", "thrust/one/tag.h", "cuda_fp16.h"):
        write_files(folder, {name: INSTALLED[name] + "// Edited.\n"})
        assert (compiles(), compiles("--bundle", "k.bundle")) == (1, 0)

    shutil.rmtree(folder)
    env = {"KILN_CUDA_INCLUDE_PATH": folder, "KILN_NVRTC_LIBRARY": "/absent"}
    record = {"source": USES_INSTALLED, "kernels": ["k"]}
    options = ("--json", "--target", "sm_90", "--bundle", "k.bundle")
    [report] = Kiln(tmp_path, tmp_path / "empty")(
        "explain", "-", *options, stdin=record, env=env
    ).json
    assert report["kernels"][0]["found_in"] == "bundle"


@pytest.mark.parametrize(
    ("variable", "root", "below"),
    [
        ("CUDA_HOME", "toolkit", "include"),
        ("CONDA_PREFIX", "environment", "targets/x86_64-linux/include"),
        ("CUTLASS_PATH", "checkout", "include"),
    ],
)
def test_where_cutlass_is_looked_for(cold_kiln, variable, root, below):
    write_files(cold_kiln.folder / root / below, {"cutlass/cutlass.h": "#define FOUND 1\n"})
    source = "#include <cutlass/cutlass.h>\n__global__ void k(int* x) { *x = FOUND; }"
    outcome = warm(cold_kiln, "sm_90", source, {variable: cold_kiln.folder / root})
    assert outcome.status == 0, outcome.stderr


def test_pips_headers_go_with_pips_nvrtc(cold_kiln):
    require_compiler("sm_90")
    nvrtc = Path(
        next(each for each in system()["compilers"] if each["backend"] == "cuda")["location"]
    )
    packages = cold_kiln.folder / "site-packages" / "nvidia"
    (packages / "cuda_nvrtc/lib").mkdir(parents=True)
    for library in nvrtc.parent.glob("libnvrtc*.so*"):
        if library.name == nvrtc.name or "builtins" in library.name:
            shutil.copy(library, packages / "cuda_nvrtc/lib")
    files = {
        "cuda_runtime/include/cuda_fp16.hpp": "",
        "cuda_runtime/include/mma.h": "#define A 1\n",
    }
    write_files(packages, files)
    source = "#include <mma.h>\n__global__ void k(int* x) { *x = A; }"
    outcome = warm(cold_kiln, "sm_90", source, {"KILN_NVRTC_LIBRARY": packages / "cuda_nvrtc/lib"})
    assert outcome.status == 0, outcome.stderr


def test_a_note_on_installed_headers_hides_no_change(cold_kiln):
    first, second = cold_kiln.folder / "first", cold_kiln.folder / "second"
    env = {"KILN_CUDA_INCLUDE_PATH": f"{first}:{second}"}
    changes = [
        (second / "thrust/one/tag.h", "#define TAG 2\n"),
        (second / "thrust/one/added.h", ""),
        (first / "cuda_fp16.h", "#define INSTALLED_HALF 2\n"),
    ]
    write_files(second, INSTALLED)
    first.mkdir()
    for path, text in changes:
        time.sleep(3)  # Only files that have settled get a note.
        assert warm(cold_kiln, "sm_90", USES_INSTALLED, env).status == 0
        assert "note on headers" in cold_kiln("cache", "list").stdout
        assert warm(cold_kiln, "sm_90", USES_INSTALLED, env).json["cached"] == 1
        path.write_text(text)
        os.utime(path, (0, 0))
        assert warm(cold_kiln, "sm_90", USES_INSTALLED, env).json["compiled"] == 1


@pytest.mark.parametrize(
    "own",
    [
        "struct float3 { float x, y, z; };",
        "struct dim3 { int x; };\nstruct uint3 { int x; };",
        "template <class T> T __ldg(const T* from) { return *from; }",
        "float y0, clock;",
    ],
)
def test_a_source_may_have_its_own_stand_ins_for_the_host(kiln, own):
    assert warm(kiln, "host", own + "\n__global__ void k(int* x) { *x = threadIdx.x; }").status == 0


def test_a_sources_own_redefinition_is_all_that_is_reported(kiln):
    source = "struct A {};\nstruct A {};\n__global__ void k(int* x) { *x = __popc(*x); }"
    log = warm(kiln, "host", source).stderr
    assert ("redefinition" in log, "__popc" in log) == (True, False), log
