"""A small log with words in it, whose best policy is known: repair at night, and otherwise run."""

from pathlib import Path

import numpy as np

from dqn.logs.reading import read_log

CLEAN = """episode,heat,shift,action,reward,terminated
7,20.5,day,run,1250.25,false
7,-3.125,night,repair,-0.5,true
9,0.75,night,run,2,false
9,1500.5,day,wait,0,false
"""
QUICK = ["env=logged", "agent.batch_size=32", "network.hidden=16", "network.torso.widths=[16]", "threads=1"]


def written(text, name="log.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def read(name, wanted=None, stack=None, categories=(), ignore=()):
    """The spaces, and the columns of all games."""
    log = read_log(str(name), wanted, stack, categories, ignore)
    return log.spaces, [
        np.concatenate(column) for column in zip(*(c[:-1] for c in log.chunks()), strict=True)
    ]


def shop_log(games=300, pay=1.0, offset=0.0):
    rng, lines = np.random.default_rng(0), ["episode,heat,shift,action,reward,terminated"]
    for game in range(games):
        for step in range(rng.integers(1, 4), 0, -1):
            shift, action = rng.choice(["day", "night"]), rng.choice(["run", "repair", "wait"])
            reward = pay * (action == {"day": "run", "night": "repair"}[shift])
            lines.append(f"{game},{offset + step},{shift},{action},{reward},{step == 1}")
    return written("\n".join(lines))
