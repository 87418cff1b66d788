from collections import namedtuple

import numpy as np
import pytest
import torch as th
from torch.utils._pytree import tree_leaves

from sb3_horizon import Symmetry
from sb3_horizon.replay import mirror
from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.symmetry import Views
from tests.replay.helpers import add_episode, make_replay, make_sampling

Step = namedtuple("Step", "observation action reward next_observation terminated episode offset")


@pytest.mark.parametrize(("terminated", "expected"), [(True, [3, 4, 4]), (False, [4, 6, 8])])
def test_n_step_returns_stop_at_the_episodes_end(terminated, expected):
    replay = make_replay()
    add_episode(replay, [1, 2, 4], terminated=terminated)
    add_episode(replay, [1000, 1000], first=50)
    batch = replay.sample(100, make_sampling(gamma=0.5, n_steps=3))
    targets = dict(zip(batch.observations.flatten().tolist(), batch.rewards + 8 * batch.discounts, strict=True))
    assert [targets[t] for t in range(3)] == expected
    assert batch.next_observations[batch.observations < 50].unique().tolist() == [3]  # not the reset's 50


def test_a_long_horizon_in_a_small_buffer_samples_at_once():
    replay = make_replay(30)
    add_episode(replay, [1] * 30, terminated=False)
    assert len(replay.sample(256, make_sampling(n_steps=20)).actions) == 256


def test_no_window_crosses_the_write_position():
    replay = make_replay(10)
    add_episode(replay, [1] * 27, terminated=False)
    batch = replay.sample(500, make_sampling(gamma=1, n_steps=4))
    assert batch.observations.unique().tolist() == list(range(17, 27))
    assert batch.next_observations.equal((batch.observations + 4).clamp(max=27))
    assert batch.rewards.equal((batch.next_observations - batch.observations).flatten())


def test_a_priority_lands_on_its_own_environments_slot():
    replay = make_replay(alpha=1.0)
    for t in range(3):
        observations = np.arange(4)[:, None] * 10 + t
        replay.append(observations, [0] * 4, [0.0] * 4, observations + 1, [False] * 4, [t == 0] * 4)
    walk = replay.draw(200, make_sampling())
    batch = replay.gather(walk, make_sampling(), beta=1)
    replay.reprioritise(walk, np.where(batch.observations.flatten() == 21, 1e9, 1.0))
    assert replay.sample(200, make_sampling()).observations.unique().tolist() == [21]
    assert sorted(replay.priorities.tree.get(np.arange(12))) == [1] * 11 + [1e9]


@pytest.mark.parametrize("length", [1, 2, 3, 4, 8, 9, 23])
@pytest.mark.parametrize(("sequence_length", "burn_in"), [(8, 3), (8, 7), (8, 0), (2, 1)])
def test_every_step_of_an_episode_is_trained_on(length, sequence_length, burn_in):
    replay = make_replay(sequence_length=sequence_length, burn_in=burn_in)
    add_episode(replay, [0] * length)
    assert replay.sample(3000, make_sampling()).observations.unique().tolist() == list(range(length))


@pytest.mark.parametrize(("sequence_length", "burn_in"), [(1, 0), (8, 3)])
def test_every_batch_has_the_same_shapes(sequence_length, burn_in):
    replay, sampling = (
        make_replay(500, sequence_length=sequence_length, burn_in=burn_in, state_shape=(2, 1)),
        make_sampling(n_steps=3),
    )
    fill_at_random(replay, np.random.default_rng(0), 3, 300)
    sampling.with_outcomes = True
    assert len({tuple(map(np.shape, tree_leaves(replay.sample(32, sampling)))) for _ in range(200)}) == 1


