"""Runs PyTorch's OpInfo samples through the back end, and holds them against eager PyTorch."""

import torch
from torch.utils import _pytree as pytree

from kiln._torch.translation import Translation

NO_ROW = "no such operator"
#: Why a call of a translated operator may be left to PyTorch. docs/pytorch.md lists these.
LEFT_TO_PYTORCH = ["depends on the data", "sums and means", "memory", "complex", "dense", "rank"]
#: A known difference: its softmax magnifies rounding. It must be no further off than PyTorch's.
ILL_CONDITIONED = ("nn.functional.multi_head_attention_forward", torch.bfloat16)


class Spy:
    """What the back end has made of its graphs since the last reset."""

    def __init__(self, monkeypatch):
        self.reset()
        translate = Translation.__init__

        def watch(made, module, *arguments):
            translate(made, module, *arguments)
            tags = [getattr(node.target, "tags", []) for node in module.graph.nodes]
            self.is_random |= any(torch.Tag.nondeterministic_seeded in each for each in tags)
            self.rows |= {str(node.target) for node in made.inside}
            self.lacking |= {str(node.target): cause for node, cause in made.lacking.items()}

        monkeypatch.setattr(Translation, "__init__", watch)

    def reset(self):
        self.rows, self.lacking, self.is_random = set(), {}, False


class Samples:
    """Several samples of an operator, as one function of all their tensors."""

    def __init__(self, op, samples):
        self.op = op
        self.leaves, self.form = pytree.tree_flatten([(x.input, x.args, x.kwargs) for x in samples])

    def __call__(self, *tensors, floats=None):
        rest = iter(tensors)

        def given(x):
            if floats and isinstance(x, torch.dtype) and x.is_floating_point:
                return floats
            return next(rest) if torch.is_tensor(x) else x

        calls = self.form.unflatten([given(x) for x in self.leaves])
        results = pytree.tree_leaves([self.op.op(x, *args, **kw) for x, args, kw in calls])
        return [each for each in results if torch.is_tensor(each)]

    def tensors(self, floats=None):
        """Copies with the same strides and offsets."""

        def copy(x):
            memory = x.new_empty(0).set_(x.untyped_storage())
            memory = memory.to(floats if floats and x.is_floating_point() else x.dtype, copy=True)
            laid = memory.as_strided(x.shape, x.stride(), x.storage_offset())
            return laid.detach().requires_grad_(x.requires_grad)

        return [copy(x) for x in self.leaves if torch.is_tensor(x)]

    def results(self, backend=None, floats=None):
        """The outputs, and then the gradients of a fixed weighting of them."""
        inputs, function = self.tensors(floats), lambda *xs: self(*xs, floats=floats)
        if backend:
            torch.compiler.reset()
            whole = torch.compiler.allow_in_graph(function)
            function = torch.compile(lambda *xs: whole(*xs), backend=backend, fullgraph=True)
        outputs = function(*inputs)
        starts, ends = ([x for x in xs if x.requires_grad] for xs in (inputs, outputs))
        if not starts or not ends:
            return outputs
        weights = [(torch.arange(y.numel()) % 5 - 1.5).reshape(y.shape).to(y) for y in ends]
        return [*outputs, *torch.autograd.grad(ends, starts, weights, materialize_grads=True)]


def is_close(found, wanted):
    if not found.is_floating_point():
        return bool((found == wanted.to(found.dtype)).all())
    tolerance = 2e-5 if found.element_size() >= 4 else 2 * torch.finfo(found.dtype).eps
    wanted = wanted.double()
    size = max(wanted.nan_to_num(0, 0, 0).abs().max().item(), 1) if wanted.numel() else 1
    near = torch.isclose(found.double(), wanted, tolerance, tolerance * size, equal_nan=True)
    return bool((near | (found == wanted.to(found.dtype))).all())


def is_as_true(op, found, wanted, exact):
    if is_close(found, exact):
        return True
    if (op.name, found.dtype) != ILL_CONDITIONED:
        return False
    ours, theirs = ((y.double() - exact).abs().max() for y in (found, wanted))
    return bool(ours <= theirs < torch.inf)


def difference(samples, found, wanted):
    wrong = [i for i, y in enumerate(found) if not is_close(y, wanted[i])]
    # Eager PyTorch rounds after each step, so the true result counts as well.
    if wrong and not isinstance(exact := attempt(samples.results, floats=torch.float64), Exception):
        wrong = [i for i in wrong if not is_as_true(samples.op, found[i], wanted[i], exact[i])]
    for i in wrong:
        ours, theirs = found[i].detach().flatten(), wanted[i].detach().flatten()
        at = (ours.double() - theirs.double()).abs().nan_to_num(torch.inf).argmax()
        return f"output {i} has {ours[at]} for {theirs[at]}"
    return None


def attempt(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except Exception as error:
        return error


UNTRIED = "PyTorch itself cannot run or trace it, or Kiln has no part in it"


def verdict(op, chosen, spy):
    """None if they pass, UNTRIED, or what is wrong."""
    samples = Samples(op, chosen)
    spy.reset()
    if isinstance(wanted := attempt(samples.results), Exception):
        return UNTRIED
    if isinstance(found := attempt(samples.results, "kiln"), Exception):
        is_pytorchs = isinstance(attempt(samples.results, "aot_eager"), Exception)
        return UNTRIED if is_pytorchs else f"{type(found).__name__}: {str(found)[:300]}"
    for name, cause in spy.lacking.items():
        if not any(known in cause for known in [NO_ROW, *LEFT_TO_PYTORCH]):
            return f"{name} was left to PyTorch, since {cause}"
    if not spy.rows:
        return UNTRIED
    if [(y.shape, y.dtype) for y in found] != [(y.shape, y.dtype) for y in wanted]:
        return "the shapes or dtypes differ"
    return None if spy.is_random or "empty" in op.name else difference(samples, found, wanted)


def verdicts(op, samples, spy):
    """One for each. They are compiled together, and apart only where that hides something."""
    found = verdict(op, samples, spy)
    if len(samples) == 1 or (found is None and not spy.is_random):
        return [found] * len(samples)
    return [verdict(op, [sample], spy) for sample in samples]
