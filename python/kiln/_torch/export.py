"""An ExportedProgram as a request: its weights are constants, and buffers that change are state."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import fx
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree
from torch.utils._sympy.printers import PythonPrinter

from kiln._errors import Error
from kiln._torch import whole
from kiln._torch.decompositions import decompositions
from kiln._torch.fallback import listed, name_of_operator
from kiln._torch.folder import Contents, Document
from kiln._torch.graphs import GraphWriter
from kiln._torch.lengths import Ranges, symbols_in, text_of
from kiln._torch.steps import SEED, Step, Unsupported, Value, name_of, needed_for, ops, size_of
from kiln._torch.translation import Translation

#: What a run adds to the seed. Its draws take the seeds that follow, so it must pass them all.
SEED_STEP = 1 << 32
#: Of the values of lengths. Kiln refuses to plan a model that has more.
MOST_COMBINATIONS = 1 << 20


def program_of(
    model: Any, args: Sequence[Any], kwargs: Mapping[str, Any] | None, dynamic_shapes: Any
) -> ExportedProgram:
    """Functional, and in the operators of the table."""
    if not isinstance(model, torch.nn.Module | ExportedProgram):
        raise TypeError(f"expected a Module or an ExportedProgram, found {type(model).__name__}")
    if not isinstance(args, tuple | list):
        raise TypeError(f"expected a tuple of arguments, found {type(args).__name__}")
    with torch.no_grad():
        if isinstance(model, torch.nn.Module):
            model = torch.export.export(model, tuple(args), kwargs, dynamic_shapes=dynamic_shapes)
        elif args or kwargs or dynamic_shapes:
            raise TypeError("an ExportedProgram has its own arguments and dynamic shapes")
        with whole.operators():
            composite = torch._C.DispatchKey.CompositeImplicitAutograd
            table = {**decompositions(), **{op: op.py_kernels[composite] for op in whole.RULES}}
            program = model.run_decompositions(table)
    program.example_inputs = model.example_inputs
    return program


def symbolic_sizes(program: ExportedProgram) -> list[Any]:
    """Those of its inputs."""
    fakes = [node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")]
    sizes = [each for fake in fakes for each in (fake.shape if torch.is_tensor(fake) else [fake])]
    return [each.node for each in sizes if isinstance(each, torch.SymInt)]


def roots_of_derived_sizes(program: ExportedProgram) -> dict[sympy.Symbol, int]:
    """The example's `k`, where a size was declared as `2 * k + 1`."""
    return {
        root: int(sympy.solve(size.expr - size.hint, root)[0])
        for size in symbolic_sizes(program)
        if size.expr.is_polynomial()
        and not size.expr.is_Symbol
        and len(size.expr.free_symbols) == 1
        for root in size.expr.free_symbols
    }


def check_guards(guards: Iterable[Any], ranges: Ranges, names: Mapping[Any, Any]) -> None:
    """A model takes every length in its ranges, so each guard must hold at all of them. As in
    PyTorch, a trace for lengths from 2 on is taken to serve 0 and 1."""
    for guard in guards:
        symbols = sorted(guard.free_symbols, key=str)
        if not symbols or not ranges.keys() >= set(symbols):
            continue
        holds = sympy.lambdify(symbols, guard, modules="math", printer=PythonPrinter())
        each_range = (range(max(ranges[each][0], 2), ranges[each][1] + 1) for each in symbols)
        for values in itertools.islice(itertools.product(*each_range), MOST_COMBINATIONS):
            if not holds(*values):
                at = ", ".join(f"{names[s]} = {n}" for s, n in zip(symbols, values, strict=True))
                raise Error(
                    f"the trace holds only where {guard.xreplace(names)}, and so not at {at}; "
                    "narrow the range, or derive the size, as in 4 * torch.export.Dim('k', max=64)",
                    "invalid_argument",
                )


