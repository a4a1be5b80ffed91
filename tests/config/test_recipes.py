"""Each recipe against its published table. docs/recipes.md names the sources."""

import pytest

from dqn.config.compose import compose
from dqn.tree import flatten
from tests.support import RECIPES, build, drive, small

NATURE_CNN = [[32, 8, 4], [64, 4, 2], [64, 3, 1]]
COLUMNS = (
    "optimizer.kind",
    "agent.lr",
    "optimizer.eps",
    "agent.warmup_steps",
    "agent.target.every_steps",
    "agent.epsilon.end",
    "agent.epsilon.decay_steps",
    "eval.epsilon",
    "agent.max_grad_norm",
    "head.kind",
    "backup.kind",
)
TABLE = {
    "dqn": ("adam", 1e-4, 1e-8, 80_000, 1_000, 0.01, 10**6, 0.01, 10, "scalar", "max"),
    "nature": ("rmsprop", 2.5e-4, 0.01 / 32**2, 50_000, 10_000, 0.1, 10**6, 0.05, None, "scalar", "max"),
    "double": ("rmsprop", 2.5e-4, 0.01 / 32**2, 50_000, 30_000, 0.01, 10**6, 0.01, None, "scalar", "double"),
    "dueling": ("rmsprop", 6.25e-5, 0.01 / 32**2, 50_000, 30_000, 0.01, 10**6, 0.01, 10, "scalar", "double"),
    "prioritized": (
        "rmsprop",
        6.25e-5,
        0.01 / 128**2,
        50_000,
        30_000,
        0.01,
        10**6,
        0.01,
        None,
        "scalar",
        "double",
    ),
    "c51": ("adam", 2.5e-4, 0.01 / 32, 50_000, 10_000, 0.01, 10**6, 0.001, 10, "c51", "max"),
    "qr": ("adam", 5e-5, 0.01 / 32, 50_000, 10_000, 0.01, 10**6, 0.001, 10, "qr", "max"),
    "iqn": ("adam", 5e-5, 0.01 / 32, 20_000, 10_000, 0.01, 10**6, 0.001, None, "iqn", "max"),
    "munchausen": ("adam", 5e-5, 3.125e-4, 20_000, 8_000, 0.01, 250_000, 0.001, None, "scalar", "munchausen"),
    "rainbow": ("adam", 6.25e-5, 0.005 / 32, 20_000, 8_000, 0, 0, 0.001, 10, "c51", "double"),
    "der": ("adam", 1e-4, 1.5e-4, 1_600, 2_000, 0, 0, 0.001, 10, "c51", "double"),
    "btr": ("adam", 1e-4, 0.005 / 256, 200_000, 500 * 64, 0.01, 2 * 10**6, 0.01, 10, "iqn", "munchausen"),
    "r2d2": ("adam", 1e-4, 1e-3, 50_000, 2_500 * 1_280, 0.01, 10**6, 0.001, 40, "rescaled", "double"),
    "cql": ("adam", 5e-5, 0.01 / 32, 0, 2_000, 0.01, 0, 0.001, None, "qr", "max"),
    "bcq": ("adam", 5e-5, 0.01 / 32, 0, 2_000, 0.01, 0, 0.001, None, "qr", "double"),
    "drq": ("adam", 1e-4, 1.5e-4, 1_600, 1, 0.01, 5_000, 0.001, None, "scalar", "double"),
    "spr": ("adam", 1e-4, 1.5e-4, 2_000, 1, 0, 2_001, 0.001, None, "c51", "double"),
    "bbf": ("adamw", 1e-4, 1.5e-4, 2_000, 1, 0, 2_001, 0.001, None, "c51", "double"),
    "pqn": ("radam", 2.5e-4, 1e-8, None, None, 0.001, 5 * 10**6, 0.01, 10, "scalar", None),
}
SHARED = {
    "steps": 50_000_000,
    "agent": {"gamma": 0.99, "batch_size": 32, "update_every_steps": 4, "target.tau": 1, "epsilon.start": 1},
    "agent.replay": {"capacity": 10**6, "n_step": 1, "sampler.kind": "uniform"},
    "network": {"torso.layers": NATURE_CNN, "hidden": 512, "dueling": False, "noisy": 0, "norm": "none"},
    "wrappers": {
        "frame_skip": 4,
        "max_pool": True,
        "grey": True,
        "resize": [84, 84],
        "stack": 4,
        "clip_reward": True,
    },
}
HUBER = {"head.huber_delta": 1}
ATOMS = {"head": {"atoms": 51, "v_min": -10, "v_max": 10}}
SOFT = {"backup": {"temperature": 0.03, "scale": 0.9, "floor": -1}}


def priorities(alpha, beta, beta_end):
    return {
        "agent.replay.sampler": {"kind": "prioritized", "alpha": alpha, "beta": beta, "beta_end": beta_end}
    }


