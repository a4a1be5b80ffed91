"""d3rlpy's discrete CQL on a table of logged play. It pins an older Gymnasium, so it needs its own Python.

    PYTHON scripts/peers/d3rlpy_cql.py TABLE ENV_ID SEED UPDATES ALPHA N

It has our recipe's layers, batch, quantiles, α, n, target period and first learning rate.
It prints one line of JSON.
"""

import contextlib
import io
import json
import sys
import time

import d3rlpy
import gymnasium as gym
import numpy as np
import pyarrow.parquet as pq
import torch

GAMES = 30


def main(path: str, env_id: str, seed: int, updates: int, alpha: float, n_step: int) -> dict:
    torch.set_num_threads(1)
    d3rlpy.seed(seed)
    table = pq.read_table(path)
    names = [name for name in table.column_names if name.startswith("observation")]
    observations = np.column_stack([table[name].to_numpy() for name in names])
    episode, action, reward, terminated = (
        table[x].to_numpy() for x in ("episode", "action", "reward", "terminated")
    )
    cut = np.append(np.diff(episode) != 0, True) & ~terminated
    picker = d3rlpy.dataset.MultiStepTransitionPicker(n_step, 0.99) if n_step > 1 else None
    dataset = d3rlpy.dataset.MDPDataset(
        observations, action, reward, terminated, cut, transition_picker=picker
    )
    agent = d3rlpy.algos.DiscreteCQLConfig(
        batch_size=256,
        learning_rate=1.5e-3,
        alpha=alpha,
        target_update_interval=80,
        observation_scaler=d3rlpy.preprocessing.StandardObservationScaler(),
        encoder_factory=d3rlpy.models.VectorEncoderFactory([128, 128]),
        q_func_factory=d3rlpy.models.QRQFunctionFactory(n_quantiles=8),
    ).create()
    began = time.process_time()
    agent.fit(
        dataset, updates, updates, logger_adapter=d3rlpy.logging.NoopAdapterFactory(), show_progress=False
    )
    speed = updates / (time.process_time() - began)
    envs = gym.make_vec(env_id, GAMES, "sync")
    seen, playing, total = envs.reset(seed=10**6)[0], np.ones(GAMES, bool), 0.0
    while playing.any():
        seen, reward, terminated, truncated, _ = envs.step(agent.predict(seen))
        total, playing = total + np.mean(reward * playing), playing & ~(terminated | truncated)
    return {"score": float(total), "updates_a_second": speed}


if __name__ == "__main__":
    with contextlib.redirect_stdout(io.StringIO()):
        result = main(
            *(kind(word) for kind, word in zip((str, str, int, int, float, int), sys.argv[1:], strict=True))
        )
    print(json.dumps(result))
