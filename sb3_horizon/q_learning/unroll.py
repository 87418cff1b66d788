"""Running a network over a batch from replay.

Outputs are (trained steps, actions, n_outputs), or (trained steps, n_outputs) for one given action at each step.
"""

import torch as th

from sb3_horizon.networks.lstm import LSTMCore
from sb3_horizon.networks.modes import training_mode
from sb3_horizon.q_learning.network import QNetwork
from sb3_horizon.replay.batch import Batch, Sequences
from sb3_horizon.replay.observations import map_parts


class FeedForwardUnroll:
    """Without a state, steps are independent, so only those that are asked for are computed."""

    def __init__(self, network: QNetwork, batch: Batch) -> None:
        self.network, self.batch, self.outputs_at = network, batch, network.evaluator(batch.actions.size(0))

    def at_trained_steps(self, actions: th.Tensor | None = None) -> th.Tensor:
        with training_mode(self.network.parts_with_modes):
            return self.outputs_at(self.batch.observations, actions)

    def at_bootstrap_steps(self) -> th.Tensor:
        return self.outputs_at(self.batch.later_observations, None)


class RecurrentUnroll:
    """Starts from the stored states, burns in without a gradient, and runs on to the last bootstrap step."""

    def __init__(self, network: QNetwork, core: LSTMCore, batch: Batch, sequences: Sequences) -> None:
        self.network, self.n_trained, self.bootstrap_rows = network, len(batch.actions), sequences.bootstrap_rows
        weights, states, burned = core.fused_weights(), sequences.states, sequences.burned
        with th.no_grad():
            untrained = map_parts(_join, sequences.burn_in_observations, batch.later_observations)
            features, later_features = network.torso(untrained).tensor_split([sequences.burn_in * len(burned)])
            if len(burned):
                in_order = th.arange(len(features), device=features.device)
                _, warm_states = core.unroll(weights, features, in_order, sequences.burn_in, states[burned])
                states = states.index_copy(0, burned, warm_states)
        with training_mode(network.parts_with_modes):
            features = th.cat((network.torso(batch.observations), later_features))
        self.features, _ = core.unroll(weights, features, sequences.cells, sequences.n_steps, states)

    def at_trained_steps(self, actions: th.Tensor | None = None) -> th.Tensor:
        with training_mode(self.network.parts_with_modes):
            return self.network.outputs(self.features[: self.n_trained], actions)

    def at_bootstrap_steps(self) -> th.Tensor:
        return self.network.outputs(self.features.index_select(0, self.bootstrap_rows))


Unroll = FeedForwardUnroll | RecurrentUnroll


def _join(*tensors: th.Tensor) -> th.Tensor:
    return th.cat(tensors)


def unroll(network: QNetwork, batch: Batch) -> Unroll:
    if network.core is None or batch.sequences is None:
        return FeedForwardUnroll(network, batch)
    return RecurrentUnroll(network, network.core, batch, batch.sequences)
