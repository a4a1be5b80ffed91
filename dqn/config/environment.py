"""The `env`, `protocol` and `wrappers` sections, and the environments that they describe."""

from collections.abc import Callable
from contextlib import closing
from functools import cached_property, partial
from itertools import pairwise
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self, cast

import gymnasium as gym
import numpy as np
from pydantic import Field, field_validator, model_validator

from dqn.config.section import Count, Custom, NamingCode, Period, Section, Share, one_of
from dqn.envs.actions import MAX_ACTIONS
from dqn.envs.atari import USUAL_SCREEN, AtariSettings, gymnasium_atari
from dqn.envs.backend import Backend
from dqn.envs.environments import Environments
from dqn.envs.functions import registered_function
from dqn.envs.games import atari_games
from dqn.envs.gymnasium_batch import BatchMaker
from dqn.envs.habits import Habits, study
from dqn.envs.making import GymMaker
from dqn.envs.native_atari import NativeAtari
from dqn.envs.observations import Reading
from dqn.envs.own import TETRIS
from dqn.envs.placement import place
from dqn.envs.wrappers import Adapter, OwnScore, Scoreboard, Stack, Wrapper, wrap
from dqn.errors import UserError, suggest
from dqn.logs.log import Log
from dqn.logs.reading import read_log
from dqn.spaces import Spaces

Side = Annotated[Count, Field(ge=8, le=210)]

LONGEST_JOURNAL_STEPS = 25_000  # Without a bound, a resume would play an endless game again from its start.
PROTOCOLS = {"sticky": (0.25, 0, False, 108_000), "noop": (0.0, 30, True, 108_000)}
ATARI_WRAPPERS = ("frame_skip", "max_pool", "grey", "resize", "ram")


