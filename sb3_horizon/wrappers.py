"""The public path of the environment wrappers, by which zoo configs name them."""

from sb3_horizon.envs.wrappers import (
    ActionMaskObservation,
    UnnestObservation,
    adapt_observations,
    box_masks,
    unnest_observations,
)

__all__ = ["ActionMaskObservation", "UnnestObservation", "adapt_observations", "box_masks", "unnest_observations"]
