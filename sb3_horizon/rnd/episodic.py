"""What ``intrinsic_coef="auto"`` adds to RNDPPO's bonus: it pays once an episode, and fades once rewards are found."""

import zlib
from collections.abc import Sequence

import numpy as np

from sb3_horizon.envs.spaces import parts_of
from sb3_horizon.replay.observations import Observations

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
    n_envs, parts = starts.shape[1], parts_of(observations).values()
    seen = [dict.fromkeys(each) for each in (visited if len(visited) == n_envs else [[]] * n_envs)]
    is_first = np.empty(starts.size, bool)
    for row, is_start in enumerate(starts.flat):
        own, checksum = seen[row % n_envs], 0
        if is_start:
            own.clear()
        for part in parts:
            checksum = zlib.crc32(part[row].tobytes(), checksum)
        is_first[row], own[checksum] = checksum not in own, None
    return is_first.reshape(starts.shape), [list(own)[-REMEMBERED_STEPS:] for own in seen]