@pytest.mark.parametrize("length", [1, 3, 6, 50])
def test_at_least_half_of_a_batch_is_trained_on_however_short_the_episodes(length):
    replay = make_replay(600, sequence_length=20, burn_in=4)
    for _ in range(900 // length):
        add_episode(replay, [0] * length)
    assert np.mean([replay.sample(128, make_sampling(seed=seed)).weights.count_nonzero() for seed in range(9)]) >= 64


def test_frames_are_gathered_on_a_device_while_they_fit_and_then_on_the_host(monkeypatch):
    monkeypatch.setattr(mirror, "free_memory", lambda device: 600_000)
    mirrored, plain = (Replay(200, (4, 300), np.int16) for _ in range(2))
    mirrored.mirror_to(th.device("cpu"))
    film, fitted = np.random.default_rng(0).integers(999, size=(999, 300)), []
    for t in range(800):
        following = film[None, t + 1 : t + 5] + (t > 600) * t  # in the end no frame is shared
        for replay in (mirrored, plain):
            replay.append(film[None, t : t + 4], [0], [0.0], following, [False], [False])
        th.testing.assert_close(*(replay.sample(4, make_sampling(seed=t))[:6] for replay in (mirrored, plain)))
        fitted.append(th.is_tensor(mirrored.observations.read(np.arange(1))))
    assert all(fitted[:600])
    assert not fitted[-1]


def test_an_empty_or_tiny_buffer_says_so():
    with pytest.raises(ValueError, match="empty"):
        make_replay().sample(1, make_sampling())
    with pytest.raises(ValueError, match="buffer_size=4"):
        add_episode(make_replay(4, sequence_length=5), [0])


def fill_at_random(replay, rng, n_envs, n_turns):
    """Add episodes that terminate, are truncated or are cut off. Every observation is a number of its own."""
    steps, starts = [], np.ones(n_envs, bool)
    names = iter(range(1, 10**6))
    observations, episodes, offsets = (np.zeros(n_envs, int) for _ in range(3))
    for _ in range(n_turns):
        for env in np.flatnonzero(starts):
            observations[env], episodes[env], offsets[env] = next(names), next(names), 0
        actions, rewards = rng.integers(2, size=n_envs), rng.integers(-3, 4, n_envs).astype(np.float32)
        following, terminated = np.array([next(names) for _ in range(n_envs)]), rng.random(n_envs) < 0.08
        states = None if replay.states is None else np.stack((observations, -observations), axis=1)[:, :, None]
        replay.append(observations[:, None], actions, rewards, following[:, None], terminated, starts, states)
        steps += map(Step, observations, actions, rewards, following, terminated, episodes, offsets)
        observations, offsets, starts = following.copy(), offsets + 1, terminated | (rng.random(n_envs) < 0.08)
    return steps


@pytest.mark.parametrize("seed", range(60))
def test_batches_match_a_slow_twin(seed):
    rng = np.random.default_rng(seed)
    n_envs, n_steps, sequence_length = (int(rng.integers(1, high)) for high in (4, 6, 8))
    burn_in, recurrent = int(rng.integers(sequence_length)), seed % 3 > 0
    capacity = n_envs * sequence_length + int(rng.integers(40))
    replay = make_replay(
        capacity, sequence_length=sequence_length, burn_in=burn_in, state_shape=(2, 1) if recurrent else None
    )
    steps = fill_at_random(replay, rng, n_envs, int(rng.integers(1, 80)))[-capacity:]
    by_observation, by_place = {s.observation: s for s in steps}, {(s.episode, s.offset): s for s in steps}
    mirror = Symmetry(np.negative, [1, 0])
    batch = replay.sample(100, make_sampling(0.5, n_steps, [mirror], seed=seed))
    assert 100 <= len(batch.actions) < 100 + sequence_length
    assert batch.weights.sum().item() == pytest.approx(1)

    seen, later = batch.observations.flatten().numpy(), batch.next_observations.flatten().numpy()
    rows = np.concatenate((seen, later))
    bootstrapped = rows[batch.sequences.bootstrap_rows] if recurrent else later
    for i, observation in enumerate(seen):
        step, sign = by_observation[abs(observation)], np.sign(observation)
        ahead = [by_place[place] for k in range(n_steps) if (place := (step.episode, step.offset + k)) in by_place]
        assert batch.actions[i] == (step.action if sign > 0 else 1 - step.action)
        assert batch.rewards[i] == sum(0.5**k * s.reward for k, s in enumerate(ahead))
        assert batch.discounts[i] == (0 if ahead[-1].terminated else 0.5 ** len(ahead))
        assert bootstrapped[i] == sign * ahead[-1].next_observation

    if recurrent:
        sequences = batch.sequences
        grid, cells = rows[sequences.rows], sequences.trained_cells.numpy()
        np.testing.assert_array_equal(grid.flat[cells], seen)
        warm_ups = sequences.burn_in_observations.view(burn_in, grid.shape[1]).T.tolist()
        for i in np.unique(cells % grid.shape[1]):
            n_read = sequences.bootstrap_cells[cells % grid.shape[1] == i].max() // grid.shape[1] + 1
            story = [*warm_ups[i] * bool(sequences.has_burn_in[i]), *grid[:n_read, i]]
            sign = np.sign(story[0])
            assert sequences.states[i].item() == story[0]  # the state of this view, before the first step
            assert story[1:] == [sign * by_observation[abs(name)].next_observation for name in story[:-1]]
            assert sequences.has_burn_in[i] == bool(burn_in and by_observation[abs(story[0])].offset)

    rewards = replay.timeline.rewards[: replay.size()]
    expected = [
        sum(0.5 ** (o.offset - s.offset) * o.reward for o in steps[i:] if o.episode == s.episode)
        for i, s in enumerate(steps)
    ]
    np.testing.assert_allclose(np.sort(replay.timeline.discounted_returns(rewards, 0.5)), np.sort(expected))


def test_a_symmetry_turns_observations_actions_and_stacked_masks_together():
    replay = Replay(4, {"x": (3,), "action_mask": (6,)}, {"x": np.float32, "action_mask": np.int8})
    observation = {"x": np.array([[7, 0, 0]]), "action_mask": np.array([[0, 1, 1, 1, 0, 0]])}
    replay.append(observation, [0], [0.0], observation, [False], [True])
    shift = Symmetry(lambda batch: {"x": np.roll(batch["x"], 1, axis=1)}, [1, 2, 0])
    batch = replay.sample(20, make_sampling(symmetries=[shift], n_actions=3))
    for observations in (batch.observations, batch.next_observations):
        rows = zip(
            batch.actions.tolist(), observations["x"].tolist(), observations["action_mask"].tolist(), strict=True
        )
        assert {(a, *x, *mask) for a, x, mask in rows} == {
            (0, 7, 0, 0, 0, 1, 1, 1, 0, 0),
            (1, 0, 7, 0, 1, 0, 1, 0, 1, 0),
        }


def test_a_symmetry_must_permute_the_actions():
    with pytest.raises(ValueError, match="each of 0 to 1 once"):
        Views([Symmetry(np.negative, [1, 1])], 2)
