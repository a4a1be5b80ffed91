"""Monte Carlo tree search over a learned Q: select, expand, evaluate and back up (Silver et al. 2016)."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from dqn.agents.actor import with_action
from dqn.search.simulator import Position, Simulator

EXPLORATION = 0.3  # c of the selection rule, as a share of the range of the values in the tree
TEMPERATURE = 0.5  # of the prior, in standard deviations of Q over the actions
PATIENT_SIMULATIONS = 200  # With many more than this, the search trusts itself above the network.
VISITS_PER_SAMPLE = 16  # An action is tried again this often, since chance may give it other outcomes.
HORIZON = 40  # moves
MOVES_KEPT = 8  # A tree holds at most the nodes of this many moves' simulations.
TRUSTED_SHARE = 0.5  # An action with a smaller share of the favourite's visits is not played.


@dataclass(eq=False)
class Node:
    """A position, with what the network and the search have found out about its actions."""

    position: Position
    time: int
    memory: np.ndarray | None  # before it is evaluated, and then after
    value: float = 0.0
    is_evaluated: bool = False
    edges: dict[int, "Edge"] = field(default_factory=dict)

    def evaluate(self, q: np.ndarray, memory: np.ndarray | None) -> None:
        """Takes the network's Q-values, which also give the prior over the actions."""
        self.memory, self.is_evaluated = memory, True
        self.q = np.where(self.position.mask, q, -np.inf)
        self.value = self.first_value = float(self.q.max())
        prior = np.exp((self.q - self.value) / (TEMPERATURE * q[self.position.mask].std() or 1))
        self.prior, self.visits = prior / prior.sum(), np.zeros(len(q))

    def values(self) -> np.ndarray:
        """An action that is still untried keeps the disadvantage that the network gave it."""
        return np.where(self.visits > 0, self.q, self.q + (self.value - self.first_value))

    def select(self, scale: float, patience: float) -> int:
        """argmax Q(a) + c P(a) √N / (1 + N(a)), as in AlphaGo.

        With `patience`, the bonus √(log N / N(a)) of UCT joins in, so that a wrong prior rules nothing out.
        """
        total, tries = self.visits.sum(), 1 + self.visits
        bonus = EXPLORATION * math.sqrt(1 + total) * self.prior / tries
        bonus += patience * np.sqrt(math.log1p(total) / tries)
        return int((self.values() + scale * bonus).argmax())

    def back_up(self, action: int, gamma: float, patience: float) -> None:
        """A position is worth the mean of its actions by their visits, which evens out the network's errors.

        The network's own guess counts as one visit. With `patience`, the mean gives way to the maximum.
        """
        self.q[action] = self.edges[action].value(gamma)
        visits = self.visits[tried := self.visits > 0]
        mean = (self.first_value + visits @ self.q[tried]) / (1 + visits.sum())
        self.value = mean + patience * (self.q[tried].max() - mean)


@dataclass
class Edge:
    """What has followed from one action in one position. The end of the game is the outcome None."""

    outcomes: dict[Node | None, int] = field(default_factory=dict)  # how often each came
    samples: int = 0
    rewards: float = 0.0  # summed over the samples

    def wants_sample(self, visits: float) -> bool:
        """Where no two outcomes are alike, their number must grow slowly, or the tree would never deepen."""
        return self.samples * VISITS_PER_SAMPLE < visits and len(self.outcomes) ** 2 < visits

    def add(self, reward: float, outcome: Node | None) -> None:
        self.outcomes[outcome] = self.outcomes.get(outcome, 0) + 1
        self.samples, self.rewards = self.samples + 1, self.rewards + reward

    def draw(self, rng: np.random.Generator) -> Node | None:
        left = rng.random() * self.samples
        return next(outcome for outcome, count in self.outcomes.items() if (left := left - count) < 0)

    def value(self, gamma: float) -> float:
        """The mean of r + γ V(s′) over the samples."""
        later = sum(count * node.value for node, count in self.outcomes.items() if node)
        return (self.rewards + gamma * later) / self.samples


