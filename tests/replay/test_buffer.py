from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from dqn.agents.replay_agent import Draw
from dqn.building import speed
from tests.support import build, drive, small

GAMMA = 0.5


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(speed, "BackgroundFrames", partial(speed.BackgroundFrames, block_bytes=36 * 20))


def naive_n_step(history, n, gamma=GAMMA):
    """Every complete n-step transition, oldest first, straight from the definition."""
    rows = []
    for start in range(len(history) - n + 1):
        for env in range(len(history[0].action)):
            first, reward = history[start], 0
            for ahead, step in enumerate(history[start : start + n]):
                reward += gamma**ahead * step.reward[env]
                discount = 0 if step.terminal[env] else gamma ** (ahead + 1)
                if step.ended[env] or step.terminal[env]:
                    break
            after = step.next_observation[env], step.next_mask[env]
            rows.append(
                (first.observation[env], first.mask[env], first.action[env], reward, discount, *after)
            )
    return rows


def stored(agent):
    """Every transition that can be drawn, oldest first."""
    keys = agent.replay.keys
    return agent.batch(Draw(keys, np.ones(len(keys), np.float32), agent.steps))


def filling(*overrides):
    envs, agent = build(*small(env="Counting-v0"), f"agent.gamma={GAMMA}", *overrides)
    agent.sampling = replace(agent.sampling, warmup_steps=10**6)
    return envs, agent


def test_a_falling_n_shortens_the_returns_of_old_steps_too():
    falling = ["agent.replay.n_step=4", "agent.replay.n_step_end=1", "agent.replay.n_step_decay_steps=120"]
    envs, agent = filling(*falling, "num_envs=2", "env.kwargs.longest=40")
    history = []
    for steps, n in ((12, 4), (80, 2), (140, 1)):
        history += drive(envs, agent, steps)
        expected = np.array([row[3:5] for row in naive_n_step(history, n)[: len(agent.replay)]])
        np.testing.assert_equal(np.column_stack(stored(agent)[3:5]), expected)


def test_any_n_and_gamma_can_be_read_from_the_same_steps():
    envs, agent = filling("agent.replay.n_step=5", "env.kwargs.longest=40")
    history, keys = drive(envs, agent, 100), agent.replay.keys
    for n, gamma in ((2, 0.9), (5, 1.0), (3, 0.0)):
        expected = np.array([row[3:5] for row in naive_n_step(history, n, gamma)])[keys]
        np.testing.assert_allclose(
            np.column_stack(agent.replay.transitions(keys, n, gamma)[3:5]), expected, atol=1e-6
        )


def test_a_future_is_the_next_steps_of_one_environment_up_to_its_games_end():
    envs, agent = filling("agent.replay.n_step=6", "wrappers.stack=2")
    history, keys = drive(envs, agent, 400), agent.replay.keys[::7]
    action, observation, same_game = agent.replay.futures(keys, 6)
    for row, key in enumerate(keys):
        steps, env = history[key // 4 : key // 4 + 6], key % 4
        assert action[row].tolist() == [step.action[env] for step in steps]
        np.testing.assert_equal(
            observation[6 * row : 6 * row + 6], np.array([s.next_observation[env] for s in steps])
        )
        assert same_game[row].tolist() == [not any(s.ended[env] for s in steps[:k]) for k in range(6)]


def test_a_late_priority_never_lands_on_a_newcomer():
    envs, agent = filling("replay=prioritized", "agent.replay.sampler.alpha=1")
    drive(envs, agent, 152)
    keys = agent.replay.keys[[0, 50]]
    drive(envs, agent, 156)
    agent.replay.update_priorities(keys, torch.tensor([1e9, 1e6]))
    assert set(agent.replay.draw(20, 0)[0]) == {keys[1]}


@pytest.mark.parametrize("n", [1, 3, 20])
@pytest.mark.parametrize(
    ("num_envs", "stack", "image", "longest"),
    [
        (1, 4, True, 9),
        (4, 4, True, 40),
        (4, "null", True, 9),
        (4, 3, False, 9),
        (3, "null", False, 1),
        (4, 6, True, 2),
    ],
)
def test_replay_equals_a_plain_list_before_and_after_wrap_around(n, num_envs, stack, image, longest):
    envs, agent = filling(
        f"agent.replay.n_step={n}",
        f"num_envs={num_envs}",
        f"wrappers.stack={stack}",
        f"env.kwargs={{image: {image}, longest: {longest}}}",
    )
    history = []
    for steps in (120, 333, 701):
        history += drive(envs, agent, steps)
        expected = naive_n_step(history, n)[-150:]
        for actual, column in zip(stored(agent), zip(*expected, strict=True), strict=False):
            np.testing.assert_allclose(actual, np.array(column), atol=1e-5)


@pytest.mark.parametrize("num_envs", [1, 4])
def test_samples_never_join_games_and_time_outs_keep_their_last_frame(num_envs):
    envs, agent = filling(f"num_envs={num_envs}", "wrappers.stack=4")
    for steps in (120, 500):
        history = drive(envs, agent, steps)
        batch = stored(agent)
        codes = torch.cat([batch.observation, batch.next_observation[:, -1:]], 1)[:, :, 0, :4].tolist()
        discounts = {}
        for stack, discount in zip(codes, batch.discount.tolist(), strict=True):
            *game, time = stack[-1]
            assert stack == [[*game, t] if t >= 0 else [0] * 4 for t in range(time - 4, time + 1)]
            discounts[*game, time] = discount
        endings = [
            tuple(code) for step in history[-25:] for code in step.next_observation[step.ended, -1, 0, :4]
        ]
        assert {(code[0] % 2, discounts[code]) for code in endings} == {(0, 0.0), (1, GAMMA)}


def test_a_cut_ends_the_sums_and_the_stacks():
    envs, agent = filling("wrappers.stack=2", "agent.replay.n_step=3", "env.kwargs.longest=200")
    history = drive(envs, agent, 40)
    history[-1] = history[-1]._replace(ended=np.ones(4, bool))
    envs._start_afresh()
    agent.cut()
    history += drive(envs, agent, 80)
    expected = zip(*naive_n_step(history, 3), strict=True)
    for actual, column in zip(stored(agent), expected, strict=False):
        np.testing.assert_allclose(actual, np.array(column))


def test_memory_grows_as_replay_fills_and_then_stops():
    envs, agent = filling("wrappers.stack=4")
    sizes = []
    for steps in (20, 100, 400, 4000):
        drive(envs, agent, steps)
        sizes.append(agent.replay.nbytes)
    assert sizes[0] < sizes[1] < sizes[2]
    assert sizes[3] < 1.2 * sizes[2]
