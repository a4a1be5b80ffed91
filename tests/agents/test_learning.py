"""Agents really learn, on problems whose answers are known."""

import re

import numpy as np
import pytest
import torch

import dqn
from tests.agents.chain import AT_RANDOM, HEADS, OPTIMAL, learned
from tests.support import RECIPES, small, train

STATES = np.eye(3, dtype=np.float32)


def munchausen_values(tau, alpha, floor):
    """The fixed point of the Munchausen backup on Chain."""
    q = np.zeros((3, 2))
    for _ in range(500):
        soft = tau * np.logaddexp.reduce(q / tau, axis=1)
        bonus = alpha * (q - soft[:, None]).clip(floor, 0)
        q = bonus + np.array([[0.2, 0.8 * soft[1]], [0.2, 0.8 * soft[2]], [0.2, 1.0]])
    return q


@pytest.mark.parametrize("backup", ["max", "double", "munchausen"])
@pytest.mark.parametrize("head", HEADS)
def test_every_head_and_backup_learns_the_true_values(head, backup):
    soft = (
        ["backup.temperature=0.2", "backup.scale=0.4", "agent.return_span=null"]
        if backup == "munchausen"
        else []
    )
    overrides = [*small(env="Chain-v0"), *AT_RANDOM, *HEADS[head], f"backup={backup}", *soft]
    network = learned(*overrides, "agent.batch_size=32", "agent.update_every_steps=4", steps=1700)
    expected = munchausen_values(0.2, 0.4, -1) if soft else OPTIMAL
    np.testing.assert_allclose(network.q_array(STATES), expected, atol=0.04)


@pytest.mark.parametrize(
    "overrides",
    [
        [*small(env="Chain-v0"), "replay=prioritized", "network.dueling=true", "network.noisy=0.1"],
        [*small(env="Chain-v0"), "optimizer=rmsprop", "agent.target.tau=0.2", "agent.target.every_steps=8"],
        [*small("pqn", "Chain-v0"), "agent.trace_decay=0.0"],
        [*small("pqn", "Chain-v0"), "agent.trace_decay=0.0", "agent.average_updates=5"],
        [*small(env="Chain-v0"), "agent.average_updates=20"],
    ],
    ids=["prioritized-dueling-noisy", "rmsprop-polyak", "rollout", "rollout-average", "average"],
)
def test_the_other_mechanisms_learn_the_true_values(overrides):
    network = learned(*overrides, *AT_RANDOM, "agent.batch_size=28", steps=6000)
    np.testing.assert_allclose(network.q_array(STATES), OPTIMAL, atol=0.04)


@pytest.mark.parametrize(
    "head",
    [
        ["head=c51", "head.v_min=-4.0", "head.v_max=4.0", "head.atoms=9"],
        ["head=qr", "head.quantiles=16", "head.kappa=0.0"],
        ["head=iqn", "head.samples=16", "head.cosines=16", "head.kappa=0.0"],
    ],
    ids=["c51", "qr", "iqn"],
)
def test_distributional_heads_recover_a_known_distribution(head):
    settings = ["agent.gamma=0.5", "agent.batch_size=64", "agent.replay.capacity=8000", "agent.lr=1e-2"]
    network = learned(*small(env="Lottery-v0"), *AT_RANDOM, *head, *settings, steps=8000)
    # From the first state, the return is -1 with probability 3/4, and 2 otherwise.
    outputs = network(torch.eye(3)[:1]).outputs[0, 0].detach().numpy()
    if head[0] == "head=c51":
        np.testing.assert_allclose(np.exp(outputs), [0, 0, 0, 0.75, 0, 0, 0.25, 0, 0], atol=0.06)
    else:  # the quantiles beside the jump may lie anywhere on it
        outputs = network.units.for_user(outputs)
        np.testing.assert_allclose(outputs[:10], -1, atol=0.2)
        np.testing.assert_allclose(outputs[14:], 2, atol=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe_learns_to_catch_from_pixels(recipe, tmp_path):
    """The recipe's own mechanisms, torso and optimizer, with schedules cut to the size of the task."""
    torso = {"der": "data_efficient", "btr": "impala_btr", "swift": "swift", "swift_100k": "swift"}.get(
        recipe, "nature"
    )
    overrides = [
        f"agent={recipe}",
        "env=gym",
        "env.id=Catch-v0",
        "scale=paper",
        f"network={torso}",
        "eval.episodes=100",
    ]
    overrides += [
        "eval.epsilon=0.0",
        f"agent.lr={2.5e-4 if recipe == 'pqn' else 5e-4}",
        "agent.batch_size=32",
        "num_envs=8",
        "threads=1",
    ]
    if recipe == "pqn":
        overrides += ["agent.horizon=8", "agent.epsilon.decay_steps=14k", "steps=16k"]
    elif recipe == "online":
        overrides += ["agent.batch_size=8", "agent.epsilon.decay_steps=5k", "steps=16k"]
    else:
        overrides += ["agent.warmup_steps=500", "agent.target.every_steps=200", "agent.replay.capacity=10k"]
        overrides += ["agent.update_every_steps=4", "agent.epsilon.decay_steps=2k", "steps=8k"]
    if recipe == "r2d2":
        overrides += [
            "agent.replay.sequence={steps:4,burn_in_steps:2,every_steps:4}",
            "network.memory_units=64",
        ]
    if recipe == "drq":  # A shift of half a cell leaves it only the ball's place against the paddle's.
        overrides += ["agent.update_every_steps=1"]
    if recipe == "bbf":
        overrides += ["agent.resets.every_steps=2k", "agent.resets.until_step=4k", "agent.gamma_steps=1k"]
        overrides += ["agent.target.every_steps=1", "network=impala"]
    if recipe in ("cql", "bcq"):  # They learn from the logs of random play.
        player = train("player", *small(env="Catch-v0"), "steps=4")
        dqn.collect(player, "log", "8k", epsilon=1)
        overrides = [word for word in overrides if not re.search("warmup|capacity|agent.epsilon", word)]
        overrides += ["env.data=log"]
    if recipe in ("btr", "bbf"):
        overrides += ["network.torso.widths=[4,8,8]", "network.hidden=128"]
    run = train(tmp_path / "run", *overrides)
    assert run.summary["eval"]["mean"] >= 0.9  # random play gets -0.6
    assert dqn.evaluate(run, seed=1)["mean"] >= 0.9
