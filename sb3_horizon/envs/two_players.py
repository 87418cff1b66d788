"""Turn-based, zero-sum games of two players."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from sb3_horizon.envs.vec_envs import has_attr
from sb3_horizon.functional.masking import MASK_KEY

MOVER_CHANGED = "mover_changed"  # in the infos of self-play: whether the next observation is the other player's
type Opponent = str | Callable[[Any, np.ndarray], int] | Any


class TwoPlayerEnv(gym.Env):
    """A PettingZoo ``AECEnv`` as one environment. Each step is a move, with the mover's observation and reward.

    :param game: turn-based and zero-sum. Both players have the same spaces, and an observation shows whose turn it is,
        or is from the mover's side.
    :param opponent: None for a Q-learner to play both sides. Or what plays the other side, which is drawn at each
        reset: ``"random"``, a model, or a function of ``(observation, legal)`` that gives an action.
    """

    def __init__(self, game: Any, opponent: Opponent = None) -> None:
        if not hasattr(game, "agent_iter"):
            raise ValueError(f"TwoPlayerEnv takes a turn-based PettingZoo game, from its env(), not {game!r}")
        if len(game.possible_agents) != 2:
            raise ValueError(f"TwoPlayerEnv needs a game of two players, but this has {len(game.possible_agents)}.")
        own, other = ((game.observation_space(each), game.action_space(each)) for each in game.possible_agents)
        if own != other or not isinstance(own[1], spaces.Discrete):
            raise ValueError(f"The players need the same observations and Discrete actions, not {own} and {other}.")
        self.game, (self.observation_space, self.action_space) = game, own
        self.metadata, self.render_mode = getattr(game, "metadata", {}), getattr(game, "render_mode", None)
        self.set_opponent(opponent)

    @property
    def plays_both_sides(self) -> bool:
        return self.opponent is None

    def set_opponent(self, opponent: Opponent) -> None:
        """Call this before a reset."""
        if not (opponent in (None, "random") or callable(opponent) or hasattr(opponent, "predict")):
            raise ValueError(f"opponent must be None, 'random', a model or a function, not {opponent!r}")
        self.opponent = opponent

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.game.reset(seed=int(self.np_random.integers(2**31)), options=options)
        self._opponents_state, self._earned, self._total = None, 0.0, 0.0
        if self.opponent is None:
            self.side = self.game.agent_selection
        else:
            self.side = self.game.possible_agents[self.np_random.integers(2)]
            self._await_turn()
        if any(self._ends()):  # before this side's first move
            return self.reset(options=options)
        return self.game.observe(self.side), self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        mover = self.side
        self._move(int(action))
        if self.opponent is None:
            self.side = self.game.agent_selection
            extra = {MOVER_CHANGED: self.side != mover}
        else:
            self._await_turn()
            extra = {}
        reward, self._earned = self._earned, 0.0
        self._total += reward
        terminated, truncated = self._ends()
        if self.opponent is not None and (terminated or truncated):
            extra = {"is_success": self._total > 0}
        return self.game.observe(self.side), reward, terminated, truncated, self._info() | extra

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()

    def _move(self, action: int) -> None:
        self.game.step(action)
        self._earned += float(self.game.rewards[self.side])

    def _await_turn(self) -> None:
        while (mover := self.game.agent_selection) != self.side and not any(self._ends()):
            observation, mask = self.game.observe(mover), self.game.infos[mover].get(MASK_KEY)
            mask = observation.get(MASK_KEY, mask) if isinstance(observation, dict) else mask
            legal = np.ones(spaces.flatdim(self.action_space), bool) if mask is None else np.asarray(mask, bool)
            self._move(int(self._opponents_move(observation, legal)))

    def _opponents_move(self, observation: Any, legal: np.ndarray) -> Any:
        opponent: Any = self.opponent
        if opponent == "random":
            return self.action_space.start + self.np_random.choice(np.flatnonzero(legal))  # type: ignore[attr-defined]
        if not hasattr(opponent, "predict"):
            return opponent(observation, legal)
        action, self._opponents_state = opponent.predict(
            observation, self._opponents_state, deterministic=True, action_masks=legal
        )
        return action

    def _ends(self) -> tuple[bool, bool]:
        return any(self.game.terminations.values()), any(self.game.truncations.values())

    def _info(self) -> dict[str, Any]:
        return dict(self.game.infos[self.side])


def plays_both_sides(env: VecEnv) -> bool:
    return has_attr(env, "plays_both_sides") and env.get_attr("plays_both_sides", [0])[0] is True
