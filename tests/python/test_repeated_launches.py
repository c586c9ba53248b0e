"""A plan of many kernels, launched again and again: on a GPU, as a driver graph whose kernels
start early."""

from concurrent.futures import ThreadPoolExecutor

import pytest

kiln = pytest.importorskip("kiln._native") and pytest.importorskip("kiln")

LAYERS = 3
WIDTH = 512


class Network:
    """Rows of a table, through layers that reuse one workspace, and then times a number."""

    def __init__(self, torch, rows, device):
        self.torch, self.rows, self.device = torch, rows, device
        example = self.inputs(0)
        graph = kiln.Graph()
        table, indices, number, *weights = map(graph.input, example)
        x = graph.call("gather", table, indices)
        for weight in weights:
            product = graph.call("matmul", graph.call("rms_norm", x), weight, transpose_b=True)
            x = graph.call("add", x, product)
        self.runtime = kiln.runtime_for(example[0])
        self.plan = self.runtime.prepare(graph, graph.call("multiply", x, number))

    def inputs(self, seed):
        torch = self.torch
        generator = torch.Generator().manual_seed(seed)
        table, *weights = (
            (torch.randn(WIDTH, WIDTH, generator=generator) / WIDTH**0.5).half().to(self.device)
            for _ in range(1 + LAYERS)
        )
        indices = torch.randint(WIDTH, (self.rows,), generator=generator).to(self.device)
        return [table, indices, 1.0 + seed, *weights]

    def check(self, found, table, indices, number, *weights):
        x = table[indices].double()
        for weight in weights:
            x = x + self.torch.nn.functional.rms_norm(x, [WIDTH], eps=1e-6) @ weight.double().T
        assert (found - x * number).norm() < 3e-3 * (x * number).norm()


@pytest.fixture(params=[1, 24, 2048])
def network(request, torch, cuda):
    return Network(torch, request.param, "cuda")


def test_on_the_host(torch):
    network = Network(torch, 1, "cpu")
    for inputs in map(network.inputs, range(2)):
        network.check(network.plan(*inputs), *inputs)


def test_queued_launches_keep_their_own_addresses_and_numbers(network, cuda):
    all_inputs = [network.inputs(seed) for seed in range(4)] * 3
    cuda._sleep(20_000_000)
    results = [network.plan(*inputs) for inputs in all_inputs]
    for found, inputs in zip(results, all_inputs, strict=True):
        network.check(found, *inputs)
    assert all(map(network.torch.equal, results, results[4:]))


def test_weights_that_were_just_written_are_seen(network):
    inputs, other = network.inputs(0), network.inputs(1)
    for _ in range(6):
        for weight, source in zip(inputs[3:], other[3:], strict=True):
            weight.copy_(source.neg_())
        network.check(network.plan(*inputs), *inputs)


def test_threads_on_streams_of_their_own(network, cuda):
    def work(seed):
        with cuda.stream(cuda.Stream()):
            inputs = network.inputs(seed)
            for found in [network.plan(*inputs) for _ in range(8)]:
                network.check(found, *inputs)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_under_a_capture(network, cuda):
    inputs = network.inputs(0)
    wanted = [network.plan(*inputs) for _ in range(4)][-1]
    graph = cuda.CUDAGraph()
    with cuda.graph(graph):
        found = network.plan(*inputs)
    graph.replay()
    network.check(found, *inputs)
    assert network.torch.equal(found, wanted)


def test_a_fault_is_reported_from_the_graph(network):
    inputs = network.inputs(0)
    for _ in range(4):
        network.plan(*inputs)
    network.runtime.synchronize(inputs[0])
    inputs[1][0] = WIDTH
    network.plan(*inputs)
    with pytest.raises(kiln.Error, match=f"the index {WIDTH} is out of range"):
        network.runtime.synchronize(inputs[0])
