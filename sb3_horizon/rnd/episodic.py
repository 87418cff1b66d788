"""What ``intrinsic_coef="auto"`` adds to RNDPPO's bonus: it pays once an episode, and fades once rewards are found."""

from collections.abc import Sequence

import numpy as np

from sb3_horizon.replay.observations import Observations, checksums

HALF_LIFE = 32  # rewards
REMEMBERED_STEPS = 10_000  # of an episode that goes on for longer


def count_finds(rewards: np.ndarray, terminated: np.ndarray) -> int:
    """The rewards that stand out from the usual one, whatever its size and sign.

    Where every step earns or costs the same, it is the ends of episodes that tell good play from bad.
    """
    is_flat = rewards.min() == rewards.max() != 0
    return int(np.count_nonzero(terminated if is_flat else rewards > np.median(rewards)))


def faded_weight(n_finds: int) -> float:
    return 0.5 ** (n_finds / HALF_LIFE)


def first_visits(
    observations: Observations, starts: np.ndarray, visited: Sequence[Sequence[int]]
) -> tuple[np.ndarray, list[list[int]]]:
    """Say which steps reach an observation for the first time in their episode, as in NovelD (Zhang et al., 2021).

    :param observations: (steps * envs, ...), those that the steps led to
    :param starts: (steps, envs), whether each step begins an episode
    :param visited: for each environment, the checksums of what its episode reached before. They come back updated.
    """
    n_envs = starts.shape[1]
    seen = [dict.fromkeys(each) for each in (visited if len(visited) == n_envs else [[]] * n_envs)]
    is_first = np.empty(starts.size, bool)
    for row, (is_start, checksum) in enumerate(zip(starts.flat, checksums(observations).tolist(), strict=True)):
        own = seen[row % n_envs]
        if is_start:
            own.clear()
        is_first[row], own[checksum] = checksum not in own, None
    return is_first.reshape(starts.shape), [list(own)[-REMEMBERED_STEPS:] for own in seen]
