"""The tables of a report."""

import numpy as np

from dqn.analysis.comparison import AGGREGATES, Comparison
from dqn.analysis.references import human_normalized, published_curves
from dqn.analysis.study import Study, Trial, group_by
from dqn.analysis.table import Cell, Table

TERMS = ("Protocol", "Budget")
INTERVALS = "Low and high bound a 95% stratified bootstrap interval, which needs several seeds."


def make_tables(study: Study, comparisons: list[Comparison]) -> list[Table]:
    return [
        _problems(study),
        _scores(study.trials),
        _published(study.trials),
        _aggregates(comparisons),
        _improvements(comparisons),
        _runs(study.trials),
    ]


def _problems(study: Study) -> Table:
    note = "None of these is in any score."
    return Table(
        "problems", "Missing, failed and unfinished runs", note, ("Run", "State", "Detail"), study.problems
    )


def _scores(trials: list[Trial]) -> Table:
    rows: list[list[Cell]] = []
    scored = [trial for trial in trials if trial.score is not None]
    for (terms, task, agent), seeds in group_by(scored, lambda t: (t.terms, t.task, t.agent)).items():
        scores = np.array([trial.score for trial in seeds])
        mean, spread = float(scores.mean()), float(scores.std(ddof=1)) if len(seeds) > 1 else None
        human = human_normalized(seeds[0].env, mean) if terms.protocol else None
        extremes = float(scores.min()), float(scores.max())
        rows.append(
            [
                task,
                agent,
                terms.protocol,
                terms.budget,
                len(seeds),
                mean,
                spread,
                *extremes,
                human and 100 * human,
            ]
        )
    note = (
        "Each seed's score is the mean of its final evaluation, never its best. "
        "Human and random scores are from google-deepmind/dqn_zoo."
    )
    header = ("Task", "Agent", *TERMS, "Seeds", "Mean", "Std", "Lowest", "Highest", "% of human")
    return Table("scores", "Final scores", note, header, rows)


def _published(trials: list[Trial]) -> Table:
    rows: list[list[Cell]] = []
    for (terms, game), played in group_by(trials, lambda trial: (trial.terms, trial.env)).items():
        budgets = {terms.steps * round(t.frames / terms.steps) for t in played if t.frames >= terms.steps}
        for agent, points in published_curves(game, terms.protocol).items():
            at_budget = [
                point for point in points.tolist() if budgets == {point[0]} and terms.minutes == np.inf
            ]
            rows += [[game, agent, terms.protocol, terms.budget, *point[1:]] for point in at_budget]
    note = (
        "From google/dopamine, five seeds, shown only for the same protocol and budget. These are means of "
        "training games over the last million frames, not evaluations."
    )
    return Table(
        "published", "Published scores", note, ("Task", "Agent", *TERMS, "Mean", "Lowest", "Highest"), rows
    )


def _aggregates(comparisons: list[Comparison]) -> Table:
    rows: list[list[Cell]] = [
        [
            agent,
            c.terms.protocol,
            c.terms.budget,
            len(c.tasks),
            *(float(x) for bounds in intervals.values() for x in bounds),
        ]
        for c in comparisons
        for agent, intervals in c.aggregates.items()
    ]
    note = (
        "Over the tasks that every agent has played. Atari scores are human-normalised, and games "
        "without a human score are left out. Other scores run from a task's worst run (0) to its best (1). "
        f"{INTERVALS}"
    )
    columns = [f"{name}{bound}" for name in AGGREGATES for bound in ("", " low", " high")]
    return Table("aggregates", "Aggregates", note, ("Agent", *TERMS, "Tasks", *columns), rows)


def _improvements(comparisons: list[Comparison]) -> Table:
    rows: list[list[Cell]] = [
        [*pair, c.terms.protocol, c.terms.budget, *map(float, interval)]
        for c in comparisons
        for pair, interval in c.improvements.items()
    ]
    note = (
        f"The chance that a run of the agent beats a run of the other, on a task drawn at random. {INTERVALS}"
    )
    return Table(
        "improvement",
        "Which agent wins",
        note,
        ("Agent", "Other", *TERMS, "Probability", "Low", "High"),
        rows,
    )


def _runs(trials: list[Trial]) -> Table:
    rows: list[list[Cell]] = [
        [t.name, t.task, t.agent, t.terms.protocol, t.terms.budget, t.seed, t.frames, t.seconds, t.score]
        for t in trials
    ]
    header = ("Run", "Task", "Agent", *TERMS, "Seed", "Frames", "Seconds", "Score")
    return Table("runs", "Finished runs", "Seconds are those of training, without evaluation.", header, rows)
