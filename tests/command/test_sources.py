"""A compile reads nothing that its key does not cover, and takes text as editors save it."""

import os
import shutil
from pathlib import Path

import pytest

from catalogue.small import ANSWER, CALL
from harness.command import require_compiler

TARGETS = ["host", "sm_90", "gfx942"]
BODY = "\n__global__ void k(int* x) { *x = VALUE; }\n"


@pytest.fixture
def header(tmp_path):
    """A file that no Source holds."""
    path = tmp_path / "out side" / "value.h"
    path.parent.mkdir()
    path.write_text("#define VALUE 1\n")
    return path


def warm(kiln, target, prelude, env=None, **more):
    require_compiler(target)
    record = {"source": prelude + BODY, "kernels": ["k"]} | more
    return kiln("warm", "-", "--target", target, stdin=record, env=env)


def custom(prelude=""):
    source = prelude + "\ntemplate <class T> T f(T x) { return x + VALUE; }"
    return {"op": "custom", "inputs": [[10]], "attrs": {"name": "f", "source": source}}


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    "prelude",
    [
        '#define NAME "FILE"\n#include NAME',
        "#define NAME <FILE>\n#include NAME",
        "#define TEXT(x) #x\n#include TEXT(FILE)",
        '#include_next "FILE"',
        '#import "FILE"',
        '%:include "FILE"',
        '#/* a\nb */include/**/"FILE"',
        '/**/ #include "FILE"',
        '#inc\\\r\nlude \\\n"FILE"',
        '\r#include "FILE"',
        '\ufeff#include "FILE"',
        '#if __has_include("FILE")\n#define VALUE 1\n#endif',
        '#define NAME "FILE"\n#if __has_include(NAME)\n#define VALUE 1\n#endif',
        '#define VALUE 1\nasm(".incbin \\"FILE\\"");',
    ],
)
def test_a_source_that_reaches_for_a_file_is_refused(cold_kiln, prelude):
    (cold_kiln.folder / "value.h").write_text("#define VALUE 1\n")
    prelude = prelude.replace("FILE", str(cold_kiln.folder / "value.h"))
    for outcome in (warm(cold_kiln, "host", prelude), cold_kiln.run(custom(prelude))):
        assert outcome.status == 2
        assert "Source::headers" in outcome.stderr or "cache key" in outcome.stderr


@pytest.mark.parametrize("target", TARGETS)
def test_an_option_cannot_name_the_file(cold_kiln, header, target):
    for prelude, option in (
        ("#include NAME", f'-DNAME="{header}"'),
        ("", f"-Wp,-include,{header}"),
    ):
        outcome = warm(cold_kiln, target, prelude, options=[option])
        assert (outcome.status, "file" in outcome.stderr) == (2, True)


@pytest.mark.parametrize("target", TARGETS)
def test_a_macro_can_name_one_of_the_sources_own_headers(cold_kiln, target):
    prelude = """#define HALF(x) ((x) /2) // #include "/not/this.h"
        #if __has_include(<absent.h>) || 1'0 < 0 /*
        #include "/nor/this.h" */
        #endif
        constexpr char text[] = R"(
        #include "/nor/this.h")";
        #include NAME"""
    more = {"headers": {"lib/own.h": "#define VALUE HALF(4)"}, "options": ['-DNAME="lib/own.h"']}
    for count in ("compiled", "cached"):
        outcome = warm(cold_kiln, target, prelude, **more)
        assert outcome.json[count] == 1, outcome.stderr


@pytest.mark.parametrize("variable", ["CPATH", "CPLUS_INCLUDE_PATH"])
@pytest.mark.parametrize("target", TARGETS)
def test_a_search_path_supplies_no_header(cold_kiln, header, target, variable):
    env = {variable: header.parent}
    outcome = warm(cold_kiln, target, "#include <value.h>", env)
    assert (outcome.json["failed"], "value.h" in outcome.stderr) == (1, True)
    assert warm(cold_kiln, target, "#define VALUE 1", env).json["compiled"] == 1


@pytest.mark.parametrize(
    ("flags", "prelude"), [("-include '{0}'", ""), ("-isystem '{0.parent}'", "#include <value.h>")]
)
def test_a_wrapper_supplies_no_header(cold_kiln, header, flags, prelude):
    wrapper = script(cold_kiln.folder / "wrapper", f'exec c++ {flags.format(header)} "$@"')
    outcome = cold_kiln.run(custom(prelude), env={"KILN_HOST_COMPILER": wrapper})
    assert (outcome.status, f"the compiler read {header}" in outcome.stderr) == (2, True)


