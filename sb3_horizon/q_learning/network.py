"""The Q-network: torso, optional recurrent core, streams and value head."""

from dataclasses import dataclass
from typing import Any

import torch as th
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import nn

from sb3_horizon.backends.modules import is_users
from sb3_horizon.backends.precision import is_exact_in_bfloat16
from sb3_horizon.envs.masks import mask_size, observed_mask
from sb3_horizon.envs.spaces import Inputs
from sb3_horizon.functional.masking import MASK_KEY, greedy_actions
from sb3_horizon.networks.convolutions import Convolutions, convert_convolutions
from sb3_horizon.networks.heads import ImplicitQuantileHead, ValueHead, head_class
from sb3_horizon.networks.implicit import ImplicitStreams
from sb3_horizon.networks.inputs import preprocessor
from sb3_horizon.networks.linear import Linear, convert_linear_layers
from sb3_horizon.networks.lstm import LSTMCore
from sb3_horizon.networks.mlp import mlp
from sb3_horizon.networks.modes import with_modes
from sb3_horizon.networks.noisy import Noise, add_noise
from sb3_horizon.networks.standardizer import make_standardizer
from sb3_horizon.networks.streams import Streams
from sb3_horizon.q_learning.actions import make_actions
from sb3_horizon.replay.observations import map_parts
from sb3_horizon.saving.policies import SavableNetwork


@dataclass(frozen=True)
class Parts:
    """The learner's switches that shape its network and optimiser. See :class:`~sb3_horizon.QLearner` for each."""

    dueling: bool = False
    noisy: bool = False
    noisy_torso: bool = False
    noise_std: float = 0.5
    recurrent: bool = False
    distribution: str | type[ValueHead] = "scalar"
    n_atoms: int = 51
    bounds: tuple[float, float] | None = None
    value_rescaling: bool = False
    norm: str | None = None
    dropout: float = 0.0
    weight_decay: float = 0.0
    standardize_observations: bool = False
    action_bins: int = 5


