"""Running a network over a batch from replay.

Outputs are (trained steps, actions, n_outputs), or (trained steps, n_outputs) for one given action at each step.
"""

import torch as th

from sb3_horizon.networks.lstm import LSTMCore
from sb3_horizon.q_learning.network import QNetwork
from sb3_horizon.replay.batch import Batch, Sequences


class FeedForwardUnroll:
    """Without a state, steps are independent, so only those that are asked for are computed."""

    def __init__(self, network: QNetwork, batch: Batch) -> None:
        self.network, self.batch = network, batch

    def at_trained_steps(self, actions: th.Tensor | None = None) -> th.Tensor:
        with self.network.learning:
            return self.network.outputs(self.network.torso(self.batch.observations), actions)

    def at_bootstrap_steps(self) -> th.Tensor:
        return self.network.outputs(self.network.torso(self.batch.later_observations))


class RecurrentUnroll:
    """Starts from the stored states, burns in without a gradient, and runs on to the last bootstrap step."""

    def __init__(self, network: QNetwork, core: LSTMCore, batch: Batch, sequences: Sequences) -> None:
        self.network, self.n_trained, self.bootstrap_rows = network, len(batch.actions), sequences.bootstrap_rows
        states, burned = sequences.states, sequences.burned
        with th.no_grad():
            if len(burned):
                features = network.torso(sequences.burn_in_observations)
                in_order = th.arange(len(features), device=features.device)
                _, warm_states = core.unroll(features, in_order, sequences.burn_in, states[burned])
                states = states.index_copy(0, burned, warm_states)
            later_features = network.torso(batch.later_observations)
        with network.learning:
            features = th.cat((network.torso(batch.observations), later_features))
        self.features, _ = core.unroll(features, sequences.cells, sequences.n_steps, states)

    def at_trained_steps(self, actions: th.Tensor | None = None) -> th.Tensor:
        with self.network.learning:
            return self.network.outputs(self.features[: self.n_trained], actions)

    def at_bootstrap_steps(self) -> th.Tensor:
        return self.network.outputs(self.features.index_select(0, self.bootstrap_rows))


def unroll(network: QNetwork, batch: Batch) -> FeedForwardUnroll | RecurrentUnroll:
    if network.core is None or batch.sequences is None:
        return FeedForwardUnroll(network, batch)
    return RecurrentUnroll(network, network.core, batch, batch.sequences)
