"""Making, saving and loading a Q-learner's replay."""

from typing import Any
from zipfile import ZipFile

from gymnasium import spaces

from sb3_horizon.replay import state as replay_state
from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.normalization import Normalization
from sb3_horizon.replay.observations import map_parts
from sb3_horizon.replay.timeline import FIRST_SEQUENCE_LENGTH
from sb3_horizon.saving.files import FORMAT, Target, check_format, reading, replacing
from sb3_horizon.saving.trees import read_tree, write_tree


def make_replay(model: Any, capacity: int, is_uniform: bool = False) -> Replay:
    policy, space = model.policy, model.policy.stored_space
    return Replay(
        capacity,
        shapes=map_parts(lambda part: part.shape, space.spaces if isinstance(space, spaces.Dict) else space),
        dtypes=Normalization(model._vec_normalize_env).storage_dtypes(space),
        alpha=model.priority_alpha if model.prioritized_replay and not is_uniform else 0.0,
        sequence_length=FIRST_SEQUENCE_LENGTH if model.sequence_length == "auto" else model.sequence_length,
        burn_in=model.burn_in,
        state_shape=(len(model._views), *policy.state_shape) if policy.is_recurrent else None,
        action_shape=policy.actions.shape,
        action_levels=() if isinstance(model.action_space, spaces.Discrete) else policy.actions.sizes,
    )


def get_replays(model: Any) -> dict[str, Any]:
    """Replay as plain data, with any demonstrations in it."""
    shown = model._demonstrations and replay_state.get_state(model._demonstrations.replay)
    return replay_state.get_state(model.replay_buffer) | {"demonstrations": shown}


def adopt_replays(model: Any, state: dict[str, Any]) -> Replay | None:
    """Give a model what :func:`get_replays` gave, and return the demonstrations."""
    replay, shown = replay_state.from_state(state), state.get("demonstrations")
    model.get_env()  # a new model finds out whether it stores masks
    own = make_replay(model, capacity=1)
    for name, needed in own.layout.items():
        if replay.layout[name] != needed and getattr(model, name, None) != "auto":
            raise ValueError(f"The buffer's {name} is {replay.layout[name]}, but this model's is {needed}.")
    if replay.priorities.alpha != own.priorities.alpha:
        replay.priorities.set_alpha(own.priorities.alpha)
    model.replay_buffer, model.buffer_size = replay, replay.timeline.capacity
    return shown and replay_state.from_state(shown)


def save_replays(state: dict[str, Any], path: Target) -> None:
    with replacing(path, "pkl") as file, ZipFile(file, "w") as archive:
        write_tree(archive, "format", FORMAT)
        write_tree(archive, "replay", state)


def load_replays(path: Target) -> dict[str, Any]:
    with reading(path, "pkl", "replay buffer") as archive:
        check_format(read_tree(archive, "format"), path, "replay buffer")
        return read_tree(archive, "replay")
