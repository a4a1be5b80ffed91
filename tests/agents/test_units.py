"""The units of rewards and observations change nothing but the units of the Q-values."""

import re

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from torch.testing import assert_close

import dqn
from dqn.config.compose import compose
from dqn.spaces import Spaces
from tests.support import RECIPES, build, drive, small, train

CUES = np.eye(3)


class Cue(gym.Env):
    """The action that matches the cue earns `pay`, and each step costs `cost`. Games end only by time."""

    observation_space, action_space = (
        gym.spaces.Box(-np.inf, np.inf, (3,), np.float64),
        gym.spaces.Discrete(3),
    )

    def __init__(self, pay=1.0, cost=0.0, factor=1.0, offset=0.0):
        self.pay, self.cost, self.factor, self.offset = pay, cost, factor, offset

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.deal(), {}

    def step(self, action):
        reward = self.pay * (action == self.cue) - self.cost
        return self.deal(), reward, False, False, {}

    def deal(self):
        self.cue = self.np_random.integers(3)
        return CUES[self.cue] * self.factor + self.offset


gym.register("Units-v0", Cue, max_episode_steps=10, disable_env_checker=True)

UNITS = {
    "tiny": {"pay": 1e-6, "cost": 0, "factor": 1e6, "offset": 0},
    "huge": {"pay": 1e6, "cost": 0, "factor": 1e-5, "offset": 0},
    "offset": {"pay": 1, "cost": 1e6, "factor": 1, "offset": 1.7e9},
}
PLAIN = {"pay": 1, "cost": 0, "factor": 1, "offset": 0}


def q_in_plain_units(overrides, steps, units):
    envs, agent = build(*overrides, "agent.gamma=0.5", *(f"env.kwargs.{k}={v}" for k, v in units.items()))
    drive(envs, agent, steps)
    q = agent.model.values()(CUES * units["factor"] + units["offset"])
    return (q + 2 * units["cost"]) / units["pay"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe_takes_the_same_first_steps_in_any_units(recipe):
    overrides = [*small(recipe, "Units-v0"), "precision=float32", "optimizer.eps=1e-3"]
    expected = q_in_plain_units(overrides, 160, PLAIN)
    assert np.ptp(expected) > 1e-3
    for units in UNITS.values():
        np.testing.assert_allclose(q_in_plain_units(overrides, 160, units), expected, atol=2e-3)


@pytest.mark.parametrize(
    ("settings", "units"),
    [
        (["head=squared"], "tiny"),
        (["head=c51"], "huge"),
        (["head=hl_gauss", "head.atoms=21"], "offset"),
        (["head=qr"], "offset"),
    ],
)
def test_q_values_are_the_true_ones_in_the_users_units(settings, units):
    overrides = [*small(env="Units-v0"), *settings, "agent.lr=1e-2", "agent.lr_decay_steps=400"]
    overrides += ["agent.epsilon.end=1", "agent.batch_size=32", "agent.update_every_steps=4"]
    np.testing.assert_allclose(q_in_plain_units(overrides, 2000, UNITS[units]), 1 + CUES, atol=0.1)


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("agent", ["tabular", "linear", "lambda_pi"])
def test_tables_and_linear_weights_learn_in_any_units(agent, units):
    overrides = ["env=gym", "env.id=Units-v0", f"agent={agent}", "agent.horizon=4", "agent.trace_decay=0"]
    overrides += ["agent.epsilon.start=1", "agent.epsilon.end=1"]
    np.testing.assert_allclose(q_in_plain_units(overrides, 6000, UNITS[units]), 1 + CUES, atol=0.02)


@pytest.mark.parametrize("head", ["scalar", "qr", "iqn", "c51"])
@pytest.mark.parametrize("layers", ["network.dueling=true", "network.dueling=shared", "network.noisy=0.5"])
def test_a_change_of_units_keeps_the_predictions(head, layers):
    network = compose(["env=cartpole", f"head={head}", layers]).experiment.model.make_network(
        Spaces((3,), "float32", 2)
    )
    if head == "c51":  # a smooth distribution, as a trained network has
        for stream in network.streams():
            stream.layers[-1].weight.data.zero_()
            stream.layers[-1].bias.data.view(stream.shape).copy_(-(((network.head.support - 20) / 15) ** 2))
    x = torch.randn(5, 3)
    before = network.q_values(x)
    network.rescale_outputs(0.5, -3)
    assert_close(network.q_values(x), 0.5 * before - 3, atol=0.05 if head == "c51" else 1e-5, rtol=0)


def test_the_support_widens_when_better_play_earns_more_unless_the_user_set_it(monkeypatch):
    present_pay = [1]
    monkeypatch.setattr(
        Cue, "step", lambda env, action: (env.deal(), present_pay[0] * (action == 0), False, False, {})
    )

    def support(*overrides):
        envs, agent = build(*small("c51", "Units-v0"), "agent.gamma=0.5", *overrides)
        ends = []
        for pay, steps in ((1, 120), (1000, 480)):
            present_pay[0] = pay
            drive(envs, agent, steps)
            ends.append(agent.model.units.for_user(agent.model.head.support.numpy())[-1])
        return ends

    early, late = support()
    assert 2 <= early < 4 and 2000 <= late < 4000
    assert support("head.v_min=0", "head.v_max=7") == [7, 7]


@pytest.mark.parametrize("source", ["dqn", "pqn", "logs"])
def test_a_huge_cost_before_a_deadline_hides_nothing_and_stays_in_q(source):
    overrides = [
        *small("pqn" if source == "pqn" else "dqn", "Deadline-v0"),
        "env.kwargs.cost=1e6",
        "steps=3000",
    ]
    overrides += ["agent.gamma=0.5", "agent.lr=1e-2", "agent.lr_decay_steps=400", "agent.batch_size=28"]
    if source == "logs":
        dqn.collect(train("player", *overrides, "steps=4"), "log.csv", 1000, epsilon=1)
        overrides = [word for word in overrides if not re.search("warmup|capacity|epsilon", word)]
    more = {
        "logs": ["env.data=log.csv"],
        "pqn": ["agent.trace_decay=0", "steps=9000", "agent.lr_decay_steps=2000"],
        "dqn": [],
    }[source]
    run = train("run", *overrides, *more, *["agent.epsilon.end=1"] * (source != "logs"))
    observations = np.float32([[0, 0], [10, 1], [20, 0]])
    expected = np.array([[1.75, 0.75], [0.5, 1.5], [1, 0]]) - 1e6 * np.array([[1.75], [1.5], [1]])
    np.testing.assert_allclose(dqn.load(run).q_values(observations), expected, rtol=0, atol=0.15)
    if source == "dqn":
        dqn.export(run, "policy.onnx")
        (q,) = onnxruntime.InferenceSession("policy.onnx").run(["q"], {"observation": observations})
        np.testing.assert_allclose(q, expected, rtol=0, atol=0.15)


def test_the_cost_counts_again_once_a_game_ends_early():
    envs, agent = build(*small(env="Deadline-v0"), "env.kwargs.cost=1e6", "env.kwargs.quits=25")
    drive(envs, agent, 80)
    assert set(agent.replay.transitions(agent.replay.keys).reward) == {0, 1}
    drive(envs, agent, 260)
    assert set(agent.replay.transitions(agent.replay.keys).reward) == {-1e6, 1 - 1e6}
    assert agent.model.units.baseline is None