Path = list[tuple[Node, int]]


class Tree:
    """The search of one game. Paths that reach the same position at the same time share a node.

    It keeps what it has found from one move to the next, if the game goes a way that it foresaw.
    """

    def __init__(
        self, simulator: Simulator, simulations: int, gamma: float, rng: np.random.Generator
    ) -> None:
        self.simulator, self._gamma, self._rng = simulator, gamma, rng
        self._nodes: dict[tuple[int, Hashable], Node] = {}
        self._patience = (simulations / (simulations + PATIENT_SIMULATIONS)) ** 2
        self._most_nodes, self._time = (MOVES_KEPT - 1) * simulations, 0
        self._paths: list[Path] = []
        self.leaves: list[Node] = []  # that wait for the network

    def move_to(self, position: Position) -> None:
        """Makes the game's real position the root. A tree that has grown too large starts again."""
        self._time += 1
        root = self._nodes.get((self._time, position.key))
        self._nodes, waiting = {}, [root] if root else []
        while waiting:
            node = waiting.pop()
            if self._nodes.setdefault(place := (node.time, node.position.key), node) is node:
                children = (child for edge in node.edges.values() for child in edge.outcomes if child)
                waiting += [
                    child for child in children if (place[0] + 1, child.position.key) not in self._nodes
                ]
        if not root or len(self._nodes) > self._most_nodes:
            root, self._nodes = Node(position, self._time, None), {}
            self.leaves.append(root)
        self.root, root.position = root, position
        values = [node.value for node in self._nodes.values()]
        self._low, self._high = min(values, default=math.inf), max(values, default=-math.inf)

    def simulate(self) -> bool:
        """Selects a path and takes one new step at its end. False if it must first wait for the network."""
        node: Node | None = self.root
        path: Path = []
        while node and not node.position.is_last and len(path) < HORIZON:
            if not node.is_evaluated:
                for earlier, action in path:
                    earlier.visits[action] -= 1
                return False
            action = node.select(self._high - self._low or 1.0, self._patience)
            node.visits[action] += 1  # at once, so that the next path of this batch tends elsewhere
            path.append((node, action))
            edge = node.edges.setdefault(action, Edge())
            if edge.wants_sample(node.visits[action]):
                edge.add(*self._expand(node, action))
                break
            node = edge.draw(self._rng)
        self._paths.append(path)
        return True

    def back_up(self) -> None:
        """Call it once the `leaves` are evaluated."""
        values = [value for leaf in self.leaves for value in (leaf.value, leaf.q[leaf.position.mask].min())]
        for path in self._paths:
            for node, action in reversed(path):
                node.back_up(action, self._gamma, self._patience)
                values.append(node.q[action])
        self._low, self._high = min([self._low, *values]), max([self._high, *values])
        self._paths, self.leaves = [], []

    def q_values(self) -> np.ndarray:
        """The root's. One that rests on few visits may be luck, so it stays below the best of the others."""
        q, visits = self.root.values(), self.root.visits
        trusted = visits >= TRUSTED_SHARE * visits.max()
        return np.where(trusted, q, q.clip(max=np.nextafter(q[trusted].max(), -np.inf)))

    def _expand(self, node: Node, action: int) -> tuple[float, Node | None]:
        reward, position = self.simulator.step(node.position, action)
        if position is None:
            return reward, None
        memory = node.memory
        if memory is not None:  # What it remembers differs from path to path.
            memory = with_action(memory[None], np.array([action]))[0]
            position = position._replace(key=(position.key, memory.tobytes()))
        if (place := (node.time + 1, position.key)) not in self._nodes:
            self._nodes[place] = Node(position, node.time + 1, memory)
            self.leaves.append(self._nodes[place])
        return reward, self._nodes[place]
