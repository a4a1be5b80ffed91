"""The plots of a report. Sizes are set by hand, since Matplotlib's layout takes long with 57 panels."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from dqn.analysis.comparison import AGGREGATES, Comparison
from dqn.analysis.references import published_curves
from dqn.analysis.statistics import Interval
from dqn.analysis.study import CURVE_POINTS, Trial, group_by
from dqn.analysis.table import one_line

STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
PALETTE = [mpl.colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))]
PANEL_INCHES, LEGEND_ROW_INCHES = (3.4, 2.5), 0.2
MAX_LEGEND_ROWS = 40
FRAMES, SECONDS = 0, 1  # columns of a curve
PUBLISHED_AGENT = "dqn_adam"


class Plot(NamedTuple):
    name: str
    title: str
    png: bytes


def make_plots(trials: list[Trial], comparisons: list[Comparison]) -> list[Plot]:
    agents = sorted({trial.agent for trial in trials})
    colours = {agent: PALETTE[index % len(PALETTE)] for index, agent in enumerate(agents)}
    with mpl.rc_context(STYLE), warnings.catch_warnings(action="ignore"):  # about letters that the font lacks
        return [
            Plot(name, title, _png(figure)) for name, title, figure in _figures(trials, comparisons, colours)
        ]


def _figures(
    trials: list[Trial], comparisons: list[Comparison], colours: dict[str, Any]
) -> Iterator[tuple[str, str, Figure]]:
    if trials:
        caption = "the mean over seeds, with a band from the lowest seed to the highest"
        yield "curves_by_frames", f"Training score by frames: {caption}", _curves(trials, FRAMES, colours)
        yield "curves_by_time", f"Training score by time: {caption}", _curves(trials, SECONDS, colours)
    for number, comparison in enumerate(comparisons, 1):
        suffix, terms = f"_{number}" if len(comparisons) > 1 else "", comparison.terms
        if terms.protocol:
            yield f"human{suffix}", f"Percent of the human score ({terms})", _bars(comparison, colours)
        if comparison.tasks:
            yield f"aggregates{suffix}", f"Aggregates ({terms})", _aggregates(comparison, colours)
            yield f"profiles{suffix}", f"Performance profiles ({terms})", _profiles(comparison, colours)
        if comparison.improvements:
            yield f"improvement{suffix}", f"Which agent wins ({terms})", _improvements(comparison)


def _curves(trials: list[Trial], along: int, colours: dict[str, Any]) -> Figure:
    panels = group_by(trials, lambda trial: (trial.task, trial.terms.protocol))
    columns = min(len(panels), max(math.ceil(len(panels) ** 0.5), 3))
    rows, legend = (
        math.ceil(len(panels) / columns),
        {agent: Line2D([], [], color=c) for agent, c in colours.items()},
    )
    top = 0.45 + LEGEND_ROW_INCHES * min(
        len(legend) + any(protocol for _, protocol in panels), MAX_LEGEND_ROWS
    )
    width, height = max(columns * PANEL_INCHES[0], 5) + 0.3, rows * PANEL_INCHES[1] + top
    figure = Figure((width, height), dpi=110 if len(panels) < 12 else 72)
    margins = {"left": 0.7 / width, "right": 1 - 0.2 / width, "bottom": 0.5 / height, "top": 1 - top / height}
    grid = figure.add_gridspec(rows, columns, wspace=0.25, hspace=0.45, **margins)
    for index, ((task, protocol), played) in enumerate(panels.items()):
        axes = figure.add_subplot(grid[index])
        for (_, agent), seeds in group_by(played, lambda trial: (trial.terms, trial.agent)).items():
            _band(axes, [trial.curve for trial in seeds if len(trial.curve)], along, colours[agent])
        published = published_curves(played[0].env, protocol).get(PUBLISHED_AGENT)
        if along == FRAMES and published is not None:
            points = published[published[:, 0] <= max(trial.frames for trial in played)]
            if len(points):
                (legend["Dopamine's DQN, over the preceding 1M frames"],) = axes.plot(
                    *points.T[:2], "ks:", markersize=3
                )
        axes.set_title(_short(f"{task} ({protocol})" if protocol else task, 45), y=1)
        axes.set_xlabel("frames" if along == FRAMES else "seconds")
        axes.xaxis.set(major_locator=MaxNLocator(3), major_formatter=EngFormatter(sep=""))
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.xaxis.set_label_coords(0.5, -0.16)
        axes.yaxis.set_label_coords(0, 0.5)
    _legend(figure, legend)
    return figure


def _band(axes: Axes, curves: list[np.ndarray], along: int, colour: Any) -> None:
    """Where every seed has a score, so that none drops out of the mean along the way."""
    if not curves:
        return
    first, last = max(curve[0, along] for curve in curves), min(curve[-1, along] for curve in curves)
    x = np.linspace(first, max(first, last), CURVE_POINTS)
    scores = np.array([np.interp(x, curve[:, along], curve[:, 2]) for curve in curves])
    axes.plot(x, scores.mean(0), color=colour, linewidth=1.4, marker="" if last > first else "o")
    axes.fill_between(x, scores.min(0), scores.max(0), color=colour, alpha=0.18, linewidth=0)


def _bars(comparison: Comparison, colours: dict[str, Any]) -> Figure:
    percent = {
        a: {task: 100 * x.mean() for task, x in by_task.items()} for a, by_task in comparison.scores.items()
    }
    games = sorted(
        set().union(*percent.values()), key=lambda game: max(p.get(game, -np.inf) for p in percent.values())
    )
    figure = Figure((8, min(1.4 + len(games) * max(0.08 * len(percent), 0.25), 60)), layout="constrained")
    axes, thickness = figure.add_subplot(), 0.8 / len(percent)
    legend = {}
    for index, (agent, by_game) in enumerate(percent.items()):
        places = [games.index(game) + 0.4 - (index + 0.5) * thickness for game in by_game]
        legend[agent] = axes.barh(places, list(by_game.values()), thickness, color=colours[agent])
    axes.axvline(100, color="grey", linestyle="--", linewidth=1)
    axes.set_yticks(range(len(games)), games)
    if max(max(by_game.values()) for by_game in percent.values()) > 500:
        axes.set_xscale("symlog", linthresh=100)
        axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="percent of the human score, where random play is 0", ylim=(-0.6, len(games) - 0.4))
    _legend(figure, legend, "outside upper left")
    return figure


def _aggregates(comparison: Comparison, colours: dict[str, Any]) -> Figure:
    agents = list(comparison.aggregates)
    figure = Figure((10, min(1.1 + 0.4 * len(agents), 60)), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(AGGREGATES), sharey=True), AGGREGATES, strict=True):
        _intervals(
            axes, agents, [comparison.aggregates[a][name] for a in agents], [colours[a] for a in agents]
        )
        axes.set_title(name)
    figure.supxlabel(comparison.unit, fontsize=9)
    return figure


def _improvements(comparison: Comparison) -> Figure:
    pairs = comparison.improvements
    figure = Figure((8, 1 + 0.4 * len(pairs)), layout="constrained")
    axes = figure.add_subplot()
    _intervals(
        axes,
        [f"{ours} over {theirs}" for ours, theirs in pairs],
        list(pairs.values()),
        [PALETTE[0]] * len(pairs),
    )
    axes.axvline(0.5, color="grey", linestyle="--", linewidth=1)
    axes.set(xlim=(-0.02, 1.02), xlabel="probability of improvement")
    return figure


def _profiles(comparison: Comparison, colours: dict[str, Any]) -> Figure:
    thresholds, profiles = comparison.profiles()
    figure = Figure(
        (6.5, 3.6 + LEGEND_ROW_INCHES * min(len(profiles), MAX_LEGEND_ROWS)), layout="constrained"
    )
    axes, legend = figure.add_subplot(), {}
    for agent, (share, low, high) in profiles.items():
        (legend[agent],) = axes.plot(thresholds, share, color=colours[agent])
        axes.fill_between(thresholds, low, high, color=colours[agent], alpha=0.18, linewidth=0)
    axes.set(xlabel=comparison.unit, ylabel="share of runs above it", ylim=(-0.02, 1.02))
    _legend(figure, legend, "outside upper left")
    return figure


def _intervals(axes: Axes, labels: list[str], intervals: Sequence[Interval], colours: list[Any]) -> None:
    estimates, lows, highs = np.array(intervals).T
    axes.hlines(range(len(labels)), lows, highs, colours, linewidth=9, alpha=0.6)
    axes.plot(estimates, range(len(labels)), "k|", markersize=12)
    axes.set_yticks(range(len(labels)), [textwrap.fill(_short(label, 90), 45) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)


def _legend(figure: Figure, handles: dict[str, Any], place: Any = "upper left") -> None:
    shown = dict(list(handles.items())[:MAX_LEGEND_ROWS])
    # The space keeps a name that starts with an underscore from being left out.
    figure.legend(shown.values(), [f" {_short(name, 90)}" for name in shown], loc=place, frameon=False)


def _short(text: str, most: int) -> str:
    return one_line(text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}")


def _png(figure: Figure) -> bytes:
    with io.BytesIO() as file:
        figure.savefig(file, format="png")
        return file.getvalue()
