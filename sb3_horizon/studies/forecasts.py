"""A distributional agent's predictions at some steps, and the returns that followed."""

from typing import Any

import numpy as np

from sb3_horizon.replay.observations import get_rows
from sb3_horizon.studies.players import Player, State

N_FOLLOWED = 32  # environments
STEPS_BETWEEN = 7
MOST_KEPT = 2000


class Forecasts:
    """Where a time limit cuts an episode off, the model's own value stands for the rest.

    Leaving those steps out instead would keep only the episodes that fail early.
    """

    def __init__(self, player: Player) -> None:
        self.player = player
        self.steps: list[tuple[np.ndarray, np.ndarray]] = []  # the rewards, and whether episodes go on
        self.predictions: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # by step: the rows, and their quantiles

    def before_step(self, rows: np.ndarray, observations: Any, state: State, actions: np.ndarray) -> None:
        """All but ``rows`` are of all environments."""
        self._rows, self._situation = rows[rows < N_FOLLOWED], (observations, state, actions)
        if len(self.steps) % STEPS_BETWEEN == 0 and len(self._rows):
            self.predictions[len(self.steps)] = self._rows, self._predict(self._rows)

    def after_step(self, rewards: np.ndarray, dones: np.ndarray, infos: list[dict[str, Any]]) -> None:
        rewards = rewards[:N_FOLLOWED].astype(float)
        if truncated := [row for row in self._rows[dones[self._rows]] if infos[row].get("TimeLimit.truncated")]:
            rewards[truncated] = self._predict(np.array(truncated)).mean(axis=1)
        self.steps.append((rewards, ~dones[:N_FOLLOWED]))

    def result(self) -> dict[str, np.ndarray]:
        returns, predicted, real = np.zeros(1), [], []
        for step, (rewards, goes_on) in reversed(list(enumerate(self.steps))):
            returns = rewards + self.player.model.gamma * goes_on * returns
            if step in self.predictions:
                rows, quantiles = self.predictions[step]
                predicted.append(quantiles)
                real.append(returns[rows])
        kept = np.random.default_rng(0).permutation(sum(map(len, real)))[:MOST_KEPT]
        return {"predicted": np.concatenate(predicted)[kept], "real": np.concatenate(real)[kept]}

    def _predict(self, rows: np.ndarray) -> np.ndarray:
        observations, state, actions = self._situation
        state = state and tuple(part[:, rows] for part in state)
        return self.player.return_quantiles(get_rows(observations, rows), state, actions[rows])
