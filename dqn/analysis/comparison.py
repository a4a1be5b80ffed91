"""Compares the agents that ran under the same terms."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from dqn.analysis import statistics
from dqn.analysis.references import human_normalized
from dqn.analysis.statistics import Interval, bootstrap
from dqn.analysis.study import Terms, Trial, group_by

AGGREGATES = {"IQM": statistics.iqm, "Median": statistics.median, "Mean": statistics.mean}
PROFILE_POINTS = 50
MAX_PAIRED_AGENTS = 12  # the best by IQM. Pairs grow with the square


@dataclass
class Comparison:
    terms: Terms
    scores: dict[str, dict[str, np.ndarray]]  # normalised, by agent and then by task

    @property
    def unit(self) -> str:
        return (
            "human-normalised score"
            if self.terms.protocol
            else "score, from the worst run (0) to the best (1)"
        )

    @cached_property
    def tasks(self) -> list[str]:
        """Those that every agent has played. Aggregates over different tasks would not compare."""
        return sorted(set.intersection(*map(set, self.scores.values())))

    @cached_property
    def shared(self) -> dict[str, list[np.ndarray]]:
        return {
            agent: [by_task[task] for task in self.tasks]
            for agent, by_task in self.scores.items()
            if self.tasks
        }

    @cached_property
    def aggregates(self) -> dict[str, dict[str, Interval]]:
        return {
            agent: {name: self._interval(statistic, agent) for name, statistic in AGGREGATES.items()}
            for agent in self.shared
        }

    @cached_property
    def improvements(self) -> dict[tuple[str, str], Interval]:
        ranked = sorted(self.shared, key=lambda agent: -float(self.aggregates[agent]["IQM"].estimate))
        return {
            pair: self._interval(statistics.improvement, *pair)
            for pair in combinations(ranked[:MAX_PAIRED_AGENTS], 2)
        }

    def profiles(self) -> tuple[np.ndarray, dict[str, Interval]]:
        everything = np.concatenate([task for tasks in self.shared.values() for task in tasks])
        thresholds = np.linspace(
            min(everything.min(), 0), max(np.quantile(everything, 0.95), 1), PROFILE_POINTS
        )
        statistic = partial(statistics.profile, thresholds=thresholds)
        return thresholds, {agent: self._interval(statistic, agent) for agent in self.shared}

    def _interval(self, statistic: statistics.Statistic, *agents: str) -> Interval:
        samples = [self.shared[agent] for agent in agents]
        interval = bootstrap(statistic, *samples)
        if any(max(map(len, sample)) == 1 for sample in samples):  # one seed says nothing of its own spread
            return interval._replace(low=interval.low * np.nan, high=interval.high * np.nan)
        return interval


def compare(trials: list[Trial]) -> list[Comparison]:
    comparisons = []
    scored = [trial for trial in trials if trial.score is not None]
    for terms, cohort in group_by(scored, lambda trial: trial.terms).items():
        scores: dict[str, dict[str, np.ndarray]] = {}
        for task, played in group_by(cohort, lambda trial: trial.task).items():
            raw = np.array([trial.score for trial in played])
            if not terms.protocol:
                normalised = (raw - raw.min()) / np.ptp(raw) if np.ptp(raw) else np.ones(len(raw))
            elif human_normalized(played[0].env, 0) is None:
                continue
            else:
                normalised = np.array([human_normalized(played[0].env, score) for score in raw])
            for agent in sorted({trial.agent for trial in played}):
                scores.setdefault(agent, {})[task] = normalised[[trial.agent == agent for trial in played]]
        if scores:
            comparisons.append(Comparison(terms, dict(sorted(scores.items()))))
    return comparisons
