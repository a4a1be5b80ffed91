"""A tape against the PyTorch calls that it recorded."""

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from dqn.fast.tape import taped
from dqn.fast.whole_update import GraphLearner
from tests.support import build, drive, small

FUNCTIONS = {
    "arithmetic": lambda a, b: ((a + b[:1]) * 3 - b / (a.abs() + 1).sqrt()).neg().reciprocal().clamp(-2, 5),
    "signs": lambda a, b: a.sign() * b.relu() + a.square() + b.clamp(max=0.1),
    "in place": lambda a, b: (a * 1).mul_(b[:, :1]).add_(b).copy_(a + torch.ones_like(b)),
    "alpha": lambda a, b: torch.add(a, b, alpha=2).sub(a, alpha=3),
    "logarithm": lambda a, b: a.abs().log(),
    "huber": lambda a, b: [
        functional.huber_loss(a, b, reduction="none", delta=0.7),
        functional.huber_loss(a, b),
        *(torch.ops.aten.huber_loss_backward(a * b, a, b, reduction, 0.7) for reduction in (0, 1)),
    ],
    "slices": lambda a, b: torch.ops.aten.slice_backward(a, [len(a) + 2, a.shape[1]], 0, 1, len(a) + 1, 1),
    "sums": lambda a, b: [a.sum(), a.sum(0), b.mean(-1, keepdim=True), (a[:, None] * b[:2]).sum((0, 2))],
    "products": lambda a, b: [a @ b.T, a.T @ b, functional.linear(a, b, b[:, 0])],
    "joins": lambda a, b: [torch.cat([a, b[:, :1]], -1), torch.stack([a, b], 1), a.T.clone()],
    "norms": lambda a, b: [*torch._foreach_norm([a, b]), torch.linalg.vector_norm(a), a.norm(dim=0)],
    "others": lambda a, b: [
        *a.max(1),
        b.gather(1, a.argmax(1, keepdim=True)),
        torch.where(a > 0, b, 2).exp(),
    ],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_repeats_a_function_on_new_numbers_of_any_size_and_layout(name):
    rng = np.random.default_rng(0)
    for _ in range(12):
        rows, columns = rng.choice([1, 2, 5, 16, 17, 70, 140], 2).tolist()
        layouts = (
            torch.randn(rows, columns),
            torch.randn(columns, rows).T,
            torch.randn(rows, 2 * columns)[:, ::2],
        )
        inputs = [layouts[index] for index in rng.permutation(3)[:2]]
        play = taped(FUNCTIONS[name], inputs)
        for tensor in inputs:
            tensor.normal_()
        assert_close(play(), FUNCTIONS[name](*inputs), atol=2e-3, rtol=1e-3)


def test_what_is_not_a_number_stays_so():
    x = torch.ones(3)
    play = taped(lambda x: (x.relu().clamp(-1, 1), 1 / x), [x])
    x.copy_(torch.tensor([torch.nan, 0, -torch.inf]))
    assert repr([part.tolist() for part in play()]) == "[[nan, 0.0, 0.0], [nan, inf, -0.0]]"


@pytest.mark.parametrize(
    "overrides",
    [
        *(
            small(recipe)
            for recipe in ("control", "nature", "rainbow", "iqn", "munchausen", "pqn", "bcq", "cql")
        ),
        [*small("qr"), "optimizer=adamw", "agent.resets={every_steps:200,until_step:200}"],
    ],
    ids=lambda overrides: overrides[0],
)
def test_a_taped_agent_learns_and_logs_what_a_plain_one_does(overrides):
    def learned(fast):
        envs, agent = build(*overrides, "optimizer.eps=1e-3", "agent.lr_decay_steps=100", f"fast={fast}")
        drive(envs, agent, 300)
        assert isinstance(agent.learner, GraphLearner) == fast
        return list(agent.learner.parameters), agent.metrics(), agent.updates

    assert_close(learned(True), learned(False), atol=2e-5, rtol=1e-3)
