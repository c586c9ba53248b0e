"""The docs' examples run, and the pages that list operators agree with the registry."""

import json
import re
import subprocess
import sys

import pytest

from catalogue import everything
from harness.command import BIN, ROOT, operators, require_compiler
from harness.frameworks import require_frameworks

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def examples(language):
    """Of each page that has any. One that cannot run here has a word after its language."""
    found = [(page, blocks_of(page, language)) for page in PAGES]
    return [pytest.param(blocks, id=page.name) for page, blocks in found if blocks]


@pytest.fixture(scope="module")
def schema():
    jsonschema = pytest.importorskip("jsonschema")
    written = json.loads((ROOT / "docs/request.schema.json").read_text())
    return jsonschema.Draft202012Validator(written)


@pytest.mark.parametrize("blocks", examples("json"))
def test_requests(kiln, schema, blocks):
    for block in blocks:
        schema.validate(json.loads(block))
        outcome = kiln.run(block)
        assert (outcome.status, outcome.stderr) == (0, "")


@pytest.mark.parametrize("blocks", examples("json manifest"))
def test_manifests(kiln, blocks):
    for block in blocks:
        assert kiln("warm", "-", "--specialize", "dynamic", stdin=block).json["failed"] == 0


def shell(kiln, script):
    for targets in re.findall(r"^kiln warm [^#\n]*", script, re.M):
        for target in re.findall(r"--target (\w+)", targets):
            require_compiler(target)
    env = kiln.env | {"PATH": f"{BIN}:{kiln.env['PATH']}"}
    return subprocess.check_output(["bash", "-ec", script], cwd=kiln.folder, env=env, text=True)


@pytest.mark.parametrize("blocks", examples("sh"))
def test_commands(kiln, blocks):
    shell(kiln, "".join(blocks))


@pytest.mark.parametrize(
    "page", [pytest.param(page, id=page.name) for page in PAGES if blocks_of(page, "console")]
)
def test_printed_output_is_current(kiln, page):
    """A console block is a command and what it prints, with `...` for any text that is left out."""
    shell(kiln, "".join(blocks_of(page, "sh")))
    for block in blocks_of(page, "console"):
        command, shown = block.removeprefix("$ ").split("\n", 1)
        printed = shell(kiln, command)
        # The width of a table's columns depends on what is cached.
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
        assert re.fullmatch(pattern, " ".join(printed.split())), f"{command} prints:\n{printed}"


@pytest.mark.parametrize("blocks", examples("python"))
def test_python(kiln, blocks):
    pytest.importorskip("kiln._native")
    subprocess.run(
        [sys.executable, "-c", "".join(blocks)], cwd=kiln.folder, env=kiln.env, check=True
    )


@pytest.mark.parametrize("blocks", examples("python torch"))
def test_python_with_pytorch(kiln, blocks, request):
    require_frameworks(request.config)
    test_python(kiln, blocks)


def test_cpp(kiln):
    if not (BIN / "docs_examples").exists():
        pytest.skip("this needs the whole build")
    outcome = kiln(program="docs_examples")
    assert (outcome.status, outcome.stderr) == (0, "")


def test_links():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            assert anchor in [
                re.sub(r"[^\w -]", "", each).replace(" ", "-").lower() for each in headings
            ], (page, anchor)


@pytest.mark.parametrize(
    ("writer", "page"), [("reference", "reference.md"), ("schema", "request.schema.json")]
)
def test_what_is_generated_is_current(writer, page):
    command = [sys.executable, ROOT / f"tools/write_{writer}.py", BIN / "kiln"]
    is_current = (ROOT / "docs" / page).read_text() == subprocess.check_output(command, text=True)
    assert is_current, "./dev docs writes it again"


def test_the_schema_takes_every_operator(schema):
    schema.check_schema(schema.schema)
    cases = {case.op: case for cases in everything.functor_cases() for case in cases}
    for request in everything.requests_of([case] for case in cases.values()):
        schema.validate(json.loads(json.dumps(request)))


def test_the_schema_takes_named_lengths(schema):
    x = {"dtype": "f32", "shape": ["n", 8], "strides": [1, "n"]}
    for op, attrs in [
        ("reshape", {"shape": [8, "n"]}),
        ("full", {"shape": "n"}),
        ("one_hot", {"depth": "n"}),
        ("arange", {"stop": "n"}),
    ]:
        for length in (5, [1, 8192]):
            schema.validate({"lengths": {"n": length}, "op": op, "inputs": [x], "attrs": attrs})


@pytest.mark.parametrize(
    "request_",
    [
        {"op": "ad"},
        {"op": "add", "input": []},
        {"op": "softmax", "inputs": [[1]], "attrs": {"axes": 1}},
        {"op": "softmax", "inputs": [[1]], "attrs": {"axis": 0.5}},
        {"op": "reshape", "inputs": [[1]]},
        {"op": "abs", "inputs": [{"shap": [1]}]},
        {"ops": [{"op": "abs", "inputs": [1]}]},
        {"lengths": {"n": [1, 2, 3]}, "op": "abs", "inputs": [1]},
        {"lengths": {"n": 1.5}, "op": "abs", "inputs": [1]},
    ],
)
def test_the_schema_refuses_what_kiln_does(kiln, schema, request_):
    assert not schema.is_valid(request_)
    assert kiln.run(request_).status == 2


def test_the_porting_table_names_real_operators_and_attributes():
    calls = re.findall(r"`(\w+)\(([^`]*)\)`", (ROOT / "docs/porting.md").read_text())
    assert len(calls) > 50
    for name, arguments in calls:
        known = {rule["name"] for rule in operators()[name]["attributes"]}
        assert set(re.findall(r"(\w+)=", arguments)) <= known, name