class Logs(Section):
    """With `data`, the agent learns from logged play alone, and the environment only scores it."""

    data: Annotated[str, Field(min_length=1)] | None = None
    categories: list[str] = Field(default_factory=list)  # a table's columns of numbers that are only names
    ignore: list[str] = Field(default_factory=list)  # its columns that are no part of the observation

    @field_validator("categories", "ignore", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names


class AtariGame(Logs):
    kind: Literal["atari"]
    game: str

    @field_validator("game")
    @classmethod
    def _is_playable(cls, game: str) -> str:
        if game not in atari_games():
            raise ValueError(f"is not a single-player Atari game. {suggest(game, atari_games())}")
        return game


class GymEnv(NamingCode, Logs):
    kind: Literal["gym"]
    id: str | None
    kwargs: dict[str, Any] = Field(default_factory=dict)

    _function: Callable[..., gym.Env] | None = None

    @model_validator(mode="after")
    def _has_something_to_learn_from(self) -> "GymEnv":
        if not (self.id or self.data):
            raise ValueError("env.id: it needs a value, unless env.data names logged play. Add env.id=...")
        if self.kwargs and not self.id:
            raise ValueError("env.kwargs: they are for an environment, and there is none. Add env.id=...")
        return self

    @cached_property
    def studied(self) -> list[Habits]:
        """Its habits, once they are known. Unlike a private attribute, this does not count in `==`."""
        return []

    def maker(self) -> GymMaker:
        if not self.id:
            raise UserError(
                f"This agent learned from {self.data}, and has no environment to play. Add env.id=..."
            )
        return GymMaker(
            self.id, self.kwargs, self._untrusted_file, self._function or registered_function(self.id)
        )


class Protocol(Section):
    sticky_probability: Annotated[Share, Field(lt=1)]
    noop_max: Annotated[Count, Field(ge=0, le=1000)]
    life_loss_is_terminal: bool
    max_frames: Period

    @property
    def name(self) -> str:
        """Found from the values, so that a changed protocol never passes for a published one."""
        values = tuple(self.model_dump().values())
        return next((name for name, standard in PROTOCOLS.items() if values == standard), "custom")


class Wrappers(Section):
    """In the order that they apply."""

    frame_skip: Annotated[Count, Field(ge=1, le=60)] = 1
    max_pool: bool = False
    grey: bool = False
    resize: tuple[Side, Side] | None = None
    ram: bool = False
    custom: dict[str, Custom] = Field(default_factory=dict)
    action_bins: Annotated[Count, Field(ge=2, le=MAX_ACTIONS)] | None = None
    stack: Annotated[Count, Field(ge=1, le=32)] | None = None
    observation: Reading = "auto"
    clip_reward: bool = False

    @field_validator("resize", mode="before")
    @classmethod
    def _one_side_is_a_square(cls, size: Any) -> Any:
        return (size, size) if isinstance(size, int) else size

    @model_validator(mode="after")
    def _ram_is_no_picture(self) -> "Wrappers":
        if self.ram and (self.max_pool or self.grey or self.resize):
            raise ValueError(
                "wrappers.ram: bytes cannot be pooled, greyed or resized. Use env=ram env.game=GAME."
            )
        return self

    def build(self, numbered: bool = True) -> list[Wrapper]:
        own: list[Wrapper] = [wrapper.build for wrapper in self.custom.values()]
        own.append(partial(Adapter, bins=self.action_bins, numbered=numbered))
        return [*own, partial(Stack, depth=self.stack)] if self.stack else own


EnvChoice = one_of(AtariGame, GymEnv)


class Task(Section):
    """What is played: the part of a config that decides the environments."""

    env: EnvChoice  # type: ignore[valid-type]
    protocol: Protocol | None = None
    wrappers: Wrappers
    workers: Literal["auto"] | Annotated[Count, Field(ge=0, le=1024)] = "auto"

    @model_validator(mode="after")
    def _keys_suit_the_env(self) -> "Task":
        if isinstance(self.env, AtariGame):
            if self.protocol is None:
                raise ValueError("protocol: an Atari game needs one. Use protocol=sticky or protocol=noop.")
            if self.wrappers.action_bins:
                raise ValueError("wrappers.action_bins: Atari's actions are not continuous. Leave it out.")
            return self
        if self.protocol:
            raise ValueError(
                f"protocol: it applies only to Atari games, not to {self.env_name}. Leave it out."
            )
        for key in ATARI_WRAPPERS:
            if getattr(self.wrappers, key) != Wrappers.model_fields[key].default:
                raise ValueError(f"wrappers.{key}: it applies only to Atari games. Use wrappers.custom.")
        return self

    @property
    def env_name(self) -> str:
        env: AtariGame | GymEnv = self.env
        return env.game if isinstance(env, AtariGame) else env.id or PurePath(str(env.data)).name

    @property
    def data(self) -> str | None:
        env: Logs = self.env
        return env.data

    @property
    def has_env(self) -> bool:
        env: AtariGame | GymEnv = self.env
        return isinstance(env, AtariGame) or bool(env.id)

    def read_log(self) -> Log:
        env, wanted = cast(Logs, self.env), None
        if self.has_env:
            with closing(self.make_envs(1, np.random.default_rng(0), 1)) as probe:
                wanted = probe.spaces
        return read_log(str(env.data), wanted, self.wrappers.stack, env.categories, env.ignore)

    def with_function(self, make_env: Callable[..., gym.Env]) -> Self:
        """A copy whose environments that function makes. The wrappers still apply, and the id stays."""
        env: AtariGame | GymEnv = self.env
        if isinstance(env, AtariGame):
            raise UserError(
                f"env: this run is on the Atari game {env.game}, not a function's. Leave env out."
            )
        env = env.model_copy(update={"id": env.id or "function"})
        env._function = make_env
        vars(env).pop("studied", None)
        return self.model_copy(update={"env": env})

    def make_env(
        self, render_mode: str | None = None, spaces: Spaces | None = None, numbered: bool = True
    ) -> gym.Env:
        """One Gymnasium environment that shows what the agent sees, and rewards with the game's own score.

        It takes actions by their number or, unless `numbered`, in their own space.
        """
        board = Scoreboard(self._maker(spaces)(render_mode))
        return OwnScore(wrap(board, self.wrappers.build(numbered)), board)

    def make_envs(
        self,
        num_envs: int,
        rng: np.random.Generator,
        threads: int,
        spaces: Spaces | None = None,
        max_steps: int | None = None,
    ) -> Environments:
        """`spaces` are those of a stored model, which says how observations are read.

        `max_steps` caps the games of an environment that has no time limit of its own.
        """
        wrappers = self.wrappers
        backend: Backend
        if self.protocol and wrappers.stack and not (wrappers.custom or wrappers.ram):
            settings = self.atari_settings(spaces)
            backend = NativeAtari(settings, wrappers.stack, num_envs, threads, spaces, wrappers.observation)
        else:
            make = BatchMaker(
                self._maker(spaces), wrappers.build(), bool(wrappers.stack), spaces, wrappers.observation
            )
            seeds = rng.spawn(1)[0].integers(2**31, size=num_envs).tolist()
            backend = place(self.env_name, make, seeds, self.workers, threads, self._habits(make, num_envs))
        # Tetris's games always end, and good ones last longer.
        journal_steps = None if self.env_name == TETRIS else LONGEST_JOURNAL_STEPS
        life_loss_is_terminal = bool(self.protocol and self.protocol.life_loss_is_terminal)
        return Environments(
            backend, rng, wrappers.clip_reward, life_loss_is_terminal, max_steps, journal_steps
        )

    def _habits(self, make: BatchMaker, num_envs: int) -> Habits:
        """They are studied once, before any copy is in use, and only if two will ever be open together."""
        env: AtariGame | GymEnv = self.env
        # A whole experiment also knows of the copies that it will open later.
        evaluation = getattr(self, "eval", None)
        together = max(num_envs, getattr(self, "num_envs", 1)) + (evaluation.episodes if evaluation else 0)
        if isinstance(env, AtariGame):
            return Habits()
        if together > 1 and not env.studied:
            env.studied.append(study(make))
        return env.studied[0] if env.studied else Habits()

    def _maker(self, spaces: Spaces | None) -> Callable[..., gym.Env]:
        env: AtariGame | GymEnv = self.env
        return (
            env.maker() if isinstance(env, GymEnv) else partial(gymnasium_atari, self.atari_settings(spaces))
        )

    def atari_settings(self, spaces: Spaces | None) -> AtariSettings:
        assert self.protocol
        wrappers = self.wrappers.model_dump(include=set(ATARI_WRAPPERS))
        if (
            spaces
            and not (self.wrappers.resize or self.wrappers.ram)
            and USUAL_SCREEN in pairwise(spaces.shape)
        ):
            wrappers["resize"] = USUAL_SCREEN  # A stored model keeps the size that it learned from.
        return AtariSettings(
            self.env_name, **self.protocol.model_dump(exclude={"life_loss_is_terminal"}), **wrappers
        )
