"""Networks that train through the back end, beside copies that train in eager PyTorch."""

import copy

import pytest


def transformer(torch):
    nn = torch.nn
    layer = nn.TransformerEncoderLayer(32, 2, 64, 0, "gelu", batch_first=True, norm_first=True)
    layers = [nn.Embedding(20, 32), layer, nn.RMSNorm(32), nn.Linear(32, 20), nn.Flatten(0, 1)]
    tokens = torch.randint(20, (4, 8))
    return nn.Sequential(*layers), tokens, tokens.roll(1, 1).flatten()


def convolutional(torch):
    nn = torch.nn
    first = [nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)]
    second = [nn.Conv2d(8, 16, 3, 2, 1), nn.GroupNorm(4, 16), nn.SiLU(), nn.AdaptiveAvgPool2d(1)]
    network = nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(16, 5))
    images = torch.randn(8, 3, 8, 8).contiguous(memory_format=torch.channels_last)
    return network, images, torch.randint(5, (8,))


@pytest.mark.parametrize("autocast", [False, True], ids=["float32", "bfloat16"])
@pytest.mark.parametrize("make", [transformer, convolutional])
def test_the_losses_follow_pytorchs(torch, compiled, place, make, autocast, record_property):
    if autocast and place == "cpu":
        pytest.skip("mixed precision is left to the GPU")
    ours, x, labels = (each.to(place) for each in make(torch))
    theirs = copy.deepcopy(ours)

    def losses(network, wrap):
        optimiser = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9)
        forward = wrap(lambda: torch.nn.functional.cross_entropy(network(x), labels))
        for _ in range(20):
            with torch.autocast(place, torch.bfloat16, enabled=autocast):
                loss = forward()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            yield loss.item()

    found, wanted = list(losses(ours, compiled)), list(losses(theirs, lambda f: f))
    record_property("losses", (found[::4], wanted[::4]))
    assert wanted[-1] < 0.8 * wanted[0]
    assert found == pytest.approx(wanted, abs=0.05 if autocast else 1e-3)
    if not autocast:
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=1e-2, atol=1e-3)


def test_dropouts_gradient_has_the_forward_mask(torch, compiled, place):
    x = torch.ones(4000, device=place, requires_grad=True)
    y = compiled(lambda x: torch.nn.functional.dropout(x, 0.25))(x)
    y.sum().backward()
    assert torch.equal(x.grad, y)
    assert (y == 0).float().mean().item() == pytest.approx(0.25, abs=0.03)


def test_a_widened_tensor_is_saved_narrow(torch, compiled, place):
    x = torch.randn(6, 40, device=place, dtype=torch.bfloat16, requires_grad=True)
    labels, saved = torch.arange(6, device=place), []

    def loss(x):
        return torch.nn.functional.cross_entropy((x @ x.T).float(), labels)

    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        found = compiled(loss)(x)
    assert [each.dtype for each in saved if each.shape == (6, 6)] == [torch.bfloat16]
    torch.testing.assert_close(*(torch.autograd.grad(y, x) for y in (found, loss(x))))


@pytest.mark.parametrize(
    "part", [slice(4), slice(4, None), slice(-7, -2), slice(1, 99, 3), slice(5, 2), slice(-99, 99)]
)
def test_the_gradient_of_a_slice(torch, compiled, place, part):
    def loss(x):
        return x.sin()[:, part].square().sum()

    for dynamic in (False, True):
        x = torch.randn(3, 8 + dynamic, device=place, requires_grad=True)
        losses = compiled(loss, dynamic=dynamic)(x), loss(x)
        torch.testing.assert_close(*(torch.autograd.grad(y, x) for y in losses))
