import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from dqn.agents.augmentation import RandomShift
from dqn.agents.optimizers import CentredRMSprop
from dqn.agents.returns import lambda_returns
from dqn.config.compose import compose
from dqn.schedule import Schedule
from dqn.spaces import Spaces
from tests.support import RECIPES, SMALL_ATARI, batch_of, build, drive, sample, small


def test_linear_and_exponential_schedules_wait_and_then_fall():
    linear = Schedule(1.0, 0.2, 100, delay=10)
    assert [linear(step) for step in (5, 10, 60, 110, 999)] == pytest.approx([1, 1, 0.6, 0.2, 0.2])
    assert Schedule(1.0, 0.2, 100, "exponential")(100) == pytest.approx(0.2 + 0.8 / math.e)
    assert [Schedule(1.0, 0.0, 0, delay=1)(step) for step in (0, 1)] == [1, 0]


def test_a_harmonic_schedule_falls_to_its_end():
    assert [Schedule(8.0, 2.0, 100, "harmonic")(step) for step in (0, 100, 300, 700)] == [8, 4, 2, 2]


def shift_for(spaces, share):
    shift = RandomShift(2, share)
    shift.join(compose(["env=cartpole"]).experiment.model.make_network(spaces), np.random.default_rng(0))
    return lambda observation: shift(batch_of(observation=observation)).observation


@pytest.mark.parametrize(
    ("spaces", "dot"),
    [
        (Spaces((4, 40, 44), "uint8", 2, stacked=True), (3, "y", "x")),
        (Spaces((40, 44), "uint8", 2), ("y", "x")),
        (Spaces((40, 44, 3), "uint8", 2), ("y", "x", 1)),
        (Spaces((3, 40, 44), "float32", 2), (1, "y", "x")),
        (Spaces((2, 40, 44, 3), "uint8", 2, stacked=True), (1, "y", "x", 2)),
    ],
)
def test_a_share_of_batches_is_shifted_along_rows_and_columns_only(spaces, dot):
    def place(y, x):
        return tuple({"y": y, "x": x}.get(index, index) for index in dot)

    pictures = torch.zeros(1, *spaces.shape, dtype=getattr(torch, spaces.dtype))
    pictures[0][place(10, 20)] = 1
    shift = shift_for(spaces, 0.5)
    found = [tuple(shift(pictures)[0].nonzero().flatten().tolist()) for _ in range(600)]
    assert set(found) == {place(y, x) for y in range(8, 13) for x in range(18, 23)}
    assert found.count(place(10, 20)) / 600 == pytest.approx(0.52, abs=0.06)


@pytest.mark.parametrize("spaces", [Spaces((4, 128), "uint8", 2, stacked=True), Spaces((3, 3), "float32", 2)])
def test_vectors_and_small_boards_are_never_shifted(spaces):
    observation = torch.arange(math.prod(spaces.shape)).view(1, *spaces.shape)
    assert all(torch.equal(shift_for(spaces, 1)(observation), observation) for _ in range(2))


def test_the_learner_alone_sees_shifted_pictures():
    envs, agent = build(*SMALL_ATARI, "agent.shift_share=1", "agent.shift_pixels=30")
    drive(envs, agent, 30)
    batch, seen = sample(agent, 4), {}
    for side, network in {"learner": agent.learner.network, "target": agent.learner.target.network}.items():
        network.register_forward_pre_hook(lambda _, x, side=side: seen.update({side: x[0]}))
    agent.learner.update(batch)
    assert torch.equal(seen["target"], batch.next_observation)
    assert not torch.equal(seen["learner"], batch.observation)
    assert torch.equal(seen["learner"].sum((2, 3)), batch.observation.sum((2, 3)))


def test_rmsprop_is_centred_with_epsilon_inside_the_root():
    weight = torch.nn.Parameter(torch.zeros(1))
    optimizer = CentredRMSprop([weight], lr=1.0, decay=0.5, eps=5.0)
    positions = []
    for gradient in (4.0, 2.0):  # E[g], E[g²] are (2, 8), then (2, 6)
        weight.grad = torch.tensor([gradient])
        optimizer.step()
        positions.append(weight.item())
    assert positions == pytest.approx([-4 / 3, -4 / 3 - 2 / math.sqrt(7)])


@pytest.mark.parametrize(("tau", "expected"), [(1, [0, 8, 8]), (0.5, [0, 4, 7])])
def test_hard_and_polyak_targets(tau, expected):
    _, agent = build(*small(), f"agent.target.tau={tau}")
    online, target = (next(side.network.parameters()).data for side in (agent.learner, agent.learner.target))
    online.fill_(8)
    target.fill_(0)
    for step, value in zip((49, 50, 150), expected, strict=True):
        agent.learner.target.catch_up(step)
        assert (target == value).all()


