"""The Q-network: torso, optional recurrent core, streams and value head."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch as th
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import nn

from sb3_horizon.envs.masks import observed_mask
from sb3_horizon.envs.spaces import Inputs
from sb3_horizon.functional.masking import MASK_KEY, greedy_actions
from sb3_horizon.networks.convolutions import Convolutions, convert_convolutions
from sb3_horizon.networks.heads import ValueHead, make_head
from sb3_horizon.networks.implicit import ImplicitStreams
from sb3_horizon.networks.inputs import is_large_stack, preprocessor, scale_for
from sb3_horizon.networks.linear import Linear, convert_linear_layers
from sb3_horizon.networks.lstm import LSTMCore
from sb3_horizon.networks.mlp import mlp
from sb3_horizon.networks.modes import with_modes
from sb3_horizon.networks.noisy import Noise, add_noise, current_parameters
from sb3_horizon.networks.perceptron import is_faster, perceptron, plain_layers
from sb3_horizon.networks.precision import Rounding, survives_rounding
from sb3_horizon.networks.shortcuts import Layers, Snapshot, call, child, streamline
from sb3_horizon.networks.streams import Streams
from sb3_horizon.replay.observations import map_parts

KNOWN_PACKAGES = ("sb3_horizon", "stable_baselines3")  # whose extractors leave their input alone


@dataclass(frozen=True)
class Parts:
    """The learner's switches that shape its network and optimiser. See :class:`~sb3_horizon.QLearner` for each."""

    dueling: bool = False
    noisy: bool = False
    noisy_torso: bool = False
    noise_std: float = 0.5
    recurrent: bool = False
    distribution: str = "scalar"
    n_atoms: int = 51
    bounds: tuple[float, float] | None = None
    value_rescaling: bool = False
    norm: str | None = None
    dropout: float = 0.0
    weight_decay: float = 0.0


