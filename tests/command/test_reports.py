"""`kiln ops`, `info` and `bench`, and the examples."""

import json

from harness.command import BIN, Kiln, require_compiler


def test_explain_shows_assembly_and_stores_nothing(cold_kiln):
    require_compiler("sm_90")
    arguments = ("explain", "-", "--target", "sm_90", "--assembly")
    request = json.dumps({"op": "sqrt", "inputs": [{"dtype": "f32", "shape": [64]}]})
    assert ".target sm_90" in cold_kiln(*arguments, stdin=request).stdout
    ((kernel,),) = (each["kernels"] for each in cold_kiln(*arguments, "--json", stdin=request).json)
    assert f".entry {kernel['name']}(" in kernel["assembly"]
    assert not kernel["cached"]


def test_ops(kiln):
    assert "floor_divide" in kiln("ops").stdout
    assert "default 0.01" in kiln("ops", "leaky_relu").stdout
    (clip,) = kiln("ops", "clip", "--json").json
    assert [attribute["name"] for attribute in clip["attributes"]] == ["min", "max"]
    assert (clip["group"], clip["gradient"]) == ("unary", "clip_backward")
    assert clip["samples"][0]["small"]["attrs"] == {"min": -1, "max": 1}
    assert "8 ulp, plus" in kiln("ops", "gelu").stdout


def test_info_says_where_it_looked(kiln):
    outcome = kiln("info", env={"KILN_NVRTC_LIBRARY": "/nowhere"})
    assert outcome.status == 0
    assert "NVRTC is not at '/nowhere', which KILN_NVRTC_LIBRARY names" in outcome.stdout
    assert str(kiln.cache) in outcome.stdout


def test_a_library_is_found_under_an_installation(kiln):
    library = kiln.folder / "lib64" / "libnvrtc.so.12"
    library.parent.mkdir()
    library.write_text("found, and never loaded")
    env = {
        "CUDA_HOME": kiln.folder,
        "KILN_NVRTC_LIBRARY": None,
        "LD_LIBRARY_PATH": ":".join(
            folder
            for folder in kiln.env.get("LD_LIBRARY_PATH", "").split(":")
            if "cuda" not in folder
        ),
    }
    assert kiln("info", "--json", env=env).json["compilers"][0]["location"] == str(library)


def test_bench_checks_the_reference_workloads(kiln):
    results = kiln("bench", "--json").json["results"]
    assert {"copy", "gelu_bf16"} <= {result["name"] for result in results}
    assert all(result["checked"] and result["microseconds"] > 0 for result in results)


def test_bench_times_a_request(tmp_path, shared_cache, device):
    request = {
        "op": "exp",
        "inputs": [{"shape": [1000], "random": {}}],
        "outputs": [{"in_place": 0}],
    }
    (tmp_path / "r.json").write_text(json.dumps(request))
    (result,) = Kiln(tmp_path, shared_cache, device)("bench", "r.json", "--json").json["results"]
    assert (result["bytes"], result["checked"]) == (8000, not device.startswith("host"))


def test_bench_draws_the_values_that_a_record_lacks(kiln):
    request = {"op": "abs", "inputs": [{"dtype": "int8", "shape": [3, 50], "strides": [0, -2]}]}
    assert kiln("bench", "-", "--json", stdin=request).json["results"][0]["bytes"] == 200
    request["inputs"][0]["random"] = {"sede": 1}
    assert "did you mean 'seed'" in kiln("bench", "-", stdin=request).stderr


def test_the_examples(tmp_path, shared_cache, device):
    kiln = Kiln(tmp_path, shared_cache, device)
    assert "leaky_relu: -1 -1 -1 2 2 2" in kiln(program="call_operators").stdout
    sums = " ".join(str(sum(range(start, start + 1000))) for start in (0, 1000, 2000))
    assert sums in kiln(program="own_kernel").stdout
    frames = kiln(program="camera_frames")
    assert (frames.status, frames.stdout[:8]) == (0, "1 kernel")
    assert device == "host64" or kiln(program="train_convnet").status == 0


def test_a_profiler_gets_ranges(cold_kiln):
    steps = [
        {"op": "add", "inputs": [[1], 2], "outputs": ["t"]},
        {"op": "abs", "inputs": ["t"], "outputs": ["y"]},
    ]
    library = {"KILN_NVTX_LIBRARY": BIN / "libfake_nvtx.so"}
    traced = cold_kiln.run({"ops": steps}, env=library | {"NVTX_INJECTION64_PATH": "profiler.so"})
    assert traced.stderr.split("\n") == [
        "[kiln compiles kiln_map_add_abs_i64]",
        "[kiln add+abs]",
        "",
    ]
    assert cold_kiln.run({"ops": steps}, env=library).stderr == ""
