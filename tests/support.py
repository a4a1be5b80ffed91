"""Small environments whose every observation and value is known, and ways to run on them."""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from safetensors.numpy import load_file

import dqn
from dqn.agents.replay_agent import Draw
from dqn.building.builder import build_agent
from dqn.config.compose import compose
from dqn.config.sources import CONF
from dqn.experience import Batch
from dqn.training.loop import play

ROOT = Path(__file__).parents[1]
CPU = torch.device("cpu")
CLASSIC = ["lambda_pi", "linear", "q_iteration", "tabular"]
RECIPES = sorted({file.stem for file in (CONF / "agent").glob("*.yaml")} - set(CLASSIC))


class Counting(gym.Env):
    """Each observation spells out (game, step). Games of random length end by time-out or by game over."""

    action_space = gym.spaces.Discrete(3)

    def __init__(self, image=True, longest=9):
        self.observation_space = gym.spaces.Box(0, 255, (6, 6) if image else (4,), np.uint8)
        self.longest = longest

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.game, self.time = self.np_random.integers(1, 256, 3), 0
        self.length = self.np_random.integers(1, self.longest + 1)
        return self.observe()

    def step(self, action):
        assert action != self.time % 3, "an illegal action"
        self.time += 1
        over, times_out = self.time == self.length, bool(self.game[0] % 2)
        observation, info = self.observe()
        return (
            observation,
            float(self.np_random.integers(-3, 4)),
            over and not times_out,
            over and times_out,
            info,
        )

    def observe(self):
        observation = np.zeros(self.observation_space.shape, np.uint8)
        observation.flat[:4] = *self.game, self.time
        return observation, {"action_mask": np.arange(3) != self.time % 3}


