import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch.testing import assert_close

from dqn.config.compose import compose
from dqn.fast.layers import swap_kernels
from dqn.fast.patches import PatchEncoder
from dqn.fast.windows import distinct_windows
from dqn.spaces import Spaces

ATARI = Spaces((4, 84, 84), "uint8", 6, stacked=True)


def screens(spaces, count, rng):
    """Striped scenery with a few stray pixels."""
    size = int(np.prod(spaces.shape))
    pictures = np.tile(np.arange(size) // 500 % 3 * 40, (count, 1)).astype(np.uint8)
    np.put_along_axis(pictures, rng.integers(size, size=(count, 6)), rng.integers(256, size=(count, 6)), 1)
    return torch.from_numpy(pictures.reshape(count, *spaces.shape))


@pytest.mark.parametrize("seed", range(30))
def test_windows_equal_a_naive_reference_and_none_is_listed_twice(seed):
    rng = np.random.default_rng(seed)
    side, stride, channels, batch, planes = rng.integers(1, 5, 5).tolist()
    shape = (batch, planes, *rng.integers(side, 13, 2).tolist(), channels)
    grids = ((rng.random(shape) < rng.random() ** 3) * 255).astype([np.uint8, np.int32][seed % 2])
    naive = sliding_window_view(grids, (side, side), (2, 3))[:, :, ::stride, ::stride]
    naive = naive.transpose(0, 2, 3, 1, 5, 6, 4)
    kinds = rng.integers(2, size=naive.shape[1:3], dtype=np.int32)

    found = distinct_windows(grids, side, stride, kinds)
    assert np.array_equal(found.distinct[found.ids], naive)
    assert (found.kinds[found.ids] == kinds).all()
    places = np.ndindex(naive.shape[:3])
    assert found.ids.max() + 1 == len({(naive[at].tobytes(), kinds[at[1:]]) for at in places})


@pytest.mark.parametrize(
    ("overrides", "spaces"),
    [
        (["agent=dqn"], ATARI),
        (["agent=swift"], ATARI),
        (["agent=dqn", "network=data_efficient", "network.input=centred", "network.norm=layer"], ATARI),
        (["agent=dqn", "network.norm=spectral"], Spaces((45, 61, 3), "uint8", 2)),
        (["agent=swift"], Spaces((2, 51, 50, 3), "uint8", 2, stacked=True)),
        (["agent=swift"], Spaces((51, 50), "uint8", 2)),
        (
            ["agent=swift", "network.torso.layers=[[5,3,1],[70,2,3],[81,1,2]]"],
            Spaces((21, 30, 3), "uint8", 2),
        ),
    ],
)
def test_patches_give_the_features_and_gradients_of_plain_convolution(overrides, spaces):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    network, observation = compose(overrides).experiment.model.make_network(spaces), screens(spaces, 9, rng)
    network.encoder.input.measure(screens(spaces, 1, rng))

    def with_gradients(features):
        loss = (features * torch.linspace(-1, 2, features.numel()).view_as(features)).mean()
        return features, torch.autograd.grad(loss, list(network.encoder.torso.parameters()))

    fast = with_gradients(PatchEncoder(network.encoder.input, network.encoder.torso)(observation))
    assert_close(
        fast, with_gradients(network.encoder.torso(network.encoder.input(observation))), atol=2e-5, rtol=1e-4
    )


def test_noise_and_hooks_get_plain_convolution():
    network = compose(["agent=dqn"]).experiment.model.make_network(ATARI)
    noise = torch.randint(256, (2, *ATARI.shape), dtype=torch.uint8)
    assert PatchEncoder(network.encoder.input, network.encoder.torso)(noise) is None
    shapes = []
    swap_kernels(network)
    network.encoder.torso[1].register_forward_hook(lambda module, inputs, output: shapes.append(output.shape))
    network(network.blank_observations(2))
    assert shapes == [(2, 32, 20, 20)]


def test_every_copy_of_a_network_follows_a_background_that_is_measured_after_its_first_pass():
    network, rng = compose(["agent=swift"]).experiment.model.make_network(ATARI), np.random.default_rng(0)
    plain, observation = network.copy(None, share_weights=True), screens(ATARI, 5, rng)
    swap_kernels(network)
    copies = [network, target := network.copy(None), target.copy(None, share_weights=True)]
    before = [copy.features(observation) for copy in copies]
    network.encoder.input.measure(screens(ATARI, 9, rng))
    assert not torch.allclose(before[0], plain.features(observation), atol=1e-3)
    assert_close([copy.features(observation) for copy in copies], [plain.features(observation)] * 3)
