"""What can be known of the GPU's path without a GPU. test_cuda.py has the rest."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from dqn.building import speed
from dqn.fast import graphs, transfer
from dqn.fast.tape import taped
from tests.support import build, drive, small

PIXELS = ["env=gym", "env.id=Catch-v0", "network=auto", "optimizer.eps=1e-3"]


def learned(recipe, *overrides):
    envs, agent = build(*small(recipe), *overrides)
    drive(envs, agent, 170)
    assert agent.updates >= 8
    return list(agent.learner.parameters), agent.metrics()


@pytest.mark.parametrize(("recipe", "count"), [("swift", 2), ("rainbow", 2), ("pqn", 3)])
def test_the_update_compiles_as_one_graph_and_acting_as_another(recipe, count, monkeypatch):
    """`pqn`'s last batch is a smaller one."""
    found, real = [], torch.compile

    def backend(graph, inputs):
        found.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)  # It refuses what Inductor would.

    monkeypatch.setattr(torch, "compile", lambda function, **keys: real(function, backend=backend, **keys))
    assert_close(
        learned(recipe, *PIXELS, "accelerate=compile"), learned(recipe, *PIXELS), atol=1e-5, rtol=1e-4
    )
    assert len(found) == count


@pytest.mark.slow
@pytest.mark.parametrize(
    "work", [["c51"], ["rainbow"], ["r2d2"], ["swift_100k", *PIXELS]], ids=lambda x: x[0]
)
def test_the_real_compiler_learns_the_same(work):
    assert_close(learned(*work, "accelerate=compile"), learned(*work), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("recipe", "task"),
    [
        *((recipe, PIXELS) for recipe in ("swift", "iqn", "rainbow", "spr")),
        ("double", ["env.id=Mixed-v0", "fast=false", "optimizer.eps=1e-3"]),
    ],
)
def test_an_update_can_be_replayed_in_fixed_memory_without_a_read(recipe, task, monkeypatch):
    """A tape has the same limits as a CUDA graph, and refuses any operation that reads a tensor's numbers."""
    captured = []
    monkeypatch.setattr(graphs, "cuda_graph", lambda *call: captured.append(call) or taped(*call))
    monkeypatch.setattr(speed, "_check_capturable", lambda network: None)
    replayed = learned(recipe, *task, "accelerate=cuda_graphs")
    assert_close(replayed, learned(recipe, *task), atol=1e-5, rtol=1e-4)
    assert len(captured) == (1 if recipe == "spr" else 2)


def test_arrays_come_out_of_one_block_as_they_went_in():
    rng = np.random.default_rng(0)
    arrays = [
        rng.random(3) < 0.5,
        rng.random((5, 70)).T,
        np.array(0.5, np.float32),
        np.arange(33),
        np.ones(7, "u1"),
    ]
    block, starts = transfer.packed(arrays, pinned=False)
    assert starts == [0, 256, 3072, 3328, 3840]
    assert_close(
        transfer.unpacked(block, starts, arrays), list(map(torch.from_numpy, arrays)), atol=0, rtol=0
    )


def test_graphs_are_refused_where_they_cannot_work(refusal):
    command = "train", *small(), "device=cpu", "accelerate=cuda_graphs"
    assert "needs a CUDA device" in refusal(*command)
    assert "Use accelerate=compile" in refusal(*command, "network.norm=spectral")
    assert "has no network" in refusal("train", "env=gridworld", "accelerate=compile")