class Chain(gym.Env):
    """Action 1 walks on, and earns 1 at the end of three states. Action 0 quits with 0.2."""

    observation_space = gym.spaces.Box(0, 1, (3,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return np.eye(3, dtype=np.float32)[0], {}

    def step(self, action):
        self.state += 1
        reward = 0.2 if action == 0 else float(self.state == 3)
        return np.eye(3, dtype=np.float32)[self.state % 3], reward, action == 0 or self.state == 3, False, {}


class Lottery(Chain):
    """Whatever the actions, the second step pays 4 with probability 1/4 and -2 otherwise."""

    def step(self, action):
        self.state += 1
        reward = (4.0 if self.np_random.random() < 0.25 else -2.0) if self.state == 2 else 0.0
        return np.eye(3, dtype=np.float32)[self.state], reward, self.state == 2, False, {}


class Forgetful(Counting):
    """Ignores its seed, so it cannot be restored."""

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=int.from_bytes(os.urandom(4)))


class Faulty(Chain):
    """After some steps it raises, or gives NaN rewards."""

    def __init__(self, after, fault):
        self.left, self.fault = after, fault

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.left -= 1
        if self.left <= 0 and self.fault == "raise":
            raise RuntimeError("the simulator broke")
        return observation, np.nan if self.left <= 0 else reward, *rest


class Catch(gym.Env):
    """Move a paddle under a falling ball, seen as 40x40 pixels. A catch earns 1 and a miss -1."""

    observation_space = gym.spaces.Box(0, 255, (40, 40), np.uint8)
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.ball, self.paddle = 0, self.np_random.integers(5), 2
        return self.observe(), {}

    def step(self, action):
        self.row, self.paddle = self.row + 1, min(max(self.paddle + action - 1, 0), 4)
        landed = self.row == 4
        return self.observe(), landed * (1.0 if self.ball == self.paddle else -1.0), landed, False, {}

    def observe(self):
        cells = np.zeros((5, 5), np.uint8)
        cells[self.row, self.ball], cells[4, self.paddle] = 255, 160
        return cells.repeat(8, 0).repeat(8, 1)


class Mixed(gym.Env):
    """A picture, numbers and categories. It pays 1 if the action's signs match the lamp and the switch."""

    observation_space = gym.spaces.Dict(
        lamp=gym.spaces.Box(0, 255, (12, 10, 3), np.uint8),
        panel=gym.spaces.Tuple([gym.spaces.Discrete(2, start=5), gym.spaces.Box(-1, 1, (2,))]),
    )
    action_space = gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bits, lamp = self.np_random.integers(2, size=2), np.zeros((12, 10, 3), np.uint8)
        lamp[2:6, 3:7, self.bits[0]] = 255
        noise = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return {"lamp": lamp, "panel": (5 + self.bits[1], noise)}, {}

    def step(self, action):
        assert action in self.action_space
        reward = float(np.array_equal(action > 0, self.bits))
        return self.reset()[0], reward, True, False, {}


class Deadline(gym.Env):
    """Each step costs `cost`, and matching the cue earns 1. It ends after three, or `quits` matches."""

    observation_space, action_space = gym.spaces.Box(0, 30, (2,)), gym.spaces.Discrete(2)

    def __init__(self, cost, quits=None):
        self.cost, self.quits, self.matches = cost, quits, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def step(self, action):
        self.time, is_match = self.time + 1, action == self.cue
        self.matches += is_match
        is_over = self.time == 3 or (self.quits is not None and self.matches > self.quits)
        return self.observe(), is_match - self.cost, is_over, False, {}

    def observe(self):
        self.cue = self.np_random.integers(2)
        return np.array([10 * self.time, self.cue], np.float32)


for _env in (Deadline, Mixed, Counting, Chain, Lottery, Forgetful, Faulty, Catch):
    gym.register(f"{_env.__name__}-v0", _env, disable_env_checker=True)


def small(recipe="dqn", env="CartPole-v1"):
    """Overrides that shrink a recipe until a few hundred steps use all of its parts."""
    common = [f"agent={recipe}", "env=gym", f"env.id={env}", "network.torso.widths=[16]", "network.hidden=16"]
    common += [
        "scale=paper",
        "log.clip_steps=0",
        "num_envs=4",
        "agent.batch_size=8",
        "agent.epsilon.decay_steps=200",
        "eval.episodes=0",
        "threads=1",
    ]
    if recipe == "pqn":
        return [*common, "agent.horizon=7"]
    if recipe == "online":
        return [*common, "agent.batch_size=4"]
    if recipe == "r2d2":
        common += ["agent.replay.sequence={steps:4,burn_in_steps:2,every_steps:2}"]
    if recipe == "bbf":
        common += ["agent.resets.every_steps=150"]
    replay = ["agent.warmup_steps=100", "agent.replay.capacity=150", "agent.update_every_steps=8"]
    return [*common, *replay, "agent.target.every_steps=50"]


SMALL_ATARI = [
    "env=breakout",
    "agent=dqn",
    "network.torso.layers=[[4,8,8]]",
    "network.hidden=8",
    "num_envs=3",
    "agent.batch_size=4",
    "agent.warmup_steps=100",
    "agent.replay.capacity=500",
    "agent.update_every_steps=16",
    "agent.epsilon.decay_steps=2000",
    "eval.episodes=0",
    "log.clip_steps=0",
]


def train(folder, *overrides):
    return dqn.train(*overrides, run_dir=folder)


def build(*overrides, device=CPU):
    """The environments and the agent of a config, without a run."""
    experiment = compose(overrides).experiment
    envs = experiment.make_envs(experiment.num_envs, np.random.default_rng(experiment.seed), threads=1)
    return envs, build_agent(experiment, envs, device, np.random.default_rng(experiment.seed))


def drive(envs, agent, steps):
    transitions = []
    for transition, _ in play(envs, agent.act, agent.learn):
        agent.observe(transition)
        transitions.append(transition)
        if agent.steps >= steps:
            break
    return transitions


def sample(agent, count):
    """A batch of any size, as the learner gets it."""
    return agent.batch(Draw(*agent.replay.draw(count, 0), step=0))


def batch_of(**fields):
    return Batch(**{name: fields.get(name) for name in Batch._fields})


def weights(folder):
    return {name: array.tobytes() for name, array in load_file(Path(folder, "model.safetensors")).items()}


def games(folder):
    with Path(folder, "episodes.csv").open() as file:
        return [(int(row["step"]), float(row["return"]), int(row["length"])) for row in csv.DictReader(file)]


def start(*arguments, cwd=None):
    """`dqn ARGUMENTS` in a process of its own."""
    return subprocess.Popen(
        [sys.executable, "-m", "dqn", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_until(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)
