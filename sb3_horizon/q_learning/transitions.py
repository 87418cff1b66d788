"""Reading a step of a ``VecEnv`` as replay stores it."""

from typing import Any, NamedTuple

import numpy as np

from sb3_horizon.checks import check_finite
from sb3_horizon.envs.two_players import MOVER_CHANGED
from sb3_horizon.envs.vec_envs import LOST_STEP, RESET_STEP
from sb3_horizon.replay.normalization import Normalization
from sb3_horizon.replay.observations import Observations, map_parts, set_rows


class Transitions(NamedTuple):
    """One for each environment, with nothing normalised."""

    rewards: np.ndarray
    next_observations: Observations  # where an episode ended, its true last one
    new_observations: Observations  # there, the next episode's first
    terminated: np.ndarray
    ended: list[int]  # the environments whose episodes were terminated or truncated
    are_lost: bool  # whether any stands for a step that never happened
    mover_changed: np.ndarray | bool
    resets: list[int]  # those of ``ended`` whose step only reset them


def read_step(
    new_obs: Observations,
    rewards: np.ndarray,
    dones: np.ndarray,
    infos: list[dict[str, Any]],
    normalization: Normalization,
    bootstraps_timeouts: bool,
    n_transitions: int,
) -> Transitions:
    """:param n_transitions: the count so far, for the message that refuses what is not finite"""
    rewards = normalization.raw_rewards(rewards)
    check_finite("a reward", rewards, n_transitions)
    check_finite("an observation", new_obs, n_transitions)
    raw, ended = normalization.raw_observations(new_obs), dones.nonzero()[0].tolist()
    is_game = MOVER_CHANGED in infos[0] or RESET_STEP in infos[0]  # which does not tell
    mover_changed = is_game and np.array([info.get(MOVER_CHANGED, False) for info in infos])
    if not ended:
        return Transitions(rewards, raw, raw, dones, ended, False, mover_changed, [])
    terminated, next_observations = np.array(dones, bool), map_parts(np.copy, raw)
    for env in ended:
        if (final := infos[env].get("terminal_observation")) is not None:  # or there is nothing to bootstrap from
            batch = map_parts(lambda _, part: np.asarray(part)[None], new_obs, final)
            set_rows(next_observations, [env], normalization.raw_observations(batch, latest=False))
            terminated[env] = not (bootstraps_timeouts and infos[env].get("TimeLimit.truncated", False))
    check_finite("an observation", next_observations, n_transitions)
    are_lost, resets = any(infos[env].get(LOST_STEP) for env in ended), [i for i in ended if RESET_STEP in infos[i]]
    return Transitions(rewards, next_observations, raw, terminated, ended, are_lost, mover_changed, resets)