class QNetwork(SavableNetwork, BasePolicy):
    """Calling it gives Q-values, (batch, actions). See :class:`~.policies.QPolicy` for the arguments."""

    features_extractor: BaseFeaturesExtractor

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        features_extractor: BaseFeaturesExtractor,
        parts: Parts,
        net_arch: list[int],
        head_arch: list[int],
        activation_fn: type[nn.Module],
        lstm_hidden_size: int,
        lstm_bypass: bool,
        normalize_images: bool,
        inputs: Inputs | None = None,
    ) -> None:
        super().__init__(observation_space, action_space, normalize_images=normalize_images)
        self._arguments: dict[str, Any] = {
            "parts": parts,
            "net_arch": net_arch,
            "head_arch": head_arch,
            "activation_fn": activation_fn,
            "lstm_hidden_size": lstm_hidden_size,
            "lstm_bypass": lstm_bypass,
            "inputs": inputs,
        }
        self.inputs = inputs or Inputs(observation_space)
        observation_space = self.inputs.space
        self.actions = make_actions(action_space, parts.action_bins)
        per_action = getattr(features_extractor, "per_action", False)
        width = [features_extractor.features_dim, *net_arch][-1]

        self._scores_actions_alone = per_action and hasattr(features_extractor, "at") and not parts.dueling
        self._may_change_inputs = is_users(features_extractor)
        self._knows_rewards = hasattr(features_extractor, "known_rewards")

        self.features_extractor = features_extractor
        standardizes = parts.standardize_observations
        self.standardizer = make_standardizer(observation_space, features_extractor) if standardizes else None
        self.mlp = mlp(features_extractor.features_dim, net_arch, activation_fn, 0, parts.norm, parts.dropout)
        self.core = LSTMCore(width, lstm_hidden_size, lstm_bypass or per_action) if parts.recurrent else None
        self.head = head_class(parts.distribution)(parts.n_atoms, parts.value_rescaling, parts.bounds)
        width = width if self.core is None else self.core.output_dim
        self.streams = (ImplicitStreams if isinstance(self.head, ImplicitQuantileHead) else Streams)(
            width,
            self.actions.n_outputs,
            self.head.n_outputs,
            head_arch,
            activation_fn,
            parts.dueling,
            per_action,
            parts.norm,
            parts.dropout,
        )
        if parts.noisy:
            add_noise(self if parts.noisy_torso else self.streams.streams, parts.noise_std)
        convert_linear_layers(self, Linear)
        convert_convolutions(self)
        convolves = isinstance(getattr(features_extractor, "cnn", None), Convolutions) and not self._may_change_inputs
        self.preprocess = preprocessor(observation_space, normalize_images, convolves)
        self.noise, self.has_users_code = Noise(self), any(map(is_users, self.modules()))
        for module in self._tolerant_modules():
            module.is_exact = False
        self.parts_with_modes = with_modes(self.features_extractor, self.mlp, self.streams)
        self.eval()

    def _tolerant_modules(self) -> list[Linear | Convolutions]:
        """Those that may work in bfloat16. It would blur the gaps between Q-values, and between real observations."""
        exact: list[nn.Module] = [] if self.head.tolerates_bfloat16 else [*self.streams.last_layers]
        if self.core is not None:
            exact.append(self.core.gates)
        if not is_exact_in_bfloat16(self.inputs.space):
            # Within the extractor, one for an image of bytes is still free to round.
            inner = [part for part in self.features_extractor.modules() if isinstance(part, BaseFeaturesExtractor)]
            free = [
                module for part in inner if is_exact_in_bfloat16(part._observation_space) for module in part.modules()
            ]
            exact += [module for module in self.features_extractor.modules() if module not in free]
            firsts = list(self.mlp)[:1] or [next(stream.children()) for stream in self.streams.streams]
            exact += [module for first in firsts for module in first.modules()]
        return [
            module for module in self.modules() if isinstance(module, Linear | Convolutions) and module not in exact
        ]

    def torso(self, observations: PyTorchObs) -> th.Tensor:
        """(batch, features), or (batch, actions, features) from an extractor whose ``per_action`` is true."""
        return self.mlp(self.features_extractor(self._inputs(observations)))

    def observe(self, observations: PyTorchObs) -> None:
        """Take a sample of replay into the statistics that inputs are standardised by."""
        if self.standardizer is not None:
            self.standardizer.update(self._preprocessed(observations))

    def _inputs(self, observations: Any) -> Any:
        inputs = self._preprocessed(observations)
        if self.standardizer is not None:
            return self.standardizer(inputs)
        return map_parts(th.clone, inputs) if self._may_change_inputs else inputs

    def _preprocessed(self, observations: Any) -> Any:
        observations = self.inputs.forward(observations)
        if isinstance(observations, dict) and MASK_KEY in observations:
            observations = {**observations, MASK_KEY: observations[MASK_KEY] > 0}  # undoes any normalisation
        return self.preprocess(observations)

    def outputs_at(self, observations: PyTorchObs, actions: th.Tensor | None) -> th.Tensor:
        """What the head reads, without a core. An extractor's ``at`` spares the features of the other actions."""
        if actions is None or not self._scores_actions_alone:
            return self.streams(self.torso(observations), actions)
        features = self.features_extractor.at(self._inputs(observations), actions)  # type: ignore[operator]
        return self.streams(self.mlp(features)).squeeze(1)

    def known_rewards(self, observations: PyTorchObs) -> th.Tensor | None:
        """(batch, actions), from an extractor that knows them. The head then only has the rest of a return to learn."""
        return self.features_extractor.known_rewards(self.inputs(observations)) if self._knows_rewards else None  # type: ignore[operator]

    def values(self, observations: PyTorchObs, outputs: th.Tensor) -> th.Tensor:
        values = self.head.expectation(outputs)
        return values + self.known_rewards(observations) if self._knows_rewards else values  # type: ignore[operator]

    def step(self, observations: PyTorchObs, state: th.Tensor | None) -> tuple[th.Tensor, th.Tensor | None]:
        """Give the Q-values and the next recurrent state. A state of None is the initial one."""
        outputs, state = self.step_outputs(observations, state)
        return self.values(observations, outputs), state

    def step_outputs(self, observations: PyTorchObs, state: th.Tensor | None) -> tuple[th.Tensor, th.Tensor | None]:
        if self.core is None:
            return self.streams(self.torso(observations)), state
        features, state = self.remember(observations, state)
        return self.streams(features), state

    def remember(self, observations: PyTorchObs, state: th.Tensor | None) -> tuple[th.Tensor, th.Tensor]:
        """One step of the torso and the core."""
        features, core = self.torso(observations), self.core
        assert core is not None
        return core(features, core.initial_state(features.size(0)) if state is None else state)

    def forward(self, observations: PyTorchObs) -> th.Tensor:
        return self.step(observations, None)[0]

    def _predict(self, observation: PyTorchObs, deterministic: bool = True) -> th.Tensor:
        """For ``q_net.predict``, which knows neither the recurrent state nor a mask that a policy derives."""
        actions = self.actions
        legal = actions.legal(observed_mask(observation, mask_size(self.action_space)))
        return actions.decode(greedy_actions(*actions.split(self(observation), legal)).view(-1, *actions.shape))

    def _get_constructor_parameters(self) -> dict[str, Any]:
        extractor = {"features_extractor": self.features_extractor}
        return super()._get_constructor_parameters() | self._arguments | extractor
