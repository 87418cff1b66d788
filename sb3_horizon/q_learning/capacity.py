"""Refusing a replay buffer that will outgrow the memory."""

from sb3_horizon.memory import check_fits
from sb3_horizon.replay.buffer import Replay

BYTES_PER_SLOT = 56  # its action, reward, links and priority
TRANSITIONS_TO_MEASURE = 2048


def check_capacity(replay: Replay, buffer_size: int, n_transitions: float) -> None:
    """Work out what a buffer like this one needs, from the frames that it has stored so far.

    Until there are enough to tell how many frames are shared, each transition counts as one new frame of each part.

    :param n_transitions: the most that it will be given, with those that it holds
    """
    capacity, held = replay.timeline.capacity, 0
    n_bytes = buffer_size * (BYTES_PER_SLOT + sum(store.table.nbytes for store in replay.stores) / capacity)
    for store in replay.stores:
        frame_bytes, n_used = store.frames.shape[1], len(store.frames) - store.n_free
        if replay.size() >= TRANSITIONS_TO_MEASURE:
            n_bytes += min(buffer_size, n_transitions) * frame_bytes * n_used / replay.size()
        elif store is not replay.states:
            n_bytes += min(buffer_size, n_transitions) * frame_bytes
        held += store.nbytes
    check_fits(
        n_bytes, held, f"Replay with buffer_size={buffer_size:,}", "Lower buffer_size, or shrink the observations."
    )
