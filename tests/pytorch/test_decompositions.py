"""Where PyTorch's own decompositions would not do."""

import pytest


@pytest.mark.parametrize("shape", [(), (2, 9)])
@pytest.mark.parametrize("count", [0, 5])
def test_bucketize(torch, compiled, place, shape, count):
    def buckets(x, edges):
        return torch.bucketize(x, edges), torch.bucketize(x, edges, right=True, out_int32=True)

    # A tensor of rank 0 takes the boundaries' dtype, in which these are whole numbers.
    x = torch.randint(1, 6, shape, device=place) + 0.001
    edges = torch.arange(count, dtype=torch.bfloat16, device=place)
    torch.testing.assert_close(compiled(buckets)(x, edges), buckets(x, edges))


@pytest.mark.filterwarnings("ignore:.*bucketize")
def test_bucketize_of_a_number(torch, place):
    def bucket(edges):
        return torch.bucketize(300, edges) + 1

    edges = torch.tensor([1, 2], dtype=torch.int8, device=place)
    assert torch.compile(bucket, backend="kiln", fullgraph=True)(edges) == 3


@pytest.mark.parametrize("indices", [-2, [[5, 0], [1, -1]]])
def test_take(torch, compiled, place, indices):
    x, indices = torch.randn(2, 3, device=place).T, torch.tensor(indices, device=place)
    torch.testing.assert_close(compiled(torch.take)(x, indices), torch.take(x, indices))


@pytest.mark.parametrize("dtype", ["int32", "bfloat16"])
def test_geometric_draws_have_their_mean_and_their_tail(torch, compiled, place, dtype):
    x = torch.zeros(100_000, dtype=getattr(torch, dtype), device=place)
    draws = compiled(lambda x: x.clone().geometric_(0.5))(x)
    assert draws.dtype == x.dtype and draws.min() == 1
    assert draws.float().mean().item() == pytest.approx(2, abs=0.03)
    assert (draws > 10).sum().item() == pytest.approx(len(x) / 2**10, rel=0.5)


def test_a_loss_whose_terms_cancel_is_rounded_once(torch, compiled, place):
    def loss(x, labels, weights):
        function = torch.nn.functional.binary_cross_entropy_with_logits
        return function(x, labels, weights, reduction="sum")

    # The terms are 320.43 and -322.42, and bfloat16 has no such fractions.
    values = torch.tensor([[-5, 5.03125], [1, 0], [64, -64]], device=place)
    torch.testing.assert_close(
        compiled(loss)(*values.bfloat16()), loss(*values.double()).bfloat16()
    )