RAINBOW = ATOMS | priorities(0.5, 0.4, 1) | {"network.dueling": True, "network.noisy": 0.1}
LOGGED = {
    "steps": 12_500_000,
    "head.quantiles": 200,
    "agent": {"update_every_steps": 1},
}
DRQ = {
    "steps": 100_000,
    "network.dueling": True,
    "agent": {"shift_share": 1, "shift_pixels": 4, "shift_each": True, "shift_intensity": 0.05},
    "agent.update_every_steps": 1,
    "agent.replay": {"n_step": 10, "capacity": 100_000},
}
SPR = (
    DRQ
    | ATOMS
    | priorities(0.5, 0.5, 0.5)
    | {"agent.update_every_steps": 0.5, "agent.replay.capacity": 200_000}
)
SPR |= {"agent.latent_prediction": {"weight": 5, "steps": 5}}
OTHER = {
    "r2d2": priorities(0.9, 0.6, 0.6)
    | {
        "wrappers.clip_reward": False,
        "head.eps": 1e-3,
        "network": {"dueling": True, "memory": "lstm"},
        "agent": {"gamma": 0.997, "batch_size": 64 * 80, "update_every_steps": 1_280, "replay.n_step": 5},
        "agent.replay.sequence": {"steps": 80, "burn_in_steps": 40, "every_steps": 40, "max_share": 0.9},
    },
    "cql": LOGGED | {"agent.cql_alpha": 4},
    "bcq": LOGGED | {"network.bcq_threshold": 0.3},
    "drq": DRQ,
    "spr": SPR | {"network.noisy": 0.5},
    "bbf": SPR
    | {
        "network": {"torso.widths": [64, 128, 128], "torso.layers": None, "hidden": 2048},
        "optimizer.weight_decay": 0.1,
        "agent.gamma": 0.997,
        "agent.gamma_start": 0.97,
        "agent.gamma_steps": 10_000 / 2,
        "agent.target.tau": pytest.approx(1 - 0.995**2),
        "agent.resets": {"every_steps": 40_000 / 2, "keep": 0.5},
        "agent.replay.n_step_end": 3,
        "agent.replay.n_step_decay_steps": 10_000 / 2,
    },
    "dqn": HUBER | {"steps": 10**7},
    "nature": HUBER | {"optimizer.decay": 0.95},
    "double": HUBER,
    "dueling": HUBER | {"network.dueling": True},
    "prioritized": HUBER | priorities(0.6, 0.4, 1),
    "c51": ATOMS,
    "qr": {"head": {"quantiles": 201, "kappa": 1}},
    "iqn": {"head": {"samples": 64, "acting_samples": 64, "cosines": 64, "kappa": 1}},
    "munchausen": HUBER | SOFT,
    "rainbow": RAINBOW | {"agent.replay.n_step": 3},
    "der": RAINBOW
    | {
        "steps": 100_000,
        "network": {"torso.layers": [[32, 5, 5], [64, 5, 5]], "hidden": 256},
        "agent": {"update_every_steps": 1, "replay": {"n_step": 20, "capacity": 100_000}},
    },
    "btr": SOFT
    | priorities(0.2, 0.2, 0.2)
    | {
        "num_envs": 64,
        "backup.bonus_from": "online",
        "head": {"samples": 8, "cosines": 64},
        "network": {"dueling": True, "noisy": 0.5, "norm": "spectral"},
        "network.torso": {"kind": "impala", "widths": [32, 64, 64], "pool": 6, "layers": None},
        "agent": {"gamma": 0.997, "batch_size": 256, "update_every_steps": 64, "epsilon.exponential": True},
        "agent.replay": {"n_step": 3, "capacity": 2**20},
    },
    "pqn": {
        "num_envs": 128,
        "head.huber_delta": None,
        "network": {"norm": "layer", "init": "he"},
        "agent": {"horizon": 32, "epochs": 2, "batch_size": 128, "trace_decay": 0.65},
        "agent.replay": {"capacity": None, "n_step": None, "sampler.kind": None},
        "agent.update_every_steps": None,
        "agent.target.tau": None,
    },
}


def test_every_recipe_but_our_own_has_a_table():
    assert set(RECIPES) - set(TABLE) == {"control", "online", "swift", "swift_100k"}


@pytest.mark.parametrize(
    ("env", "agent"),
    {
        "pong": "swift",
        "cartpole": "control",
        "gridworld": "tabular",
        "crawler": "tabular",
        "tetris": "lambda_pi",
    }.items(),
)
def test_each_env_names_its_default_agent(env, agent):
    assert compose([f"env={env}"]).experiment.agent.name == agent


def test_small_tasks_shorten_built_in_recipes_and_leave_a_users_own_alone(tmp_path):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent/mine.yaml").write_text("# @package _global_\ndefaults: [dqn, _self_]\nsteps: 777")

    def settings(*overrides):
        experiment = compose(["env=cartpole", *overrides], tmp_path).experiment
        return experiment.steps, experiment.agent.warmup_steps

    assert settings("agent=rainbow") == (100_000, 1_000)
    assert settings("agent=rainbow", "steps=5") == (5, 1_000)
    assert settings("agent=rainbow", "scale=paper") == (50_000_000, 20_000)
    assert settings("agent=mine") == (777, 80_000)
    assert compose(["env=cartpole", "agent=c51"]).experiment.head.follows_returns


@pytest.mark.parametrize("recipe", TABLE)
def test_recipe_matches_its_table(recipe):
    actual = flatten(compose([f"agent={recipe}"]).experiment.as_dict())
    expected = flatten(SHARED) | dict(zip(COLUMNS, TABLE[recipe], strict=True)) | flatten(OTHER[recipe])
    assert {key: actual.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    "switch",
    ["head=scalar", "head=qr", "backup=max", "replay=uniform", "optimizer=rmsprop", "network.dueling=false"],
)
@pytest.mark.parametrize("recipe", ["rainbow", "btr"])
def test_any_mechanism_of_a_recipe_can_be_switched(recipe, switch):
    def q_after_training(*overrides):
        envs, agent = build(*small(recipe), *overrides)
        drive(envs, agent, 140)
        return agent.learner.network.q_values(agent.learner.network.blank_observations(1))

    switched = q_after_training(switch)
    assert switched.isfinite().all()
    assert not switched.equal(q_after_training())