class Names:
    """A request has one set of names for its inputs and its values."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, wanted: str) -> str:
        others = (f"{wanted}_{number}" for number in itertools.count(1))
        name = next(each for each in itertools.chain([wanted], others) if each not in self._taken)
        self._taken.add(name)
        return name


class Exporter:
    def __init__(self, program: ExportedProgram) -> None:
        self._program = program
        self._translation = Translation(program.graph_module, roots_of_derived_sizes(program))
        self._nodes = {node.name: node for node in program.graph.nodes}
        if lacking := self._translation.lacking:
            raise Error(f"Kiln cannot export {listed(lacking)}", "unavailable")
        self._names = Names()
        self._named: dict[Value, str] = {}
        self._inputs: dict[str, dict[str, Any]] = {}
        self._weights: dict[str, torch.Tensor] = {}
        #: The user's arguments, each with its example if the program has one.
        self._arguments = list(self._find_arguments())
        self._lengths = self._name_lengths()

    def contents(self) -> Contents:
        try:
            return Contents(self._model(), self._example())
        except Unsupported as cause:
            raise Error(f"Kiln cannot export the model, since {cause}", "unavailable") from None

    def _find_arguments(self) -> Iterator[tuple[fx.Node, Any]]:
        specs = self._program.graph_signature.input_specs
        nodes = [self._nodes[spec.arg.name] for spec in specs if spec.kind == InputKind.USER_INPUT]
        examples: Any = itertools.repeat(None)
        if self._program.example_inputs is not None:
            args, kwargs = self._program.example_inputs
            keywords = self._program.call_spec.in_spec.child(1).context
            examples = pytree.tree_leaves((args, {key: kwargs[key] for key in keywords}))
        return zip(nodes, examples, strict=False)

    def _name_lengths(self) -> dict[sympy.Symbol, sympy.Symbol]:
        """After their Dims if the trace remembers those, and else after an input and an axis."""
        names = Names()
        lengths: dict[sympy.Symbol, sympy.Symbol] = {}
        for node, _ in self._arguments:
            fake = node.meta.get("val")
            for axis, extent in enumerate(fake.shape if torch.is_tensor(fake) else [fake]):
                for symbol in sorted(symbols_in(size_of(extent)) - lengths.keys(), key=str):
                    place = f"{node.name}_{axis}" if torch.is_tensor(fake) else node.name
                    known = extent.node.shape_env
                    given = (
                        known.source_name_to_debug_name.get(source.name, source.name)
                        for source in known.var_to_sources.get(symbol, ())
                    )
                    name = next(
                        (each for each in given if re.fullmatch(r"(?a)(?!\d)\w+", each)), place
                    )
                    lengths[symbol] = sympy.Symbol(names.new(name), **symbol.assumptions0)
        return lengths

    def _range_of(self, symbol: sympy.Symbol) -> tuple[int, int]:
        bounds = self._program.range_constraints[symbol]
        if bounds.upper > torch.iinfo(torch.int32).max:
            raise Error(
                f"the size {self._lengths[symbol]} has no maximum; "
                "give it one, as in torch.export.Dim('n', min=1, max=512)",
                "invalid_argument",
            )
        return int(bounds.lower), int(bounds.upper)

    def _guards(self) -> set[Any]:
        """What the trace has assumed of the sizes, besides their ranges."""
        traces = {size.shape_env for size in symbolic_sizes(self._program)}
        asserted = self._program.graph.find_nodes(
            op="call_function", target=torch.ops.aten._assert_scalar.default
        )
        conditions = [getattr(node.args[0], "meta", {}).get("val") for node in asserted]
        return {trace.replace(guard.expr) for trace in traces for guard in trace.guards} | {
            each.node.expr for each in conditions if isinstance(each, torch.SymBool)
        }

    def _size(self, size: Any) -> Any:
        if isinstance(size, list | tuple):
            return [self._size(each) for each in size]
        if not isinstance(size, sympy.Expr):
            return size
        return text_of(size.xreplace(self._lengths)) if size.free_symbols else int(size)

    def _value_of(self, node: fx.Node) -> Value:
        """The table makes a value for an input only if it reads that."""
        fake = node.meta["val"]
        if not torch.is_tensor(fake):
            return ops.full(shape=[], dtype="int64", value=size_of(fake))
        value: Value = self._translation.values.setdefault(node, Value(Step(), fake=fake))
        return value

    def _add_input(self, value: Value, name: str, **keys: Any) -> str:
        name = self._named[value] = self._names.new(name)
        self._inputs[name] = {
            "dtype": name_of(value.dtype),
            "shape": self._size(value.shape),
            **keys,
        }
        return name

    def _add_result(self, value: Value, name: str) -> Value:
        """A copy costs nothing, and lets one value have several names."""
        copy: Value = ops.copy(value)
        self._named[copy] = self._names.new(name)
        return copy

    def _output_names(self) -> Iterator[str]:
        """A dictionary's keys and a named tuple's fields, or else positions."""
        spec = self._program.call_spec.out_spec
        leaves = pytree.tree_unflatten([torch.empty(0)] * spec.num_leaves, spec)
        for path, _ in pytree.tree_flatten_with_path(leaves)[0]:
            parts = re.findall(r"[^\[\]'\".]+", pytree.keystr(path))
            yield "_".join(parts if parts and not parts[0].isdigit() else ["output", *parts])

    def _stored(self) -> Iterator[tuple[str, Value, torch.Tensor]]:
        program = self._program
        tensors = {**program.state_dict, **program.constants}
        for spec in program.graph_signature.input_specs:
            if spec.kind in (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR):
                yield spec.target, self._value_of(self._nodes[spec.arg.name]), tensors[spec.target]
        for node in program.graph.find_nodes(op="get_attr"):
            if torch.is_tensor(node.meta["val"]):
                yield node.target, self._value_of(node), node.meta["val"]

    def _model(self) -> Document:
        for node, _ in self._arguments:
            if torch.is_tensor(node.meta.get("val")):
                self._add_input(self._value_of(node), node.name)

        results: list[Value] = []
        outputs: list[Any] = []
        updates: dict[str, Value] = {}
        names = self._output_names()
        for spec in self._program.graph_signature.output_specs:
            name = next(names) if spec.kind == OutputKind.USER_OUTPUT else f"new {spec.target}"
            if spec.arg.name not in self._nodes or hasattr(spec.arg, "value"):
                continue  # None, or a number that the trace has fixed.
            results.append(self._add_result(self._value_of(self._nodes[spec.arg.name]), name))
            name = self._named[results[-1]]
            if spec.kind == OutputKind.USER_OUTPUT:
                outputs.append(name)
            elif spec.kind == OutputKind.USER_INPUT_MUTATION:
                target = self._named[self._value_of(self._nodes[spec.target])]
                outputs.append({"name": name, "in_place": target})
            else:
                updates[spec.target] = results[-1]
        if not results:
            raise Unsupported("it gives no tensor, and changes none")

        sources = set(needed_for(results, ())[1])
        self._add_stored(sources, updates)
        if SEED in sources:
            seed = Value(Step(), fake=torch.tensor(0))  # A step that reads SEED itself is a draw.
            results.append(self._add_result(seed + SEED_STEP, "new seed"))
            self._named[SEED] = self._add_input(seed, "seed", state=self._named[results[-1]])
        for node, value in self._translation.values.items():
            if isinstance(value, Value) and value in sources and value not in self._named:
                raise Unsupported(f"{name_of_operator(node)} would have to run in PyTorch")

        ranges = {symbol: self._range_of(symbol) for symbol in self._lengths}
        check_guards(self._guards(), ranges, self._lengths)
        request = {
            "lengths": {str(self._lengths[symbol]): list(ends) for symbol, ends in ranges.items()},
            "inputs": self._inputs,
            "ops": list(self._write_steps(needed_for(results, ())[0], ranges)),
            "outputs": outputs,
        }
        return Document(request, self._weights)

    def _add_stored(self, needed: set[Value], updates: Mapping[str, Value]) -> None:
        tied: dict[Any, str] = {}
        for target, value, tensor in self._stored():
            if value not in needed and target not in updates:
                continue
            if tensor.is_meta or isinstance(tensor, torch._subclasses.FakeTensor):
                raise Unsupported(f"{target} has no values")
            same = tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()
            if target in updates:
                name = self._add_input(value, target, state=self._named[updates[target]])
                # State that has no values starts as zeros.
                if not tensor.reshape(-1).contiguous().view(torch.uint8).any():
                    continue
            elif same in tied:
                self._named[value] = tied[same]
                continue
            else:
                name = tied[same] = self._add_input(value, target, constant=True)
            self._inputs[name]["tensor"] = name
            self._weights[name] = tensor

    def _write_steps(self, steps: Sequence[Step], ranges: Ranges) -> Iterator[dict[str, Any]]:
        # A graph checks them at the longest lengths, and tells how many outputs each has.
        trial = GraphWriter({}, ranges)
        for value in self._named:
            if value.step.op is None:
                shape = [] if value == SEED else trial.sizes(value.shape)
                trial.add_input(value, dtype=self._inputs[self._named[value]]["dtype"], shape=shape)
        trial.add_steps(steps)

        draws = itertools.count()
        for number, step in enumerate(steps):
            everything = (Value(step, index) for index in itertools.count())
            made = list(itertools.takewhile(trial.nodes.__contains__, everything))
            for value in made:
                self._named.setdefault(value, self._names.new(f"%{number}"))
            attributes = {name: self._size(each) for name, each in step.attributes.items()}
            if SEED in step.inputs:  # Each draw has a stream of its own.
                attributes["seed"] = next(draws)
            yield {
                "op": step.op,
                "inputs": [self._named[x] if isinstance(x, Value) else x for x in step.inputs],
                **({"attrs": attributes} if attributes else {}),
                "outputs": [self._named[value] for value in made],
            }

    def _example(self) -> Document | None:
        """Inputs with which `kiln run`, `bench` and `tune` can take the folder."""
        tensors = {
            self._named[self._value_of(node)]: example
            for node, example in self._arguments
            if torch.is_tensor(node.meta.get("val"))
        }
        is_real = (type(each) is torch.Tensor and not each.is_meta for each in tensors.values())
        if not all(is_real):
            return None
        values = self._translation.examples
        lengths = {
            str(name): values[symbol]
            for symbol, name in self._lengths.items()
            if len(set(self._range_of(symbol))) > 1
        }
        inputs = {name: {"tensor": name} for name in tensors}
        return Document({"lengths": lengths, "inputs": inputs}, tensors)
