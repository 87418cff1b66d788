"""Making, saving and loading a Q-learner's replay."""

from typing import Any
from zipfile import ZipFile

from gymnasium import spaces
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from sb3_horizon.q_learning.policies import QPolicy
from sb3_horizon.replay import state as replay_state
from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.normalization import Normalization
from sb3_horizon.replay.observations import map_parts
from sb3_horizon.replay.symmetry import Views
from sb3_horizon.saving.files import FORMAT, Target, check_format, reading, replacing
from sb3_horizon.saving.models import Resumable
from sb3_horizon.saving.trees import read_tree, write_tree


class ReplayOwner(Resumable, OffPolicyAlgorithm):
    """SB3's off-policy algorithm, with our replay in the place of its own."""

    policy: QPolicy
    replay_buffer: Replay | None  # type: ignore[assignment]
    # Set by the learner.
    sequence_length: int
    burn_in: int
    _alpha: float
    _views: Views

    def save_replay_buffer(self, path: Target) -> None:
        """Save replay with its priorities and recurrent states. The name ends as SB3's does, but it is a zip file."""
        if self.replay_buffer is None:
            raise ValueError("There is no replay buffer to save before the first learn().")
        with replacing(path, "pkl") as file, ZipFile(file, "w") as archive:
            write_tree(archive, "format", FORMAT)
            write_tree(archive, "replay", replay_state.get_state(self.replay_buffer))

    def load_replay_buffer(self, path: Target, truncate_last_traj: bool = True) -> None:
        """Load what ``save_replay_buffer`` wrote. Its open episodes are always cut off, as by a time limit."""
        with reading(path, "pkl", "replay buffer") as archive:
            check_format(read_tree(archive, "format"), path, "replay buffer")
            replay = replay_state.from_state(read_tree(archive, "replay"))
        replay.timeline.cut(n_envs=0)
        self.get_env()  # a new model finds out whether it stores masks
        self._adopt_replay(replay)

    def _adopt_replay(self, replay: Replay) -> None:
        for name, needed in self._make_replay(capacity=1).layout.items():
            if replay.layout[name] != needed:
                raise ValueError(f"The buffer's {name} is {replay.layout[name]}, but this model's is {needed}.")
        if replay.priorities.alpha != self._alpha:
            replay.priorities.set_alpha(self._alpha)
        self.replay_buffer, self.buffer_size = replay, replay.timeline.capacity

    def _run_state(self) -> dict[str, Any]:
        assert self.replay_buffer is not None
        return super()._run_state() | {"replay": replay_state.get_state(self.replay_buffer)}

    def _set_run_state(self, run: dict[str, Any]) -> None:
        if (capacity := run["replay"]["arguments"]["capacity"]) != self.buffer_size:
            raise ValueError(f"The run's replay holds {capacity:,} transitions, so buffer_size has to stay at that.")
        self._adopt_replay(replay_state.from_state(run["replay"]))
        super()._set_run_state(run)

    def _make_replay(self, capacity: int) -> Replay:
        space, core = self.policy.stored_space, self.policy.q_net.core
        return Replay(
            capacity,
            shapes=map_parts(lambda part: part.shape, space.spaces if isinstance(space, spaces.Dict) else space),
            dtypes=self._normalization.storage_dtypes(space),
            alpha=self._alpha,
            sequence_length=self.sequence_length,
            burn_in=self.burn_in,
            state_shape=None if core is None else (len(self._views), *core.initial_state(1).shape[1:]),
        )

    @property
    def _normalization(self) -> Normalization:
        return Normalization(self._vec_normalize_env)
