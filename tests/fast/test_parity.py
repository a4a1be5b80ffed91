"""The fast path against `fast=false`, which is plain PyTorch on one thread."""

from copy import deepcopy
from itertools import product

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import dqn
from dqn.agents.augmentation import IndependentShift
from dqn.building import builder
from dqn.fast import kernels, lanes
from dqn.fast.adam import Adam
from dqn.fast.layers import swap_kernels
from dqn.fast.shifts import CompiledShift
from dqn.spaces import Spaces
from tests.support import SMALL_ATARI, build, drive, sample, small, train, weights


@pytest.mark.parametrize("recipe", ["swift", "rainbow", "spr"])
def test_fast_and_plain_runs_agree_over_syncs_and_a_resume_with_one_lane_and_two(recipe, monkeypatch):
    monkeypatch.setattr(builder, "SMALL_UPDATE_BYTES", 0)  # so that even this network gets two lanes
    monkeypatch.setattr(kernels, "LARGE_PRODUCT", 0)
    monkeypatch.setattr(kernels, "LATE_PRODUCT", 0)
    overrides = [
        *SMALL_ATARI,
        f"agent={recipe}",
        "network.torso.layers=[[4,8,4],[4,4,4]]",
        "precision=float32",
    ]
    # Adam would blow up the rounding of a gradient that is nearly zero.
    overrides += ["agent.target.every_steps=70", "agent.lr=1e-3", "optimizer.eps=1e-3"]
    plain = train("plain", *overrides, "fast=false", "steps=480")
    one, two = (
        dqn.resume(train(f"lanes_{count}", *overrides, f"threads={count}", "steps=300"), steps=480)
        for count in (1, 2)
    )
    assert weights(one) == weights(two)
    untrained, reference, fast = (
        torch.nn.utils.parameters_to_vector(p.contiguous() for p in dqn.load(run).model.parameters())
        for run in (train("untrained", *overrides, "steps=3"), plain, two)
    )
    assert (fast - reference).norm() < 1e-3 * (reference - untrained).norm()


def test_plain_networks_hold_nothing_of_the_fast_path():
    _, agent = build("agent=rainbow", "fast=false", "num_envs=1")
    layers = [layer for network in agent.networks for layer in network.modules()]
    assert not any("forward" in vars(layer) for layer in layers)
    kinds = map(type, (agent, agent.learner, agent.learner.objective, agent.learner.optimizer, *layers))
    assert not [kind for kind in kinds if kind.__module__.startswith("dqn.fast")]


@pytest.mark.parametrize(
    "overrides",
    [["agent=dqn"], ["agent=rainbow"], ["agent=btr", "network.torso.widths=[4,8]", "agent.batch_size=3"]],
)
def test_tuned_kernels_give_plain_pytorchs_gradients(overrides):
    def gradients(fast):
        envs, agent = build(*overrides, "num_envs=2", f"fast={fast}")
        drive(envs, agent, 40)
        with lanes.sharing(2):
            agent.learner.update(sample(agent, agent.sampling.batch_size))
        return {name: weight.grad for name, weight in agent.learner.network.named_parameters()}

    assert_close(gradients(True), gradients(False), atol=2e-6, rtol=1e-3)


@pytest.mark.parametrize(
    "overrides", [["agent=swift"], ["agent=iqn", "network.noisy=0.5", "network.norm=layer"]]
)
@pytest.mark.parametrize("fast", [True, False])
def test_bfloat16_gives_nearly_the_gradients_of_float32(overrides, fast):
    def gradients(precision):
        envs, agent = build(
            *overrides, "num_envs=2", "agent.batch_size=8", f"precision={precision}", f"fast={fast}"
        )
        drive(envs, agent, 40)
        with lanes.sharing(2):
            agent.learner.update(sample(agent, 8))
        return torch.cat([weight.grad.flatten() for weight in agent.learner.network.parameters()])

    low, full = gradients("bfloat16"), gradients("float32")
    assert low.dtype == torch.float32
    assert 0 < (low - full).norm() < 0.15 * full.norm()


@pytest.mark.parametrize("units", [16, 48, 20])
def test_a_compiled_gru_gives_plain_pytorchs_gradients_over_games_of_any_length(units):
    def gradients(fast):
        memory = "network.memory=gru", f"network.memory_units={units}", "agent.replay.sequence.steps=12"
        envs, agent = build(*small("double"), *memory, "agent.batch_size=60", f"fast={fast}")
        drive(envs, agent, 200)
        return {name: weight.grad for name, weight in agent.learner.network.named_parameters()}

    assert_close(gradients(True), gradients(False), atol=2e-6, rtol=1e-3)


def test_tuned_layers_work_with_an_ordinary_backward_call():
    plain = torch.nn.Sequential(torch.nn.Conv2d(2, 8, 3), torch.nn.Flatten(), torch.nn.Linear(512, 512))
    swap_kernels(ours := deepcopy(plain))
    x = torch.randn(16, 2, 10, 10)
    for layers in (ours, plain):
        layers(x).square().mean().backward()
    assert_close([p.grad for p in ours.parameters()], [p.grad for p in plain.parameters()])


def test_both_lanes_flush_denormals_and_the_caller_gets_its_settings_back():
    def tiny():
        return (torch.tensor([1e-30]) * 1e-10).item()

    with lanes.sharing(4):
        assert (tiny(), lanes.start(tiny)(), torch.get_num_threads()) == (0, 0, 2)
    assert tiny() > 0
    assert torch.get_num_threads() == 1


def test_adam_equals_pytorchs_bit_for_bit():
    ours = torch.nn.Conv2d(2, 3, 2).to(memory_format=torch.channels_last)
    theirs, x = deepcopy(ours), torch.randn(5, 2, 4, 4)
    optimizers = (
        Adam(ours.parameters(), 0.1, 1e-3),
        torch.optim.Adam(theirs.parameters(), 0.1, eps=1e-3, fused=True),
    )
    for step in range(6):
        for layer, optimizer in zip((ours, theirs), optimizers, strict=True):
            layer.zero_grad()
            layer.bias.requires_grad_(step % 2 == 1)
            layer(x).square().mean().backward()
            optimizer.step()
    assert_close(ours.state_dict(), theirs.state_dict(), atol=0, rtol=0)
    assert_close(*(dict(optimizer.state_dict()["state"]) for optimizer in optimizers), atol=0, rtol=0)


@pytest.mark.parametrize("shape", [(4, 84, 84), (17, 16), (2, 3, 5, 7)])
def test_compiled_shifts_equal_plain_ones_at_every_offset(shape):
    offsets = np.array(list(product(range(-8, 9), repeat=2)))
    pictures = torch.randint(256, (len(offsets), *shape), dtype=torch.uint8)
    arguments = pictures, offsets, Spaces(shape, "uint8", 2, len(shape) > 2)
    assert torch.equal(CompiledShift(8, 1, 0).moved(*arguments), IndependentShift(8, 1, 0).moved(*arguments))
