"""The `network` and `head` sections."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, model_validator
from torch import nn

from dqn.config.section import Count, Custom, NonNegative, Number, Part, Positive, Section, Width, one_of
from dqn.networks import heads, torsos
from dqn.networks.encoders import Branches, Encoder
from dqn.networks.inputs import InputKind
from dqn.networks.layers import Activation, Norm
from dqn.networks.memory import MemoryKind
from dqn.networks.q_network import QNetwork
from dqn.spaces import Spaces

Small = Annotated[Count, Field(ge=1, le=512)]

OPEN_BOUND = 100.0  # an end of a support that is not given


class MLP(Part):
    builds = torsos.MLP
    kind: Literal["mlp"]
    widths: Annotated[list[Width], Field(max_length=16)]


class Auto(Part):
    builds = torsos.fitting_torso
    kind: Literal["auto"]
    widths: Annotated[list[Width], Field(max_length=16)]


class CNN(Part):
    builds = torsos.CNN
    kind: Literal["cnn"]
    layers: Annotated[list[tuple[Small, Small, Small]], Field(min_length=1, max_length=16)]


class Impala(Part):
    builds = torsos.Impala
    kind: Literal["impala"]
    widths: Annotated[list[Small], Field(min_length=1, max_length=8)]
    pool: Annotated[Count, Field(ge=1, le=32)] | None


class Scalar(Part):
    builds = heads.Scalar
    kind: Literal["scalar"]
    huber_delta: Positive | None


class Rescaled(Part):
    builds = heads.Rescaled
    kind: Literal["rescaled"]
    huber_delta: Positive | None
    eps: NonNegative


class Categorical(Part):
    builds: ClassVar[Any] = heads.Categorical
    kind: Literal["c51"]
    atoms: Annotated[Small, Field(ge=2)]
    v_min: Number | None  # with neither, the support follows the returns
    v_max: Number | None

    @property
    def follows_returns(self) -> bool:
        return self.v_min is None and self.v_max is None

    @property
    def bounds(self) -> tuple[float, float]:
        return (
            -OPEN_BOUND if self.v_min is None else self.v_min,
            OPEN_BOUND if self.v_max is None else self.v_max,
        )

    @model_validator(mode="after")
    def _support_is_ordered(self) -> "Categorical":
        if self.bounds[0] >= self.bounds[1]:
            raise ValueError("head.v_min must be below head.v_max. Set both.")
        return self

    def build(self) -> Any:
        bounds = dict(zip(("v_min", "v_max"), self.bounds, strict=True))
        return type(self).builds(**self.model_dump(exclude={"kind"}) | bounds)


class Histogram(Categorical):
    builds = heads.Histogram
    kind: Literal["hl_gauss"]  # type: ignore[assignment]
    spread: Positive


class Quantile(Part):
    builds = heads.Quantile
    kind: Literal["qr"]
    quantiles: Small
    kappa: NonNegative


class ImplicitQuantile(Part):
    builds = heads.ImplicitQuantile
    kind: Literal["iqn"]
    samples: Small
    acting_samples: Small
    cosines: Small
    kappa: NonNegative


TorsoChoice = one_of(Auto, MLP, CNN, Impala, Custom)
HeadChoice = one_of(Scalar, Rescaled, Categorical, Histogram, Quantile, ImplicitQuantile, Custom)


class Network(Section):
    torso: TorsoChoice  # type: ignore[valid-type]
    hidden: Width
    dueling: Literal[False, True, "shared"]
    noisy: NonNegative
    norm: Norm
    init: Literal["uniform", "he"]
    input: InputKind = "scaled"
    activation: Activation = "relu"
    memory: MemoryKind = "none"
    memory_units: Width | None = None  # null is as many as `hidden`
    bcq_threshold: Annotated[Number, Field(gt=0, le=1)] | None = (
        None  # the least chance, against the likeliest
    )

    @model_validator(mode="after")
    def _norm_is_read(self) -> "Network":
        if isinstance(self.torso, Custom) and self.norm == "spectral":
            raise ValueError("network.norm=spectral applies to built-in torsos only. Use network.norm=none.")
        return self

    def make_torso(self, shape: tuple[int, ...], spaces: Spaces) -> nn.Module:
        torso: Any = self.torso
        if isinstance(torso, Custom):
            return torso.build(shape)
        if isinstance(torso, Auto):
            return torso.build(shape, norm=self.norm, activation=self.activation, spaces=spaces)
        if isinstance(torso, MLP):
            return torso.build(shape, norm=self.norm, activation=self.activation)
        if not spaces.num_actions and not spaces.is_picture:  # the numbers beside a dictionary's pictures
            return torsos.MLP(shape, [self.hidden], self.norm, self.activation)
        return torso.build(shape, norm=self.norm)


class Model(Section):
    """The part of a config that decides the Q-network."""

    network: Network
    head: HeadChoice  # type: ignore[valid-type]

    def make_network(self, spaces: Spaces) -> QNetwork:
        settings = self.network
        head: Any = self.head
        encoder = (
            Branches(
                spaces, settings.input, settings.make_torso, joint=isinstance(settings.torso, MLP | Custom)
            )
            if spaces.parts
            else Encoder(spaces, settings.input, settings.make_torso)
        )
        layer_norm = settings.norm in ("layer", "hidden")
        network = QNetwork(
            spaces,
            encoder,
            head.build(),
            settings.hidden,
            settings.dueling,
            settings.noisy,
            layer_norm,
            settings.activation,
            settings.memory,
            settings.memory_units,
            settings.bcq_threshold,
        )
        if settings.init == "he":
            network.initialise_he()
        return network
