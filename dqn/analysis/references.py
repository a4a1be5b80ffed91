"""Published scores. SOURCES.md credits them."""

import csv
from functools import cache
from pathlib import Path

import numpy as np

CURVES_SOURCE = "dopamine_jax_cnn"


@cache
def read_table(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()))


def human_normalized(game: str, score: float) -> float | None:
    """0 for random play and 1 for a professional human. None for a game with no reference."""
    for row in read_table("atari_reference_scores.csv"):
        if row["game"] == game:
            return (score - float(row["random"])) / (float(row["human"]) - float(row["random"]))
    return None


def published_curves(game: str, protocol: str | None) -> dict[str, np.ndarray]:
    """By Dopamine's agent: rows of frames, and the mean, lowest and highest training score of five seeds."""
    curves: dict[str, list[list[str]]] = {}
    for row in read_table("published_curves.csv") if protocol == "sticky" else []:
        if (row["source"], row["game"]) == (CURVES_SOURCE, game):
            point = [row[key] for key in ("frames", "mean_score", "min_score", "max_score")]
            curves.setdefault(row["agent"], []).append(point)
    return {agent: np.array(points, float) for agent, points in curves.items()}
