"""The mechanisms of DrQ, SPR and BBF, each against a plain reference."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from dqn.agents.replay_agent import Draw
from dqn.schedule import Schedule
from tests.support import SMALL_ATARI, build, drive, sample, small

TWO_LAYERS = "network.torso.layers=[[4,8,8],[4,4,3]]"


def test_each_observation_and_each_later_one_is_a_crop_of_its_own_padded_picture():
    envs, agent = build(
        *SMALL_ATARI, "agent=spr", "agent.shift_intensity=0", "agent.latent_prediction.steps=2"
    )
    drive(envs, agent, 60)
    batch = sample(agent, 12)
    varied = agent.learner.augmentation(batch)

    def offsets(before, after):
        for picture, moved in zip(before.numpy(), after.numpy(), strict=True):
            padded = np.pad(picture, [(0, 0), (4, 4), (4, 4)], "edge")
            yield next(
                at
                for at in np.ndindex(9, 9)
                if np.array_equal(padded[:, at[0] :, at[1] :][:, :84, :84], moved)
            )

    now, later = list(offsets(batch.observation, varied.observation)), list(offsets(batch[5], varied[5]))
    future = list(offsets(batch.extras["future"].observation, varied.extras["future"].observation))
    assert now != later and min(len(set(found)) for found in (now, later, future)) > 6


def test_intensity_scales_each_picture_by_its_own_factor_within_two_deviations():
    _, agent = build(*SMALL_ATARI, "agent=drq")
    pictures = torch.full((400, 4, 84, 84), 100, dtype=torch.uint8)
    lit = agent.learner.augmentation._varied(pictures, agent.model.spaces).flatten(1).float()
    assert lit.std(1).max() == 0 and (lit.min(), lit.max()) == (90, 110)
    assert lit[:, 0].std() == pytest.approx(4.8, abs=0.6)


def test_geometric_schedules_pass_the_geometric_mean_half_way():
    assert [Schedule(12, 3, 100, "geometric")(step) for step in (0, 50, 100, 999)] == pytest.approx(
        [12, 6, 3, 3]
    )
    assert [Schedule(0.9, 0.999, 100, "horizon")(step) for step in (0, 50, 999)] == pytest.approx(
        [0.9, 0.99, 0.999]
    )


def test_n_and_gamma_start_again_at_each_reset_and_none_comes_after_the_last():
    schedules = [
        "agent.gamma_start=0.5",
        "agent.gamma=0.875",
        "agent.gamma_steps=40",
        "agent.replay.n_step=4",
    ]
    schedules += [
        "agent.replay.n_step_end=1",
        "agent.replay.n_step_decay_steps=40",
        "agent.resets.until_step=320",
    ]
    envs, agent = build(
        *small("bbf", "Pendulum-v1"), *schedules
    )  # Warm-up ends at 100, and resets come each 150.
    drive(envs, agent, 60)
    keys, weights = agent.replay.draw(1, 0)
    discounts = [
        agent.batch(Draw(keys, weights, step)).discount.item() for step in (100, 120, 149, 150, 320, 450)
    ]
    assert discounts == pytest.approx([0.5**4, 0.75**2, 0.875, 0.5**4, 0.75**2, 0.875])


def test_a_reset_keeps_a_share_of_the_torso_and_nothing_of_the_rest():
    envs, agent = build(*small("bbf"), "agent.resets.keep=0.25")
    drive(envs, agent, 140)
    learner = agent.learner
    before, fresh = deepcopy(dict(learner.network.named_parameters())), learner.resets.make_network(1)
    learner.advance_to(149)
    assert learner.optimizer.state
    for step in (150, 151):
        learner.advance_to(step)
    assert not learner.optimizer.state
    for name, drawn in fresh.named_parameters():
        expected = 0.25 * before[name] + 0.75 * drawn if "encoder" in name else drawn
        assert_close(learner.network.get_parameter(name), expected)
    assert_close(agent.model.stream.state_dict(), fresh.stream.state_dict())
    assert not next(learner.resets.make_network(2).parameters()).equal(next(fresh.parameters()))


@pytest.mark.parametrize("fast", [True, False])
def test_adamw_shrinks_a_weight_that_has_no_gradient(fast):
    _, agent = build(
        *small(), "optimizer=adamw", "optimizer.weight_decay=0.5", "agent.lr=0.1", f"fast={fast}"
    )
    weight = agent.learner.parameters[0]
    before, weight.grad = weight.detach().clone(), torch.zeros_like(weight)
    agent.learner.optimizer.step()
    assert_close(weight.detach(), 0.95 * before)


def test_the_latent_loss_is_the_mean_cosine_distance_of_a_rolled_out_model():
    envs, agent = build(*SMALL_ATARI, TWO_LAYERS, "agent.latent_prediction={weight:3,steps:2}", "fast=false")
    drive(envs, agent, 200)
    batch, (term,), network = sample(agent, 3), agent.learner.objective.terms, agent.learner.network
    future, target = batch.extras["future"], agent.learner.target.network
    future.same_game[0, 1] = False
    expected = torch.zeros(3)
    for row in range(3):
        latent = network.features(batch.observation[row : row + 1]).view(1, 3, 3, 4).permute(0, 3, 1, 2)
        for step in range(2):
            plane = torch.eye(4)[future.action[row, step]].view(1, 4, 1, 1).expand(-1, -1, 3, 3)
            latent = term.transition(torch.cat([latent, plane], 1))
            ours = term.predictor(network.stream.layers[0](latent.permute(0, 2, 3, 1).flatten()))
            theirs = target.stream.layers[0](target.features(future.observation[2 * row + step][None]))[0]
            expected[row] += (
                3 / 2 * (1 - ours @ theirs / ours.norm() / theirs.norm()) * future.same_game[row, step]
            )
    assert_close(term.loss(batch, network(batch.observation)), expected)