def test_the_average_starts_quickly_and_then_moves_by_its_share_and_it_is_what_acts():
    envs, agent = build(*small(), "agent.average_updates=2", "agent.epsilon.start=0", "agent.epsilon.end=0")
    online, average = (side.stream.layers[-1].bias.data for side in (agent.learner.network, agent.model))
    for number, (value, expected) in enumerate([(800, 800), (300, 400), (100, 200), (-100, 50)], 1):
        online.copy_(torch.tensor([0, value]))
        agent.learner.average.moves = (0, 1, 2, 9)[number - 1]
        agent.learner.average.catch_up(agent.learner.average.moves + 1)
        assert average.tolist() == pytest.approx([0, expected], abs=1e-3)
    assert (agent.act(*envs.view, envs.first) == 1).all()  # the online network prefers action 0


@pytest.mark.parametrize("period", [0.5, 4])
def test_the_number_of_environments_changes_neither_updates_nor_syncs(period):
    for num_envs in (1, 3, 20):
        envs, agent = build(*small(), f"num_envs={num_envs}", f"agent.update_every_steps={period}")
        drive(envs, agent, 180)
        assert (agent.learner.updates, agent.learner.target.moves) == (80 / period, 3)


def test_importance_weights_scale_the_loss_and_the_norm_is_clipped():
    envs, agent = build(*small(), "agent.max_grad_norm=0.001")
    drive(envs, agent, 100)
    batch = sample(agent, 8)

    def gradient_norm(weight):
        agent.learner.update(batch._replace(weight=torch.full((8,), weight)))
        return torch.cat([p.grad.flatten() for p in agent.learner.network.parameters()]).norm().item()

    assert gradient_norm(0.0) == 0
    assert gradient_norm(1.0) == pytest.approx(0.001, rel=1e-3)


@pytest.mark.parametrize("recipe", [recipe for recipe in RECIPES if recipe not in ("pqn", "online")])
def test_an_update_stays_on_the_device_and_never_reads_from_it(recipe):
    meta = torch.device("meta")  # it holds no data, so a read raises, and so does mixing in a CPU tensor
    overrides = [f"agent={recipe}", "num_envs=1", "agent.batch_size=4", "agent.replay.capacity=200k"]
    overrides += ["agent.warmup_steps=1000"]
    if recipe == "r2d2":
        overrides += ["agent.replay.sequence={steps:2,burn_in_steps:2,every_steps:2}"]
    envs, agent = build(*overrides, device=meta)
    agent.player.actor.values = lambda observation: np.zeros((1, 4))
    drive(envs, agent, 25)
    agent.learner.target.catch_up(10**6)
    assert agent.learner.update(sample(agent, 4)).device == meta
    assert all(weight.grad.device == meta for weight in agent.learner.network.parameters())


def test_lambda_returns_literals():
    reward, next_value = np.array([[1.0], [2.0], [3.0]]), np.array([[4.0], [8.0], [16.0]])
    discount, never = np.full((3, 1), 0.5), np.zeros((3, 1), bool)
    assert lambda_returns(reward, discount, next_value, never, 0.0).ravel().tolist() == [3, 6, 11]
    assert lambda_returns(reward, discount, next_value, never, 1.0).ravel().tolist() == [4.75, 7.5, 11]
    assert lambda_returns(reward, discount, next_value, never, 0.5).ravel().tolist() == [3.6875, 6.75, 11]
    time_out = np.array([[False], [True], [False]])
    assert lambda_returns(reward, discount, next_value, time_out, 1.0).ravel().tolist() == [4, 6, 11]


def test_a_rollouts_targets_equal_the_weighted_mean_of_n_step_returns(monkeypatch):
    settings = ["agent.gamma=0.9", "agent.trace_decay=0.6", "agent.epochs=1", "agent.batch_size=28"]
    settings += ["agent.return_span=null", "network.input=scaled"]
    envs, agent = build(*small("pqn", "Counting-v0"), *settings)
    seen = {}

    def record(batch):
        seen.update(zip(map(np.ndarray.tobytes, batch.observation.numpy()), batch.reward, strict=True))

    monkeypatch.setattr(agent.learner, "update", record)
    history = drive(envs, agent, 28)
    for start, env in np.ndindex(7, 4):
        total, rewards = 0.0, 0.0
        for n, step in enumerate(history[start:]):
            rewards += 0.9**n * step.reward[env]
            best = agent.learner.network.q_array(step.next_observation)[env][step.next_mask[env]].max()
            last = step.ended[env] or start + n == 6
            total += 0.6**n * (1 if last else 0.4) * (rewards + 0.9 ** (n + 1) * best * ~step.terminal[env])
            if last:
                break
        assert_close(seen[history[start].observation[env].tobytes()].item(), float(total), atol=1e-5, rtol=0)


@pytest.mark.parametrize("average_acts", [True, False])
def test_the_average_is_what_is_evaluated_whichever_weights_act(average_acts):
    envs, agent = build(
        *small(), "agent.average_updates=50", "agent.lr=0.01", f"agent.average_acts={average_acts}"
    )
    drive(envs, agent, 300)
    observation, learner = envs.view.observation, agent.learner
    average, latest = (network.q_array(observation) for network in (learner.average.network, learner.network))
    agent.act(*envs.view, envs.first)
    assert not np.allclose(average, latest, atol=1e-3)
    np.testing.assert_allclose(agent.model.values()(observation), average, atol=1e-5)
    np.testing.assert_allclose(agent.player.choice.q, average if average_acts else latest, atol=1e-5)
