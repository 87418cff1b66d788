"""Running a network over a batch from replay.

Outputs are (trained steps, actions, n_outputs), or (trained steps, n_outputs) for one given action at each step.
"""

import torch as th

from sb3_horizon.networks.lstm import LSTMCore
from sb3_horizon.networks.modes import training_mode
from sb3_horizon.q_learning.network import QNetwork
from sb3_horizon.replay.batch import Batch, Sequences
from sb3_horizon.replay.observations import count_rows, map_parts


class FeedForwardUnroll:
    """Without a state, steps are independent, so only those that are asked for are computed."""

    def __init__(self, network: QNetwork, batch: Batch) -> None:
        self.network, self.batch = network, batch

    def at_trained_steps(self, actions: th.Tensor | None = None) -> th.Tensor:
        with training_mode(self.network.parts_with_modes):
            return self.network.outputs_at(self.batch.observations, actions)

    def at_bootstrap_steps(self) -> th.Tensor:
        return self.network.outputs_at(self.batch.next_observations, None)


class RecurrentUnroll:
    """Starts from the stored states, burns in without a gradient, and runs on to the last bootstrap step."""

    def __init__(self, network: QNetwork, core: LSTMCore, batch: Batch, sequences: Sequences) -> None:
        self.network, self.core, self.sequences = network, core, sequences
        weights, states = core.fused_weights(), sequences.states
        with th.no_grad():
            untrained = map_parts(lambda *parts: th.cat(parts), sequences.burn_in_observations, batch.next_observations)
            burn_in, next_features = network.torso(untrained).tensor_split([count_rows(sequences.burn_in_observations)])
            if len(burn_in):
                _, warm_states = core.unroll(weights, core.pool(burn_in).unflatten(0, (-1, len(states))), states)
                states = th.where(sequences.has_burn_in.view(-1, 1, 1), warm_states, states)
        with training_mode(network.parts_with_modes):
            self.trained_features = network.torso(batch.observations)
        self.features = th.cat((self.trained_features, next_features))
        grid = core.pool(self.features).index_select(0, sequences.rows.flatten()).unflatten(0, sequences.rows.shape)
        self.memories = core.unroll(weights, grid, states)[0].flatten(0, 1)

    def at_trained_steps(self, actions: th.Tensor | None = None) -> th.Tensor:
        memories = self.memories.index_select(0, self.sequences.trained_cells)
        with training_mode(self.network.parts_with_modes):
            return self.network.streams(self.core.join(memories, self.trained_features), actions)

    def at_bootstrap_steps(self) -> th.Tensor:
        memories = self.memories.index_select(0, self.sequences.bootstrap_cells)
        return self.network.streams(
            self.core.join(memories, self.features.index_select(0, self.sequences.bootstrap_rows))
        )


Unroll = FeedForwardUnroll | RecurrentUnroll


def unroll(network: QNetwork, batch: Batch) -> Unroll:
    if network.core is None or batch.sequences is None:
        return FeedForwardUnroll(network, batch)
    return RecurrentUnroll(network, network.core, batch, batch.sequences)
