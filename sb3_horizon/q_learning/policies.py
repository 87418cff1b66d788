"""The Q-learner's policies."""

from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, CombinedExtractor, NatureCNN
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import nn

from sb3_horizon.backends.autograd import without_gradients
from sb3_horizon.backends.modules import soft_update
from sb3_horizon.devices import to_device
from sb3_horizon.envs.masks import check_mask_space, check_some_legal
from sb3_horizon.envs.policies import AdaptivePolicy
from sb3_horizon.exploration.rules import ExplorationRule, epsilon_greedy
from sb3_horizon.functional.masking import greedy_actions
from sb3_horizon.networks.impala import ImpalaCNN
from sb3_horizon.networks.standardizer import FLATTENING_EXTRACTORS
from sb3_horizon.networks.torsos import AutoCombinedExtractor, DataEfficientCNN, NatureConvolutions, choose_extractor
from sb3_horizon.q_learning.actions import Actions
from sb3_horizon.q_learning.network import Parts, QNetwork
from sb3_horizon.replay.observations import Observations, count_rows, map_parts

MLP_WIDTH = 64
NATURE_WIDTH = 512


class QPolicy(AdaptivePolicy):
    """An online and a target Q-network, and how to act on them. Users set its arguments through ``policy_kwargs``.

    :param observation_space: the observation space
    :param action_space: the action space
    :param lr_schedule: the learning rate, as a function of the progress that remains
    :param net_arch: the hidden layers between the extractor and the LSTM or the head
    :param activation_fn: the activation after each hidden layer
    :param features_extractor_class: the extractor, in place of the policy's own
    :param features_extractor_kwargs: its arguments
    :param normalize_images: whether to divide images by 255
    :param optimizer_class: the optimiser. Adam and AdamW are fused unless their arguments say otherwise.
    :param optimizer_kwargs: its arguments, other than the learning rate
    :param head_arch: the hidden layers in each stream of the head
    :param lstm_hidden_size: the size of the LSTM, if the learner is recurrent
    :param lstm_bypass: whether the head also sees the features that the LSTM saw
    :param parts: set by the learner, from its switches
    :param merge_stacks: set by the learner, for stacks of colour frames
    :param needs_masks: set by the learner, for an environment that gives masks beside its observations
    """

    q_net: QNetwork
    q_net_target: QNetwork
    default_net_arch: ClassVar[list[int]] = [MLP_WIDTH, MLP_WIDTH]
    default_head_arch: ClassVar[list[int]] = []

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        net_arch: list[int] | None = None,
        activation_fn: type[nn.Module] = nn.ReLU,
        features_extractor_class: type[BaseFeaturesExtractor] | None = None,
        features_extractor_kwargs: dict[str, Any] | None = None,
        normalize_images: bool = True,
        optimizer_class: type[th.optim.Optimizer] = th.optim.Adam,
        optimizer_kwargs: dict[str, Any] | None = None,
        head_arch: list[int] | None = None,
        lstm_hidden_size: int | None = None,
        lstm_bypass: bool = False,
        parts: Parts = Parts(),  # noqa: B008 (it is frozen)
        merge_stacks: bool = False,
        needs_masks: bool = False,
    ) -> None:
        extractor = self._adapt(
            observation_space, features_extractor_class, normalize_images, merge_stacks, needs_masks
        )
        is_nature = extractor is NatureCNN
        if is_nature and not (features_extractor_class or features_extractor_kwargs or net_arch or parts.recurrent):
            extractor, head_arch = NatureConvolutions, [NATURE_WIDTH] if head_arch is None else head_arch
        extractor_kwargs = dict(features_extractor_kwargs or {})
        if extractor in (AutoCombinedExtractor, ImpalaCNN) and not normalize_images:
            extractor_kwargs["normalized_image"] = True  # as SB3 does for its own extractors
        super().__init__(
            observation_space,
            action_space,
            extractor,
            extractor_kwargs,
            normalize_images=normalize_images,
            optimizer_class=optimizer_class,
            optimizer_kwargs=optimizer_kwargs,
        )
        if net_arch is None:
            net_arch = [] if is_nature else self.default_net_arch
        # Whether nothing in the policy was designed for its task, so that the learner's defaults may choose for it.
        self.is_generic = extractor in FLATTENING_EXTRACTORS and self.default_net_arch is QPolicy.default_net_arch
        parts = replace(parts, standardize_observations=parts.standardize_observations and self.is_generic)
        if parts.norm == "auto":
            is_normalized = parts.standardize_observations or net_arch is QPolicy.default_net_arch
            parts = replace(parts, norm="layer" if is_normalized else None)
        self.net_arch, self.activation_fn = list(net_arch), activation_fn
        self.net_args: dict[str, Any] = {
            "parts": parts,
            "net_arch": self.net_arch,
            "head_arch": list(self.default_head_arch if head_arch is None else head_arch),
            "activation_fn": activation_fn,
            "lstm_hidden_size": lstm_hidden_size or (NATURE_WIDTH if is_nature else MLP_WIDTH),
            "lstm_bypass": lstm_bypass,
            "normalize_images": normalize_images,
        }
        self.is_recurrent = parts.recurrent
        self.state_shape = (2, self.net_args["lstm_hidden_size"])  # of one environment
        check_mask_space(observation_space, action_space)

        self.q_net, self.q_net_target = self.make_q_net(), self.make_q_net()
        if _addresses(self.q_net) & _addresses(self.q_net_target):  # a module was handed in, such as an encoder
            self.q_net_target = deepcopy(self.q_net)
        self.q_net_target.load_state_dict(self.q_net.state_dict())
        self.q_net_target.requires_grad_(False)
        self.eval()
        options = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        if optimizer_class in (th.optim.Adam, th.optim.AdamW) and not options.keys() & {"foreach", "differentiable"}:
            options.setdefault("fused", True)
        if parts.weight_decay:
            options["weight_decay"] = parts.weight_decay
            if optimizer_class is th.optim.Adam:
                options.setdefault("decoupled_weight_decay", True)
        self.optimizer = optimizer_class(self.q_net.parameters(), **options)

    def make_q_net(self) -> QNetwork:
        extractor = self.make_features_extractor()
        return QNetwork(self.observation_space, self.action_space, extractor, inputs=self.inputs, **self.net_args)

    @property
    def actions(self) -> Actions:
        return self.q_net.actions

    def legal_outputs(self, observations: PyTorchObs) -> th.Tensor | None:
        """:meth:`legal_actions`, for each of the network's outputs."""
        return self.actions.legal(self.legal_actions(observations))

    def is_legal(self, observations: Observations, choices: np.ndarray) -> np.ndarray:
        """Say of each row whether its choice was."""
        legal = self.legal_outputs(map_parts(lambda part: th.tensor(part, device=self.device), observations))
        if legal is None:
            return np.ones(len(choices), bool)
        taken = self.actions.outputs(th.as_tensor(choices, device=self.device))
        return legal.gather(1, taken.view(len(choices), -1)).all(dim=1).cpu().numpy()

    def act(
        self,
        observations: PyTorchObs,
        state: th.Tensor | None,
        noisy: bool,
        epsilon: th.Tensor | None = None,
        rule: ExplorationRule | None = None,
    ) -> tuple[th.Tensor, th.Tensor | None, th.Tensor | None]:
        """Give choices, as :meth:`choose` does, and the next state. Each row has its own noise.

        :param epsilon: (batch,), or None for the greedy actions
        """
        network = self.q_net
        with network.noise.per_row(count_rows(observations)) if noisy else nullcontext():
            values, state = network.step(observations, state)
        return *self.choose(observations, values, epsilon, rule), state

    def choose(
        self,
        observations: PyTorchObs,
        values: th.Tensor,
        epsilon: th.Tensor | None = None,
        rule: ExplorationRule | None = None,
    ) -> tuple[th.Tensor, th.Tensor | None]:
        """Give choices, and the options that were legal in each decision. Each decision has its own toss."""
        actions = self.actions
        values, legal = actions.split(values, actions.legal(self.allowed_actions(observations)))
        if epsilon is None:
            return greedy_actions(values, legal).view(-1, *actions.shape), legal
        epsilon = epsilon[:, None].expand(-1, actions.n_decisions).flatten()
        return (rule or epsilon_greedy)(values, legal, epsilon).reshape(-1, *actions.shape), legal

    def predict(
        self,
        observation: np.ndarray | dict[str, np.ndarray],
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        epsilon: float = 0.0,
        action_masks: Any = None,
        rule: ExplorationRule | None = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        """Choose actions for an observation or a batch of them.

        :param state: what the last call returned: the LSTM's output and cell, each (1, n_envs, size)
        :param episode_start: which environments have just been reset, and so start from the initial state
        :param deterministic: whether to leave out the noise
        :param epsilon: the chance of a random legal action
        :param action_masks: the legal actions, as for sb3-contrib's ``MaskablePPO``
        :param rule: what to do with epsilon instead
        """
        self.set_training_mode(False)
        observations, is_batch = self.obs_to_tensor(self.with_masks(observation, action_masks))
        rates = th.full((count_rows(observations),), float(epsilon), device=self.device) if epsilon or rule else None
        with without_gradients(self.q_net.has_users_code):
            memory = self.read_state(state, episode_start)
            indices, legal, memory = self.act(observations, memory, not deterministic, rates, rule)
        check_some_legal(legal, self.actions.n_decisions)
        if memory is not None:
            state = tuple(part[None] for part in memory.cpu().numpy().swapaxes(0, 1))
        actions = self.actions.decode(indices).cpu().numpy()
        return actions if is_batch else actions.squeeze(0), state

    def read_state(
        self, state: tuple[np.ndarray, ...] | None, episode_start: np.ndarray | None = None
    ) -> th.Tensor | None:
        """A state from :meth:`predict`, as the network takes it."""
        if state is None or self.q_net.core is None:
            return None
        stacked = np.concatenate(state, dtype=np.float32).swapaxes(0, 1)
        if episode_start is not None:
            stacked[np.asarray(episode_start, bool).reshape(-1)] = 0
        return to_device(stacked, self.device)

    def _predict(self, observation: PyTorchObs, deterministic: bool = True) -> th.Tensor:
        return self.actions.decode(self.act(observation, None, not deterministic)[0])

    forward = _predict

    def update_target(self, tau: float) -> None:
        """Move the target's weights a share ``tau`` of the way to the online ones, and copy all statistics."""
        soft_update(self.q_net_target, self.q_net, tau)

    def set_training_mode(self, mode: bool) -> None:
        if self.q_net.training != mode:
            self.q_net.train(mode)
            self.training = mode

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {
            **super()._get_constructor_parameters(),
            **self.net_args,
            "lr_schedule": self._dummy_schedule,
            "features_extractor_class": self.features_extractor_class,
            "features_extractor_kwargs": self.features_extractor_kwargs,
            "optimizer_class": self.optimizer_class,
            "optimizer_kwargs": self.optimizer_kwargs,
        }


def _addresses(network: nn.Module) -> set[int]:
    return {tensor.data_ptr() for tensor in (*network.parameters(), *network.buffers())}


MlpPolicy = QPolicy


class CnnPolicy(QPolicy):
    """The Nature CNN. By default its layer of 512 units stands in each stream of the head, as in Rainbow."""

    extractor_class = NatureCNN


class ImpalaPolicy(QPolicy):
    """IMPALA's residual network, then 512 units in each stream of the head."""

    extractor_class = ImpalaCNN
    default_net_arch: ClassVar[list[int]] = []
    default_head_arch: ClassVar[list[int]] = [NATURE_WIDTH]


class DataEfficientPolicy(QPolicy):
    """Data-efficient Rainbow's small network: two convolutions, then 256 units in each stream of the head."""

    extractor_class = DataEfficientCNN
    default_net_arch: ClassVar[list[int]] = []
    default_head_arch: ClassVar[list[int]] = [NATURE_WIDTH // 2]


class MultiInputPolicy(QPolicy):
    """For ``Dict`` observations: a Nature CNN for each image, joined with the other parts."""

    extractor_class = CombinedExtractor


class AutoPolicy(QPolicy):
    """Acts as ``MultiInputPolicy``, ``CnnPolicy`` or ``MlpPolicy``, whichever suits the observation space."""

    @classmethod
    def choose_extractor(cls, observation_space: spaces.Space, normalize_images: bool) -> type[BaseFeaturesExtractor]:
        return choose_extractor(observation_space, normalize_images)
