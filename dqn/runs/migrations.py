"""Brings what an earlier release stored up to the present format. Nothing else knows of older formats.

Reading a config must need no PyTorch, so what does need it is imported where it is used.
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from dqn.spaces import Spaces

State = dict[str, Any]

UNCAPPED = 1_000_000  # format 1 put no cap on an evaluation game


def upgrade_config(config: State, version: int) -> State:
    """A key that a format lacks, such as `ranks` before 4, takes its default, which is how it behaved."""
    if version < 2 and isinstance(config.get("eval"), dict):
        config["eval"].setdefault("max_steps", UNCAPPED)
    return config


def upgrade_model(model: State, version: int) -> State:
    if version < 2 and "spaces" in model:
        upgrade_config(model, version)
        spaces = _spaces_2(model["spaces"], is_centred="input.centre" in model["network"])
        model |= {"spaces": asdict(spaces), "network": _weights_2(model["network"], spaces)}
    if version < 3 and "spaces" in model:
        model |= {"gamma": None, "network": _weights_3(model["network"])}
    return model


def upgrade_checkpoint(state: State, version: int, model_file: Path) -> State:
    if version < 2:
        state = _checkpoint_2(state, model_file)
    if version < 3 and "network" in (agent := state["agent"]):
        for holder in filter(None, (agent, agent["target"], agent["average"])):
            holder["network"] = _weights_3(holder["network"])
        agent |= {"resets": 0, "deadline": {"is_ruled_out": True}}
    return state


def _weights_3(old: State) -> State:
    """A network's units may have a baseline."""
    return old | {key: [*old[key], None] for key in old.keys() & {"units._extra_state"}}


def _checkpoint_2(state: State, model_file: Path) -> State:
    from dqn.runs.archive import read_archive

    config = upgrade_config(state["config"], 1)
    # A run that was killed inside its first save has no model yet. The environment then tells its spaces.
    stored = read_archive(model_file, upgrade_model)["spaces"] if model_file.exists() else None
    spaces = Spaces.from_json(stored) if stored else Spaces(state["envs"]["view"][0].shape[1:], "uint8", 0)
    state["envs"]["copies"] = state["envs"]["journal"]["checksums"] = None
    state["envs"]["view"][0] = _observations_2(state["envs"]["view"][0], spaces)
    return state | _trainer_2(state) | {"spaces": stored, "agent": _agent_2(state["agent"], config, spaces)}


def _trainer_2(state: State) -> State:
    evaluation = state["evaluation"] and {"info": {}} | state["evaluation"]
    point = evaluation and {key: evaluation[key] for key in ("steps", "mean")}
    return {
        "uncharted": state.get("uncharted", []),
        "episode_info": {},
        "evaluation": evaluation,
        "evaluator": {
            "settings": {key: state["config"]["eval"][key] for key in ("episodes", "epsilon", "max_steps")},
            "history": [point | {"seconds": state["clock"]["seconds"]}] if point else [],
            "periodic_costs": [],
            "periodic_steps": 0,
            "best": None,
        },
        "platform": {},
        "inexact": [],
        "stop_reason": None,
    }


def _spaces_2(fields: State, is_centred: bool) -> Spaces:
    """Format 1 read every array by its shape alone, and flattened a dictionary's pictures."""
    for piece in fields.get("pieces", ()):
        alone = Spaces(tuple(piece["shape"]), piece["dtype"], 0, stacked=len(piece["shape"]) == 4)
        is_picture = alone.is_picture and not piece["levels"]
        piece |= {"is_picture": is_picture, "channels_last": alone.channels_last}
        piece["stacked"] = alone.stacked and not is_picture
        if is_picture and is_centred:
            piece |= {"dtype": "float32", "brightest": 255 if piece["dtype"] == "uint8" else 1}
    return Spaces.from_json(fields)


def _observations_2(observations: np.ndarray, spaces: Spaces) -> np.ndarray:
    from numpy.lib.recfunctions import unstructured_to_structured

    return unstructured_to_structured(observations, np.dtype(spaces.dtype)) if spaces.parts else observations


def _weights_2(old: State, spaces: Spaces) -> State:
    """Input and torso moved into an encoder, and each array of a dictionary has its own."""
    import torch

    from dqn.networks.inputs import CONTRAST, MEASUREMENTS_KEPT, Input

    if "weights" in old:
        return old | {"statistics": None, "offset": 0.0, "features": {"state_dict": None, "attributes": {}}}
    new: State = {"units._extra_state": [0.0, 1.0, None, None]}
    for name, value in old.items():
        if name.startswith("torso.torsos."):
            branch, _, rest = name.removeprefix("torso.torsos.").partition(".")
            new[f"encoder.branches.{branch}.torso.{rest}"] = value
        elif not name.startswith("input."):
            new[f"encoder.{name}" if name.startswith("torso.") else name] = value
    if "input.centre" not in old:
        return new

    start, was_measured = 0, bool(old["input.centre"].any())
    for index, part in enumerate(spaces.parts.values() or [spaces]):
        blank = Input(part).blank()
        columns, start = slice(start, start + blank.numel()), start + blank.numel()
        centre = old["input.centre"].flatten()[columns].view(blank.shape)
        if "input.scale" in old and not part.is_picture:
            scale = old["input.scale"].flatten()[columns].view(blank.shape)
            layer = {"origin": blank, "scale": scale, "_extra_state": MEASUREMENTS_KEPT * was_measured}
        else:
            # A dictionary's bytes were scaled to [0, 1] before they were centred, and went through asinh.
            unit = part.brightest if spaces.parts else 1
            factor = 1 / CONTRAST if part.dtype == "uint8" else 1 / unit
            centre, flags = centre * unit, [not was_measured, bool(spaces.parts)]
            layer = {"scale": torch.full((blank.shape[1], 1, 1), factor), "_extra_state": flags}
        prefix = f"encoder.branches.{index}.input" if spaces.parts else "encoder.input"
        new |= {f"{prefix}.{name}": value for name, value in (layer | {"centre": centre}).items()}
    return new


