"""Networks with a memory: learning from sequences is the same computation as playing them step by step."""

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from torch.testing import assert_close

import dqn
from dqn.agents.actor import MEMORY, fixed_player, recall
from dqn.agents.replay_agent import Draw
from dqn.networks.losses import squash, unsquash
from tests.agents.chain import AT_RANDOM, HEADS, OPTIMAL, learned
from tests.support import SMALL_ATARI, Chain, build, drive, small, train

SEQUENCES = ["agent.replay.sequence.steps=6", "agent.replay.sequence.every_steps=4", "agent.batch_size=24"]
CUE = "scripts.suite.remembering:Cue-v0"


class BlindChain(Chain):
    """It always shows its first state, so only counting tells where the agent is."""

    def step(self, action):
        return np.eye(3, dtype=np.float32)[0], *super().step(action)[1:]


gym.register("BlindChain-v0", BlindChain, disable_env_checker=True)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("burn_in", [0, 5])
@pytest.mark.parametrize("kind", ["gru", "lstm"])
def test_a_batch_has_the_values_and_targets_of_playing_on_through_game_ends_and_time_outs(
    kind, burn_in, fast
):
    overrides = [*small(env="Counting-v0"), *SEQUENCES, f"agent.replay.sequence.burn_in_steps={burn_in}"]
    overrides += [f"network.memory={kind}", f"fast={fast}", "agent.replay.n_step=3", "agent.gamma=0.9"]
    overrides += ["network.input=scaled", "agent.return_span=null", "agent.update_every_steps=1e6"]
    envs, agent = build(*overrides)  # It never updates, so its stored states are still true.
    history = drive(envs, agent, 600)  # Replay has wrapped around by then.

    values, q, next_q = agent.model.values(), [], []
    memory = np.zeros((4, agent.model.memory.width), np.float32)
    for step in history:
        now, memory = recall(values, step.observation, memory)
        memory[:, -1] = step.action + 1
        q.append(now)
        next_q.append(
            np.where(step.next_mask, recall(values, step.next_observation, memory)[0], -np.inf).max(1)
        )
        memory[step.ended] = 0

    def target(time, env, steps_left):
        step = history[time]
        stops = steps_left == 1 or step.ended[env]
        later = next_q[time][env] if stops else target(time + 1, env, steps_left - 1)
        return step.reward[env] + (0 if step.terminal[env] else 0.9 * later)

    keys, weights = agent.replay.draw(6 * 40, 0)
    assert not (keys // 4 % 4).any() and len(set(keys)) > 10
    batch, objective = agent.batch(Draw(keys, weights, 0)), agent.learner.objective
    steps = [(key // 4 + burn_in + place, key % 4, min(3, 6 - place)) for key in keys for place in range(6)]
    np.testing.assert_allclose(objective.target(batch).mean(), [target(*step) for step in steps], atol=1e-5)
    np.testing.assert_allclose(
        objective.predict(batch).q.detach(), [q[t][env] for t, env, _ in steps], atol=1e-5
    )


@pytest.mark.parametrize("kind", ["gru", "lstm"])
def test_the_fast_path_gives_the_plain_gradients(kind):
    def gradients(fast):
        envs, agent = build(*SMALL_ATARI, *SEQUENCES, f"network.memory={kind}", f"fast={fast}")
        drive(envs, agent, 60)
        agent.learner.update(agent.batch(agent.draw(1)))
        return {name: weight.grad for name, weight in agent.learner.network.named_parameters()}

    assert_close(gradients(True), gradients(False), atol=2e-6, rtol=1e-3)


def test_a_sequences_priority_mixes_its_largest_and_its_mean_error():
    envs, agent = build(
        *small("r2d2"), *SEQUENCES, "agent.replay.sampler.alpha=1", "agent.update_every_steps=1e6"
    )
    drive(envs, agent, 400)
    keys = np.unique(agent.replay.draw(600, 0)[0])
    errors = torch.zeros(len(keys), 6)
    errors[3, 2], errors[5] = 6, 2  # 0.9 x 6 + 0.1 x 1, and 2
    agent.replay.update_priorities(keys, errors.flatten())
    drawn = agent.replay.draw(6 * 750, 0)[0]
    np.testing.assert_allclose([(drawn == keys[3]).sum(), (drawn == keys[5]).sum()], [550, 200], atol=1)


def test_overlapping_sequences_store_each_frame_once():
    def stored(*overrides):
        envs, agent = build(*SMALL_ATARI, "agent.update_every_steps=1e6", *overrides)
        drive(envs, agent, 90)
        return agent.replay.state_dict()["frames"][0]["count"]

    assert stored("network.memory=lstm", *SEQUENCES) == stored() == 93


def test_value_rescaling_is_the_papers_function_and_its_inverse():
    x = torch.tensor([-1e5, -8, -1e-4, 0, 3, 99], dtype=torch.float64)
    assert_close(squash(x, 1e-3), x.sign() * ((x.abs() + 1).sqrt() - 1) + 1e-3 * x)
    assert_close(unsquash(squash(x.float(), 1e-3), 1e-3), x.float(), rtol=1e-5, atol=0)


@pytest.mark.parametrize(
    "mix",
    [
        *([*head, "network.memory=gru"] for head in HEADS.values()),
        ["head=rescaled", "backup=double", "network.memory=lstm", "replay=prioritized"],
    ],
    ids=[*HEADS, "rescaled"],
)
def test_every_head_learns_the_true_values_of_states_that_look_alike(mix):
    overrides = [
        *small(env="BlindChain-v0"),
        *AT_RANDOM,
        *SEQUENCES,
        *mix,
        "agent.batch_size=48",
        "agent.lr=1e-2",
    ]
    player = fixed_player(
        learned(*overrides, "agent.update_every_steps=4", steps=1700).values(), 0, np.random.default_rng(0)
    )
    for step, expected in enumerate(OPTIMAL):
        player(np.eye(3, dtype=np.float32)[:1], np.ones((1, 2), bool), np.array([step == 0]))
        np.testing.assert_allclose(player.choice.q[0], expected, atol=0.07)


@pytest.fixture(scope="module")
def remembers(tmp_path_factory):
    overrides = ["env=gym", f"env.id={CUE}", "env.kwargs.delay=6", "agent=r2d2", "steps=8k", "threads=1"]
    overrides += ["agent.warmup_steps=500", "agent.update_every_steps=16", "agent.target.every_steps=160"]
    overrides += [
        "agent.replay.sequence.steps=16",
        "agent.batch_size=128",
        "eval.episodes=100",
        "trainer=lean",
    ]
    return train(tmp_path_factory.mktemp("cue") / "run", *overrides)


def games_of(policy, count):
    """The observations of each game, and its lamp."""
    env = policy.make_env()
    for seed in range(count):
        yield [env.reset(seed=seed)[0], *(env.step(0)[0] for _ in range(6))], env.unwrapped.lamp


def test_r2d2_learns_a_cue_and_its_policy_forgets_only_when_told(remembers):
    assert remembers.summary["eval"]["mean"] == 1
    policy = dqn.load(remembers, trust_code=True)
    played = list(games_of(policy, 8))
    blank = policy.q_values(played[0][0][0])
    for observations, lamp in played:
        assert not np.allclose(policy.q_values(played[0][0][0]), blank) or observations is played[0][0]
        policy.reset()
        np.testing.assert_array_equal(policy.q_values(played[0][0][0]), blank)
        assert [policy.act(observation) for observation in observations][-1] == lamp

    batches = np.stack([observations for observations, _ in played], 1)
    assert [policy.act(batch) for batch in batches][-1].tolist() == [lamp for _, lamp in played]
    policy.reset([0])
    is_blank = np.isclose(policy.q_values(batches[0, [0] * 8]), blank).all(1)
    assert is_blank.tolist() == [True] + [False] * 7


def test_an_exported_model_carries_the_same_memory(remembers):
    dqn.export(remembers, "policy.onnx", trust_code=True)
    session, policy = onnxruntime.InferenceSession("policy.onnx"), dqn.load(remembers, trust_code=True)
    width = next(given.shape[1] for given in session.get_inputs() if given.name == MEMORY)
    for observations, lamp in games_of(policy, 3):
        memory = np.zeros((1, width), np.float32)
        policy.reset()
        for observation in observations:
            q, memory = session.run(["q", "next_memory"], {"observation": observation[None], MEMORY: memory})
            np.testing.assert_allclose(q[0], policy.q_values(observation), atol=1e-4)
            policy.act(observation)
        assert q.argmax() == lamp


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["agent=pqn", "network.memory=gru"], "it needs replay"),
        (["agent=spr", "network.memory=gru"], "does not work with network.memory"),
        (["agent=r2d2", "agent.batch_size=32"], "counts steps"),
        (["agent=r2d2", "agent.replay.sequence.every_steps=99"], "would skip steps"),
        (["agent.replay.sequence.steps=4"], "the network has no memory"),
    ],
)
def test_what_cannot_work_with_a_memory_is_refused(overrides, message, refusal):
    assert message in refusal("train", "env=cartpole", *overrides)
