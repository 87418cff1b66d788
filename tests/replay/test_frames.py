import pickle

import numpy as np
import pytest

from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.frames import EMPTY, FrameStore


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("shape", "dtype"), [((), np.int64), ((3,), np.float32), ((4, 300), np.uint8)])
def test_the_store_matches_a_dict_of_copies(shape, dtype, seed):
    rng, store, twin = np.random.default_rng(seed), FrameStore(12, shape, dtype), {}
    for turn in range(60):
        entries = rng.choice(12, 3, replace=False)
        values = rng.integers(2, size=(3, *shape[:1], *[1] * len(shape[1:]))) * np.ones((3, *shape), dtype)
        values.reshape(3, -1)[:, -1] += rng.integers(2, size=3)  # a difference in the very last byte
        store.write(entries, values, follows=rng.integers(EMPTY, 12, 3))
        twin.update(zip(entries, values, strict=True))
        if turn % 7 == 0:
            store.clear(entries[:1])
            del twin[entries[0]]
            store = pickle.loads(pickle.dumps(store, protocol=5))
        np.testing.assert_array_equal(store.read(np.array(list(twin))), list(twin.values()))
    store.clear(np.arange(12))
    assert store.n_free == len(store.frames)


def test_a_stack_of_four_costs_about_one_frame_however_often_the_ring_turns():
    replay, film = Replay(500, (4, 84, 84), np.uint8), np.random.default_rng(0).integers(256, size=(104, 84, 84))
    for step in range(1500):
        t = step % 100
        replay.add(film[None, t : t + 4], [0], [0.0], film[None, t + 1 : t + 5], [t == 99], [t == 0])
    assert replay.observations.nbytes / 500 < 8000
