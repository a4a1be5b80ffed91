"""The actor that looks ahead before each move."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dqn.agents.actor import Actor, Choice, recall
from dqn.experience import State
from dqn.search.simulator import Simulator, own_global_generators
from dqn.search.tree import Tree

LEAVES_AT_ONCE = 8  # of each tree. More would be chosen without knowing what the first of them are worth


@dataclass
class SearchActor(Actor):
    """Chooses by the Q-values that `simulations` steps in each game's simulator lead to."""

    simulators: Sequence[Simulator]
    simulations: int
    gamma: float
    rng: np.random.Generator
    needed: np.ndarray  # the games that are still being played

    def __post_init__(self) -> None:
        self._trees: dict[int, Tree] = {}
        self._last_action = np.zeros(len(self.simulators), int)

    def act(
        self, observation: np.ndarray, mask: np.ndarray, first: np.ndarray, state: State
    ) -> tuple[Choice, State]:
        for row in np.flatnonzero(first).tolist():
            self._trees[row] = Tree(self.simulators[row], self.simulations, self.gamma, self.rng)
            self._last_action[row] = 0
        choice, state = super().act(observation, mask, first, state)
        self._last_action = choice.action.copy()
        return choice, state

    def evaluate(
        self, observation: np.ndarray, mask: np.ndarray, memory: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        plain, next_memory = recall(self.values, observation, memory)
        trees = {row: self._trees[row] for row in np.flatnonzero(self.needed).tolist()}
        for row, tree in trees.items():
            position = tree.simulator.present(observation[row], mask[row], self._last_action[row])
            tree.move_to(position)
            if not tree.root.is_evaluated:
                tree.root.evaluate(plain[row], None if next_memory is None else next_memory[row])
                tree.back_up()
        with own_global_generators(self.rng):
            self._search(list(trees.values()))
        q = plain.astype(np.float64)
        for row, tree in trees.items():
            q[row, mask[row]] = tree.q_values()[mask[row]]
        return q, next_memory

    def _search(self, trees: list[Tree]) -> None:
        left = dict.fromkeys(trees, self.simulations)
        while any(left.values()):
            for tree in trees:
                for _ in range(min(left[tree], LEAVES_AT_ONCE)):
                    if not tree.simulate():
                        break
                    left[tree] -= 1
            if leaves := [leaf for tree in trees for leaf in tree.leaves]:
                memories = [leaf.memory for leaf in leaves if leaf.memory is not None]
                observations = np.stack([leaf.position.observation for leaf in leaves])
                q, memory = recall(self.values, observations, np.stack(memories) if memories else None)
                for row, leaf in enumerate(leaves):
                    leaf.evaluate(q[row], None if memory is None else memory[row])
            for tree in trees:
                tree.back_up()
