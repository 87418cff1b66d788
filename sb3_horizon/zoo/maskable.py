"""sb3-contrib's ``MaskablePPO`` as one of the zoo's algorithms, for a baseline."""

from typing import Any

import numpy as np
from sb3_contrib import MaskablePPO

from sb3_horizon.envs.masks import has_mask, mask_size
from sb3_horizon.functional.masking import MASK_KEY


class ZooMaskablePPO(MaskablePPO):
    """The zoo's scripts pass no masks to ``predict``, so this one reads them from the observations."""

    def _setup_model(self) -> None:
        if not has_mask(self.observation_space):
            raise ValueError(
                "maskable_ppo needs an environment with an action_masks() method, and "
                "env_wrapper: sb3_horizon.wrappers.adapt_observations in its config."
            )
        super()._setup_model()

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> Any:
        if action_masks is None:  # stacking puts the newest last, and normalising keeps the legal ones positive
            action_masks = np.asarray(observation[MASK_KEY])[..., -mask_size(self.action_space) :] > 0
        return super().predict(observation, state, episode_start, deterministic, action_masks)
