"""The whole config of a run."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from dqn.config.agent import BackupChoice, Double, NeuralAgent, OptimizerChoice, ReplayAgent, RolloutAgent
from dqn.config.classic import CLASSIC_AGENTS
from dqn.config.environment import Task
from dqn.config.network import HeadChoice, Model, Network, Scalar
from dqn.config.section import Count, Number, Period, Positive, Section, Share, kind_of, one_of
from dqn.tree import FREE_KEYS, flatten

Text = Annotated[
    str, BeforeValidator(lambda value: str(value) if type(value) is int else value), Field(min_length=1)
]
Seed = Annotated[Count, Field(ge=0, lt=2**63)]
Episodes = Annotated[Count, Field(ge=0, le=100_000)]
AgentChoice = one_of(ReplayAgent, RolloutAgent, *CLASSIC_AGENTS)

CLASSIC_KINDS = [kind_of(agent) for agent in CLASSIC_AGENTS]
NEURAL_SECTIONS = ("network", "head", "optimizer")
NEURAL_KEYS = ("precision", "accelerate", "ranks")


class Evaluation(Section):
    episodes: Episodes = 10  # 0 turns evaluation off
    every_steps: Literal["auto"] | Period | None  # null evaluates only at the end
    epsilon: Share = 0.01
    max_steps: Period = 10_000  # the cap on a game, where the environment has none

    @field_validator("every_steps", mode="before")
    @classmethod
    def _zero_is_never(cls, period: Any) -> Any:
        return None if period == 0 else period


class Checkpoint(Section):
    every_seconds: Positive = 120.0
    keep_when_finished: bool  # false frees the disk, but the run can then not be extended


class Log(Section):
    every_steps: Period = 1_000
    clip_steps: Annotated[Count, Field(ge=0, le=5000)] = 300  # of the gameplay clip that ends a run
    info: list[Text] = Field(default_factory=list)  # keys of `info` to record at each game's end

    @field_validator("info", mode="before")
    @classmethod
    def _one_key_is_a_list(cls, keys: Any) -> Any:
        return [keys] if isinstance(keys, str) else keys


class Experiment(Task):
    """Every key of a run. A key with a default here appears in conf/ only where a file departs from it."""

    agent: AgentChoice  # type: ignore[valid-type]
    network: Network | None = None
    head: HeadChoice | None = None
    backup: BackupChoice | None = None
    optimizer: OptimizerChoice | None = None
    steps: Period
    minutes: Positive | None = None  # a wall-clock budget, besides `steps`
    stop_at_score: Number | None = None  # the run finishes when an evaluation's mean reaches it
    init_from: Text | None = None  # a run or a model file, whose weights a new run starts from
    seed: Seed = 0
    num_envs: Annotated[Count, Field(ge=1, le=1024)]
    ranks: Annotated[Count, Field(ge=1, le=1024)] = (
        1  # processes, which share the environments, batch and replay
    )
    threads: Annotated[Count, Field(ge=1, le=512)] | None = None  # null takes the cores that we may use
    device: str = "auto"
    precision: Literal["float32", "bfloat16", "auto"] = "float32"  # auto: bfloat16 on a GPU that has it
    accelerate: Literal["none", "compile", "cuda_graphs"] = "none"  # both are meant for a GPU
    fast: bool = True  # false runs plain PyTorch on one thread
    verbose: bool = True  # false prints only errors
    name: Text | None = None  # gives stable folders under runs/NAME/
    run_dir: Text | None = None  # or this exact folder
    eval: Evaluation
    checkpoint: Checkpoint
    log: Log = Log()

    @field_validator("device")
    @classmethod
    def _is_a_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device.lower()):
            raise ValueError("should be auto, cpu, cuda, cuda:N or mps")
        return device.lower()

    @field_validator("name")
    @classmethod
    def _stays_under_runs(cls, name: str | None) -> str | None:
        if name and (name[0] in "/\\" or ".." in re.split(r"[/\\]", name)):
            raise ValueError("should be a folder name under runs/. For another place, use run_dir")
        return name

    @model_validator(mode="before")
    @classmethod
    def _only_a_network_has_network_keys(cls, config: Any) -> Any:
        """Otherwise the message would ask for the rest of the network."""
        match config:
            case {"agent": {"kind": kind, "name": name}, "network": dict(network)} if kind in CLASSIC_KINDS:
                key = next(iter(flatten(network, "network.")), "network")
                raise ValueError(f"{key}: agent={name} has no network. Leave it out.")
        return config

    @model_validator(mode="after")
    def _parts_fit_together(self) -> "Experiment":
        agent: Any = self.agent
        if self.data and not isinstance(agent, ReplayAgent):
            raise ValueError(f"env.data: agent={agent.name} has no replay to hold logs. Use agent=cql.")
        if self.data and self.network and self.network.memory != "none":
            raise ValueError(
                "network.memory: logs hold no state for it to start from. Use wrappers.stack instead."
            )
        if not self.is_neural:
            given = [key for key in (*NEURAL_SECTIONS, "backup") if getattr(self, key)]
            given += [
                key for key in NEURAL_KEYS if getattr(self, key) != type(self).model_fields[key].default
            ]
            if given:
                raise ValueError(f"{given[0]}: agent={agent.name} has no network. Leave it out.")
        elif missing := [key for key in NEURAL_SECTIONS if not getattr(self, key)]:
            raise ValueError(f"{missing[0]}: agent={agent.name} needs one.")
        elif isinstance(agent, ReplayAgent):
            if self.backup is None:
                raise ValueError("backup: a replay agent needs one. Use backup=max.")
            if self.num_envs > agent.replay.capacity:
                raise ValueError(f"agent.replay.capacity must hold a step of all num_envs={self.num_envs}.")
            self._check_replay_parts(agent)
        elif self.network and (self.network.memory != "none" or self.network.bcq_threshold):
            key = "bcq_threshold" if self.network.bcq_threshold else "memory"
            raise ValueError(
                f"network.{key}: it needs replay, which agent={agent.name} lacks. Use another agent."
            )
        elif self.backup is not None:
            raise ValueError(
                f"backup: agent={agent.name} learns from λ-returns and reads no backup. Leave it out."
            )
        elif not isinstance(self.head, Scalar):
            raise ValueError(f"head: the λ-returns of agent={agent.name} need head=scalar.")
        elif agent.batch_size > agent.horizon * self.num_envs:
            raise ValueError(
                f"agent.batch_size ({agent.batch_size}) exceeds a rollout, which is agent.horizon x num_envs "
                f"({agent.horizon} x {self.num_envs}). Lower the first or raise one of the others."
            )
        return self

    @model_validator(mode="after")
    def _ranks_share_evenly(self) -> "Experiment":
        if self.ranks == 1:
            return self
        agent: Any = self.agent
        totals = {"num_envs": self.num_envs, "agent.batch_size": agent.batch_size}
        if self.network and self.network.memory != "none":
            length = agent.replay.sequence.layout(agent.batch_size).length
            totals["agent.batch_size / agent.replay.sequence.steps"] = agent.batch_size // length
        for key, total in totals.items():
            if total % self.ranks:
                raise ValueError(
                    f"{key} is {total}, which ranks={self.ranks} cannot share. Use a multiple of it."
                )
        if self.device == "mps" or ":" in self.device:
            raise ValueError(f"device={self.device}: each rank needs a device of its own. Use cpu or cuda.")
        return self

    def _check_replay_parts(self, agent: ReplayAgent) -> None:
        assert self.network
        if self.network.bcq_threshold and not isinstance(self.backup, Double):
            raise ValueError(
                "network.bcq_threshold: only backup=double keeps a target to the logged actions. Use it."
            )
        if agent.latent_prediction.weight and self.network.memory != "none":
            raise ValueError("agent.latent_prediction: it does not work with network.memory. Leave one out.")
        if self.network.memory != "none":
            layout = agent.replay.sequence.layout(agent.batch_size)
            if layout.length > agent.batch_size:
                raise ValueError(
                    f"agent.batch_size ({agent.batch_size}) counts steps, and must hold a sequence of "
                    f"agent.replay.sequence.steps ({layout.length}). Raise the first or lower the second."
                )
            if layout.stride > layout.length:
                raise ValueError(
                    f"agent.replay.sequence.every_steps ({layout.stride}) would skip steps between "
                    f"sequences of {layout.length}. Lower it."
                )

    @property
    def is_neural(self) -> bool:
        return isinstance(self.agent, NeuralAgent)

    @property
    def model(self) -> Model:
        assert self.network
        return Model(network=self.network, head=self.head)

    def for_one_rank(self) -> "Experiment":
        """With one rank's share of the environments, the batch and replay. Steps still count those of all."""
        if self.ranks == 1:
            return self
        agent: Any = self.agent
        shares: dict[str, Any] = {"batch_size": agent.batch_size // self.ranks}
        if isinstance(agent, ReplayAgent):
            replay, length = agent.replay, agent.replay.sequence.layout(agent.batch_size).length
            sequence = replay.sequence.model_copy(update={"steps": length})
            shares["replay"] = replay.model_copy(
                update={"capacity": replay.capacity // self.ranks, "sequence": sequence}
            )
        return self.model_copy(
            update={"num_envs": self.num_envs // self.ranks, "agent": agent.model_copy(update=shares)}
        )

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)

    def identity(self) -> dict[str, Any]:
        """The dotted keys that decide what is learned. Two configs that agree on them are the same run."""
        return flatten({key: value for key, value in self.as_dict().items() if key not in FREE_KEYS})
