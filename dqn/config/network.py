"""The `network` and `head` sections."""

from functools import partial
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, model_validator

from dqn.config.section import Count, Custom, NonNegative, Number, Part, Positive, Section, Width, one_of
from dqn.networks import heads, torsos
from dqn.networks.inputs import InputKind
from dqn.networks.layers import Activation, Norm
from dqn.networks.q_network import QNetwork
from dqn.spaces import Spaces

Small = Annotated[Count, Field(ge=1, le=512)]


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


class Categorical(Part):
    builds: ClassVar[Any] = heads.Categorical
    kind: Literal["c51"]
    atoms: Annotated[Small, Field(ge=2)]
    v_min: Number
    v_max: Number

    @model_validator(mode="after")
    def _support_is_ordered(self) -> "Categorical":
        if self.v_min >= self.v_max:
            raise ValueError("head.v_min must be below head.v_max.")
        return self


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
HeadChoice = one_of(Scalar, Categorical, Histogram, Quantile, ImplicitQuantile, Custom)


class Network(Section):
    torso: TorsoChoice  # type: ignore[valid-type]
    hidden: Width
    dueling: Literal[False, True, "shared"]
    noisy: NonNegative
    norm: Norm
    init: Literal["uniform", "he"]
    input: InputKind = "scaled"
    activation: Activation = "relu"

    @model_validator(mode="after")
    def _norm_is_read(self) -> "Network":
        if isinstance(self.torso, Custom) and self.norm == "spectral":
            raise ValueError("network.norm=spectral applies to built-in torsos only. Use network.norm=none.")
        return self


class Model(Section):
    """The part of a config that decides the Q-network."""

    network: Network
    head: HeadChoice  # type: ignore[valid-type]

    def make_network(self, spaces: Spaces) -> QNetwork:
        settings = self.network
        torso: Any = settings.torso
        head: Any = self.head
        context: dict[str, Any] = {} if isinstance(torso, Custom) else {"norm": settings.norm}
        if isinstance(torso, MLP | Auto):
            context["activation"] = settings.activation
        if isinstance(torso, Auto):
            context["spaces"] = spaces
        network = QNetwork(
            spaces,
            partial(torso.build, **context),
            head.build(),
            settings.hidden,
            settings.dueling,
            settings.noisy,
            settings.norm in ("layer", "hidden"),
            settings.input,
            settings.activation,
        )
        if settings.init == "he":
            network.initialise_he()
        return network
