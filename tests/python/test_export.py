"""kiln.export, and the back end's option `freezing`. PyTorch is the oracle."""

import json

import pytest

from catalogue import own_operators
from harness.command import Kiln

kiln = pytest.importorskip("kiln")
pytest.importorskip("kiln._native")


@pytest.fixture
def load(torch):
    return lambda folder: kiln.Model(kiln.runtime_for(torch.empty(1)), folder)


def module_of(torch, forward, **members):
    module = type("Module", (torch.nn.Module,), {"forward": forward})()
    for name, member in members.items():
        if type(member) is torch.Tensor:
            module.register_buffer(name, member)
        else:
            setattr(module, name, member)
    return module.eval()


def convolutional(torch, seed=0):
    torch.manual_seed(seed)
    norm = torch.nn.BatchNorm2d(8)
    for each in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        torch.nn.init.uniform_(each, 0.5, 2)
    return torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), norm, torch.nn.ReLU()).eval()


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_dynamic_sizes_become_named_lengths(torch, load, shared_cache, tmp_path):
    command = Kiln(tmp_path, shared_cache)
    model, x = convolutional(torch), torch.randn(2, 3, 5, 5)
    batch = torch.export.Dim("batch", min=1, max=3)
    kiln.export(model, tmp_path / "m", (x,), dynamic_shapes=[{0: batch}])
    assert json.loads((tmp_path / "m/model.json").read_text())["lengths"] == {"batch": [1, 3]}
    loaded = load(tmp_path / "m")
    for images in (torch.randn(1, 3, 5, 5), torch.randn(3, 3, 5, 5)):
        torch.testing.assert_close(loaded(input=images)["output"], model(images))
    torch.testing.assert_close(torch.tensor(command("run", "m").data), model(x).flatten())
    assert "rsqrt" not in command("explain", "m", "--after", "simplify").stdout


def test_a_saved_program_with_state_and_tied_weights(torch, load, tmp_path):
    def forward(self, tokens, *, scores, gain):
        self.seen += tokens.shape[0]
        self.total += self.table(tokens).sum(0)
        scores *= gain
        return {"logits": self.head(self.total), "tokens": [tokens + 1, None]}

    table, head = torch.nn.Embedding(5, 4), torch.nn.Linear(4, 5, bias=False)
    head.weight = table.weight
    buffers = {"seen": torch.tensor(0), "total": torch.ones(4), "unused": torch.ones(9)}
    model = module_of(torch, forward, table=table, head=head, **buffers).requires_grad_(False)
    tokens, shapes = torch.tensor([1, 4]), [{0: torch.export.Dim("n", max=3)}, None, None]
    keywords = {"gain": 2, "scores": torch.ones(2)}
    program = torch.export.export(model, (tokens,), keywords, dynamic_shapes=shapes)
    torch.export.save(program, tmp_path / "m.pt2")
    kiln.export(torch.export.load(tmp_path / "m.pt2"), tmp_path / "m")

    (weights,) = (tmp_path / "m").glob("weights*")
    assert weights.stat().st_mode == (tmp_path / "m/model.json").stat().st_mode
    inputs = json.loads((tmp_path / "m/model.json").read_text())["inputs"]
    assert len([each for each in inputs.values() if "file" in each]) == 2  # The table, and total.
    loaded, scores = load(tmp_path / "m"), torch.ones(2)
    for given in (tokens, torch.tensor([0, 2, 2])):
        results = loaded(tokens=given, scores=scores)
        wanted = model(given, scores=torch.ones(2), gain=2)
        torch.testing.assert_close(results["logits"], wanted["logits"])
        assert results["tokens_0"].tolist() == wanted["tokens"][0].tolist()
    assert (scores.tolist(), torch.from_dlpack(loaded.state["seen"]).item()) == ([4, 4], 5)


