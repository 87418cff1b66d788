"""Actor-critic policies that keep to the legal actions. SB3's own ``PPO`` and ``A2C`` can use them too."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.distributions import CategoricalDistribution, DiagGaussianDistribution, Distribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, CombinedExtractor, NatureCNN
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch.distributions import Categorical, Normal

from sb3_horizon.envs.masks import check_mask_space, check_some_legal, choice_counts
from sb3_horizon.envs.policies import AdaptivePolicy
from sb3_horizon.networks.torsos import AutoCombinedExtractor, choose_extractor

ILLEGAL_LOGIT = -1e8  # finite, so that the entropy and its gradient are


@dataclass
class _Batch:
    """What SB3 builds its distribution without. It is no module, since setting a module's attributes is slow."""

    legal: th.Tensor | None = None
    validates: bool | None = None  # None leaves it to torch


class _QuickCategorical(CategoricalDistribution):
    """SB3's, in a few operations. It draws as ``torch.multinomial`` does, but rounds otherwise."""

    def proba_distribution(self, action_logits: th.Tensor) -> Self:
        self.log_probs = action_logits.log_softmax(dim=1)
        return self

    @property
    def distribution(self) -> Categorical:  # type: ignore[override]
        return Categorical(logits=self.log_probs)

    def log_prob(self, actions: th.Tensor) -> th.Tensor:
        return self.log_probs.gather(1, actions.long().view(-1, 1)).squeeze(1)

    def entropy(self) -> th.Tensor:
        return -th.linalg.vecdot(self.log_probs.exp(), self.log_probs.nan_to_num())

    def sample(self) -> th.Tensor:
        return (self.log_probs.exp() / th.empty_like(self.log_probs).exponential_()).argmax(dim=1)


class MaskedActorCriticPolicy(ActorCriticPolicy, AdaptivePolicy):
    """SB3's ``ActorCriticPolicy``, with its arguments. Illegal actions have no probability in play or in training."""

    first_action: th.Tensor
    rounds_as_sb3 = True  # if not, it is faster in training

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Space, lr_schedule: Schedule, **kwargs: Any
    ) -> None:
        normalize_images = kwargs.get("normalize_images", True)
        switches = kwargs.pop("merge_stacks", False), kwargs.pop("needs_masks", False)
        extractor = self._adapt(observation_space, kwargs.get("features_extractor_class"), normalize_images, *switches)
        kwargs["features_extractor_class"] = extractor
        if extractor is AutoCombinedExtractor and not normalize_images:
            kwargs["features_extractor_kwargs"] = {
                "normalized_image": True,
                **(kwargs.get("features_extractor_kwargs") or {}),
            }
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)
        check_mask_space(observation_space, action_space)
        self.register_buffer("first_action", th.tensor(getattr(action_space, "start", 0)), persistent=False)
        self._batch = _Batch()

    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        return super().predict(self.with_masks(observation, action_masks), state, episode_start, deterministic)

    def forward(self, obs: th.Tensor, deterministic: bool = False) -> tuple[th.Tensor, th.Tensor, th.Tensor]:
        with self._masked(obs, acting=True):
            indices, values, log_probs = super().forward(obs, deterministic)
        return indices + self.first_action, values, log_probs

    def evaluate_actions(self, obs: PyTorchObs, actions: th.Tensor) -> tuple[th.Tensor, th.Tensor, th.Tensor | None]:
        with self._masked(obs, acting=False):
            return super().evaluate_actions(obs, actions - self.first_action)

    def get_distribution(self, obs: PyTorchObs) -> Distribution:
        with self._masked(obs, acting=True, validates=None):
            return super().get_distribution(obs)

    def _predict(self, observation: PyTorchObs, deterministic: bool = False) -> th.Tensor:
        return super()._predict(observation, deterministic) + self.first_action

    @contextmanager
    def _masked(self, observations: PyTorchObs, acting: bool, validates: bool | None = False) -> Iterator[None]:
        """:param validates: whether torch checks each distribution, which is slow. Training has its own checks."""
        legal = self.allowed_actions(observations)
        if acting and legal is not None:
            for part in legal.split(choice_counts(self.action_space), dim=1):
                check_some_legal(part)
        self._batch.legal, self._batch.validates = legal, validates
        try:
            yield
        finally:
            self._batch.legal = self._batch.validates = None

    def _get_action_dist_from_latent(self, latent_pi: th.Tensor) -> Distribution:
        legal, validates, kind = self._batch.legal, self._batch.validates, type(self.action_dist)
        if kind is DiagGaussianDistribution:
            means = self.action_net(latent_pi)
            self.action_dist.distribution = Normal(means, self.log_std.exp().expand_as(means), validates)
            return self.action_dist
        if legal is None and kind is not CategoricalDistribution:
            return super()._get_action_dist_from_latent(latent_pi)
        logits = self.action_net(latent_pi)
        if legal is not None:
            if isinstance(self.action_space, spaces.MultiBinary):  # "may be 0" and "may be 1" for each switch
                logits, legal = th.where(legal[:, ::2], logits, -ILLEGAL_LOGIT), legal[:, 1::2]
            logits = th.where(legal, logits, ILLEGAL_LOGIT)
        if kind is not CategoricalDistribution:
            return self.action_dist.proba_distribution(logits)
        if validates is False and not self.rounds_as_sb3:
            return _QuickCategorical(logits.shape[1]).proba_distribution(logits)
        self.action_dist.distribution = Categorical(logits=logits, validate_args=validates)
        return self.action_dist


MlpPolicy = MaskedActorCriticPolicy


class CnnPolicy(MaskedActorCriticPolicy):
    """The Nature CNN."""

    extractor_class = NatureCNN


class MultiInputPolicy(MaskedActorCriticPolicy):
    """For ``Dict`` observations: a Nature CNN for each image, joined with the other parts."""

    extractor_class = CombinedExtractor


class AutoPolicy(MaskedActorCriticPolicy):
    """Acts as ``MultiInputPolicy``, ``CnnPolicy`` or ``MlpPolicy``, whichever suits the observation space."""

    @classmethod
    def choose_extractor(cls, observation_space: spaces.Space, normalize_images: bool) -> type[BaseFeaturesExtractor]:
        return choose_extractor(observation_space, normalize_images)