class QNetwork(BasePolicy):
    """Calling it gives Q-values, (batch, actions). See :class:`~.policies.QPolicy` for the arguments."""

    action_space: spaces.Discrete
    features_extractor: BaseFeaturesExtractor = child()
    mlp: Layers = child()
    core: LSTMCore | None = child()
    streams: Streams = child()
    head: ValueHead = child()
    inputs: Inputs = child()

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Discrete,
        features_extractor: BaseFeaturesExtractor,
        parts: Parts,
        net_arch: list[int],
        head_arch: list[int],
        activation_fn: type[nn.Module],
        lstm_hidden_size: int,
        lstm_bypass: bool,
        normalize_images: bool,
        rounding: Rounding,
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
            "rounding": rounding,
            "inputs": inputs,
        }
        self.inputs = inputs or Inputs(observation_space)
        observation_space = self.inputs.space
        n_actions = int(action_space.n)
        self.preprocess = preprocessor(observation_space, normalize_images)
        per_action = getattr(features_extractor, "per_action", False)
        width = [features_extractor.features_dim, *net_arch][-1]

        self._scores_actions_alone = per_action and hasattr(features_extractor, "at") and not parts.dueling
        self._is_foreign = type(features_extractor).__module__.partition(".")[0] not in KNOWN_PACKAGES
        self._knows_rewards = hasattr(features_extractor, "known_rewards")

        self.features_extractor = features_extractor
        self.mlp = mlp(features_extractor.features_dim, net_arch, activation_fn, 0, parts.norm, parts.dropout)
        self.core = LSTMCore(width, lstm_hidden_size, lstm_bypass or per_action) if parts.recurrent else None
        self.head = make_head(parts.distribution, parts.n_atoms, parts.value_rescaling, parts.bounds)
        width = width if self.core is None else self.core.output_dim
        self.streams = (ImplicitStreams if parts.distribution == "implicit" else Streams)(
            width,
            n_actions,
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
        streamline(self)
        # Two faster routes, for as long as nobody changes or watches the modules.
        self._snapshot = Snapshot(features_extractor, self.mlp, self.streams)
        is_ours = type(self) is QNetwork and not self._is_foreign
        only_flattens = is_ours and not (per_action or parts.recurrent or [*features_extractor.parameters()])
        self._plain_layers = plain_layers(self.mlp, self.streams) if only_flattens else None
        has_convolutions = is_ours and type(getattr(features_extractor, "cnn", None)) is Convolutions
        self._convolves_images = has_convolutions and normalize_images and is_image_space(observation_space)
        self.noise = Noise(self)
        for module in self._tolerant_modules():
            module.rounding = rounding
        self.parts_with_modes = with_modes(self.features_extractor, self.mlp, self.streams)
        self.eval()

    def _tolerant_modules(self) -> list[Linear | Convolutions]:
        """Those that may work in bfloat16. It would blur the gaps between Q-values, and between real observations."""
        exact: list[nn.Module] = [] if self.head.survives_rounding else [*self.streams.last_layers]
        if self.core is not None:
            exact.append(self.core.gates)
        if not survives_rounding(self.inputs.space):
            # Within the extractor, one for an image of bytes is still free to round.
            inner = [part for part in self.features_extractor.modules() if isinstance(part, BaseFeaturesExtractor)]
            free = [module for part in inner if survives_rounding(part._observation_space) for module in part.modules()]
            exact += [module for module in self.features_extractor.modules() if module not in free]
            firsts = list(self.mlp)[:1] or [next(stream.children()) for stream in self.streams.streams]
            exact += [module for first in firsts for module in first.modules()]
        return [
            module for module in self.modules() if isinstance(module, Linear | Convolutions) and module not in exact
        ]

    def torso(self, observations: PyTorchObs) -> th.Tensor:
        """(batch, features), or (batch, actions, features) from an extractor whose ``per_action`` is true."""
        return call(self.mlp, self._extract(observations))

    def _is_as_built(self) -> bool:
        return self._snapshot.shows(self.features_extractor, self.mlp, self.streams)

    def _extract(self, observations: Any) -> th.Tensor:
        observations = self.inputs.forward(observations)
        if self._convolves_images and is_large_stack(observations) and self._is_as_built():
            extractor: Any = self.features_extractor
            return extractor.forward(scale_for(extractor.cnn, observations))
        if isinstance(observations, dict) and MASK_KEY in observations:
            observations = {**observations, MASK_KEY: observations[MASK_KEY] > 0}  # undoes any normalisation
        if not self._is_foreign or th.compiler.is_compiling():
            return call(self.features_extractor, self.preprocess(observations))
        # A user's extractor may change its input, and may keep a tensor, which must not come from inference mode.
        with_gradients = th.is_grad_enabled()
        with th.inference_mode(False), th.set_grad_enabled(with_gradients):
            return self.features_extractor(map_parts(th.clone, self.preprocess(observations)))

    def evaluator(self, n_rows: int) -> Callable[[PyTorchObs, th.Tensor | None], th.Tensor]:
        """:meth:`outputs_at` under the present noise, by the fastest route for so many rows."""
        layers, streams = self._plain_layers, self.streams
        if layers is None or not (is_faster(layers, n_rows, self._arguments["rounding"]) and self._is_as_built()):
            return self.outputs_at
        parameters = [parameter for layer in layers for parameter in current_parameters(layer)]
        return lambda observations, actions: streams.read(perceptron(self._extract(observations), parameters), actions)

    def outputs_at(self, observations: PyTorchObs, actions: th.Tensor | None) -> th.Tensor:
        """As :meth:`outputs`, without a core. An extractor's ``at`` spares the features of the other actions."""
        if actions is None or not self._scores_actions_alone:
            return self.outputs(self.torso(observations), actions)
        features = self.features_extractor.at(self.preprocess(self.inputs(observations)), actions)  # type: ignore[operator]
        return self.outputs(call(self.mlp, features)).squeeze(1)

    def known_rewards(self, observations: PyTorchObs) -> th.Tensor | None:
        """(batch, actions), from an extractor that knows them. The head then only has the rest of a return to learn."""
        return self.features_extractor.known_rewards(self.inputs(observations)) if self._knows_rewards else None  # type: ignore[operator]

    def values(self, observations: PyTorchObs, outputs: th.Tensor) -> th.Tensor:
        values = self.head.expectation(outputs)
        return values + self.known_rewards(observations) if self._knows_rewards else values  # type: ignore[operator]

    def outputs(self, features: th.Tensor, actions: th.Tensor | None = None) -> th.Tensor:
        """What the head reads: (batch, actions, n_outputs), or (batch, n_outputs) for one given action in each row."""
        return call(self.streams, features) if actions is None else self.streams.at(features, actions)

    def step(self, observations: PyTorchObs, state: th.Tensor | None) -> tuple[th.Tensor, th.Tensor | None]:
        """Give the Q-values and the next recurrent state. A state of None is the initial one."""
        outputs, state = self.step_outputs(observations, state)
        return self.values(observations, outputs), state

    def step_outputs(self, observations: PyTorchObs, state: th.Tensor | None) -> tuple[th.Tensor, th.Tensor | None]:
        features = self.torso(observations)
        if (core := self.core) is not None:
            features, state = core.forward(features, core.initial_state(features.size(0)) if state is None else state)
        return call(self.streams, features), state

    def forward(self, observations: PyTorchObs) -> th.Tensor:
        return self.step(observations, None)[0]

    def _predict(self, observation: PyTorchObs, deterministic: bool = True) -> th.Tensor:
        """For ``q_net.predict``, which knows neither the recurrent state nor a mask that a policy derives."""
        legal = observed_mask(observation, self.streams.n_actions)
        return greedy_actions(self(observation), legal) + int(self.action_space.start)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        extractor = {"features_extractor": self.features_extractor}
        return super()._get_constructor_parameters() | self._arguments | extractor
