"""The replay buffer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch as th

from sb3_horizon.backends.jit import jit
from sb3_horizon.replay.batch import Batch, Outcomes, Sequences
from sb3_horizon.replay.frames import EMPTY, FrameStore
from sb3_horizon.replay.observations import Observations, get_rows, map_parts
from sb3_horizon.replay.priorities import Priorities, sequence_errors
from sb3_horizon.replay.sampling import Sampling
from sb3_horizon.replay.timeline import END, Timeline, Walk


class Replay:
    """Stores the newest ``capacity`` transitions of any number of environments, and samples sequences of them.

    In the observation stores, entry ``2 * slot`` is a step's observation and ``2 * slot + 1`` its next one.

    :param capacity: the number of transitions
    :param shapes: the shape of an observation, or a dict of shapes
    :param dtypes: the type to store it as, or a dict of types
    :param alpha: the exponent of prioritisation, with 0 for uniform sampling
    :param sequence_length: the steps in a sequence, burn-in included
    :param burn_in: the leading steps of a sequence that only warm its state
    :param state_shape: the shape of one environment's recurrent states, (views, ...), if there are any
    :param action_shape: that of the indices that stand for an action
    :param action_levels: how many each dimension of a compound action has, which gives those indices their meaning
    """

    def __init__(
        self,
        capacity: int,
        shapes: Any,
        dtypes: Any,
        alpha: float = 0.0,
        sequence_length: int = 1,
        burn_in: int = 0,
        state_shape: tuple[int, ...] | None = None,
        action_shape: tuple[int, ...] = (),
        action_levels: Sequence[int] = (),
    ) -> None:
        self.action_levels = list(action_levels)
        self.timeline = Timeline(capacity, sequence_length, burn_in)
        self.priorities = Priorities(capacity, alpha)
        self.observations = map_parts(lambda shape, dtype: FrameStore(2 * capacity, shape, dtype), shapes, dtypes)
        self.actions = np.zeros((capacity, *action_shape), np.int64)
        self.states = None if state_shape is None else FrameStore(capacity, state_shape, np.float32)

    def size(self) -> int:
        """The number of transitions stored."""
        return len(self.timeline)

    @property
    def stores(self) -> list[FrameStore]:
        parts = self.observations.values() if isinstance(self.observations, dict) else [self.observations]
        return [*parts] if self.states is None else [*parts, self.states]

    @property
    def layout(self) -> dict[str, Any]:
        """What a model has to agree with in order to use this buffer."""
        return {
            "observation shape": map_parts(lambda store: store.shape, self.observations),
            "number of action levels": self.action_levels,
            "sequence_length": self.timeline.sequence_length,
            "burn_in": self.timeline.burn_in,
            "recurrent state shape": None if self.states is None else self.states.shape,
        }

    def append(
        self,
        observations: Observations,
        actions: np.ndarray,
        rewards: np.ndarray,
        next_observations: Observations,
        terminated: np.ndarray,
        episode_starts: np.ndarray,
        states: np.ndarray | None = None,
        is_random: np.ndarray | bool = False,
        mover_changed: np.ndarray | bool = False,
        resets: Sequence[int] = (),
    ) -> None:
        """Store one step of each environment.

        :param next_observations: where an episode ended, its true last observation
        :param terminated: whether an episode ended with nothing left to gain, unlike a truncation
        :param episode_starts: whether the step does not continue from that environment's previous one
        :param states: the recurrent states before the step
        :param is_random: whether the actions were, so that the n-step returns of earlier steps stop short of them
        :param mover_changed: whether the next observation is the other player's, in a game of two
        :param resets: the environments whose step only reset them. It takes a slot, but is never drawn.
        """
        n_envs = len(rewards)
        if n_envs != len(self.timeline.newest):
            self.timeline.cut(n_envs)

        def prepare(store: FrameStore, *parts: np.ndarray) -> np.ndarray:
            store.reserve(2 * n_envs)
            return np.concatenate(parts).reshape(2 * n_envs, *store.shape)

        values = map_parts(prepare, self.observations, observations, next_observations)  # all that can fail comes first
        slots, previous, starts = self.timeline.append(rewards, terminated, episode_starts)
        self.actions[slots], self.timeline.is_random[slots] = actions, is_random
        self.timeline.mover_changed[slots] = mover_changed
        entries, follows = _entries(slots, previous)
        map_parts(lambda store, part: store.write(entries, part, follows), self.observations, values)
        if self.states is not None and states is not None:
            kept = self.timeline.can_start(slots)
            self.states.clear(slots)
            self.states.write(slots[kept], states[kept], follows=np.full(kept.sum(), EMPTY))
        if self.timeline.sequence_length > 1:
            self.priorities.remove(slots)
        self.priorities.admit(starts)
        if resets:
            self.priorities.remove(slots[list(resets)])

    def sample(self, batch_size: int, sampling: Sampling, beta: float = 1.0) -> Batch:
        return self.gather(self.draw(batch_size, sampling), sampling, beta)

    def draw(self, batch_size: int, sampling: Sampling) -> Walk:
        """Choose sequences by their priorities: as many as hold about ``batch_size`` trained steps."""
        if self.size() == 0:
            raise ValueError("The replay buffer is empty: collect steps with learn(), or load a saved buffer.")
        n_sequences, n_rows = self.timeline.batch_shape(batch_size)
        starts = self.priorities.draw(n_sequences, sampling.rng)
        return self.timeline.walk(starts, n_rows, sampling.n_steps, sampling.gamma)

    def gather(self, walk: Walk, sampling: Sampling, beta: float, share: float = 1.0) -> Batch:
        """Read what was drawn, showing each sequence in a random view.

        :param share: this batch's of the whole loss
        """
        views, step_views, actions = sampling.draw_views(len(walk.chains)), None, self.actions[walk.slots]
        if sampling.views.symmetries:
            step_views = views[walk.owners]
            actions = sampling.views.action_maps[step_views, actions]
        weights = self.priorities.importance_weights(walk.starts, beta)[walk.owners] / np.float32(
            walk.n_trained / share
        )
        weights[walk.n_trained :] = 0
        if self.states is None:
            next_observations, sequences = self._observations(2 * walk.last_slots + 1, step_views, sampling), None
        else:
            states = self.states.read(walk.chains[:, 0])[np.arange(len(views)), views]
            next_observations, sequences = self._sequences(walk, views, states, sampling)
        return Batch(
            observations=self._observations(2 * walk.slots, step_views, sampling),
            actions=sampling.tensor(actions),
            rewards=sampling.tensor(sampling.normalization.rewards(walk.rewards).dot(sampling.discounts)),
            discounts=sampling.tensor(walk.discounts),
            weights=sampling.tensor(weights),
            next_observations=next_observations,
            sequences=sequences,
            outcomes=self._outcomes(walk, sampling) if sampling.with_outcomes else None,
        )

    def sample_observations(self, count: int, sampling: Sampling) -> Any:
        """Draw them uniformly, from all that steps began or ended with."""
        return self._observations(
            sampling.rng.integers(2 * self.size(), size=count), sampling.draw_views(count), sampling
        )

    def reprioritise(self, walk: Walk, errors: np.ndarray) -> None:
        """Set the priorities of drawn sequences from the errors of their steps. Nothing may have been added since."""
        self.priorities.update(walk.starts, sequence_errors(errors[: walk.n_trained], walk.lengths[: walk.n_sequences]))

    def mirror_to(self, device: th.device | None) -> None:
        """Gather observations on a device, for as long as their frames fit there, or with None on the host."""
        map_parts(lambda store: store.mirror_to(device), self.observations)

    def _observations(self, entries: np.ndarray, views: np.ndarray | None, sampling: Sampling) -> Any:
        raw = map_parts(lambda store: store.read(entries), self.observations)
        return sampling.observe(raw, views)

    def _sequences(
        self, walk: Walk, views: np.ndarray, states: np.ndarray, sampling: Sampling
    ) -> tuple[Any, Sequences]:
        """Gather what a recurrent network sees around the trained steps. Time counts from the first trained one."""
        n_sequences, n_rows, n_steps = len(states), len(walk.slots), sampling.n_steps
        burn_in, each, lengths = self.timeline.burn_in, np.arange(n_sequences), walk.lengths

        # From its last trained step on, each link of a chain adds its next observation.
        links = (walk.burn_ins + np.maximum(lengths, 1) - 1)[:, None] + np.arange(n_steps)
        entries = 2 * walk.chains[each[:, None], links].ravel() + 1, 2 * walk.chains[:, :burn_in].T.ravel()
        around_views = np.concatenate((views.repeat(n_steps), np.tile(views, burn_in)))
        around = self._observations(np.concatenate(entries), around_views, sampling)

        times = np.arange(self.timeline.sequence_length + n_steps)[:, None]
        next_rows = n_rows + n_steps * each + np.minimum(times - lengths, n_steps - 1)
        trained_cells = walk.times * n_sequences + walk.owners
        return get_rows(around, slice(links.size)), Sequences(
            states=sampling.tensor(states),
            burn_in_observations=get_rows(around, slice(links.size, None)),
            has_burn_in=sampling.tensor(walk.burn_ins > 0),
            rows=sampling.tensor(np.where(times < lengths, lengths.cumsum() - lengths + times, next_rows)),
            trained_cells=sampling.tensor(trained_cells),
            bootstrap_cells=sampling.tensor(trained_cells + walk.horizons * n_sequences),
        )

    def _outcomes(self, walk: Walk, sampling: Sampling) -> Outcomes:
        ahead = np.arange(sampling.n_steps)
        firsts = walk.owners * walk.chains.shape[1] + walk.burn_ins[walk.owners] + walk.times
        return Outcomes(
            observations=self._observations(2 * walk.chains.ravel() + 1, None, sampling),
            windows=sampling.tensor(firsts[:, None] + ahead),
            discounts=sampling.tensor(sampling.discounts * (ahead < walk.horizons[:, None])),
            are_first=sampling.tensor(~self.timeline.is_revisit[walk.chains.ravel()]),
        )


@jit()
def _entries(slots: np.ndarray, previous: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The entries of some steps' observations and then of their next ones, and the entry that each follows."""
    before = np.where(previous == END, EMPTY, 2 * previous + 1)
    return np.concatenate((2 * slots, 2 * slots + 1)), np.concatenate((before, 2 * slots))
