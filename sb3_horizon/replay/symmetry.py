"""Symmetry augmentation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sb3_horizon.envs.spaces import OBSERVATION_KEY
from sb3_horizon.functional.masking import MASK_KEY
from sb3_horizon.replay.observations import Observations, get_rows, set_rows


@dataclass(frozen=True)
class Symmetry:
    """A change of observations and actions under which an environment's rewards and dynamics stay the same.

    :param observations: maps a batch of observations, as NumPy arrays before any ``VecNormalize``, to their images.
        It need not handle the ``action_mask`` key, which follows from ``actions``.
    :param actions: ``actions[i]`` does in the image what action ``i`` does in the original. Both count from 0.
    """

    observations: Callable[[Any], Any]
    actions: Sequence[int]


class Views:
    """The ways to see an environment. View 0 is the environment itself, and each symmetry adds one.

    :param takes_dicts: whether the symmetries were written for a ``Dict``. If not, a mask has made it one.
    """

    def __init__(self, symmetries: Sequence[Symmetry], n_actions: int, takes_dicts: bool = True) -> None:
        for symmetry in symmetries:
            if sorted(symmetry.actions) != list(range(n_actions)):
                raise ValueError(
                    f"A symmetry's actions must hold each of 0 to {n_actions - 1} once, not {list(symmetry.actions)}"
                )
        self.symmetries, self.takes_dicts = symmetries, takes_dicts
        self.action_maps = np.array([range(n_actions), *(symmetry.actions for symmetry in symmetries)])

    def __len__(self) -> int:
        return len(self.action_maps)

    def transform(self, observations: Observations, views: np.ndarray) -> None:
        """Turn each row of a batch, in place, into its view."""
        for view, symmetry in enumerate(self.symmetries, start=1):
            rows = np.flatnonzero(views == view)
            if len(rows) == 0:
                continue
            originals = get_rows(observations, rows)
            if isinstance(originals, dict) and not self.takes_dicts:
                images = {OBSERVATION_KEY: symmetry.observations(originals[OBSERVATION_KEY])}
            else:
                images = symmetry.observations(originals)
            if isinstance(observations, dict) and MASK_KEY in observations:
                masks = observations[MASK_KEY][rows]
                stacked = masks.reshape(len(rows), -1, len(symmetry.actions))
                images = {**images, MASK_KEY: stacked[..., np.argsort(symmetry.actions)].reshape(masks.shape)}
            set_rows(observations, rows, images)
