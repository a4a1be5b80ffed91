import pytest
import torch
from torch.testing import assert_close

from dqn.networks.inputs import make_input
from dqn.networks.losses import bell_curve
from dqn.spaces import Spaces
from tests.support import SMALL_ATARI, build, drive


@pytest.mark.parametrize("frame", [(16, 18), (16, 18, 3)])
def test_motion_is_the_changes_and_a_faint_latest_frame_less_its_background(frame):
    layer = make_input("motion", Spaces((3, *frame), "uint8", 2, stacked=True))
    first, x = torch.randint(256, (2, 5, 3, *frame), dtype=torch.uint8)
    layer.calibrate(first)
    latest = (x.float() - first.median(0).values)[:, -1:] / 4
    expected = torch.cat([x.float().diff(dim=1), latest], 1) / 64
    assert_close(layer(x), expected if len(frame) == 2 else expected.movedim(-1, 2).flatten(1, 2))


def test_numbers_are_standardised_but_flags_and_constants_cannot_explode():
    layer = make_input("centred", Spaces((3,), "float32", 2))
    layer.calibrate(torch.tensor([[0.1, 0, 0.5], [0.3, 0, 0.5], [0.1, 0, 0.5], [0.3, 1, 0.5]]))
    deviations = torch.tensor([[2, 0.75, 2], [988, -0.25, 0]])
    assert_close(layer(torch.tensor([[0.4, 1, 2.5], [99, 0, 0.5]])), deviations.asinh())


def test_the_target_network_is_centred_like_the_online_one_from_the_first_update():
    envs, agent = build(*SMALL_ATARI, "agent=swift")
    drive(envs, agent, 120)
    assert (agent.updates, agent.target.syncs) == (1, 0)
    assert agent.model.input.centre.any()
    assert agent.model.input.centre.equal(agent.target.network.input.centre)


def test_a_bell_curve_keeps_its_mean_and_has_the_normal_shares():
    support = torch.linspace(-5, 5, 11)
    shares = bell_curve(torch.tensor([0.0, 1.3, 99.0]), 0.5, support)
    assert_close(shares[0, 4:7], torch.tensor([0.1573, 0.6827, 0.1573]), atol=1e-4, rtol=0)
    assert_close(shares.sum(1), torch.ones(3))
    assert (shares @ support).tolist() == pytest.approx([0, 1.3, 4.81], abs=0.01)
