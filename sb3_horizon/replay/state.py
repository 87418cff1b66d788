"""Replay as plain data, which is what saved buffers and checkpoints hold."""

from typing import Any

from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.observations import map_parts
from sb3_horizon.saving.trees import get_attributes, set_attributes

STORE = ("table", "frames", "users", "free", "n_free")
STEPS = (
    "actions",
    "timeline.is_random",
    "timeline.mover_changed",
    "timeline.checksums",
    "timeline.is_revisit",
    "timeline.is_fitted",
    *(f"timeline.{name}" for name in ("n_added", "newest", "rewards", "terminated", "successors", "offsets")),
    *(f"priorities.{name}" for name in ("max_priority", "tree.nodes")),
)


def get_state(replay: Replay) -> dict[str, Any]:
    """The buffer's own arrays, and no copies."""
    timeline, stores = replay.timeline, replay.observations
    arguments = {
        "capacity": timeline.capacity,
        "shapes": map_parts(lambda store: store.shape, stores),
        "dtypes": map_parts(lambda store: store.dtype.str, stores),
        "alpha": replay.priorities.alpha,
        "sequence_length": timeline.sequence_length,
        "burn_in": timeline.burn_in,
        "state_shape": None if replay.states is None else replay.states.shape,
        "action_shape": replay.actions.shape[1:],
        "action_levels": replay.action_levels,
    }
    contents = [get_attributes(store, STORE) for store in replay.stores]
    return {"arguments": arguments, "steps": get_attributes(replay, STEPS), "stores": contents}


def from_state(state: dict[str, Any]) -> Replay:
    replay = Replay(**state["arguments"])
    set_attributes(replay, state["steps"])
    replay.timeline.count_chains()
    for store, contents in zip(replay.stores, state["stores"], strict=True):
        set_attributes(store, contents)
    return replay
