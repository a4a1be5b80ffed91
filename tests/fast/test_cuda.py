"""The CUDA path against the CPU's. The benchmark runs these first when it is given `--device cuda`."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import dqn
from dqn.fast.transfer import send
from dqn.runtime.device import repeatable
from tests.support import CPU, build, drive, sample, small, train, weights

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

GPU = torch.device("cuda", 0)


def gradients(device, *overrides):
    envs, agent = build("num_envs=2", "agent.batch_size=8", *overrides, device=device)
    with repeatable(device):
        drive(envs, agent, 60)
        agent.learner.update(sample(agent, 8))
    return torch.cat([weight.grad.flatten().cpu() for weight in agent.learner.network.parameters()])


def cases(*recipes):
    """Compiling takes up to a minute, so only the first recipe is compiled."""
    modes = [(recipe, mode) for recipe in recipes for mode in ("none", "cuda_graphs")]
    return pytest.mark.parametrize(("recipe", "mode"), [(recipes[0], "compile"), *modes])


@cases("rainbow", "dqn", "swift", "iqn")
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 0.03), ("bfloat16", 0.15)])
def test_gradients_equal_the_cpus(recipe, mode, precision, tolerance):
    expected = gradients(CPU, f"agent={recipe}", "precision=float32")
    found = gradients(GPU, f"agent={recipe}", f"precision={precision}", f"accelerate={mode}")
    assert (found - expected).norm() < tolerance * expected.norm()


@cases("dqn", "rainbow")
def test_sampling_and_updating_never_wait_for_the_gpu(recipe, mode):
    envs, agent = build(*small(recipe), f"accelerate={mode}", device=GPU)
    drive(envs, agent, 200)
    torch.cuda.set_sync_debug_mode("error")
    try:
        priorities = agent.learner.update(sample(agent, 8))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert priorities.isfinite().all()


@cases("dqn", "rainbow", "pqn", "swift", "spr", "bbf", "r2d2")
def test_a_resumed_run_equals_an_unbroken_one(recipe, mode, tmp_path):
    overrides = *small(recipe, "Catch-v0"), "network=auto", "device=cuda", f"accelerate={mode}"
    train(tmp_path / "whole", *overrides, "steps=400")
    dqn.resume(train(tmp_path / "parts", *overrides, "steps=200"), steps=400)
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")


def test_a_batch_arrives_whole_as_one_copy():
    arrays = [np.arange(5) > 2, np.arange(600.0).reshape(20, 30).T, np.array(3, np.float32)]
    sent = send(arrays, GPU)
    assert len({tensor.untyped_storage().data_ptr() for tensor in sent}) == 1
    assert [tensor.tolist() for tensor in sent] == [array.tolist() for array in arrays]


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_ranks_resume_exactly_over_nccl():
    overrides = *small("dqn", "Catch-v0"), "device=cuda", "ranks=2"
    parts = dqn.resume(train("parts", *overrides, "steps=200"), steps=400)
    assert weights(parts) == weights(train("whole", *overrides, "steps=400"))


@pytest.mark.parametrize("task", [[], ["env.id=Catch-v0", "network=auto"]])
def test_the_fast_path_learns_what_plain_launches_learn(task):
    def learned(*overrides):
        envs, agent = build(*small("double"), *task, "optimizer.eps=1e-3", *overrides, device=GPU)
        with repeatable(GPU):
            drive(envs, agent, 400)
        return list(agent.learner.parameters)

    assert_close(learned("accelerate=cuda_graphs"), learned("fast=false"), atol=1e-5, rtol=1e-4)
