"""The true values of `Chain`, and a way to learn them."""

import numpy as np

from tests.support import build, drive

OPTIMAL = np.array([[0.2, 0.64], [0.2, 0.8], [0.2, 1.0]])  # of Chain, with γ = 0.8
AT_RANDOM = ["agent.epsilon.end=1.0", "agent.gamma=0.8", "agent.lr=5e-3", "network.hidden=32"]
HEADS = {
    "scalar": ["head=scalar"],
    "c51": ["head=c51", "head.v_min=-1.0", "head.v_max=1.0", "head.atoms=21"],
    "hl_gauss": ["head=hl_gauss", "head.v_min=-1.0", "head.v_max=1.5", "head.atoms=26"],
    "qr": ["head=qr", "head.quantiles=8"],
    "iqn": ["head=iqn", "head.samples=8", "head.cosines=8"],
}


def learned(*overrides, steps):
    envs, agent = build(*overrides)
    drive(envs, agent, steps * 3 // 4)
    for group in agent.learner.optimizer.param_groups:  # settle
        group["lr"] /= 5
    drive(envs, agent, steps)
    return agent.model
