"""The replay buffer."""

from typing import Any

import numpy as np

from sb3_horizon.backends.jit import jit
from sb3_horizon.replay.batch import Batch, Sequences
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
    ) -> None:
        self.timeline = Timeline(capacity, sequence_length, burn_in)
        self.priorities = Priorities(capacity, alpha)
        self.observations = map_parts(lambda shape, dtype: FrameStore(2 * capacity, shape, dtype), shapes, dtypes)
        self.actions = np.zeros(capacity, np.int64)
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
            "sequence_length": self.timeline.sequence_length,
            "burn_in": self.timeline.burn_in,
            "recurrent state shape": None if self.states is None else self.states.shape,
        }

    def add(
        self,
        observations: Observations,
        actions: np.ndarray,
        rewards: np.ndarray,
        next_observations: Observations,
        terminated: np.ndarray,
        episode_starts: np.ndarray,
        states: np.ndarray | None = None,
    ) -> None:
        """Store one step of each environment.

        :param next_observations: where an episode ended, its true last observation
        :param terminated: whether an episode ended with nothing left to gain, unlike a truncation
        :param episode_starts: whether the step does not continue from that environment's previous one
        :param states: the recurrent states before the step
        """
        if len(rewards) != len(self.timeline.newest):
            self.timeline.cut(len(rewards))
        slots, previous, starts = self.timeline.append(rewards, terminated, episode_starts)
        self.actions[slots] = actions
        entries, follows = _entries(slots, previous)

        def write(store: FrameStore, part: np.ndarray, next_part: np.ndarray) -> None:
            store.write(entries, np.concatenate((part, next_part)), follows)

        map_parts(write, self.observations, observations, next_observations)
        if self.states is not None and states is not None:
            kept = self.timeline.can_start(slots)
            self.states.clear(slots)
            self.states.write(slots[kept], states[kept], follows=np.full(kept.sum(), EMPTY))
        if self.timeline.sequence_length > 1:
            self.priorities.remove(slots)
        self.priorities.admit(starts)

    def sample(self, batch_size: int, sampling: Sampling, beta: float = 1.0) -> Batch:
        """Draw whole sequences until they hold ``batch_size`` trained steps."""
        if self.size() == 0:
            raise ValueError("The replay buffer is empty: collect steps with learn(), or load a saved buffer.")
        starts = self.priorities.draw(batch_size, sampling.rng)
        walk = self.timeline.walk(starts, batch_size, sampling.n_steps, sampling.gamma)
        starts = starts[: len(walk.lengths)]
        views, step_views, actions = sampling.draw_views(len(starts)), None, self.actions[walk.slots]
        if sampling.views.symmetries:
            step_views = views[walk.owners]
            actions = sampling.views.action_maps[step_views, actions]

        rewards = sampling.tensor(sampling.normalization.rewards(walk.rewards).dot(sampling.discounts))
        arrivals = bonuses = None
        if sampling.bonus is not None:
            slots, windows = walk.rewarded_slots()
            arrivals = self._observations(2 * slots + 1, None, sampling)
            bonuses = sampling.bonus(arrivals)
            weights = sampling.tensor(np.where(windows == END, 0, sampling.discounts))
            rewards = rewards + (bonuses[sampling.tensor(windows)] * weights).sum(dim=1)

        if self.states is None:
            later_observations, sequences = self._observations(2 * walk.last_slots + 1, step_views, sampling), None
        else:
            states = self.states.read(starts)[np.arange(len(starts)), views]
            later_observations, sequences = self._sequences(walk, views, states, sampling)
        return Batch(
            observations=self._observations(2 * walk.slots, step_views, sampling),
            actions=sampling.tensor(actions),
            rewards=rewards,
            discounts=sampling.tensor(walk.discounts),
            weights=sampling.tensor(self.priorities.importance_weights(starts, beta)[walk.owners] / len(actions)),
            later_observations=later_observations,
            sequences=sequences,
            starts=starts,
            lengths=walk.lengths,
            arrivals=arrivals,
            bonuses=bonuses,
        )

    def reprioritise(self, batch: Batch, errors: np.ndarray) -> None:
        """Set the priorities of a batch's sequences from the errors of its steps."""
        self.priorities.update(batch.starts, sequence_errors(errors, batch.lengths))

    def _observations(self, entries: np.ndarray, views: np.ndarray | None, sampling: Sampling) -> Any:
        raw = map_parts(lambda store: store.read(entries), self.observations)
        return sampling.observe(raw, views)

    def _sequences(
        self, walk: Walk, views: np.ndarray, states: np.ndarray, sampling: Sampling
    ) -> tuple[Any, Sequences]:
        """Gather what a recurrent network sees around the trained steps. Steps count from the first trained one."""
        n_sequences, burn_in = len(states), self.timeline.burn_in
        owners, trained_steps = walk.owners, walk.trained_steps()

        # From its last trained step on, each link of a chain adds its next observation.
        links = np.arange(walk.chains.shape[1]) - walk.burn_ins[:, None]
        later_owners, columns = np.nonzero((links >= walk.lengths[:, None] - 1) & (walk.chains != END))
        later_steps = links[later_owners, columns] + 1
        cells = np.concatenate((trained_steps * n_sequences + owners, later_steps * n_sequences + later_owners))
        n_steps = int(later_steps.max()) + 1
        row_at = np.empty(n_steps * n_sequences, np.int64)
        row_at[cells] = np.arange(len(cells))

        burned = np.flatnonzero(walk.burn_ins)
        entries = (2 * walk.chains[later_owners, columns] + 1, 2 * walk.chains[burned, :burn_in].T.ravel())
        around_views = views[np.concatenate((later_owners, np.tile(burned, burn_in)))]
        around = self._observations(np.concatenate(entries), around_views, sampling)
        return get_rows(around, slice(len(later_owners))), Sequences(
            states=sampling.tensor(states),
            burned=sampling.tensor(burned),
            burn_in_observations=get_rows(around, slice(len(later_owners), None)),
            burn_in=burn_in,
            cells=sampling.tensor(cells),
            n_steps=n_steps,
            bootstrap_rows=sampling.tensor(row_at[(trained_steps + walk.horizons) * n_sequences + owners]),
        )


@jit()
def _entries(slots: np.ndarray, previous: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The entries of some steps' observations and then of their next ones, and the entry that each follows."""
    before = np.where(previous == END, EMPTY, 2 * previous + 1)
    return np.concatenate((2 * slots, 2 * slots + 1)), np.concatenate((before, 2 * slots))