def _agent_2(old: State, config: State, spaces: Spaces) -> State:
    rng, held = np.random.default_rng(), old.get("held")
    rng.bit_generator.state = old["rng"]
    new = {
        "steps": old["steps"],
        "actor": {} if held is None else {"held": held[0], "steps_left": held[1]},
        "exploration": {"state_dict": None, "attributes": {"rng": rng}},
    }
    if "learner" not in old:
        model = _weights_2(old["model"], spaces)
        return new | {
            "updates": old["updates"],
            "model": model,
            "rollout": old["rollout"],
            "first_steps": None,
        }

    learner, target, average = old["learner"], old.get("target"), old["learner"].get("average")
    new |= {
        "updates": learner["updates"],
        "measured_step": old["steps"] if learner["updates"] else 0,
        "network": _weights_2(learner["network"], spaces),
        "target": target and {"network": _weights_2(target["network"], spaces), "moves": target["syncs"]},
        "average": average and {"network": _weights_2(average, spaces), "moves": learner["updates"]},
        "optimizer": {"state": dict(learner["optimizer"])},
        "noise": [learner["rng"]],
        "parts": [],
        "layers": [],
        "cuda_rng": None,
    }
    if "replay" in old:
        return new | {
            "warmup": [0, 0, None],
            "next_draw": None,
            "replay": _replay_2(old["replay"], config["agent"], spaces),
        }
    rollout = []
    for observation, action, reward, discount, next_value, ended in old["rollout"]:
        mask = np.ones((len(action), spaces.num_actions), bool)  # it was not kept, and TD does not read it
        rollout.append(
            [_observations_2(observation, spaces), mask, action, reward, discount == 0, ended, next_value]
        )
    return new | {"rollout": rollout, "unmeasured": []}


def _replay_2(old: State, settings: State, spaces: Spaces) -> State:
    """Format 1 stored n-step sums. Frame ids tell how long each was, and so the sums can be taken apart."""
    names, ready, envs = list(old["table"]), old["added"], len(old["stacks"])
    waiting = old["window"]["waiting"] or [column[:0] for column in old["table"].values()]
    rows = {  # oldest first
        name: np.concatenate([np.roll(old["table"][name], -ready, axis=0), later])
        for name, later in zip(names, waiting, strict=True)
    }
    count, gamma, n = len(rows["action"]), settings["gamma"], settings["replay"]["n_step"]
    reached, following = (
        rows["next_frames"][:, -1],
        np.concatenate([rows["frames"], old["stacks"]])[envs:, -1],
    )
    ended = (following < 0) | (
        reached < following
    )  # a new game's first frame is stored after the old one's last
    next_frame = np.where(ended, reached, following)
    extra_steps = np.zeros(count, int)
    for ahead in range(1, n):
        extra_steps[: -ahead * envs][next_frame[ahead * envs :] == reached[: -ahead * envs]] = ahead

    reward = np.concatenate([rows["reward"], np.zeros(n * envs)])
    later = np.arange(1, n)
    for end in range(count, 0, -envs) if n > 1 else ():
        own = np.arange(max(end - envs, 0), end)[:, None]
        reward[own[:, 0]] -= (reward[own + later * envs] * gamma**later * (later <= extra_steps[own])).sum(1)

    is_single = extra_steps == 0
    terminal = is_single & (rows["discount"] == 0)
    was_cut = is_single & ~terminal & ~ended & (settings["replay"].get("cut_at_random", False) and n > 1)
    table = {
        "frames": rows["frames"],
        "next_frame": next_frame,
        "mask": rows["mask"],
        "next_mask": np.where(is_single[:, None], rows["next_mask"], np.roll(rows["mask"], -envs, axis=0)),
        "action": rows["action"],
        "reward": reward[:count],
        "terminal": terminal,
        "ended": ended,
        "cuts": np.concatenate([np.zeros(envs, bool), was_cut])[:count],
    }
    added = ready + len(waiting[0])
    return {key: old[key] for key in ("stacks", "sampler", "rng")} | {
        "added": added,
        "ready": ready,
        "table": {name: np.roll(column, added, axis=0) for name, column in table.items()},
        "frames": _frames_2(old["frames"], spaces),
    }


def _frames_2(old: State, spaces: Spaces) -> list[State]:
    """A dictionary's arrays get a store each, and pictures of floats a compressed one, under the same ids."""
    from dqn.replay.frames import CompressedFrames, ObservationStore, PlainFrames

    if not (spaces.parts or (spaces.is_picture and "ring" in old and spaces.dtype != "uint8")):
        return [old]
    source: Any
    if spaces.parts:
        source = CompressedFrames(spaces.as_numbers())
        first = min([number for number, *_ in old["blocks"]], default=old["count"] // old["block_length"])
        first *= old["block_length"]
    else:
        source, first = PlainFrames(spaces, max(len(old["ring"]), 1)), old["count"] - len(old["ring"])
    source.load_state_dict(old)
    new = ObservationStore(spaces, (old["count"] - first + 1) // 2, 1)
    for store in new.stores.values():
        store.count = first
    for start in range(first, old["count"], 256):
        frames = source.stacks(np.arange(start, min(start + 256, old["count"]))[:, None])
        new.append(frames if spaces.stacked else _observations_2(frames[:, 0], spaces))
    return new.state_dict()
