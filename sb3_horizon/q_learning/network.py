"""The Q-network: torso, optional recurrent core, streams and value head."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, FlattenExtractor
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import nn

from sb3_horizon.functional.masking import MASK_KEY
from sb3_horizon.networks.heads import make_head
from sb3_horizon.networks.linear import Linear, convert_linear_layers
from sb3_horizon.networks.lstm import LSTMCore
from sb3_horizon.networks.mlp import mlp
from sb3_horizon.networks.noisy import Noise, NoisyLinear, add_noise
from sb3_horizon.networks.streams import Streams

# Modules that do the same in training and in evaluation mode. Switching a small network costs as much as running it.
MODELESS = {Linear, nn.ReLU, nn.Flatten, nn.Sequential, nn.ModuleList, NoisyLinear, FlattenExtractor, Streams}


@dataclass(frozen=True)
class Parts:
    """The learner's switches that shape its network. See :class:`~sb3_horizon.QLearner` for each."""

    dueling: bool = False
    noisy: bool = False
    noisy_torso: bool = False
    noise_std: float = 0.5
    recurrent: bool = False
    distribution: str = "scalar"
    n_atoms: int = 51
    bounds: tuple[float, float] | None = None
    value_rescaling: bool = False


class QNetwork(nn.Module):
    """Calling it gives Q-values, (batch, actions). See :class:`~.policies.QPolicy` for the arguments."""

    def __init__(
        self,
        observation_space: spaces.Space,
        n_actions: int,
        features_extractor: BaseFeaturesExtractor,
        parts: Parts,
        net_arch: list[int],
        head_arch: list[int],
        activation_fn: type[nn.Module],
        lstm_hidden_size: int,
        lstm_bypass: bool,
        normalize_images: bool,
    ) -> None:
        super().__init__()
        self.observation_space = observation_space
        self.normalize_images = normalize_images
        per_action = getattr(features_extractor, "per_action", False)
        width = [features_extractor.features_dim, *net_arch][-1]

        self.features_extractor = features_extractor
        self.mlp = mlp(features_extractor.features_dim, net_arch, activation_fn)
        self.core = LSTMCore(width, lstm_hidden_size, lstm_bypass or per_action) if parts.recurrent else None
        self.head = make_head(parts.distribution, parts.n_atoms, parts.value_rescaling, parts.bounds)
        width = width if self.core is None else self.core.output_dim
        self.streams = Streams(
            width, n_actions, self.head.n_outputs, head_arch, activation_fn, parts.dueling, per_action
        )
        if parts.noisy:
            add_noise(self if parts.noisy_torso else self.streams, parts.noise_std)
        convert_linear_layers(self, Linear)
        self.noise = Noise(self)
        self._with_modes = [
            part
            for part in (self.features_extractor, self.mlp, self.streams)
            if any(type(module) not in MODELESS for module in part.modules())
        ]

    @contextmanager
    def learning(self) -> Iterator[None]:
        """Switch dropout and batch normalisation on, if gradients are. Targets are built with both off."""
        parts = self._with_modes if th.is_grad_enabled() else []
        try:
            for part in parts:
                part.train()
            yield
        finally:
            for part in parts:
                part.eval()

    def torso(self, observations: PyTorchObs) -> th.Tensor:
        """(batch, features), or (batch, actions, features) from an extractor whose ``per_action`` is true."""
        if isinstance(observations, dict) and MASK_KEY in observations:
            observations = {**observations, MASK_KEY: observations[MASK_KEY] > 0}  # undoes any normalisation
        inputs = preprocess_obs(observations, self.observation_space, self.normalize_images)
        return self.mlp(self.features_extractor(inputs))

    def step(self, observations: PyTorchObs, state: th.Tensor | None) -> tuple[th.Tensor, th.Tensor | None]:
        """Give the Q-values and the next recurrent state. A state of None is the initial one."""
        features = self.torso(observations)
        if self.core is not None:
            features, state = self.core(features, self.core.initial_state(len(features)) if state is None else state)
        return self.head.expectation(self.streams(features)), state

    def forward(self, observations: PyTorchObs) -> th.Tensor:
        return self.step(observations, None)[0]
