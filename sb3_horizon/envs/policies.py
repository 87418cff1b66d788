"""What lets all our policies take an environment's own observations, and masks beside them."""

from typing import Any, ClassVar

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import maybe_transpose, preprocess_obs
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, FlattenExtractor
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.utils import is_vectorized_observation, obs_as_tensor

from sb3_horizon.envs.masks import as_masks, has_mask, mask_size, masked_space, observed_mask
from sb3_horizon.envs.spaces import OBSERVATION_KEY, Inputs, find_part, parts_of, storable
from sb3_horizon.functional.masking import MASK_KEY
from sb3_horizon.networks.torsos import SINGLE_ARRAY_EXTRACTORS, AutoCombinedExtractor, find_image_stacks
from sb3_horizon.saving.policies import SavableNetwork

type Extractor = type[BaseFeaturesExtractor]
NO_MASKS = (
    "The model was trained with action masks, and this observation comes with none. Pass them as "
    "predict(observation, action_masks=...), or play on model.get_env() or model.adapt_env(env), whose observations "
    "hold them."
)


class AdaptivePolicy(SavableNetwork, BasePolicy):
    """Its ``observation_space`` is the environment's, and its extractors are built for ``inputs.space``."""

    extractor_class: ClassVar[Extractor] = FlattenExtractor
    inputs: Inputs
    needs_masks: bool
    merge_stacks: bool

    def __init__(self, observation_space: spaces.Space, action_space: spaces.Space, *args: Any, **kwargs: Any) -> None:
        super().__init__(observation_space, action_space, *args, **kwargs)
        self.mask_size = mask_size(action_space)
        self.inputs = vars(self).pop("_inputs")

    def _adapt(
        self,
        space: spaces.Space,
        extractor: Extractor | None,
        normalize_images: bool,
        merge_stacks: bool,
        needs_masks: bool,
    ) -> Extractor:
        """Choose the extractor and its inputs. Call this before ``__init__``, in which SB3 may build it.

        :param extractor: the user's choice, if any
        :param merge_stacks: whether frames on an axis of their own become one image, for an extractor that convolves
        :param needs_masks: whether the policy trains with masks that are no part of its observation space
        """
        images = find_image_stacks(space, normalize_images) if merge_stacks else {}
        inputs = Inputs(space, images=images)
        extractor = extractor or self.choose_extractor(inputs.space, normalize_images)
        if extractor in SINGLE_ARRAY_EXTRACTORS:
            keys = [key for key in inputs.keys if key != MASK_KEY] or inputs.keys
            if len(keys) > 1:
                extractor = AutoCombinedExtractor
            else:
                inputs = Inputs(space, keys[0], {} if extractor is FlattenExtractor else images)
        vars(self).update(_inputs=inputs, merge_stacks=merge_stacks, needs_masks=needs_masks)
        return extractor

    @classmethod
    def choose_extractor(cls, observation_space: spaces.Space, normalize_images: bool) -> Extractor:
        return cls.extractor_class

    def legal_actions(self, observations: PyTorchObs) -> th.Tensor | None:
        """(batch, mask size), true where legal, or None if all are. Override it to derive masks from observations."""
        return observed_mask(observations, self.mask_size)

    @property
    def derives_masks(self) -> bool:
        return type(self).legal_actions is not AdaptivePolicy.legal_actions

    def allowed_actions(self, observations: Any) -> th.Tensor | None:
        """:meth:`legal_actions`, within any masks that ``predict`` was given. An override knows nothing of those."""
        given = observed_mask(observations, self.mask_size) if self.derives_masks else None
        if given is None or has_mask(self.observation_space):
            return self.legal_actions(observations)
        is_dict = isinstance(self.observation_space, spaces.Dict)
        derived = self.legal_actions(observations if is_dict else observations[OBSERVATION_KEY])
        return given if derived is None else given & derived

    @property
    def stored_space(self) -> spaces.Space:
        """That of the observations that it trains on and acts on."""
        return masked_space(self.observation_space, self.action_space) if self.needs_masks else self.observation_space

    def make_features_extractor(self) -> BaseFeaturesExtractor:
        return self.features_extractor_class(self.inputs.space, **self.features_extractor_kwargs)

    def extract_features(self, obs: PyTorchObs, features_extractor: BaseFeaturesExtractor) -> Any:
        return features_extractor(preprocess_obs(self.inputs.forward(obs), self.inputs.space, self.normalize_images))

    def with_masks(self, observation: Any, action_masks: Any) -> Any:
        """An observation or a batch, with the ``action_masks`` of ``predict`` in it, where they override any others."""
        if action_masks is None:  # SB3 would take some tuples for the result of a reset
            return _Masked(observation, None) if isinstance(observation, tuple) else observation
        masks = as_masks(action_masks, self.action_space)
        if (space := parts_of(self.observation_space).get(MASK_KEY)) is not None:
            if (own := find_part(observation, MASK_KEY)) is None:
                observation = observation if isinstance(observation, dict | tuple) else {OBSERVATION_KEY: observation}
            elif np.array_equal(own.reshape(-1, spaces.flatdim(space))[:, -self.mask_size :] > 0, masks):
                return observation  # the network should see its mask as in training: stacked, or normalised
        return _Masked(observation, masks)

    def obs_to_tensor(self, observation: Any) -> tuple[PyTorchObs, bool]:
        """As in SB3, but tuples and nested dicts are taken too, and masks are kept."""
        masks = None
        if isinstance(observation, _Masked):
            observation, masks = observation.observation, observation.masks
        if masks is None and self.needs_masks:
            if not (isinstance(observation, dict) and MASK_KEY in observation):
                raise ValueError(NO_MASKS)
            masks = as_masks(observation[MASK_KEY], self.action_space)

        arrays, is_batch = {}, False
        for key, space in parts_of(self.observation_space).items():
            if key != MASK_KEY or masks is None:
                array = maybe_transpose(np.array(self._part(observation, key)), space)
                is_batch |= is_vectorized_observation(array, storable(space))
                arrays[key] = array.reshape(-1, *space.shape or ())
        if masks is not None:
            n_rows = len(next(iter(arrays.values()), masks))
            if len(masks) not in (1, n_rows):
                raise ValueError(f"There are {len(masks)} action masks for {n_rows} observations.")
            own = parts_of(self.observation_space).get(MASK_KEY)
            n_frames = 1 if own is None else spaces.flatdim(own) // masks.shape[1]
            arrays[MASK_KEY] = np.tile(masks, (n_rows // len(masks), n_frames))
        is_dict = masks is not None or isinstance(self.observation_space, spaces.Dict)
        return obs_as_tensor(arrays if is_dict else arrays[OBSERVATION_KEY], self.device), is_batch

    def _part(self, observation: Any, key: str) -> Any:
        if isinstance(self.observation_space, spaces.Dict) or isinstance(observation, dict):
            part = find_part(observation, key)
        else:
            part = None if is_reset_result(observation) else observation
        if part is not None and np.asarray(part).dtype != object:
            return part
        if is_reset_result(observation):
            raise ValueError(
                "You have passed a tuple to the predict() function. Gymnasium's reset() gives (observation, info): "
                "pass the observation alone."
            )
        if has_mask(self.observation_space) and find_part(observation, MASK_KEY) is None:
            raise ValueError(NO_MASKS)
        raise ValueError(f"The observation has no part {key!r}, which {self.observation_space} has.")

    def _get_constructor_parameters(self) -> dict[str, Any]:
        switches = {"needs_masks": self.needs_masks, "merge_stacks": self.merge_stacks}
        return super()._get_constructor_parameters() | {name: True for name, is_on in switches.items() if is_on}


class _Masked:
    """An observation on its way through SB3's ``predict``, with masks of (batch, mask size)."""

    def __init__(self, observation: Any, masks: np.ndarray | None) -> None:
        self.observation, self.masks = observation, masks


def is_reset_result(observation: Any) -> bool:
    return isinstance(observation, tuple) and len(observation) == 2 and isinstance(observation[1], dict)
