"""A distributional agent's predictions at some steps, and the returns that followed."""

from typing import Any

import numpy as np

from sb3_horizon.replay.observations import get_rows
from sb3_horizon.studies.players import Player, State

N_FOLLOWED = 32  # environments
STEPS_BETWEEN = 7
MOST_KEPT = 2000
MOST_UNSEEN = 0.01  # the discount of what a time limit cut off. Past this, a step's return is unknown.


class Forecasts:
    def __init__(self, player: Player) -> None:
        self.player = player
        self.steps: list[np.ndarray] = []  # (3, followed): rewards, ends, truncations
        self.predictions: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # by step: the rows, and their quantiles

    def before_step(self, rows: np.ndarray, observations: Any, state: State, actions: np.ndarray) -> None:
        """All but ``rows`` are of all environments."""
        rows = rows[rows < N_FOLLOWED]
        if len(self.steps) % STEPS_BETWEEN == 0 and len(rows):
            state = state and tuple(part[:, rows] for part in state)
            quantiles = self.player.return_quantiles(get_rows(observations, rows), state, actions[rows])
            self.predictions[len(self.steps)] = rows, quantiles

    def after_step(self, rewards: np.ndarray, dones: np.ndarray, infos: list[dict[str, Any]]) -> None:
        truncated = [info.get("TimeLimit.truncated", False) for info in infos[:N_FOLLOWED]]
        self.steps.append(np.array([rewards[:N_FOLLOWED], dones[:N_FOLLOWED], truncated], np.float32))

    def result(self) -> dict[str, np.ndarray] | None:
        returns, unseen, predicted, real = 0.0, 1.0, [], []
        for step, (rewards, ends, truncated) in reversed(list(enumerate(self.steps))):
            returns = rewards + self.player.model.gamma * (1 - ends) * returns
            unseen = self.player.model.gamma * np.where(ends, truncated, unseen)
            if step in self.predictions:
                rows, quantiles = self.predictions[step]
                is_known = np.asarray(unseen)[rows] <= MOST_UNSEEN
                predicted += list(quantiles[is_known])
                real += list(np.asarray(returns)[rows][is_known])
        kept = np.random.default_rng(0).permutation(len(real))[:MOST_KEPT]
        return {"predicted": np.float32(predicted)[kept], "real": np.float32(real)[kept]} if real else None  # type: ignore[arg-type, index]