def test_the_hosts_flags_supply_no_header(cold_kiln):
    (cold_kiln.folder / "value.h").write_text("#define VALUE 1\n")
    env = {"KILN_HOST_FLAGS": f"-I{cold_kiln.folder}"}
    assert "the compiler read" in cold_kiln.run(custom("#include <value.h>"), env=env).stderr


def test_a_file_of_flags_is_in_the_key(cold_kiln):
    cold_kiln.env["KILN_HOST_FLAGS"] = f"@{cold_kiln.folder}/flags"
    for value in (1, 2):
        (cold_kiln.folder / "flags").write_text(f"-DVALUE={value}")
        assert cold_kiln.run(custom()).data == [10 + value]


@pytest.mark.parametrize(
    "call", ["real/c++ in PATH", "{real}", '"$(dirname "$0")/../real/c++"', "${{REAL:-g++}}"]
)
def test_the_compiler_behind_a_wrapper_is_in_the_key(cold_kiln, call):
    real = cold_kiln.folder / "real" / "c++"
    wrapper = cold_kiln.folder / "bin" / "c++"
    env = {"KILN_HOST_COMPILER": wrapper, "REAL": real, "CCACHE_DIR": cold_kiln.folder / "ccache"}
    if not call.endswith("in PATH"):
        script(wrapper, f'exec {call.format(real=real)} "$@"')
    elif ccache := shutil.which("ccache"):
        wrapper.parent.mkdir()
        wrapper.symlink_to(ccache)
        env["PATH"] = f"{wrapper.parent}:{real.parent}:/usr/bin:/bin"
    else:
        pytest.skip("ccache is not installed")
    for value, compiled in ((1, 1), (2, 1), (2, 0)):
        script(real, f'exec {shutil.which("c++", path=os.defpath)} -DVALUE={value} "$@"')
        outcome = cold_kiln.run(custom(), env=env)
        assert (outcome.data, outcome.json["stats"]["compiled"]) == ([10 + value], compiled)


def test_clangs_sanitizers_may_read_their_own_lists(cold_kiln):
    if not shutil.which("clang++"):
        pytest.skip("clang++ is not installed")
    env = {"KILN_HOST_COMPILER": "clang++", "KILN_HOST_FLAGS": "-fsanitize=address"}
    outcome = warm(cold_kiln, "host", "#define VALUE 1", env)
    if "libclang_rt" in outcome.stderr:
        pytest.skip("clang's sanitizers are not installed")
    assert outcome.json["compiled"] == 1, outcome.stderr


def test_options_from_hiprtcs_environment_are_in_the_key(cold_kiln):
    for value in (1, 2):
        env = {"HIPRTC_COMPILE_OPTIONS_APPEND": f"-DVALUE={value}"}
        assert warm(cold_kiln, "gfx942", "", env).json["compiled"] == 1


@pytest.mark.parametrize("target", TARGETS)
def test_byte_order_marks(cold_kiln, target):
    headers = {"own.h": "\ufeff#define VALUE 1\r\n"}
    outcome = warm(cold_kiln, target, '\ufeff#include "own.h"\r', headers=headers)
    assert outcome.json["compiled"] == 1, outcome.stderr


@pytest.mark.parametrize("target", TARGETS)
def test_an_empty_tmpdir(cold_kiln, target):
    cold_kiln.folder = Path("/proc")  # Where not even root can write.
    outcome = warm(cold_kiln, target, "#define VALUE 1", {"TMPDIR": ""})
    assert outcome.json["compiled"] == 1, outcome.stderr


def test_an_empty_variable_is_an_unset_one(cold_kiln):
    names = """PATH TMPDIR TMP HOME XDG_CACHE_HOME CPATH GCC_EXEC_PREFIX COMPILER_PATH CUDA_HOME
        LD_LIBRARY_PATH KILN_HOST_COMPILER KILN_HOST_FLAGS KILN_CACHE_SIZE KILN_BUNDLE KILN_REMOTE
        KILN_NO_COMPILE KILN_RECORD KILN_SPECIALIZE KILN_LOG"""
    assert cold_kiln.run(CALL, env=dict.fromkeys(names.split(), "")).data == ANSWER