def test_a_length_at_which_the_trace_would_be_wrong_is_refused(torch, load, tmp_path):
    model = module_of(torch, lambda _, x: x + 1 if x.shape[0] % 2 == 0 else x - 1)
    with pytest.raises(kiln.Error, match="not at x_0 = 3"):
        shapes = [{0: torch.export.Dim.DYNAMIC(min=2, max=6)}]
        kiln.export(model, tmp_path, (torch.zeros(4),), dynamic_shapes=shapes)
    shapes = [{0: 2 * torch.export.Dim("k", min=1, max=3)}]
    kiln.export(model, tmp_path, (torch.zeros(4),), dynamic_shapes=shapes)
    assert load(tmp_path).at(k=3)(x=torch.zeros(6))["output"].tolist() == [1] * 6


def test_your_own_operator_ships_in_the_bundle(torch, shared_cache, tmp_path):
    kiln.define(own_operators.AXPY)
    model = module_of(
        torch, lambda self, x: kiln.call("my.axpy", x, self.y, a=2).relu(), y=torch.ones(4)
    )
    kiln.export(model, tmp_path / "m", (torch.arange(4.0) - 1,))
    (tmp_path / "axpy.json").write_text(json.dumps(own_operators.AXPY))
    command = Kiln(tmp_path, shared_cache)
    assert command("warm", "m", "--define", "axpy.json", "--bundle", "b").status == 0
    assert command("run", "m", "--bundle", "b", "--cache-dir", "", "--no-compile").data == [
        0,
        1,
        3,
        5,
    ]


def test_random_numbers_follow_a_seed_in_the_state(torch, load, tmp_path):
    model = module_of(torch, lambda _, x: (torch.rand_like(x), torch.rand_like(x)))
    kiln.export(model, tmp_path, (x := torch.zeros(8),))
    loaded = load(tmp_path)

    def draws():
        return [tuple(y.tolist()) for _ in range(2) for y in loaded(x=x).values()]

    first = draws()
    loaded.reset()
    assert len(set(first)) == 4
    assert draws() == first


def test_a_failure_loses_nothing(torch, tmp_path, monkeypatch):
    x = torch.randn(2, 3, 5, 5)
    (tmp_path / "weights.safetensors").write_text("the user's")
    kiln.export(convolutional(torch), tmp_path, (x,))
    before = files_in(tmp_path)

    with pytest.raises(kiln.Error, match="cannot export aten.linalg_inv"):
        kiln.export(module_of(torch, lambda _, x: x.inverse()), tmp_path, (x,))
    with pytest.raises(kiln.Error, match="the size batch has no maximum"):
        shapes = [{0: torch.export.Dim("batch")}]
        kiln.export(convolutional(torch), tmp_path, (x,), dynamic_shapes=shapes)
    with monkeypatch.context() as patch, pytest.raises(kiln.Error, match="No space left"):

        def fail(_):
            raise OSError(28, "No space left on device")

        patch.setattr("os.fsync", fail)
        kiln.export(convolutional(torch, seed=1), tmp_path, (x,))
    assert files_in(tmp_path) == before

    kiln.export(convolutional(torch, seed=1), tmp_path, (x,))
    after = files_in(tmp_path)
    assert (len(after), after["weights.safetensors"]) == (len(before), b"the user's")
    assert after != before

    (tmp_path / "model.json").write_text('{"format": "layers-model"}')
    with pytest.raises(kiln.Error, match="is not Kiln's"):
        kiln.export(convolutional(torch), tmp_path, (x,))


def test_freezing_folds_each_modules_own_weights_and_sees_them_change(torch, monkeypatch, tmp_path):
    from kiln import _native

    held = []
    hold = _native.hold
    monkeypatch.setattr(_native, "hold", lambda array: held.append(array) or hold(array))
    torch.compiler.reset()
    models, x = [convolutional(torch, seed) for seed in (0, 1)], torch.randn(2, 3, 5, 5)
    options = {"freezing": True, "fallback": False}
    compiled = [torch.compile(each, backend="kiln", options=options) for each in models]

    def check():
        for fast, model in zip(compiled, models, strict=True):
            torch.testing.assert_close(fast(x), model(x))

    with torch.no_grad():
        check()
        check()
        assert len(held) == 2 * 6
        models[0][1].running_mean += 1
        check()
        assert len(held) == 3 * 6
    compiled[0](x).sum().backward()  # Training freezes nothing.
    assert (len(held), models[0][0].weight.grad is not None) == (3 * 6, True)
